"""The HTTP API. Needs the extra `api`."""

from flowdrop_temporal.api.app import create_app

__all__ = ["create_app"]
