"""The query by which a worker copies a run's table of lists. History does not record a query."""

from dataclasses import dataclass

from flowdrop_temporal.core.list_table import Definition

LISTS_QUERY = "lists"

LEND_TABLE = "flowdrop_lend_table"
"""The name of a function by which a run lets the activities in its own process read its table."""

LISTS_UNAVAILABLE = "FlowDropListsUnavailable"
"""The error type of an activity that could not get the lists of its task. The node has not run."""


@dataclass(frozen=True)
class ListsPage:
    """The next few lists after the mark that was asked for. It is empty for an unknown mark."""

    definitions: list[Definition]
