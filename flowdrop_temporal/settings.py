"""The `FLOWDROP_*` environment variables. docs/settings.md describes each."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import BaseModel, Field, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from pydantic_settings import SettingsError as UnparsableError

from flowdrop_temporal.errors import SettingsError

Role = Literal["viewer", "operator", "author", "approver", "callback"]
Names = Annotated[tuple[str, ...], NoDecode]


class Principal(BaseModel, frozen=True):
    """Whom a bearer token stands for."""

    name: str
    roles: frozenset[Role]


class Settings(BaseSettings):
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
    tokens: dict[str, Principal] = Field(default={}, repr=False)
    callback_secret: SecretStr | None = None
    cors_origins: Names = ()

    trusted_hosts: Names = ()
    allow_internal: bool = True
    egress_proxy: SecretStr | None = None
    confirm_outbound: bool = False

    allowed_activities: Names = ()
    allowed_workflows: Names = ()
    event_ttl: float = Field(default=7 * 24 * 3600, gt=0, le=365 * 24 * 3600)
    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = Field(default=None, validate_default=True)

    max_parallel_jobs: int = Field(default=100, ge=1, le=500)
    fast_path: bool = True

    @classmethod
    def load(cls) -> Self:
        """Read the environment. The error names the variable, and never repeats its value."""
        try:
            return cls()
        except UnparsableError:
            raise SettingsError("FLOWDROP_TOKENS is not valid JSON") from None
        except ValidationError as error:
            faults = (f"FLOWDROP_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
            raise SettingsError("; ".join(faults).replace("Value error, ", "")) from None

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
        except ValueError:  # whose message quotes the address
            is_web = False
        if not is_web or re.search(r"[?#\s\x00-\x1f]", url):
            raise ValueError("must be an http or https address with no query")
        return url.rstrip("/")
