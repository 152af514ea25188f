"""The addresses at which an interrupt is answered. Workers write them, and the API serves them."""

import hmac

from flowdrop_temporal.settings import Settings

API_PREFIX = "/api/flowdrop"


def callback_token(settings: Settings, interrupt_id: str) -> str | None:
    """A credential for this one callback, if `FLOWDROP_CALLBACK_SECRET` is set."""
    if not settings.callback_secret:
        return None
    secret = settings.callback_secret.get_secret_value().encode()
    return hmac.new(secret, f"callback:{interrupt_id}".encode(), "sha256").hexdigest()


def prompt_url(base: str | None, interrupt_id: str) -> str | None:
    """The page of one prompt in the console. Opening it answers nothing."""
    return base and f"{base}/console/#/inbox/{interrupt_id}"


def callback_url(base: str, interrupt_id: str, token: str | None) -> str:
    query = f"?token={token}" if token else ""
    return f"{base}{API_PREFIX}/interrupts/{interrupt_id}/callback{query}"
