"""Short ways to write the messages of a conversation."""


def said(content, role="user"):
    return {"role": role, "content": content}


def asks(*ids):
    calls = [{"name": "look", "args": {}, "tool_call_id": id} for id in ids]
    return {"role": "assistant", "content": "", "tool_calls": calls}


def result(id, content="done"):
    return {"role": "tool", "content": content, "tool_call_id": id}
