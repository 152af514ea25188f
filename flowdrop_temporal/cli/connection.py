"""Connects a command to Temporal: by the team's client, `TEMPORAL_*` or the embedded server."""

import asyncio
import inspect
import logging
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from temporalio.client import Client
from temporalio.envconfig import ClientConfig, ClientConnectConfig

from flowdrop_temporal.cli.output import say
from flowdrop_temporal.cli.team_code import imported
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.client.rpc import DENIED, is_denied_connection, is_from_the_blob_store
from flowdrop_temporal.core.errors import SettingsError, UnavailableError
from flowdrop_temporal.exporter import export_telemetry
from flowdrop_temporal.nodes.decorator import Executor
from flowdrop_temporal.settings import Settings
from flowdrop_temporal.telemetry.traces import LogIds
from flowdrop_temporal.worker.plugin import FlowDropPlugin

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 15

_ADDRESS = "Check TEMPORAL_ADDRESS, or unset it to use the embedded server"
_CAUSES = {
    "ConnectionRefused": f"connection refused. {_ADDRESS}",
    "NotValidForName": "its certificate is for another name. Check TEMPORAL_TLS_SERVER_NAME",
    "InvalidCertificate": "its certificate is not trusted. Check TEMPORAL_TLS_SERVER_CA_CERT_PATH",
    "InvalidMessage": "it does not speak TLS. Set TEMPORAL_TLS=false",
    "call error after connection": (
        "it hung up. It may want TEMPORAL_TLS=true, or TEMPORAL_TLS_CLIENT_CERT_PATH"
    ),
}
"""Advice for each text that the SDK's connection error may contain. The first match counts."""


@asynccontextmanager
async def connected(
    nodes: Sequence[Executor[..., Any]] = (),
    node_types: Path | None = None,
    settings: Settings | None = None,
) -> AsyncIterator[FlowDrop]:
    settings = settings or Settings.load()
    _log_with_ids(settings.log_level)
    async with AsyncExitStack() as stack:
        if settings.client:
            client = _with_plugin(await _teams_client(settings.client), nodes, node_types, settings)
        else:
            if not (config := _configured()):
                from flowdrop_temporal.devserver.embedded import embedded_server

                server = await stack.enter_async_context(embedded_server(settings.home, say))
                config = ClientConnectConfig(target_host=server.address)
                settings = with_embedded_defaults(settings, server.ui_url)
            plugin = FlowDropPlugin(nodes, node_types=node_types, settings=settings)
            client = await _connect(config, plugin)
        export_telemetry()
        flowdrop = FlowDrop(client)
        await flowdrop.check_health()
        try:
            yield flowdrop
        except Exception as error:
            if not is_from_the_blob_store(error):
                raise
            cause = error.__cause__ or "the run has values in one"
            raise SettingsError(f"blob store: {cause}. Check FLOWDROP_BLOB_STORE.") from None


class _LogHandler(logging.Handler):
    """Logs through `say`, which escapes users' text and does not disturb the live progress."""

    def emit(self, record: logging.LogRecord) -> None:
        named = ((name, getattr(record, name)) for name in ("run_id", "node_id", "trace_id"))
        record.ids = "".join(f" {name}={id!r}" for name, id in named if id)
        try:
            # Indented, so that text cannot pass for a new record.
            say(self.format(record).replace("\n", "\n    "))
        except Exception:
            self.handleError(record)


def _log_with_ids(level: str) -> None:
    (handler := _LogHandler()).addFilter(LogIds())
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(name)s%(ids)s: %(message)s", handlers=[handler]
    )
    logging.getLogger("flowdrop_temporal").setLevel(level.upper())


def with_embedded_defaults(settings: Settings, ui_url: str) -> Settings:
    blob_store = settings.blob_store or str(settings.home / "blobs")
    return settings.model_copy(
        update={"ui_url": settings.ui_url or ui_url, "blob_store": blob_store}
    )


def _configured() -> ClientConnectConfig | None:
    try:
        config = ClientConfig.load_client_connect_config()
    except (RuntimeError, OSError) as error:
        raise SettingsError(f"the TEMPORAL_* settings cannot be read: {error}") from None
    if not any(config.values()):
        return None
    config.setdefault("target_host", "localhost:7233")
    return config


async def _connect(config: ClientConnectConfig, plugin: FlowDropPlugin) -> Client:
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            return await Client.connect(**{**config, "plugins": [plugin]})  # type: ignore[arg-type]
    except (RuntimeError, ValueError, TimeoutError) as error:
        logger.debug("The connection failed: %r", error)
        address = config["target_host"]
        if is_denied_connection(error):
            message = f"Temporal at {address} denies access. Check TEMPORAL_API_KEY."
            raise SettingsError(message, code=DENIED) from None
        known = (cause for sign, cause in _CAUSES.items() if re.search(sign, str(error)))
        cause = next(known, f"{str(error) or 'no reply'}. {_ADDRESS}")
        raise UnavailableError(f"cannot reach Temporal at {address}: {cause}.") from None


async def _teams_client(setting: str) -> Client:
    module, _, name = setting.rpartition(":")
    if not module or not callable(connect := getattr(imported(module, "FLOWDROP_CLIENT"), name, 0)):
        raise SettingsError(f"FLOWDROP_CLIENT must be module:function, and {setting!r} is not")
    try:
        client = await made if inspect.isawaitable(made := connect()) else made
    except Exception as error:
        raise UnavailableError(f"FLOWDROP_CLIENT: {setting} raised {error!r}") from None
    if not isinstance(client, Client):
        raise SettingsError(f"FLOWDROP_CLIENT: {setting} must return a connected Temporal client")
    return client


def _with_plugin(
    client: Client, nodes: Sequence[Executor[..., Any]], node_types: Path | None, settings: Settings
) -> Client:
    """The team's client with one `FlowDropPlugin`, which takes over from any that it had.

    The earlier plugin's nodes, workflows and settings are kept, but an environment variable that is
    set overrides its setting.
    """
    config = client.config()
    others = [each for each in config["plugins"] if not isinstance(each, FlowDropPlugin)]
    theirs = next((each for each in config["plugins"] if isinstance(each, FlowDropPlugin)), None)
    if theirs:
        given = {name: getattr(settings, name) for name in settings.model_fields_set}
        settings = theirs.settings.model_copy(update=given)
    ours = FlowDropPlugin(
        [*(theirs.nodes if theirs else ()), *nodes],
        node_types=node_types or (theirs.node_types if theirs else None),
        workflows=theirs.known_workflows.values() if theirs else (),
        settings=settings,
    )
    config["plugins"] = [*others, ours]
    return Client(**config)
