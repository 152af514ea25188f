"""The specification's rules, the tests that name them, and our notes on them."""

import ast
import re
import tomllib
from dataclasses import dataclass, field

HEADING = re.compile(r"^## (\S+) · (\w+) · .*\n(.*)", re.MULTILINE)


class Mistake(Exception):
    """A marker or a note that the page cannot be made from."""


@dataclass(frozen=True)
class Rule:
    id: str
    level: str
    family: str


@dataclass
class Notes:
    departures: dict = field(default_factory=dict)
    decisions: dict = field(default_factory=dict)

    def reason(self, rule):
        return self.departures.get(rule.id, "")


def live_rules(folder):
    """By id. A file is a family, named by its first line."""
    rules = {}
    for path in sorted(folder.glob("*.md")):
        text = path.read_text(encoding="utf-8")
        family = text.partition("\n")[0].removeprefix("# ")
        for id, level, opening in HEADING.findall(text):
            if not opening.lower().lstrip("*").startswith("withdrawn"):
                rules[id] = Rule(id, level, family)
    if not rules:
        raise Mistake(f"{folder} has no Markdown file with headings like '## INT-5 · core · …'")
    return rules


def marked_rules(root, rules):
    """The rules that tests name. These are read as text, so that no browser is needed."""
    marked = set()
    for path in sorted([*root.glob("tests/**/*.py"), *root.glob("examples/**/*.py")]):
        name = path.relative_to(root).as_posix()
        for argument in _marker_arguments(path):
            place = f"{name}:{argument.lineno}"
            if not isinstance(argument, ast.Constant):
                raise Mistake(f"{place}: write the rule's id out, as a string")
            marked.add(_known(argument.value, rules, place))
    return marked


def _marker_arguments(path):
    for each in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(each, ast.Call) and ast.unparse(each.func) in ("rule", "pytest.mark.rule"):
            yield from each.args


def read_notes(folder, rules):
    notes = Notes()
    for path in sorted(folder.glob("departures*.toml")):
        tables = tomllib.loads(path.read_text(encoding="utf-8"))
        for subject, points in tables.pop("decisions", {}).items():
            notes.decisions.setdefault(subject, {}).update(points)
        for ids, reason in tables.pop("departures", {}).items():
            if not isinstance(reason, str):
                raise Mistake(f"{path.name}: put the key that begins {ids} in quotes")
            for id in ids.split():
                if _known(id, rules, path.name) in notes.departures:
                    raise Mistake(f"{path.name}: {id} has a note already")
                notes.departures[id] = reason
        if tables:
            raise Mistake(f"{path.name}: unknown table {next(iter(tables))}")
    return notes


def _known(id, rules, place):
    if id not in rules:
        raise Mistake(f"{place}: the specification has no rule {id} in force")
    return id
