"""What model calls have used. Jobs, runs and their parents add it up."""

from dataclasses import dataclass

from flowdrop_temporal.core.values import JsonObject


@dataclass(frozen=True)
class Usage:
    """Counts the calls that a model answered. `model` is set if one model answered them all."""

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    model: str | None = None

    def counts(self) -> dict[str, int]:
        return {name: count for name, count in vars(self).items() if name != "model"}


def without_usage(message: object) -> JsonObject:
    """The other fields of an outcome or a report, as a verdict has always held them."""
    return {name: value for name, value in vars(message).items() if name != "usage"}


def added(one: Usage | None, other: Usage | None) -> Usage | None:
    """The sum. `None` stands for no call, and keeps the messages of other runs as they were."""
    if not (one and other):
        return one or other
    return Usage(
        one.model_calls + other.model_calls,
        one.input_tokens + other.input_tokens,
        one.output_tokens + other.output_tokens,
        one.model if one.model == other.model else None,
    )
