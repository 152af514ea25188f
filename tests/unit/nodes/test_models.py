"""The model nodes, with the providers' real clients and a scripted model on loopback."""

import json
import socket
from contextlib import aclosing

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from flowdrop_temporal import Settings
from flowdrop_temporal.core.errors import SettingsError
from flowdrop_temporal.devserver.scripted_model import HttpError, Reply, ScriptedModel, ToolCall
from flowdrop_temporal.graph.plan import Tool
from flowdrop_temporal.jobs.outcomes import Completed
from flowdrop_temporal.jobs.tasks import RunInfo, Task
from flowdrop_temporal.jobs.usage import Usage
from flowdrop_temporal.nodes.models import reply_limit
from flowdrop_temporal.nodes.registry import executors_of
from flowdrop_temporal.nodes.runner import JobRunner
from flowdrop_temporal.telemetry import traces
from tests.support.jobs import RUN_KEY, Job

REASON, CHAT = "flowdrop_node_processor_reason", "flowdrop_ai_provider_chat"
HI = [{"role": "user", "content": "Hi"}]
LOOKUP = Tool("lookup", "it", "Finds an order.", {"properties": {"id": {"type": "integer"}}})
HIDDEN = ("tool_calls", "has_tool_calls", "assistant_message", "usage")


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch, model):
    """A client that falls back on its provider's own address still reaches only loopback."""
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.delenv(variable, raising=False)


def worker(models):
    return aclosing(JobRunner(executors_of([]), Settings(models=models)))


@pytest.fixture(scope="module", params=["openai", "anthropic"])
async def runner(request, model):
    async with worker(model.routes(request.param)) as runner:
        yield runner


async def run(runner, kind, tools=(), max_bytes=1_000_000, **config):
    node = Job(kind, shown=HIDDEN if kind == REASON else (), **config).node
    info = RunInfo("run", "test", RUN_KEY, max_bytes, traceparent="", mask_key="0123abcd")
    return await runner.run(info, Task("job", node, tools=list(tools)))


def calling(*calls):
    return {"role": "assistant", "content": "", "tool_calls": list(calls)}


def result(id, content="done"):
    return {"role": "tool", "content": content, "tool_call_id": id}


@pytest.mark.parametrize("kind", [CHAT, f"{CHAT}_model", "flowdrop_ai_provider_simple_chat"])
async def test_a_chat_sends_its_history_and_message(runner, model, kind):
    model.say(["It is ", "noon."])
    history = [
        {"role": "system", "content": "In Oslo."},
        *HI,
        {"role": "assistant", "content": "Hm"},
    ]
    outcome = await run(runner, kind, systemPrompt="Be brief.", history=history, message={"q": 1})
    assert outcome == Completed({"response": "It is noon."}, usage=Usage(1, 10, 5, "scripted"))
    [asked] = model.requests
    assert [(each["role"], each["content"]) for each in asked.messages] == [
        ("system", "Be brief.\n\nIn Oslo."),
        ("user", "Hi"),
        ("assistant", "Hm"),
        ("user", '{"q":1}'),
    ]
    assert (asked.body["max_tokens"], asked.body["temperature"]) == (1000, 0.7)


async def test_reason_offers_its_tools_and_gives_the_calls(runner, model):
    model.say(["Let me see.", ToolCall("lookup", {"id": 7}, "a1")])
    outputs = (await run(runner, REASON, [LOOKUP], messages=HI)).outputs
    calls = [{"name": "lookup", "args": {"id": 7}, "tool_call_id": "a1"}]
    assert outputs == {
        "text": "Let me see.",
        "tool_calls": calls,
        "has_tool_calls": True,
        "assistant_message": {"role": "assistant", "content": "Let me see.", "tool_calls": calls},
        "usage": {"model_calls": 1, "input_tokens": 10, "output_tokens": 5},
    }
    offered = model.requests[0].tools["lookup"]
    assert offered["description"] == "Finds an order."
    assert offered["parameters"]["properties"] == LOOKUP.parameters["properties"]


async def test_a_parameter_of_any_type_is_not_offered_with_an_empty_schema(runner, model):
    model.say("ok")
    tool = Tool("add", "it", parameters={"properties": {"values": {}}})
    await run(runner, REASON, [tool], messages=HI)
    offered = model.requests[0].tools["add"]["parameters"]["properties"]
    assert offered == {"values": {"description": "Any JSON value"}}


