"""What the failure of an HTTP call says about the call, and what it keeps to itself."""

import json

import pytest

from flowdrop_temporal import NodeError
from flowdrop_temporal.nodes.builtin.failed_calls import SHOWN_CHARS, Attempt, described
from flowdrop_temporal.nodes.secrets.job_secrets import Secrets
from flowdrop_temporal.outbound import Reply

URL = "https://vendor.test/orders"


def details(url=URL, headers={}, body=None, *, secrets=None, sent_to=None, media="text/plain"):
    attempt = Attempt("POST", url, headers)
    if body is not None:
        content = body if isinstance(body, bytes) else body.encode()
        attempt.reply = Reply(
            500, {"content-type": [media]}, content, sent_to or url, bool(sent_to)
        )
    with pytest.raises(NodeError) as raised, described(attempt, secrets or Secrets()):
        raise NodeError("it failed")
    return raised.value.details


@pytest.fixture
def holding(monkeypatch):
    def secrets_with(value):
        monkeypatch.setenv("FLOWDROP_SECRET_IT", value)
        (secrets := Secrets()).get("IT")
        return secrets

    return secrets_with


def test_it_has_the_address_and_whatever_reply_came():
    url = f"{URL}?author=Woolf&keyword=design"
    assert details(url) == {"method": "POST", "url": url}
    assert details(body="no stock", sent_to=f"{URL}/") == {
        "method": "POST",
        "url": URL,
        "status_code": 500,
        "redirected_to": f"{URL}/",
        "body": "no stock",
    }
    assert details(body=b"\x89PNG\0", media="image/png")["body"] == "5 bytes that are no text"


@pytest.mark.parametrize(
    "call",
    [
        {"url": "https://me:hunter2@vendor.test/"},
        {"url": "https://hunter2@vendor.test/"},
        {"url": f"{URL}?access_token=hunter2&n=1"},
        {"url": f"{URL}?apiKey=hunter%32"},
        {"sent_to": f"{URL}?X-Amz-Signature=hunter2"},
        {"headers": {"Authorization": "Bearer hunter2"}},
        {"headers": {"X-Api-Key": "hunter2"}},
        {"headers": {"Cookie": "theme=dark; id=hunter2"}},
    ],
    ids=str,
)
def test_a_credential_that_is_no_named_secret_is_hidden_also_where_it_is_echoed(call):
    found = details(body="hunter2 is not valid", **call)
    assert found["body"] == "<secret> is not valid"
    assert "hunter" not in json.dumps(found)


def test_a_secret_is_not_cut_in_half(holding):
    found = details(
        body="x" * (SHOWN_CHARS - 8) + "hunter2hunter2 and more", secrets=holding("hunter2hunter2")
    )
    assert found["body"].endswith("xx<secret>…")


def test_no_piece_of_an_address_that_is_a_secret_is_shown(holding):
    url = "http://hooks.test/services/T01/hunter2hunter2"
    body, sent_to = "Cannot POST /services/T01/hunter2hunter2", url.replace("http", "https")
    found = details(url, body=body, sent_to=sent_to, secrets=holding(url))
    assert (found["url"], found["body"]) == ("<secret>", "Cannot POST <secret>")
    assert "hunter" not in found["redirected_to"]


def test_text_that_is_no_address_is_not_repeated():
    assert details("hunter2") is None
