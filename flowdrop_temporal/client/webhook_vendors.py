"""What differs between the senders of webhooks: signatures, handshakes, and ids of deliveries."""

import base64
import binascii
import hmac
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from flowdrop_temporal.content.media import FORM
from flowdrop_temporal.content.webhook_bodies import value_of
from flowdrop_temporal.core.errors import UnauthenticatedError
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.graph.triggers import Vendor

MAX_AGE = 300
"""Seconds by which a signed time may differ from ours, as in each vendor's own library."""


@dataclass(frozen=True)
class WebhookRequest:
    """A request as it arrived. The names of its headers are in lower case."""

    body: bytes = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    at: float
    token: str = field(default="", repr=False)  # from the address

    def header(self, *names: str) -> str:
        """The first of these that it has."""
        return next(filter(None, (self.headers.get(name, "").strip() for name in names)), "")


@dataclass(frozen=True)
class Handshake:
    """The answer to a request by which a vendor tests the address."""

    body: Json = None
    headers: dict[str, str] = field(default_factory=dict)


class Scheme:
    """How one vendor sends webhooks."""

    proof: tuple[str, ...]  # the headers that may hold the signature

    def is_meant(self, request: WebhookRequest) -> bool:
        return bool(request.header(*self.proof))

    def is_signed(self, request: WebhookRequest, secret: str) -> bool:
        raise NotImplementedError

    def signed_time(self, request: WebhookRequest) -> str | None:
        return None

    def verify(self, request: WebhookRequest, secrets: Iterable[str]) -> None:
        if not any(self.is_signed(request, secret) for secret in secrets):
            raise UnauthenticatedError("The signature does not fit the body and the secret.")
        time = self.signed_time(request)
        if time is not None and not (
            re.fullmatch("[0-9]{1,12}", time) and abs(request.at - int(time)) <= MAX_AGE
        ):
            raise UnauthenticatedError(f"The signed time is over {MAX_AGE} seconds from ours.")

    def unsigned_handshake(self, request: WebhookRequest, secret: str) -> Handshake | None:
        return None

    def payload(self, body: bytes, content_type: str) -> Json:
        return value_of(body, content_type)

    def handshake(self, request: WebhookRequest, payload: Json) -> Handshake | None:
        return None

    def id_of(self, request: WebhookRequest, payload: Json) -> bytes | None:
        """What is signed, and stays the same when the vendor sends the delivery again."""
        return request.body


class GitHub(Scheme):
    """Signs the body alone: no time, and not `X-GitHub-Delivery`."""

    proof = ("x-hub-signature-256",)

    def is_signed(self, request: WebhookRequest, secret: str) -> bool:
        expected = _digest(_bytes(secret), "", request.body).hex()
        return _is_among(f"sha256={expected}", [request.header(*self.proof).lower()])

    def payload(self, body: bytes, content_type: str) -> Json:
        return _json_in_form(body, content_type)

    def handshake(self, request: WebhookRequest, payload: Json) -> Handshake | None:
        # The header is not signed, so a ping is also known by its body.
        is_ping = request.header("x-github-event") == "ping" or _text(payload, "zen")
        return Handshake({"success": True, "data": None, "message": "pong"}) if is_ping else None


class Standard(Scheme):
    """Standard Webhooks, also under the names that Svix gives its headers."""

    proof = ("webhook-signature", "svix-signature")

    def is_signed(self, request: WebhookRequest, secret: str) -> bool:
        id = request.header("webhook-id", "svix-id")
        digest = _digest(_standard_key(secret), f"{id}.{self.signed_time(request)}.", request.body)
        return bool(id) and _is_among(
            _standard_signature(digest), request.header(*self.proof).split()
        )

    def signed_time(self, request: WebhookRequest) -> str:
        return request.header("webhook-timestamp", "svix-timestamp")

    def unsigned_handshake(self, request: WebhookRequest, secret: str) -> Handshake | None:
        if not (challenge := request.header("webhook-challenge")):
            return None
        # The answer has a key of its own, so it can never serve as the signature of a delivery.
        answer = _digest(_digest(_standard_key(secret), "wev-v1"), challenge)
        return Handshake(headers={"webhook-challenge-response": _standard_signature(answer)})

    def id_of(self, request: WebhookRequest, payload: Json) -> bytes:
        return _bytes(request.header("webhook-id", "svix-id"))


