"""Makes the panel of a prompt or a gate from its node's settings."""

from dataclasses import replace

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.schemas import repaired_setting, violations
from flowdrop_temporal.core.values import Json, NodeConfig
from flowdrop_temporal.graph.asking import ASKING_CONFIG
from flowdrop_temporal.graph.plan import wired
from flowdrop_temporal.jobs.votes import GROUP, Panel, folded
from flowdrop_temporal.nodes.context import Context

SHORTEST_REMINDER = 1
"""Seconds. Reminders that came faster would keep a worker busy with nothing else."""


def asking_settings(context: Context) -> NodeConfig:
    """The node's settings of `ASKING_CONFIG`, with their variables filled in."""
    written = context.task.node.asking.items()
    return {k: context.secrets.fill(repaired_setting(v, ASKING_CONFIG[k])) for k, v in written}


def panel_of(context: Context, approvers: list[str] | str | None = None) -> Panel | None:
    """The panel, or None if anyone may answer and nobody is told.

    `approvers` is the value of the node's own parameter, if it has one.
    """
    task, given = context.task, asking_settings(context)
    # A lookup that found nobody must not open the prompt to everyone.
    if approvers is not None and not approvers and "approvers" in wired(task.node, task.inputs):
        raise NodeError("approvers is wired, and names nobody", code="validation")
    given |= {"approvers": approvers} if approvers else {}
    every = given.get("remind_every")
    panel = Panel(
        approvers=_names(context, given, "approvers"),
        notify=_names(context, given, "notify"),
        remind_every=max(float(every), SHORTEST_REMINDER) if every else None,
        escalate_after=float(given.get("escalate_after", 0)) or None,
        escalate_to=_names(context, given, "escalate_to"),
        escalate_notify=_names(context, given, "escalate_notify"),
    )
    return None if panel == Panel() else panel


def with_quorum(panel: Panel | None, required: int, barred: list[str]) -> Panel:
    """The panel of an approval. One that too few people could ever approve is refused."""
    panel = replace(panel or Panel(), required=required, barred=barred)
    named = {*map(folded, panel.approvers + panel.escalate_to)}
    launchers = {*map(folded, barred)}
    is_countable = panel.approvers and not any(name.startswith(GROUP) for name in named)
    if is_countable and (count := len(named - launchers)) < required:
        why = ": whoever launched the run cannot vote" if named & launchers else ""
        message = f"required is {required}, but only {count} of its approvers can vote{why}"
        raise NodeError(message, code="too_few_approvers")
    return panel


def _names(context: Context, given: NodeConfig, key: str) -> list[str]:
    value: Json = given.get(key, [])
    names = [each.strip() for each in ([value] if isinstance(value, str) else value)]
    if wrong := violations(ASKING_CONFIG[key], names):
        raise NodeError(f"{key} {wrong[0].message}", code="validation")
    if context.secrets.scrub(names) != names:
        raise NodeError(f"{key} holds a secret, which nobody may be shown", code="validation")
    # YAML invites `group: finance`, with a space.
    tidy = (GROUP + n.removeprefix(GROUP).lstrip() if n.startswith(GROUP) else n for n in names)
    return list(dict.fromkeys(tidy))
