"""A model's text in a run's server-sent events."""

import json
import threading

from tests.support.runs import PATIENCE


async def test_a_delta_has_no_number_and_is_in_no_list(own_api, scripted_model):
    was_seen = threading.Event()

    def pieces():
        yield "It is\u2028"
        was_seen.wait(PATIENCE)
        yield "noon."

    scripted_model.say(pieces())
    async with own_api(models=scripted_model.routes()) as api:
        run = await api.launch("nodes: {chat: {type: flowdrop_ai_provider_chat, message: Hi}}")
        path, headers = f"/pipeline/{run.id}/events", {"Accept": "text/event-stream"}
        deltas, lines = [], []
        async with api.http.stream("GET", path, headers=headers) as reply:
            async for line in reply.aiter_lines():
                lines.append(line)
                if line.startswith('data: {"type": "job.delta"'):
                    deltas.append(json.loads(line.removeprefix("data: ")))
                    was_seen.set()
        listed = await api(f"GET {path}")
        [job] = await api(f"GET /pipeline/{run.id}/jobs")
    assert [each["data"] for each in deltas] == [
        {"node_id": "chat", "job_id": "1", "text": "It is\u2028", "offset": 0},
        {"node_id": "chat", "job_id": "1", "text": "noon.", "offset": 6},
    ]
    assert deltas[0].keys() == {"type", "time", "run_id", "data"}
    assert [k for k in lines if k.startswith("id:")] == [f"id: {each['seq']}" for each in listed]
    assert job["metadata"]["usage"]["model"] == "scripted"
