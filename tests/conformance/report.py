"""Write docs/conformance.md: `FLOWDROP_SPEC=FOLDER python -m tests.conformance.report [--check]`.

A rule is *tested* if a `rule` marker names it, unless a file `departures*.toml` beside this one
says that we depart from it. A rule that is neither is a mistake, and no page is written.
A key is one rule, or several with spaces between; a value is Markdown on one line.

    [departures]            # we do otherwise on purpose, wholly or in part
    "ORC-1 ORC-2" = "What we do instead, and why."

    [decisions."HTTP"]      # where the specification is silent, by subject
    "The point" = "What we decided."
"""

import argparse
import os
import sys
from collections import Counter, defaultdict
from pathlib import Path

from tests.conformance.rules import Mistake, live_rules, marked_rules, read_notes

ROOT = Path(__file__).parents[2]
PAGE = "docs/conformance.md"
TESTED, DEPARTING = STATUSES = ("Tested", "Departing")

OPENING = """\
# Conformance

How flowdrop-temporal stands to each rule of the [FlowDrop Workflow Specification \
1.0-draft](https://flowdrop.io/spec) that is in force and whose text was available. \
Core rules are in **bold**.

| Status | Means |
|---|---|
| Tested | A test names the rule with `@pytest.mark.rule`. `grep -rn '"INT-5"' tests` finds it. |
| Departing | The product does otherwise on purpose, wholly or in part. The reason is given. |

`python -m tests.conformance.report` writes this page from the markers and from \
`tests/conformance/departures*.toml`. `FLOWDROP_SPEC` names the folder of the rules. \
It fails if a rule is neither tested nor departing."""


def page(root, spec):
    rules = live_rules(spec)
    marked, notes = marked_rules(root, rules), read_notes(root / "tests/conformance", rules)
    if neither := [id for id in rules if id not in marked and id not in notes.departures]:
        raise Mistake(f"No test names {', '.join(neither)}, and no departure gives a reason")

    def status(rule):
        return DEPARTING if rule.id in notes.departures else TESTED

    families = _grouped(rules.values(), lambda rule: rule.family)
    parts = [OPENING, "## Summary", _summary(families, status), "## Rules"]
    for family, members in families.items():
        by_status = _grouped(members, status)
        rows = [
            (name, ", ".join(map(_spelt, alike)), reason)
            for name in STATUSES
            for reason, alike in _grouped(by_status[name], notes.reason).items()
        ]
        parts += [f"### {family}", _table(("Status", "Rules", "Note"), rows)]
    parts.append("## Where the specification is silent")
    for subject, points in notes.decisions.items():
        parts += [f"### {subject}", _table(("Point", "Decision"), points.items())]
    return "\n\n".join(parts) + "\n"


def _summary(families, status):
    def row(name, members):
        every = Counter(map(status, members))
        core = Counter(status(rule) for rule in members if rule.level == "core")
        return (name, *(f"{every[each]} ({core[each]})" for each in STATUSES))

    rows = [row(name, members) for name, members in families.items()]
    rows.append(row("**All**", [rule for members in families.values() for rule in members]))
    return _table(("Family", *(f"{each} (core)" for each in STATUSES)), rows)


def _grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _spelt(rule):
    return f"**{rule.id}**" if rule.level == "core" else rule.id


def _table(heads, rows):
    lines = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)
    return "\n".join([f"| {' | '.join(heads)} |", "|" + "---|" * len(heads), *lines])


def main(arguments=None, root=ROOT):
    parser = argparse.ArgumentParser(description=f"Write {PAGE}.")
    parser.add_argument("--check", action="store_true", help="fail if the page is out of date")
    only_check = parser.parse_args(arguments).check
    if not (spec := os.environ.get("FLOWDROP_SPEC")):
        sys.exit("Set FLOWDROP_SPEC to the folder of the specification's rules.")
    try:
        text = page(root, Path(spec))
    except Mistake as mistake:
        sys.exit(str(mistake))
    if not only_check:
        (root / PAGE).write_text(text, encoding="utf-8")
    elif not (root / PAGE).exists() or (root / PAGE).read_text(encoding="utf-8") != text:
        sys.exit(f"{PAGE} is out of date: run python -m tests.conformance.report")


if __name__ == "__main__":
    main()
