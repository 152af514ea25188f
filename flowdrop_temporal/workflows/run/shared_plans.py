"""The runs of one plan share that plan and its `Topology`, while any of them is in memory.

A plan is most of a cached run, and each full garbage collection walks every cached run while the
deadlock detector's clock is running. Nothing changes a plan, so no run can tell that it is shared.
"""

import hashlib
from weakref import WeakValueDictionary

from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.plan import Plan

_in_use: WeakValueDictionary[bytes, Topology] = WeakValueDictionary()


def shared(plan: Plan) -> Topology:
    """The one `Topology` of this plan.

    Plans are compared as JSON, since `==` would not tell 1 from true, nor one key order from
    another.
    """
    key = hashlib.sha256(dumps(plan)).digest()
    return _in_use.get(key) or _in_use.setdefault(key, Topology(plan))
