"""The `FLOWDROP_*` environment variables. docs/settings.md describes each."""

import difflib
import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from flowdrop_temporal.core.errors import SettingsError
from flowdrop_temporal.core.limits import MAX_WAIT
from flowdrop_temporal.core.mcp_config import McpServer, servers_of
from flowdrop_temporal.core.values import NotJsonError, loads

Role = Literal["viewer", "operator", "author", "approver", "admin", "callback"]
Names = Annotated[tuple[str, ...], NoDecode]

_SAFEGUARDS = (
    "ALLOW_INTERNAL",
    "CALLBACK_SECRET",
    "CONFIRM_OUTBOUND",
    "EGRESS_PROXY",
    "TOKENS",
    "OIDC_WORKFLOWS",
)
"""Settings in which a misspelt name would silently leave a process less protected than meant."""


def _listed(given: object) -> object:
    if not (isinstance(given, list | tuple) and all(isinstance(k, str) and k for k in given)):
        raise ValueError('workflows are a list of ids or patterns, such as ["refund*"]')
    return given


Patterns = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Principal(BaseModel, frozen=True):
    """Whom a bearer token or a sign-in stands for."""

    name: str  # what people are shown, and what is recorded
    roles: frozenset[Role]
    groups: frozenset[str] = frozenset()
    # What tells this person from all others, for good. Of a token, that is its name.
    identity: str = Field(default_factory=lambda given: given.get("name", ""))
    email: str | None = None  # an address that the issuer has verified, which `approvers` may name
    workflows: Patterns | None = None  # those to which a token is limited
    is_signed_in: bool = False  # so the groups say which roles hold for which workflows

    @field_validator("name")
    @classmethod
    def _not_blank(cls, name: str) -> str:
        if not name.strip():
            raise ValueError("a token has an empty name, so nothing would record who used it")
        return name


def _only_known_keys(given: object) -> object:
    """Refuse an unknown key, whose author may think that it narrows the token's rights."""
    if isinstance(given, dict):
        if unknown := [key for key in given if key not in ("name", "roles", "groups", "workflows")]:
            known = "name, roles, groups and workflows"
            raise ValueError(f"a token has the unknown key {unknown[0]!r}: it takes {known}")
        _listed(given.get("workflows", []))  # null might be meant as none, and would give all
        if not given.keys() >= {"name", "roles"}:
            raise ValueError("each token needs name and roles")
    return given


TokenHolder = Annotated[Principal, BeforeValidator(_only_known_keys)]


