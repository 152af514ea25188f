"""A stand-in for a language model, on loopback, that answers by a script. It needs no key.

with ScriptedModel() as model:
    model.say(ToolCall("find_order", {"order_id": 7}), "It has shipped.")
    settings = Settings(models=model.routes())
"""

from flowdrop_temporal.devserver.scripted_model.script import (
    HttpError,
    ModelRequest,
    Reply,
    ToolCall,
)
from flowdrop_temporal.devserver.scripted_model.server import ScriptedModel

__all__ = ["HttpError", "ModelRequest", "Reply", "ScriptedModel", "ToolCall"]
