"""The one HTTP client by which nodes call out, guarded as NET-1 to NET-3 ask."""

from flowdrop_temporal.outbound.client import InternalAccess, Outbound, basic_credentials
from flowdrop_temporal.outbound.replies import Reply

__all__ = ["InternalAccess", "Outbound", "Reply", "basic_credentials"]
