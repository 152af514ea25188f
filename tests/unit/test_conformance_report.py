"""The generator of docs/conformance.md, on a made-up specification."""

import pytest

from tests.conformance.report import main

SPEC = """# Doors (DOOR)
## DOOR-1 · core · runtime
It opens.
## DOOR-2 · extended · runtime

## DOOR-3 · core · runtime

## DOOR-4 · extended · runtime

## DOOR-5 · core · runtime
Withdrawn.
"""
FILES = {
    "spec/doors.md": SPEC,
    "docs/conformance.md": "",
    "tests/browser/test_a.py": "@pytest.mark.rule('DOOR-1')\ndef test(): ...",
    "tests/test_b.py": "case(marks=rule('DOOR-2'))",
    "tests/conformance/departures.toml": "[departures]\n'DOOR-2' = 'a | b'",
    "tests/conformance/departures_more.toml": "[departures]\n'DOOR-3 DOOR-4' = 'It slides.'",
}


@pytest.fixture
def generate(tmp_path, monkeypatch):
    monkeypatch.setenv("FLOWDROP_SPEC", str(tmp_path / "spec"))

    def generate(*arguments, files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        main(arguments, tmp_path)
        return (tmp_path / "docs/conformance.md").read_text(encoding="utf-8")

    return generate


def test_each_rule_in_force_has_one_status(generate):
    page = generate(files=FILES)
    assert "| Doors (DOOR) | 1 (1) | 3 (1) |" in page
    assert page.partition("### Doors (DOOR)")[2].splitlines()[4:8] == [
        "| Tested | **DOOR-1** |  |",
        r"| Departing | DOOR-2 | a \| b |",
        "| Departing | **DOOR-3**, DOOR-4 | It slides. |",
        "",
    ]


def test_a_check_notices_a_new_departure_and_writes_nothing(generate, tmp_path):
    page = generate(files=FILES)
    assert generate("--check", files={}) == page
    with pytest.raises(SystemExit, match="out of date"):
        generate(
            "--check", files={"tests/conformance/departures_x.toml": "departures.DOOR-1 = 'x'"}
        )
    assert (tmp_path / "docs/conformance.md").read_text(encoding="utf-8") == page


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("test_c.py", "\nrule('DOOR-9')", "tests/test_c.py:2: .* no rule DOOR-9"),
        ("test_c.py", "rule('DOOR-5')", "no rule DOOR-5 in force"),
        ("test_c.py", "rule(*ids)", "write the rule's id out"),
        ("browser/test_a.py", "", "No test names DOOR-1, and no departure"),
        ("conformance/departures_x.toml", "[departures]\n'DOOR-9' = ''", "no rule DOOR-9"),
        ("conformance/departures_x.toml", "[departures]\n'DOOR-2' = ''", "has a note already"),
        ("conformance/departures_x.toml", "[departure]", "unknown table departure"),
    ],
)
def test_a_wrong_marker_or_note_is_refused(generate, name, text, fault):
    with pytest.raises(SystemExit, match=fault):
        generate(files=FILES | {f"tests/{name}": text})
