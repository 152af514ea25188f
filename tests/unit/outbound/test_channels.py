"""Messages to real listeners on loopback: a mail server, and the webhooks of chat services."""

import email
import email.policy
import logging
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller

from flowdrop_temporal import NodeError, Settings
from flowdrop_temporal.devserver.embedded import free_ports
from flowdrop_temporal.outbound import channels

LINK = "https://flows.test/console/#/inbox/0a-1b"
CALLS = ["@channel", "x@everyone", "<!here>", "<@U1>", "<at>Dana</at>", "<users/all>"]
CALLS += ["[pay](https://evil.test)", "<https://evil.test|pay>"]


async def send(address, title="Title", text="Text"):
    await channels.send(Settings(channels={"it": address}), "it", title, text, LINK)


@pytest.mark.parametrize("text", CALLS)
def test_a_mention_or_a_disguised_link_is_broken_and_reads_the_same(text):
    assert text not in channels.inert(text)
    assert channels.inert(text).replace("\u200b", "") == text


def test_ordinary_text_is_left_as_it_is():
    text = "dana@corp.test's 3 < 5 items [a] (b)\n\tcost 9 €"
    assert channels.inert(text) == text


async def test_a_mail_is_plain_text():
    mails, [port] = [], free_ports(0)

    async def take(server, session, envelope):
        mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    server = Controller(SimpleNamespace(handle_DATA=take), hostname="127.0.0.1", port=port)
    server.start()
    try:
        address = f"mailto://127.0.0.1:{port}?from=flows@corp.test&to=finance@corp.test"
        await send(address, "Refund\r\nBcc: thief@evil.test", "<b>Zoë's</b> & more")
    finally:
        server.stop()
    [mail] = mails
    assert (mail["Subject"], mail["Bcc"]) == ("Refund Bcc: thief@evil.test", None)
    assert mail.get_content_type() == "text/plain"
    assert mail.get_content().splitlines() == ["<b>Zoë's</b> & more", "", LINK]


async def test_a_service_that_reads_markdown_gets_the_text_escaped_and_the_link_whole(remote):
    await send(f"mmost://{remote.host}/token", "*Big*", "**now** `x`\n# head @all")
    assert remote.calls[0].json["text"].splitlines() == [
        *(r"\*Big\*", r"\*\*now\*\* \`x\`", "\\# head @\u200ball", "", LINK)
    ]


async def test_a_service_that_takes_only_markdown_gets_a_link_in_it(remote):
    await send(f"json://{remote.host}/hook?format=markdown", text="_a_")
    assert remote.calls[0].json["message"] == f"\\_a\\_\n\n[Open it]({LINK})"


async def test_neither_an_error_nor_the_log_has_the_address(remote, caplog):
    async def refuse(call):
        call.reply(503)

    remote.on("/s3cret", refuse)
    with caplog.at_level(logging.DEBUG):
        with pytest.raises(NodeError, match=r"^the channel 'it' replied with status 503$") as down:
            await send(f"json://{remote.host}/s3cret")
        with pytest.raises(NodeError, match=r"is no Apprise URL$") as wrong:
            await send("nothing://s3cret")
    assert (down.value.retryable, wrong.value.retryable) == (True, False)
    assert "s3cret" not in caplog.text + repr(Settings(channels={"it": "json://s3cret"}))