@pytest.mark.parametrize("written", ['{"id": 7', "[1]", "seven", '{"id": NaN}', "[" * 500])
async def test_arguments_that_are_no_object_stay_text_and_can_be_sent_again(runner, model, written):
    model.say(ToolCall("look up!", written, "a:1"), "Sorry.")
    said = (await run(runner, REASON, [LOOKUP], messages=HI)).outputs["assistant_message"]
    assert said["tool_calls"] == [{"name": "look up!", "args": written, "tool_call_id": "a:1"}]
    again = await run(runner, REASON, [LOOKUP], messages=[*HI, said, result("a:1", "Error: no")])
    assert again.outputs["text"] == "Sorry."
    [sent] = model.requests[1].messages[1]["tool_calls"]
    assert (sent["name"], type(sent["args"])) == ("look_up_", dict)
    assert sent["tool_call_id"].isalnum()


async def test_a_call_with_no_id_or_a_used_one_gets_a_new_one(runner, model):
    ids = ["old", "", "new", "new"]
    model.say([ToolCall("lookup", {"id": number}, id) for number, id in enumerate(ids)])
    earlier = [*HI, calling({"name": "lookup", "args": {}, "tool_call_id": "old"}), result("old")]
    calls = (await run(runner, REASON, [LOOKUP], messages=earlier)).outputs["tool_calls"]
    given = [call["tool_call_id"] for call in calls]
    assert [call["args"]["id"] for call in calls] == [0, 1, 2, 3]
    assert given[2] == "new" and len({"old", "", *given}) == 6


@pytest.mark.rule("MEM-5")
async def test_calls_and_results_are_paired_before_they_are_sent(runner, model):
    model.say("Fine.")
    a, b = ({"name": "lookup", "args": {}, "tool_call_id": id} for id in "ab")
    messages = [result("lost"), *HI, calling(a, b), *HI, result("b", "second")]
    assert (await run(runner, REASON, messages=messages)).outputs["text"] == "Fine."
    interrupted, second = model.requests[0].said("tool")
    assert "interrupted" in interrupted and second == "second"


async def test_an_output_schema_is_asked_for_beside_the_tools(runner, model):
    model.say('```json\n["a"]\n```')
    schema = {"type": "array", "items": {"type": "string"}}
    outcome = await run(runner, REASON, [LOOKUP], messages=HI, output_schema=schema)
    assert outcome.outputs["text"] == '["a"]'
    [asked] = model.requests
    assert json.loads(asked.said("system")[0].splitlines()[-1]) == schema and asked.tools


async def test_any_text_can_be_sent(runner, model):
    model.say("ok")
    await run(runner, CHAT, message="Tom & Jerry's <b> \ud83d é \x00 😀")
    assert model.requests[0].said("user") == ["Tom & Jerry's <b> ? é \x00 😀"]


