"""What goes wrong inside an engine, and the error that a node's author sees for it."""

from flowdrop_temporal.core.errors import NodeError


class ExpressionError(NodeError):
    """Names the engine, whether compiling or evaluating failed, the cause and the position."""

    code = "expression_error"


class Fault(Exception):
    """An error inside an engine, which `limited` turns into an `ExpressionError`.

    Its offset is that of the innermost piece of the source through which it is raised.
    """

    def __init__(self, cause: str, offset: int | None = None) -> None:
        super().__init__(cause)
        self.offset = offset

    def locate(self, offset: int) -> None:
        if self.offset is None:
            self.offset = offset

    def describe(self, source: str) -> str:
        if self.offset is None:
            return str(self)
        line = source.count("\n", 0, self.offset) + 1
        column = self.offset - source.rfind("\n", 0, self.offset)
        return f"{self} (line {line}, column {column})"


def quote(text: str) -> str:
    """Enough of an author's text to recognise it in a message."""
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'
