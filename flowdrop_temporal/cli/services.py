"""`serve`, `editor` and `worker`: the commands that stay up."""

import asyncio
import shutil
from contextlib import AsyncExitStack
from pathlib import Path

from flowdrop_temporal.cli import hosting
from flowdrop_temporal.cli.connection import connected
from flowdrop_temporal.cli.output import say
from flowdrop_temporal.cli.team_code import nodes_of
from flowdrop_temporal.client.webhook_triggers import hooks_of
from flowdrop_temporal.core.errors import InputError, SettingsError
from flowdrop_temporal.settings import Settings


async def serve(
    host: str,
    port: int,
    workflows: Path | None,
    *,
    with_worker: bool,
    nodes: list[str] | None,
    node_types: Path | None,
    for_editing: bool = False,
    read_only: bool = False,
) -> None:
    from flowdrop_temporal.api.access import is_loopback
    from flowdrop_temporal.api.app import create_app
    from flowdrop_temporal.nodes.callback_address import API_PREFIX

    settings = Settings.load()
    if not settings.needs_credentials and not is_loopback(host):
        raise SettingsError(
            f"to listen on {host}, and not on loopback alone, set FLOWDROP_TOKENS or"
            " FLOWDROP_OIDC_ISSUER"
        )
    listener = hosting.listen(host, port)
    async with connected(nodes_of(nodes), node_types or workflows, settings) as flowdrop:
        flowdrop.public_url = flowdrop.public_url or hosting.url_of(listener)
        app = create_app(flowdrop, workflows, read_only=read_only)
        found = await asyncio.to_thread(app.state.folder.errors_by_workflow)
        for fault in filter(None, found.values()):
            say(f"warning: {fault}", "yellow")
        for each in app.state.folder.library().workflows.values():
            for hook in filter(lambda hook: hook.fault, hooks_of(each, "")):
                say(f"warning: webhooks for {each.id} are refused: {hook.fault}", "yellow")

        stop = hosting.stop_signal()
        async with hosting.serving(app, listener):
            ready, url = sum(fault is None for fault in found.values()), hosting.url_of(listener)
            say(f"Serving {ready} of {len(found)} workflows at {url}{API_PREFIX}")
            if flowdrop.settings.ui_url:
                say(f"Temporal's UI: {flowdrop.settings.ui_url}")
            say(f"The editor: {url}/editor/")
            if for_editing:  # or else the page's first visitor has it built
                app.state.editor.announce = say
                app.state.editor.start()
            if with_worker:
                await hosting.work_until(stop, hosting.new_worker(flowdrop))
            await stop.wait()


async def export_editor(folder: Path) -> None:
    """Put a ready build of the editor in a folder."""
    from flowdrop_temporal.api.page.build import BuildError
    from flowdrop_temporal.api.page.bundle import Bundle

    bundle = Bundle(Settings.load().editor)
    bundle.announce = say
    await bundle.require()
    try:
        if not folder.samefile(bundle.folder):
            for file in filter(Path.is_file, bundle.folder.iterdir()):
                shutil.copyfile(file, folder / file.name)
    except OSError as error:
        raise BuildError(f"the build cannot be copied to {folder}: {error}") from None
    say(f"The build is in {folder}. Name that folder in FLOWDROP_EDITOR.")


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"the folder {folder} cannot be made: {error.strerror}") from None


async def work(nodes: list[str] | None, node_types: Path | None, health_port: int | None) -> None:
    listener = hosting.listen("0.0.0.0", health_port) if health_port else None
    async with connected(nodes_of(nodes), node_types) as flowdrop, AsyncExitStack() as stack:
        worker, stop = hosting.new_worker(flowdrop), hosting.stop_signal()
        if listener:
            await stack.enter_async_context(hosting.health_probe(worker, listener))
        say(f"Working on the task queue {flowdrop.task_queue} of {flowdrop.client.namespace}")
        await hosting.work_until(stop, worker)
