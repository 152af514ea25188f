"""The one HTTP client by which nodes call out, guarded as NET-1 to NET-3 ask."""

from flowdrop_temporal.outbound.client import Internal, Outbound, login_of
from flowdrop_temporal.outbound.replies import Reply

__all__ = ["Internal", "Outbound", "Reply", "login_of"]