class ModelRoute(BaseModel, frozen=True):
    """The model that a node's `model` stands for, and how to reach it."""

    model: str
    base_url: str | None = None
    api_key: SecretStr | None = None

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, given: object) -> object:
        """Refuse an unknown key: with a misspelt `base_url`, prompts would go to the provider."""
        if isinstance(given, str):
            return {"model": given}
        if isinstance(given, dict) and not {"model"} <= given.keys() <= cls.model_fields.keys():
            raise ValueError("each entry needs model, and takes only base_url and api_key besides")
        return given

    @field_validator("base_url")
    @classmethod
    def _is_web(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://[^/\s]\S*", url):
            raise ValueError("a base_url must be an http or https address")
        return url


class Settings(BaseSettings):
    """One field for each variable: `task_queue` is read from `FLOWDROP_TASK_QUEUE`."""

    model_config = SettingsConfigDict(
        env_prefix="FLOWDROP_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    client: str | None = None
    home: Path = Field(default_factory=lambda: user_data_path("flowdrop-temporal"))
    task_queue: str = "flowdrop"
    ui_url: str | None = None
    trace_url: str | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    blob_store: str | None = None

    public_url: str | None = None
    tokens: Annotated[dict[str, TokenHolder], NoDecode] = Field(default={}, repr=False)
    callback_secret: SecretStr | None = None
    cors_origins: Names = ()
    editor: str | None = Field(default=None, repr=False)  # a git address may hold a password

    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_roles: Annotated[dict[str, frozenset[Role]], NoDecode] = {}
    oidc_workflows: Annotated[dict[str, Patterns], NoDecode] = {}
    oidc_groups_claim: str = "groups"
    oidc_audience: str | None = None
    oidc_scopes: str | None = None
    oidc_issuer: str | None = Field(default=None, validate_default=True)  # checks those above it

    trusted_hosts: Names = ()
    allow_internal: bool = True
    egress_proxy: SecretStr | None = None
    confirm_outbound: bool = False

    models: Annotated[dict[str, ModelRoute], NoDecode] = Field(default={}, repr=False)
    stream_interval: float = Field(default=0.2, ge=0, le=60)
    mcp_servers: Annotated[dict[str, McpServer], NoDecode, BeforeValidator(servers_of)] = {}

    allowed_activities: Names = ()
    allowed_workflows: Names = ()
    event_ttl: float = Field(default=7 * 24 * 3600, gt=0, le=365 * 24 * 3600)
    session_idle: float = Field(default=90 * 24 * 3600, gt=0, le=MAX_WAIT)
    memory_idle: float = Field(default=400 * 24 * 3600, gt=0, le=MAX_WAIT)
    channels: Annotated[dict[str, SecretStr], NoDecode] = Field(default={}, repr=False)
    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = Field(default=None, validate_default=True)

    max_parallel_jobs: int = Field(default=100, ge=1, le=500)
    fast_path: bool = True

    @classmethod
    def load(cls) -> Self:
        """Read the environment. The error names the variable, and never repeats its value."""
        _refuse_misspelt_safeguards()
        try:
            return cls()
        except ValidationError as error:
            faults = (f"FLOWDROP_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
            raise SettingsError("; ".join(faults).replace("Value error, ", "")) from None

    @property
    def needs_credentials(self) -> bool:
        """Whether the API asks who is calling. If not, it serves this machine alone."""
        return bool(self.tokens or self.oidc_issuer)

    @field_validator("tokens", mode="before")
    @classmethod
    def _from_json(cls, tokens: object) -> object:
        if not isinstance(tokens, str):
            return tokens
        fault = "it is not valid JSON"
        try:
            loads(tokens)
            fault = "a token, or a key of one, is there twice"
            return loads(tokens, unique_keys=True)
        except NotJsonError:  # its message is dropped, as it may quote a token
            raise ValueError(fault) from None

    @field_validator("tokens")
    @classmethod
    def _can_be_sent(cls, tokens: dict[str, Principal]) -> dict[str, Principal]:
        for token, principal in tokens.items():
            if not token or token != token.strip():
                raise ValueError(
                    f"the token of {principal.name!r} is empty, or has space around it"
                )
        return tokens

    @field_validator("models", "channels", "oidc_roles", "oidc_workflows", mode="before")
    @classmethod
    def _names_from_json(cls, named: object) -> object:
        try:
            return loads(named, unique_keys=True) if isinstance(named, str) else named
        except NotJsonError:  # its message is dropped, as it may quote a key
            raise ValueError("it is not valid JSON, or has a name twice") from None

    @field_validator("oidc_workflows")
    @classmethod
    def _of_known_groups(cls, limits: dict[str, Patterns], info: ValidationInfo) -> object:
        """Refuse a misspelt group, as the one that was meant would have every workflow."""
        if unknown := sorted(limits.keys() - info.data.get("oidc_roles", {}).keys()):
            raise ValueError(f"the group {unknown[0]!r} is not in FLOWDROP_OIDC_ROLES")
        return limits

    @field_validator("oidc_issuer")
    @classmethod
    def _whole_sign_in(cls, issuer: str | None, info: ValidationInfo) -> str | None:
        """Refuse half a set-up, which would leave a server open that was meant to be closed."""
        client = [info.data.get("oidc_client_id"), info.data.get("oidc_client_secret")]
        if not issuer:
            if any(client) or info.data.get("oidc_roles"):
                raise ValueError("the other FLOWDROP_OIDC_* settings need it")
            return None
        if not all(client):
            raise ValueError("it needs FLOWDROP_OIDC_CLIENT_ID and FLOWDROP_OIDC_CLIENT_SECRET")
        parts = urlsplit(cls._base_address(issuer) or "")
        if parts.scheme != "https" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
            raise ValueError("must be an https address, unless it is on this machine")
        return issuer

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_case(cls, level: object) -> object:
        return level.lower() if isinstance(level, str) else level

    @field_validator(
        "trusted_hosts", "cors_origins", "allowed_activities", "allowed_workflows", mode="before"
    )
    @classmethod
    def _split(cls, hosts: object) -> object:
        if isinstance(hosts, str):
            return [host.strip() for host in hosts.split(",") if host.strip()]
        return hosts

    @field_validator("cors_origins")
    @classmethod
    def _as_browsers_send_them(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(origin.lower().rstrip("/") for origin in origins)

    @field_validator("webhook_secret")
    @classmethod
    def _signing_key(cls, secret: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        text = secret.get_secret_value().removeprefix("whsec_") if secret else ""
        is_base64 = re.fullmatch(r"[A-Za-z0-9+/]{32,}={0,2}", text) and len(text) % 4 == 0
        if (secret or info.data.get("webhook_url")) and not is_base64:
            raise ValueError("webhooks need one, of whsec_ and at least 24 bytes in base64")
        return secret

    @field_validator("public_url", "ui_url")
    @classmethod
    def _base_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        try:
            parts = urlsplit(url)
            is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:  # its message is dropped, as it quotes the address
            is_web = False
        if not is_web or re.search(r"[?#\s\x00-\x1f]", url):
            raise ValueError("must be an http or https address with no query")
        return url.rstrip("/")


def _refuse_misspelt_safeguards() -> None:
    """Refuse a variable whose name is close to that of a safeguard which is not set.

    Other unknown variables are allowed, since Kubernetes and users' scripts share the prefix.
    """
    given = {
        name.upper().removeprefix("FLOWDROP_"): value
        for name, value in os.environ.items()
        if re.match("(?i)FLOWDROP_(?!SECRET_|VAR_)", name) and value
    }
    unset = [name for name in _SAFEGUARDS if name not in given]
    for name, value in given.items():
        if name == "TOKEN" and not value.lstrip().startswith("{"):
            continue  # a script's own bearer token
        # `allow_internal_requests` is the name of the node's setting.
        if meant := difflib.get_close_matches(name.removesuffix("_REQUESTS"), unset, 1, 0.85):
            raise SettingsError(f"FLOWDROP_{name} is no setting: did you mean FLOWDROP_{meant[0]}?")
