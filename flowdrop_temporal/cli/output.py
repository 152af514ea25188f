"""What commands print. Data goes to standard output, and all else to standard error."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from flowdrop_temporal.core.values import Json

if TYPE_CHECKING:
    from flowdrop_temporal.engine.report import RunResult

REFUSED = 2  # the exit status

stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)

STYLES = {
    "completed": "green",
    "failed": "red",
    "cancelled": "yellow",
    "running": "cyan",
    "paused": "magenta",
    "interrupted": "magenta",
    "waiting": "magenta",
}

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def reserve_stdout(*, for_json: bool) -> None:
    """Keep standard output for our data, and send whatever else is written to it to standard error.

    Temporal's core logs to descriptor 1. What the team's code prints is moved only if it would
    spoil a JSON document.
    """
    stdout.file = os.fdopen(os.dup(1), "w", 1, sys.stdout.encoding, "backslashreplace")
    os.dup2(2, 1)
    sys.stdout = sys.stderr if for_json else stdout.file


def plain(text: object) -> str:
    """Users' text, with whatever a terminal would obey written out as an escape."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", str(text).replace("\r\n", "\n"))


def one_line(text: object) -> str:
    """Users' text on one line, so that it cannot pass for another row or log record."""
    return plain(text).replace("\n", "\\n").replace("\t", " ")


def say(text: object, style: str = "") -> None:
    stderr.print(Text(plain(text), style), soft_wrap=True)


def show(text: object) -> None:
    print(plain(text), file=stdout.file, flush=True)


def as_json(value: Json, indent: int | None = None) -> str:
    return plain(json.dumps(value, ensure_ascii=False, indent=indent, default=vars))


def show_json(value: Json) -> None:
    """Print a JSON document in UTF-8, whatever the locale."""
    with os.fdopen(stdout.file.fileno(), "wb", closefd=False) as file:
        file.write(f"{as_json(value, 2)}\n".encode())


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row whole on one line, so that ids can be copied and lines filtered."""
    lines = [headings, *([one_line("" if cell is None else cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for cells in lines:
        line = Text(style="bold" if cells is headings else "")
        for cell, width in zip(cells, widths, strict=True):
            line.append(cell, STYLES.get(cell)).append(" " * (width - cell_len(cell) + 2))
        line.rstrip()
        stdout.print(line, soft_wrap=True)


def show_result(result: "RunResult") -> None:
    """Print the replies and the declared outputs or, if there are none, the last job's outputs."""
    for warning in result.metadata.get("warnings", ()):
        say(f"warning: {warning}", "yellow")
    for reply in result.replies:
        show(reply if isinstance(reply, str) else as_json(reply))
    values = result.outputs
    if not (values or result.replies) and result.results and result.status == "completed":
        values = dict([[*result.results.items()][-1]])
    for name, value in values.items():
        show(f"{name}: {value if isinstance(value, str) else as_json(value)}")

    facts = result.metadata
    line = f"Run {result.execution_id}: {result.status}"
    if "execution_time" in facts:
        line += f" after {facts['execution_time']:.2f} s"
    if used := facts.get("usage"):
        calls = f"{used['model_calls']:,} model call{'s' * (used['model_calls'] > 1)}"
        line += f", {calls}, {used['input_tokens']:,} tokens in and {used['output_tokens']:,} out"
    if error := facts.get("error"):
        line += f". {error['node_id'] or 'Cause'}: {error['message']}"
    elif facts.get("reason"):
        line += f" ({facts['reason']})"
    say(line, STYLES.get(result.status, ""))