class Stripe(Scheme):
    """Signs a new time for each attempt, and with each secret while one is being replaced."""

    proof = ("stripe-signature",)

    def is_signed(self, request: WebhookRequest, secret: str) -> bool:
        expected = _digest(_bytes(secret), f"{self.signed_time(request)}.", request.body)
        return _is_among(expected.hex(), self._members(request, "v1"))

    def signed_time(self, request: WebhookRequest) -> str:
        return next(iter(self._members(request, "t")), "")

    def id_of(self, request: WebhookRequest, payload: Json) -> bytes:
        # The body itself may change between attempts, as it counts `pending_webhooks`.
        return _bytes(_text(payload, "id")) or request.body

    def _members(self, request: WebhookRequest, key: str) -> list[str]:
        pairs = (each.strip().partition("=") for each in request.header(*self.proof).split(","))
        return [value for name, _, value in pairs if name == key]


class Slack(Scheme):
    """Sends events as JSON, commands as a form, and interactions as JSON in a form."""

    proof = ("x-slack-signature",)

    def is_signed(self, request: WebhookRequest, secret: str) -> bool:
        expected = _digest(_bytes(secret), f"v0:{self.signed_time(request)}:", request.body)
        return _is_among(f"v0={expected.hex()}", [request.header(*self.proof)])

    def signed_time(self, request: WebhookRequest) -> str:
        return request.header("x-slack-request-timestamp")

    def unsigned_handshake(self, request: WebhookRequest, secret: str) -> Handshake | None:
        is_short_form = re.fullmatch(rb"[\w%=&.-]{1,1000}", request.body)
        return Handshake() if is_short_form and b"ssl_check=1" in request.body.split(b"&") else None

    def payload(self, body: bytes, content_type: str) -> Json:
        return _json_in_form(body, content_type)

    def handshake(self, request: WebhookRequest, payload: Json) -> Handshake | None:
        if _text(payload, "type") == "url_verification":
            return Handshake({"challenge": _text(payload, "challenge")})
        return None

    def id_of(self, request: WebhookRequest, payload: Json) -> bytes:
        return _bytes(_text(payload, "event_id")) or request.body


class Token(Scheme):
    """For a sender that cannot sign, and sends the secret itself."""

    proof = ("x-webhook-token", "x-gitlab-token", "authorization")

    def is_meant(self, request: WebhookRequest) -> bool:
        return bool(request.token) or super().is_meant(request)

    def is_signed(self, request: WebhookRequest, secret: str) -> bool:
        given = [re.sub("(?i)^bearer +", "", request.header(name)) for name in self.proof]
        return _is_among(secret, [request.token, *given])

    def id_of(self, request: WebhookRequest, payload: Json) -> bytes | None:
        # Not the body: a button or a cron job sends the same one, and means a run each time.
        return _bytes(request.header("idempotency-key")) or None


SCHEMES: dict[Vendor, Scheme] = {
    "github": GitHub(),
    "standard": Standard(),
    "stripe": Stripe(),
    "slack": Slack(),
    "token": Token(),
}


def _digest(key: bytes, prefix: str, body: bytes = b"") -> bytes:
    mac = hmac.new(key, _bytes(prefix), "sha256")
    mac.update(body)
    return mac.digest()


def _is_among(expected: str, given: Iterable[str]) -> bool:
    return any(hmac.compare_digest(_bytes(expected), _bytes(each)) for each in given)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _text(payload: Json, key: str) -> str:
    found = payload.get(key) if isinstance(payload, dict) else None
    return found if isinstance(found, str) else ""


def _standard_key(secret: str) -> bytes:
    """A secret is in base64, with or without padding. One that is not is the key as it stands."""
    text = secret.removeprefix("whsec_").rstrip("=")
    with suppress(binascii.Error, ValueError):
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    return _bytes(secret)


def _standard_signature(digest: bytes) -> str:
    return f"v1,{base64.b64encode(digest).decode()}"


def _json_in_form(body: bytes, content_type: str) -> Json:
    """The JSON in the field `payload`, if the body is such a form."""
    if not body.startswith(b"payload="):
        return value_of(body, content_type)
    text = _text(value_of(body, FORM), "payload")
    return value_of(_bytes(text), "application/json")
