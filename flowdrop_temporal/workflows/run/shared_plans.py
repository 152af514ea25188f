"""The runs of one plan share that plan and its `Topology`, while any of them is in memory.

A plan is most of a cached run, and each full garbage collection walks every cached run while the
deadlock detector's clock is running. Nothing changes a plan, so no run can tell that it is shared.
"""

import hashlib
from collections import deque
from dataclasses import replace
from weakref import WeakValueDictionary

from flowdrop_temporal.core.per_object import per_object
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.protocol.payloads import LARGEST_KEPT_PLAN, PLANS_KEPT, pack

_in_use: WeakValueDictionary[bytes, Topology] = WeakValueDictionary()
_newest: deque[Topology] = deque(maxlen=PLANS_KEPT)  # these stay in use between short runs


def shared(plan: Plan) -> Topology:
    """The one `Topology` of this plan."""
    key, size = _digest_and_size(plan)
    if not (topology := _in_use.get(key)):
        topology = _in_use.setdefault(key, Topology(plan))
        if size <= LARGEST_KEPT_PLAN:
            _newest.append(topology)
    return topology


def without_children(plan: Plan) -> Plan:
    """The plan as a burst needs it."""
    return _childless_copy(plan) if plan.children else plan


@per_object
def _childless_copy(plan: Plan) -> Plan:
    return replace(plan, children={})


@per_object
def _digest_and_size(plan: Plan) -> tuple[bytes, int]:
    """Plans are compared as JSON, since `==` tells neither 1 from true nor key orders apart."""
    text = pack(plan).payload.data
    return hashlib.sha256(text).digest(), len(text)
