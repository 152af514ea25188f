"""Finds the model that a node names, and keeps it, so that its calls share HTTP connections."""

import asyncio
import os
import re
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.settings import ModelRoute

if TYPE_CHECKING:
    from pydantic_ai.models import Model

MAX_MODELS = 200
"""The most models that a worker keeps. A wired name could otherwise fill its memory."""

_PROVIDERS = {
    "anthropic": re.compile("claude-"),
    "openai": re.compile(r"gpt-|chatgpt-|o\d"),
    "google": re.compile("gemini-"),
    "mistral": re.compile("(mi[sx]|minis|magis|codes|devs|pix)tral-"),
    "deepseek": re.compile("deepseek-(chat|reasoner)"),
    "xai": re.compile("grok-"),
}
"""The provider that a bare name stands for, by how the name begins."""

_NO_KEY = "no-key"
"""Sent to a `base_url` that has no `api_key`. The SDKs would send the provider's real key there."""


@dataclass(frozen=True)
class Connection:
    """A model that is ready to be called, and the key to keep out of what it says."""

    model: "Model"
    key: str | None


class Models:
    """The models of one worker."""

    def __init__(self, routes: Mapping[str, ModelRoute] = {}) -> None:
        self._routes = routes
        self._connections: dict[str, Connection] = {}
        self._opened, self._opening = AsyncExitStack(), asyncio.Lock()

    async def aclose(self) -> None:
        self._connections, self._opening = {}, asyncio.Lock()
        await self._opened.aclose()

    async def connection(self, name: str) -> Connection:
        entry = name if name in self._routes or "*" not in self._routes else "*"
        if entry not in self._connections:
            async with self._opening:
                if entry not in self._connections:
                    await self._open(entry)
        return self._connections[entry]

    async def _open(self, entry: str) -> None:
        if len(self._connections) == MAX_MODELS:
            message = f"this worker has been asked for more than {MAX_MODELS} different models"
            raise NodeError(message, code="limit_exceeded")
        # The imports take seconds, for which the worker's other jobs must not stand still.
        connection = await asyncio.to_thread(_connect, entry, self._routes.get(entry))
        await self._opened.enter_async_context(connection.model)
        self._connections[entry] = connection


def _connect(name: str, route: ModelRoute | None) -> Connection:
    try:
        import_module("flowdrop_temporal.nodes.models.calling")
    except ImportError:
        message = "this worker lacks the extra agents: pip install 'flowdrop-temporal[agents]'"
        raise NodeError(message, code="extra_missing") from None
    provider, model = _split(route.model if route else name)
    provider_class = _provider_class(provider)
    variables = provider_class.credential_env_vars
    if not (route or variables):
        # Such a provider would use whatever the worker's machine is signed in to.
        raise _unknown(f"the provider {provider!r} is used only for a name in FLOWDROP_MODELS")

    base_url = route.base_url if route else None
    key = route.api_key.get_secret_value() if route and route.api_key else None
    if not (key or base_url) and variables:
        key = (provider_class.credential_from_env() or "").strip()
        if not key:
            message = f"the model {provider}:{model} has no key: give the workers {variables[0]}"
            raise NodeError(message, code="missing_key")
    if key and not (key.isascii() and key.isprintable()):
        message = f"the key of the model {provider}:{model} has a character that no key can have"
        raise NodeError(message, code="missing_key")
    given = {"base_url": base_url, "api_key": key or (base_url and _NO_KEY)}
    try:
        opened = provider_class(**{name: value for name, value in given.items() if value})
        is_compatible = provider == "openai" and (base_url or os.environ.get("OPENAI_BASE_URL"))
        return Connection(_model(provider, model, opened, bool(is_compatible)), key)
    except (TypeError, RuntimeError) as error:  # Pydantic AI's `UserError` is the latter
        raise _unknown(f"the model {provider}:{model} cannot be set up: {error}") from None


def _split(name: str) -> tuple[str, str]:
    """The provider and its own name for the model."""
    if not name:
        raise _unknown("it names no model: set its `model`, or give FLOWDROP_MODELS the key *")
    for provider, beginning in _PROVIDERS.items():
        if beginning.match(name):
            return provider, name
    provider, _, model = name.partition(":")
    if not model:
        raise _unknown(
            f"{name!r} has no known provider: write provider:name, or list it in FLOWDROP_MODELS"
        )
    return provider, model


def _provider_class(provider: str) -> Any:
    from pydantic_ai.providers import infer_provider_class

    try:
        return infer_provider_class(provider)
    except ValueError:
        raise _unknown(f"{provider!r} is no provider: list the model in FLOWDROP_MODELS") from None
    except ImportError:
        message = (
            f"this worker lacks the client of {provider}: "
            f"pip install 'pydantic-ai-slim[{provider}]', and give it {provider.upper()}_API_KEY"
        )
        raise NodeError(message, code="extra_missing") from None


def _model(provider: str, name: str, opened: Any, is_compatible: bool) -> "Model":
    from pydantic_ai.models import infer_model

    if not is_compatible:
        return infer_model(f"{provider}:{name}", lambda _: opened)

    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile

    # OpenAI's own models refuse `max_tokens`, and other servers may know no newer name for it.
    is_openais = bool(_PROVIDERS["openai"].match(name))
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=is_openais)
    return OpenAIChatModel(name, provider=opened, profile=profile)


def _unknown(message: str) -> NodeError:
    return NodeError(message, code="unknown_model")
