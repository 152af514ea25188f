"""`hooks`: the addresses at which vendors' webhooks start workflows."""

from pathlib import Path

from flowdrop_temporal.cli.output import say, show_json, show_table
from flowdrop_temporal.client.webhook_triggers import Hook, hooks_of
from flowdrop_temporal.graph.files import load_folder, load_workflow
from flowdrop_temporal.graph.triggers import check_triggers
from flowdrop_temporal.settings import Settings

_OWN_URL = "http://127.0.0.1:8000"


def hooks_in(path: Path, base_url: str | None) -> tuple[list[Hook], list[str]]:
    """The hooks of a file or a folder, and the mistakes in its files and their triggers."""
    hooks, mistakes = [], []
    if path.is_dir():
        folder = load_folder(path)
        workflows = list(folder.workflows.values())
        mistakes = [str(each.error) for each in folder.unreadable]
    else:
        workflows = [load_workflow(path)]
    for each in workflows:
        hooks += hooks_of(each, base_url or _OWN_URL)
        mistakes += (f"{each.source}: {k.locator}: {k.message}" for k in check_triggers(each))
    return hooks, mistakes


def show_hooks(path: Path, as_json: bool) -> int:
    base_url = Settings.load().public_url
    hooks, mistakes = hooks_in(path, base_url)
    if as_json:
        show_json(hooks)
    elif hooks:
        rows = ((k.workflow_id, k.webhook, k.url, k.fault or ", ".join(k.secrets)) for k in hooks)
        show_table(("WORKFLOW", "WEBHOOK", "ADDRESS", "SECRET"), rows)
    for mistake in mistakes:
        say(mistake, "red")
    if not hooks and not mistakes:
        say(f"{path} has no webhook trigger.")
    elif hooks and not base_url:
        say("Set FLOWDROP_PUBLIC_URL to the address at which vendors reach `serve`.", "yellow")
    return 2 if mistakes else 0
