"""Sends a message to one of `FLOWDROP_CHANNELS`, through Apprise.

An operator chooses these addresses and no workflow can, so they need no check for private hosts.
They hold credentials, so no error and no log has them.
"""

import asyncio
import logging
import re
from contextvars import ContextVar
from typing import Any

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.settings import Settings

_MENTION_OR_LINK = re.compile(
    r"(?<!\w)@|@(?=everyone|here|channel|all|room|\*)"  # but not the @ of an e-mail address
    r"|<(?=[!@#]|/?at\b|users/|\w+:)"  # Slack, Discord, Teams and Google Chat
    r"|\](?=\()",
    re.IGNORECASE,
)
_MARKDOWN = re.compile(r"[\\`*_~|\[\]<>#&]|^[-+=]", re.MULTILINE)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_RENDER_TEXT_AS_MARKDOWN = ("Discord", "Mattermost")
"""Apprise sends these plain text as it is, and they read it as Markdown."""

_captured: ContextVar[list[str] | None] = ContextVar("captured", default=None)


async def send(
    settings: Settings, channel: str, title: str, text: str, link: str | None = None
) -> None:
    """Raises `NodeError`, which is retryable unless the worker's settings are at fault."""
    address = address_of(settings, channel)
    await asyncio.to_thread(
        _send, address, channel, " ".join(inert(title).split()), inert(text), link
    )


def address_of(settings: Settings, channel: str) -> str:
    if not (address := settings.channels.get(channel)):
        message = f"this worker has no channel {channel!r} in FLOWDROP_CHANNELS"
        raise NodeError(message, code="unknown_channel")
    return address.get_secret_value()


def inert(text: str) -> str:
    """The text with a space of no width in whatever would call people or disguise a link."""
    return _MENTION_OR_LINK.sub("\\g<0>\u200b", _CONTROL.sub("", text))


def _send(address: str, channel: str, title: str, text: str, link: str | None) -> None:
    try:
        import apprise
    except ImportError:
        raise NodeError("notices need the extra `notify`", code="unknown_channel") from None

    _captured.set(said := list[str]())  # this thread has a context of its own
    for name in ("apprise", "urllib3.connection", "urllib3.connectionpool"):
        logging.getLogger(name).addFilter(_keep_out_of_the_log)
    sender = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False, app_id="FlowDrop"))
    if not sender.add(address):
        message = f"the address of {channel!r} in FLOWDROP_CHANNELS is no Apprise URL"
        raise NodeError(message, code="unknown_channel")
    if not sender.notify(**_message(sender[0], title, text, link)):
        status = re.search(r"error=(\d{3})\b", " ".join(said))
        cause = f"replied with status {status[1]}" if status else "did not take the message"
        raise NodeError(f"the channel {channel!r} {cause}", code="channel_down", retryable=True)


def _message(service: Any, title: str, text: str, link: str | None) -> dict[str, Any]:
    """Apprise would escape the link along with the text, so Markdown is written here."""
    from apprise import NotifyFormat

    is_markdown = service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN
    if is_markdown or str(service.service_name) in _RENDER_TEXT_AS_MARKDOWN:
        text, link = _escaped(text), link and (f"[Open it]({link})" if is_markdown else link)
        is_title_apart = is_markdown and service.title_maxlen > 0
        title = title if is_title_apart else _escaped(title)
    return {
        "title": title,
        "body": f"{text}\n\n{link}" if link else text,
        "body_format": NotifyFormat.MARKDOWN if is_markdown else NotifyFormat.TEXT,
    }


def _escaped(plain: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", plain)


def _keep_out_of_the_log(record: logging.LogRecord) -> bool:
    """These libraries log addresses. What they say on behalf of the team's own code is let by."""
    if (said := _captured.get()) is not None and record.levelno >= logging.WARNING:
        said.append(record.getMessage())
    return said is None
