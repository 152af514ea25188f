"""The options by which a command selects runs by their labels, version and start."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from flowdrop_temporal.core.errors import InputError

if TYPE_CHECKING:
    from flowdrop_temporal.client.run_filter import RunFilter

_TIME = 'Such as 2031-01-31T12:00Z, or "-2 hours".'


@dataclass(frozen=True)
class Filters:
    """Each field is an option. It is false if none was given."""

    label: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Only runs with it. Repeatable.")
    ] = None
    search: Annotated[str | None, Option(help="A part of a run's id or of a label.")] = None
    version: Annotated[str | None, Option(help="Only runs of this version.")] = None
    started_after: Annotated[str | None, Option(metavar="TIME", help=_TIME)] = None
    started_before: Annotated[str | None, Option(metavar="TIME", help=_TIME)] = None

    def __bool__(self) -> bool:
        return any(each not in (None, []) for each in vars(self).values())

    def parsed(self, **more: Any) -> "RunFilter":
        """`more` has other fields of the `RunFilter`."""
        from flowdrop_temporal.client.run_filter import RunFilter
        from flowdrop_temporal.client.typed_filters import typed_labels, typed_time

        for name, value in vars(self).items():
            if isinstance(value, str) and not value.strip():  # as from a variable that is not set
                raise InputError(f"--{name.replace('_', '-')} is empty")
        return RunFilter(
            labels=typed_labels(self.label or ()),
            search=self.search,
            version=self.version,
            started_after=typed_time(self.started_after, "--started-after"),
            started_before=typed_time(self.started_before, "--started-before"),
            **more,
        )


def with_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each field of `Filters`, in place of its parameter `filters`."""

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        filters = Filters(**{k.name: given.pop(k.name) for k in dataclasses.fields(Filters)})
        command(filters=filters, **given)

    own = [k for k in inspect.signature(command).parameters.values() if k.name != "filters"]
    every = [*own, *inspect.signature(Filters).parameters.values()]
    with_options.__signature__ = inspect.Signature(every)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in every}
    return with_options