async def test_a_model_sees_no_secret_and_gives_away_no_key(runner, model, monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_NAME", "user")  # which is also a role
    monkeypatch.setenv("FLOWDROP_SECRET_PIN", "hunter2")
    pin = "${{ secrets.PIN }}"
    call = {"name": "lookup", "args": {"pin": pin}, "tool_call_id": "a"}
    messages = [*HI, calling(call), result("a", pin + " ${{ secrets.NAME }}")]
    model.say(f"My key is {model.KEY}.", HttpError(401, f"{model.KEY} is wrong"))
    outcome = await run(runner, REASON, systemPrompt=pin, messages=messages)
    assert outcome.outputs["text"] == "My key is <secret>."
    assert "hunter2" not in json.dumps(model.requests[0].body)
    assert model.requests[0].said("tool") == ["<secret> <secret>"]
    assert (await run(runner, CHAT, message="Hi")).message.endswith("401: <secret> is wrong")


@pytest.mark.parametrize(
    ("turn", "code", "is_retried"),
    [
        (HttpError(429), "rate_limited", True),
        (HttpError(500), "model_unavailable", True),
        (HttpError(529), "model_unavailable", True),
        (HttpError(408), "model_unavailable", True),
        (Reply("Half a", ending="broken"), "model_unavailable", True),
        (Reply(calls=[ToolCall("lookup", '{"i')], ending="broken"), "model_unavailable", True),
        (Reply("No.", ending="refused"), "model_refused", False),
        (Reply("Half a", ending="cut_off"), "reply_cut_off", False),
        (HttpError(400, "prompt is too long: 9 tokens > 8 maximum"), "context_too_long", False),
        (HttpError(400, "This model's maximum context length is 8"), "context_too_long", False),
        (HttpError(400), "model_request_rejected", False),
        (HttpError(401), "key_refused", False),
    ],
)
async def test_each_failure_has_its_code_after_one_request(runner, model, turn, code, is_retried):
    model.follow(lambda _: turn)
    failed = await run(runner, CHAT, message="Hi")
    assert (failed.code, failed.retryable, failed.escaped) == (code, is_retried, False)
    assert len(model.requests) == 1


TOO_LARGE = "max_tokens is too large: 800000. This model supports at most 16384 completion tokens"
WINDOW = "This model's maximum context length is 9000 tokens"


@pytest.mark.parametrize(
    ("refusal", "limit"),
    [
        (TOO_LARGE, 16384),
        ("max_tokens: 800000 > 8192, which is the maximum allowed number of output tokens", 8192),
        ("input length and `max_tokens` exceed context limit: 500 + 800000 > 9000", 8500),
        ("a maxOutputTokens value of 800000 but ... from 1 (inclusive) to 8193 (exclusive)", 8192),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        ("`max_tokens` must be less than or equal to `512`, the maximum value", 512),
        ("max_tokens=800000 cannot be greater than max_model_len=max_total_tokens=4096.", 4096),
        (f"{WINDOW} and your request has 500 input tokens", 8500),
        (f"{WINDOW}. However, you requested 800500 tokens (500 in the messages, 800000", 8500),
        (f"{WINDOW}. However, you requested 800000 output tokens and your prompt contains", 400000),
        (f"{WINDOW} and your request has 8990 input tokens", None),
        ("This model supports at most 900000 completion tokens", None),
        ("Unsupported parameter: 'max_tokens'", None),
    ],
)
def test_a_refusal_tells_how_long_a_reply_may_be(refusal, limit):
    assert reply_limit.lowered(800_000, refusal) == limit


async def test_max_tokens_is_lowered_to_what_the_provider_takes(runner, model):
    no_room = HttpError(400, f"{WINDOW} and your request has 500 input tokens")
    model.say(HttpError(400, TOO_LARGE), no_room, "ok")
    outcome = await run(runner, CHAT, message="Hi", maxTokens=800_000)
    assert outcome == Completed({"response": "ok"}, usage=Usage(1, 10, 5, "scripted"))
    assert [each.body["max_tokens"] for each in model.requests] == [800_000, 16384, 8500]

    model.say(HttpError(400, TOO_LARGE), Reply("Half a", ending="cut_off"))
    assert "is 16,384" in (await run(runner, CHAT, message="Hi", maxTokens=800_000)).message


async def test_a_refusal_of_max_tokens_in_other_words_names_the_setting(runner, model):
    model.say(HttpError(400, "max_new_tokens is out of bounds"))
    assert "maxTokens" in (await run(runner, CHAT, message="Hi")).message


async def test_a_provider_cannot_lower_max_tokens_for_ever(runner, model):
    said = "supports at most {} completion tokens"
    model.follow(lambda asked: HttpError(400, said.format(asked.body["max_tokens"] - 1)))
    assert (await run(runner, CHAT, message="Hi")).code == "model_request_rejected"
    assert len(model.requests) == 1 + reply_limit.MAX_LOWERINGS


async def test_a_reply_that_is_cut_off_is_counted_and_kept(runner, model):
    model.say(Reply("Half a", ending="cut_off"))
    failed = await run(runner, CHAT, message="Hi")
    assert (failed.details, failed.usage) == ({"text": "Half a"}, Usage(1, 10, 5, "scripted"))


async def test_retry_after_is_passed_on(runner, model):
    model.say(HttpError(429, retry_after=42))
    assert (await run(runner, CHAT, message="Hi")).retry_after == 42


async def test_an_endless_reply_is_stopped(runner, model):
    model.say(iter(lambda: "x" * 1000, None))
    assert (await run(runner, CHAT, max_bytes=5000, message="Hi")).code == "value_too_large"


async def test_calls_share_a_connection(runner, model):
    model.follow(lambda _: "ok")
    await run(runner, CHAT, message="Hi")
    before = model.connections
    for _ in range(3):
        await run(runner, CHAT, message="Hi")
    assert (model.connections, len(model.requests)) == (before, 4)


async def test_nothing_to_ask_is_refused(runner, model):
    model.say()
    assert (await run(runner, CHAT, message=" ")).code == "validation"
    assert (await run(runner, REASON, systemPrompt="Be brief.")).code == "validation"
    assert model.requests == []


async def test_a_server_that_is_down_is_retried():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        route = {"model": "openai:m", "base_url": f"http://127.0.0.1:{unused.getsockname()[1]}"}
        async with worker({"*": route}) as runner:
            failed = await run(runner, CHAT, message="Hi")
    assert (failed.code, failed.retryable) == ("model_unavailable", True)


@pytest.mark.parametrize(
    ("name", "code", "named"),
    [
        ("claude-haiku-4-5", "missing_key", "ANTHROPIC_API_KEY"),
        ("gpt-4o", "missing_key", "OPENAI_API_KEY"),
        ("openai:anything", "missing_key", "OPENAI_API_KEY"),
        ("", "unknown_model", "FLOWDROP_MODELS"),
        ("test", "unknown_model", "FLOWDROP_MODELS"),
        ("llama3:8b", "unknown_model", "FLOWDROP_MODELS"),
        ("ollama:llama3", "unknown_model", "FLOWDROP_MODELS"),
    ],
)
async def test_a_name_that_the_worker_cannot_serve_says_what_to_set(name, code, named):
    async with worker({}) as runner:
        failed = await run(runner, CHAT, message="Hi", model=name)
    assert (failed.code, failed.retryable) == (code, False) and named in failed.message


async def test_a_bare_name_uses_the_providers_variable_and_its_limit(model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-of-the-team\n")
    model.say("ok")
    async with worker({}) as runner:
        await run(runner, CHAT, message="Hi", model="claude-haiku-4-5", maxTokens=200_000)
    [asked] = model.requests
    assert asked.headers["authorization"] == "Bearer sk-ant-of-the-team"
    assert asked.body["max_tokens"] == 64_000


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_the_providers_key_goes_to_no_other_address(model, monkeypatch, provider):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "sk-of-the-team")
    model.say("ok")
    async with worker({"local": model.routes(provider)["*"] | {"api_key": None}}) as runner:
        await run(runner, CHAT, message="Hi", model="local")
    assert "sk-of-the-team" not in str(model.requests[0].headers)


async def test_a_word_for_a_key_is_not_masked_in_a_reply(model):
    model.say("I run on ollama.")
    async with worker({"*": model.routes()["*"] | {"api_key": "ollama"}}) as runner:
        assert (await run(runner, CHAT, message="Hi")).outputs == {"response": "I run on ollama."}


@pytest.mark.parametrize(
    "given",
    [
        '{"*": {"model": "openai:m", "api_key": "s3cret"',
        '{"*": {"model": "openai:m", "api_key": "s3cret", "baseurl": "http://a"}}',
        '{"*": {"model": "openai:m", "api_key": "s3cret", "base_url": "a:8080"}}',
        '{"*": {"api_key": "s3cret"}}',
    ],
)
def test_a_malformed_setting_is_refused_without_its_key(monkeypatch, given):
    monkeypatch.setenv("FLOWDROP_MODELS", given)
    with pytest.raises(SettingsError, match="FLOWDROP_MODELS") as raised:
        Settings.load()
    assert "s3cret" not in str(raised.value)


def test_the_editors_default_of_no_retries_leaves_a_model_its_own():
    assert Job(CHAT, exported=True, message="Hi", maxRetries=0).node.max_retries == 7
    assert Job(CHAT, exported=True, message="Hi", maxRetries=2).node.max_retries == 2
    assert Job(CHAT, message="Hi", maxRetries=0).node.max_retries == 0


@pytest.fixture
def spans(monkeypatch):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(traces, "_tracer", provider.get_tracer("test"))
    monkeypatch.setattr(traces, "_has_provider", lambda: True)
    return exporter.get_finished_spans


async def test_a_call_has_a_span_without_its_text(runner, model, spans):
    model.say("Private answer", HttpError(429))
    await run(runner, CHAT, message="Private question")
    await run(runner, CHAT, message="Private question")
    chat, job, failed, _ = spans()
    assert (chat.name, chat.parent) == ("chat scripted", job.context)
    expected = {
        "operation.name": "chat",
        "request.model": "scripted",
        "response.finish_reasons": ("stop",),
        "usage.input_tokens": 10,
        "usage.output_tokens": 5,
    }
    assert {key: chat.attributes[f"gen_ai.{key}"] for key in expected} == expected
    assert f"{chat.context.span_id:016x}" in model.requests[0].headers["traceparent"]
    assert failed.attributes["error.type"] == "rate_limited"
    assert not any("Private" in span.to_json() for span in spans())


async def test_a_span_has_the_text_if_the_operator_asks(runner, model, spans, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    model.say(f"It is {model.KEY}")
    await run(runner, CHAT, message="Key?")
    [[sent], [got]] = (
        json.loads(spans()[0].attributes[f"gen_ai.{side}.messages"]) for side in ("input", "output")
    )
    assert sent == {"role": "user", "parts": [{"type": "text", "content": "Key?"}]}
    assert got["parts"] == [{"type": "text", "content": "It is <secret>"}]


async def test_the_span_of_a_tools_job_names_the_call(spans):
    await Job("calculator").run({"values": [1]}, tool="add", call_id="c1")
    [span] = spans()
    named = [
        span.attributes[f"gen_ai.{k}"] for k in ("operation.name", "tool.name", "tool.call.id")
    ]
    assert named == ["execute_tool", "add", "c1"]
