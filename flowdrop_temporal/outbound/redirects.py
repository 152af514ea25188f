"""What is sent to a redirect's target (NET-3). Nothing here touches the network."""

from dataclasses import dataclass

import httpx

from flowdrop_temporal.core.errors import NodeError

REDIRECTS = (301, 302, 303, 307, 308)

_FOR_ANY_ORIGIN = (
    "accept",
    "accept-encoding",
    "accept-language",
    "user-agent",
    "traceparent",
    "tracestate",
)
_OF_THE_BODY = ("content-type", "content-encoding", "content-language", "content-disposition")


@dataclass(frozen=True)
class Hop:
    """One request in a chain of redirects."""

    method: str
    url: httpx.URL
    headers: dict[str, str]
    body: bytes | None


def redirected(hop: Hop, status: int, target: httpx.URL, *, has_secret: bool) -> Hop:
    """The request to send to `target`. `has_secret` says that the body holds a credential."""
    method, headers, body = hop.method, hop.headers, hop.body
    has_moved = status == 301 or (status == 302 and _is_same_resource(hop.url, target))
    if method == "POST" and body and has_moved:
        # No handler has seen the body, so the GET's 200 would pass for work that was not done.
        raise NodeError(
            f"the remote says with {status} that the address has moved, to one at "
            f"{_origin(target)}, and the POST would lose its body: set url to the new address "
            "(see redirects in CHANGELOG.md)",
            code="redirect_refused",
        )
    if (method == "POST" and status in (301, 302)) or (status == 303 and method != "HEAD"):
        method, body = "GET", None
        headers = {name: headers[name] for name in headers if name not in _OF_THE_BODY}

    if _origin(hop.url) != _origin(target):
        if body and has_secret and not _is_upgrade(hop.url, target):
            raise NodeError(
                f"the remote redirects to {_origin(target)}, and the body holds a secret: set url "
                "to the target, if you trust it (see redirects in CHANGELOG.md)",
                code="redirect_refused",
            )
        is_write = method not in ("GET", "HEAD")
        kept = (*_FOR_ANY_ORIGIN, *_OF_THE_BODY, *["idempotency-key"] * is_write)
        headers = {name: headers[name] for name in headers if name in kept}
    return Hop(method, target, headers, body)


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def _is_upgrade(url: httpx.URL, target: httpx.URL) -> bool:
    return target.scheme == "https" and url.netloc == target.netloc


def _is_same_resource(url: httpx.URL, target: httpx.URL) -> bool:
    """Whether the target is the same resource under another scheme, host or closing slash.

    Any other target of a 302 is taken for a page that shows the result.
    """
    is_same_path = url.path.rstrip("/") == target.path.rstrip("/") and url.query == target.query
    return is_same_path and (_origin(url), url.path) != (_origin(target), target.path)
