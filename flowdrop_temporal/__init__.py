"""Run FlowDrop workflows on Temporal.

Names are imported on first use, so that a command or a workflow pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flowdrop_temporal.client.flowdrop import FlowDrop
    from flowdrop_temporal.client.limits import LimitRecord
    from flowdrop_temporal.client.records import (
        Delta,
        Event,
        JobRecord,
        RunSummary,
        SignalReceipt,
        SignalRecord,
    )
    from flowdrop_temporal.client.relatives import Relatives
    from flowdrop_temporal.client.run import Run
    from flowdrop_temporal.client.schedules import ScheduleRecord
    from flowdrop_temporal.client.webhook_triggers import WebhookReply
    from flowdrop_temporal.core.errors import (
        ConflictError,
        FlowDropError,
        InputError,
        InvalidWorkflowError,
        MalformedError,
        NodeError,
        NotAskedError,
        NotFoundError,
        NoWorkerError,
        SettingsError,
        TooLargeError,
        UnauthenticatedError,
        UnavailableError,
    )
    from flowdrop_temporal.engine.migration.report import Migration
    from flowdrop_temporal.engine.report import RunResult
    from flowdrop_temporal.graph.files import load_workflow, parse_workflow
    from flowdrop_temporal.graph.workflow import Workflow
    from flowdrop_temporal.nodes.context import Context, Stop
    from flowdrop_temporal.nodes.decorator import Port, node
    from flowdrop_temporal.settings import Settings
    from flowdrop_temporal.telemetry.traces import LogIds
    from flowdrop_temporal.worker.plugin import FlowDropPlugin
    from flowdrop_temporal.workflows.run_child import run_child

_HOMES = {
    "client.flowdrop": ["FlowDrop"],
    "client.limits": ["LimitRecord"],
    "client.records": [
        "Delta",
        "Event",
        "JobRecord",
        "RunSummary",
        "SignalReceipt",
        "SignalRecord",
    ],
    "client.relatives": ["Relatives"],
    "client.run": ["Run"],
    "client.schedules": ["ScheduleRecord"],
    "client.webhook_triggers": ["WebhookReply"],
    "workflows.run_child": ["run_child"],
    "telemetry.traces": ["LogIds"],
    "worker.plugin": ["FlowDropPlugin"],
    "engine.migration.report": ["Migration"],
    "engine.report": ["RunResult"],
    "graph.files": ["load_workflow", "parse_workflow"],
    "graph.workflow": ["Workflow"],
    "nodes.context": ["Context", "Stop"],
    "nodes.decorator": ["Port", "node"],
    "settings": ["Settings"],
}

__all__ = [
    "ConflictError",
    "Context",
    "Delta",
    "Event",
    "FlowDrop",
    "FlowDropError",
    "FlowDropPlugin",
    "InputError",
    "InvalidWorkflowError",
    "JobRecord",
    "LimitRecord",
    "LogIds",
    "MalformedError",
    "Migration",
    "NoWorkerError",
    "NodeError",
    "NotAskedError",
    "NotFoundError",
    "Port",
    "Relatives",
    "Run",
    "RunResult",
    "RunSummary",
    "ScheduleRecord",
    "Settings",
    "SettingsError",
    "SignalReceipt",
    "SignalRecord",
    "Stop",
    "TooLargeError",
    "UnauthenticatedError",
    "UnavailableError",
    "WebhookReply",
    "Workflow",
    "load_workflow",
    "node",
    "parse_workflow",
    "run_child",
]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = next((module for module, names in _HOMES.items() if name in names), "core.errors")
    return getattr(import_module(f"{__name__}.{home}"), name)
