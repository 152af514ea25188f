"""Shows the text of models at the terminal while they write it."""

from rich.text import Text

from flowdrop_temporal.cli.output import plain, stderr
from flowdrop_temporal.client.records import Delta

MARGIN = "  | "
"""Begins each line of a model's text, so that none can pass for a line of ours."""


class ModelText:
    """Keeps the latest reply of each node, and writes replies to a log piece by piece."""

    def __init__(self) -> None:
        self._replies: dict[str, str] = {}  # by the node's label
        self._writing: tuple[str, str] | None = None  # the run and the job that the log is amid

    def keep(self, delta: Delta, label: str) -> None:
        earlier = self._replies.pop(label, "") if delta.data["offset"] else ""
        self._replies[label] = earlier + delta.data["text"]

    def last_lines(self, count: int) -> list[Text]:
        """The end of the replies, wrapped, for a display that is drawn again and again."""
        lines: list[Text] = []
        for label, reply in list(self._replies.items())[-count:]:
            end = Text(plain(reply[-count * stderr.width :]))
            wrapped = end.wrap(stderr, stderr.width - len(MARGIN))
            lines += [Text(label, "dim"), *(Text.assemble((MARGIN, "dim"), k) for k in wrapped)]
        return lines[-count:]

    def log(self, delta: Delta, label: str) -> None:
        job = (delta.run_id, delta.data["job_id"])
        if job != self._writing or not delta.data["offset"]:
            self.end_line()
            self._write(f"  {delta.type:<20}{label}\n{MARGIN}")
            self._writing = job
        self._write(plain(delta.data["text"]).replace("\n", f"\n{MARGIN}"))

    def end_line(self) -> None:
        """Call this before anything else is written to the log."""
        if self._writing:
            self._write("\n")
            self._writing = None

    @staticmethod
    def _write(text: str) -> None:
        print(text, end="", file=stderr.file, flush=True)
