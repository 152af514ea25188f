"""The activity that makes one attempt to tell a channel of a prompt."""

from temporalio import activity
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.nodes.callback_address import prompt_url
from flowdrop_temporal.outbound import channels
from flowdrop_temporal.protocol.names import NOTICE_ACTIVITY
from flowdrop_temporal.protocol.notices import Notice, Occasion
from flowdrop_temporal.protocol.payloads import unpack
from flowdrop_temporal.settings import Settings

MAX_NAMES_SHOWN = 10

_TITLES: dict[Occasion, str] = {
    "opened": "{} needs an answer",
    "reminded": "Reminder: {} needs an answer",
    "escalated": "Escalated: {} needs an answer",
}


class NoticeActivity:
    """Holds the addresses of the channels, which stay out of histories."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @activity.defn(name=NOTICE_ACTIVITY)
    async def tell(self, raw: RawValue) -> None:
        notice = unpack(raw, Notice)
        title = _TITLES[notice.occasion].format(notice.workflow_id)
        link = prompt_url(notice.public_url or self._settings.public_url, notice.interrupt_id)
        try:
            await channels.send(self._settings, notice.channel, title, _text(notice, link), link)
        except NodeError as error:
            activity.logger.warning("A notice was not sent, and will be tried again: %s", error)
            raise ApplicationError(str(error), category=ApplicationErrorCategory.BENIGN) from None


def _text(notice: Notice, link: str | None) -> str:
    facts = []
    if names := notice.approvers:
        more = len(names) - MAX_NAMES_SHOWN
        facts.append(
            f"Asked: {', '.join(names[:MAX_NAMES_SHOWN])}{f' and {more} more' * (more > 0)}."
        )
    if notice.votes_needed > 1:
        facts.append(f"{notice.votes_needed} more people must approve.")
    if not link:
        facts.append(f"To answer: flowdrop-temporal answer {notice.interrupt_id} VALUE")
    return "\n\n".join(filter(None, (notice.question, " ".join(facts)))) or "It waits in the inbox."
