"""Finds text in a node's config that was meant as a secret or a variable, and that nothing fills.

Templates have braces too, and a dollar before them may be a price. So outside an address or a
header, text counts as a mistake only if it names `secrets`, `vars`, `env` or the like.
"""

import re
from collections.abc import Collection, Iterator

from flowdrop_temporal.core.values import Json

REFERENCE = re.compile(r"\$\{\{\s*(secrets|vars)\.([\w.-]+)\s*\}\}")
"""A well-formed reference, which a worker fills in."""

_MISTYPED = re.compile(
    r"""(?P<opening>\$\{\{?|\$\(|\{\{?|\$(?=secrets\.))[-~]?\s*
    (?P<root>secrets?|vars?|env)(?P<joint>[.:]|\[['"])(?P<name>[a-z_][\w.-]*)
    (?:[^{}\n]{0,40}\}\}?)?""",
    re.IGNORECASE | re.VERBOSE,
)
_PLACEHOLDER = re.compile(
    r"\$?\{\{\s*[A-Za-z_][^{}]*\}\}|\$\{\s*[A-Za-z_][\w.:-]*\s*\}|(?<!\S)\$[A-Z][A-Z0-9_]+(?!\S)"
)
_QUOTED = re.compile(
    r"\{%[-~]?\s*verbatim\b.*?(?:(\bendverbatim\b)|\Z)|\{#.*?(?:(#\})|\Z)", flags=re.DOTALL
)
_BOUND = re.compile(r"\{%[-~]?\s*(?:set|for)\s+(\w+)(?:\s*,\s*(\w+))?|\b(\w+)\s*=>")


def unfilled_reference(setting: Json, variables: Collection[str], *, is_sent: bool) -> str | None:
    """A message about the first mistyped reference in a setting, or `None`.

    `variables` are the names that the node's templates can use. `is_sent` marks an address or a
    header, which is never a template.
    """
    for text in _texts(setting):
        text = REFERENCE.sub("\0", text)
        if is_sent:
            found = _MISTYPED.search(text) or _PLACEHOLDER.search(text)
        else:
            unquoted = _QUOTED.sub(lambda part: "\0" if any(part.groups()) else part[0], text)
            found = next(_mistyped(unquoted, variables), None)
        if found:
            return f"nothing fills {found[0][:100]!r}: write {_advice(found)}"
    return None


def _mistyped(text: str, variables: Collection[str]) -> Iterator[re.Match[str]]:
    if not _MISTYPED.search(text):
        return
    own = {*variables, *(name for names in _BOUND.findall(text) for name in names)}
    for found in _MISTYPED.finditer(text):
        opening, root = found["opening"], found["root"]
        # `{{ env.name }}` may well read a template's own data, and `${env.name}` be JavaScript.
        is_reference = root.lower() == "secrets" or found["name"].isupper()
        is_reference &= opening[0] == "$" or found["joint"] == "."
        if (opening == "${{" or is_reference) and root not in own:
            yield found


def _advice(found: re.Match[str]) -> str:
    parts = found.groupdict()
    name = parts.get("name", "NAME")[:100]
    secret, variable = "${{ secrets." + name + " }}", "${{ vars." + name + " }}"
    if parts.get("root", "").lower().startswith("secret"):
        return secret
    if parts.get("root", "").lower().startswith("var"):
        return variable
    return f"{secret} for a secret, or {variable} for any other setting of the workers"


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for member in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _texts(member)
