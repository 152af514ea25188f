"""Spells values as YAML that every reader takes for the same values."""

import re
from typing import Any

import yaml

from flowdrop_temporal.core.values import Json

_LOOKS_TYPED = re.compile(r"[-+.\d].*|true|false|null|y|n", re.IGNORECASE | re.DOTALL)
_LONGEST_INLINE_MAP = 72
_NEVER_WRAPPED = 2**30


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_mapping(self, *arguments: Any, **options: Any) -> yaml.MappingNode:
        made = super().represent_mapping(*arguments, **options)
        if [key.value for key, _ in made.value[:2]] == ["x", "y"]:
            made.value[1][0].style = None  # a position, as people write it
        return made

    def text(self, data: str) -> yaml.ScalarNode:
        """Quote any string that some version of YAML would read as a number or a boolean."""
        style = '"' if not data.isprintable() else "'" if _LOOKS_TYPED.fullmatch(data) else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.text)


def as_yaml(document: Json) -> bytes:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True).encode()


def inline(value: Json) -> str:
    """A value in one line."""
    listed = yaml.dump(
        [value],
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=True,
        width=_NEVER_WRAPPED,
    )
    return listed.rstrip("\n")[1:-1]


def lines_of(collection: dict[Json, Json] | list[Json]) -> str:
    """A map or a list that is not empty, with each member on a line of its own."""
    if isinstance(collection, dict):
        return "\n".join(f"{inline(key)}:{after_key(each)}" for key, each in collection.items())
    return "\n".join(f"- {after_key(each).lstrip()}" for each in collection)


def after_key(value: Json) -> str:
    """What follows a key's colon: a short value, or indented lines."""
    if isinstance(value, str) and _fits_a_block(value):
        header = " |\n" if value.endswith("\n") else " |-\n"
        return indented(header + value.removesuffix("\n"), "  ")
    if value and isinstance(value, dict | list) and not _is_small_map(value):
        return indented(f"\n{lines_of(value)}", "  ")
    return f" {inline(value)}"


def indented(text: str, margin: str) -> str:
    """Move all lines but the first to the right."""
    return re.sub(r"\n(?!\n)", f"\n{margin}", text)


def _is_small_map(value: Json) -> bool:
    is_flat = isinstance(value, dict) and not any(isinstance(x, dict) for x in value.values())
    return is_flat and len(line := inline(value)) <= _LONGEST_INLINE_MAP and "\\n" not in line


def _fits_a_block(text: str) -> bool:
    lines = text.removesuffix("\n").split("\n")
    is_plain = all(line.isprintable() and line == line.rstrip() for line in lines)
    return len(lines) > 1 and is_plain and bool(lines[0][:1].strip() and lines[-1])
