"""What a run remembers of the lists that it writes."""

import weakref

from flowdrop_temporal.workflows.common.run_lists import RunLists


class Watched(list):
    """A plain list takes no weak reference."""


def test_a_run_keeps_no_list_that_it_only_wrote_into_an_answer():
    """Each read of a stretch makes its lists anew, so they would pile up."""
    lists, messages = RunLists(), Watched({"content": f"{n}" * 500} for n in range(20))
    left = weakref.ref(messages)
    assert lists.cutter(100_000, wants_all=True).cut({"messages": messages}) == {"messages": []}
    del messages
    assert left() is None
