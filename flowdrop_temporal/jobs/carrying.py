"""How a run says which earlier run it carries on. `engine.carrying` has the rules."""

from dataclasses import dataclass, field

from flowdrop_temporal.core.ids import NodeId, RunId


@dataclass(frozen=True)
class Source:
    """The run or the map whose finished work is kept."""

    id: RunId
    from_node: NodeId | None = None
    # These are fixed at the launch, so that a later migration of the run does not change them.
    afresh: tuple[NodeId, ...] = ()  # `from_node` and the nodes below it
    leading: tuple[NodeId, ...] = ()  # those above it or above their effects, which ask again
    # The source is a sub-workflow that leads to a `from_node`, so each yes in it is asked again.
    asks_again: bool = False
    # Temporal's id of its first execution, since an id that a caller chose may be used again.
    key: str | None = None


@dataclass
class Keeping:
    """How far a run has come in the jobs of its source."""

    # How many jobs of each node the source had. This is emptied once the run is past them all.
    counts: dict[NodeId, int] = field(default_factory=dict)
    # Whether its inputs differ from the source's, as those of a sub-workflow may.
    has_other_inputs: bool = False
    unsure: list[NodeId] = field(default_factory=list)  # those below a job that has run anew
    # How many jobs have read the shared state, or None once that may differ from the source's.
    turns: int | None = 0
