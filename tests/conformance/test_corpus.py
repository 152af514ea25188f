"""Real FlowDrop workflows, from the folder that FLOWDROP_CORPUS names, on a real Temporal."""

import json
import os
import re
from pathlib import Path

import pytest

from flowdrop_temporal import NodeError, Settings, load_workflow, parse_workflow
from flowdrop_temporal.core.errors import InvalidWorkflowError
from flowdrop_temporal.graph.compiler import compile_workflow
from flowdrop_temporal.graph.files import load_folder
from flowdrop_temporal.nodes.registry import catalogue_of
from flowdrop_temporal.testing import ToolCall
from tests.support.forked import ForkedCli
from tests.support.runs import ends, eventually, leaves_nothing_open

FOLDER = os.environ.get("FLOWDROP_CORPUS")
__test__ = bool(FOLDER)

CORPUS = Path(FOLDER or "").resolve()
TYPES, OTHER_SITES = CORPUS / "node-types", CORPUS / "node-types-other-sites"
ENTITY = "echack_flowdrop_node_session_content_context.1"


def file(id):
    found = [*CORPUS.glob(f"drupal-*/*.{id}.yml"), *CORPUS.glob(f"editor-json/{id}.json")]
    assert found, f"FLOWDROP_CORPUS names {FOLDER}, which has no workflow {id}"
    return found[0]


def aimed_at(remote, id):
    """With the fake remote for the host of every URL."""
    text = json.dumps(load_workflow(file(id)).document)
    return parse_workflow(json.loads(re.sub(r"https?://[\w.-]+", remote.url, text)))


def replying(reply, content_type="application/json"):
    async def handler(call):
        call.reply(200, reply(call).encode(), {"content-type": content_type})

    return handler


@pytest.mark.parametrize(
    ("id", "launch", "reply", "skipped"),
    [
        ("level_0_1_echo", {"message": "Grüße <b>"}, "Grüße <b>", 0),
        ("level_1_5_conditional_reply", {"message": "I like DRUPAL"}, "Correct Password :)", 1),
        ("level_1_5_conditional_reply", {"message": "sesame"}, "You shall not pass!", 1),
        ("bench_0_floor", {"inputs": {"url": "anything"}}, "anything", 0),
        ("fact_check_fixer", {}, "Work in progress", 0),
    ],
)
async def test_a_workflow_gives_its_reply(flowdrop_test, id, launch, reply, skipped):
    async with flowdrop_test(node_types=TYPES) as test:
        result = await ends(await test.start(file(id), **launch))
    assert (result.replies, result.metadata["nodes_skipped"]) == ([reply], skipped)


@pytest.mark.parametrize(("choice", "reply"), [("uppercase", "HELLO"), ("lowercase", "hello")])
async def test_pick_your_transform(flowdrop_test, choice, reply):
    async with flowdrop_test(node_types=TYPES) as test:
        run = await test.start(file("level_1_3_pick_your_transform"), message="Hello")
        assert (await test.waiting(run, "choice_input.1"))["message"] == "Please select an option"
        await test.answer(run, "choice_input.1", choice)
        assert (await ends(run)).replies == [reply]


async def test_bench_reference(flowdrop_test, remote):
    remote.on("/page", replying(lambda _: "<h1>Title</h1><p>A <b>word</b></p>", "text/html"))
    options = {"node_types": OTHER_SITES / "bench", "trusted_hosts": ["127.0.0.1"]}
    async with flowdrop_test(**options) as test:
        run = await test.start(aimed_at(remote, "bench_1_reference"), {"url": f"{remote.url}/page"})
        assert [reply.strip() for reply in (await ends(run)).replies] == ["# Title\n\nA **word**"]


@pytest.mark.parametrize(
    ("location", "searches", "skipped"),
    [("Köln, DE", 1, ["http_request.1"]), ("Köln am Rhein", 2, [])],
)
async def test_weather(flowdrop_test, remote, location, searches, skipped):
    place = {"results": [{"name": "Köln", "latitude": 50.9, "longitude": 6.9}]}
    daily = {"time": ["2026-01-05", "2026-01-06"], "weather_code": [61, 1000]}
    daily |= {"temperature_2m_min": [-1, 0.5], "temperature_2m_max": [4, 6]}
    current = {"temperature_2m": 2.5, "weather_code": 0, "wind_speed_10m": 9}
    remote.on(
        "/v1/search", replying(lambda c: json.dumps(place if "=K%C3%B6ln&" in c.query else {}))
    )
    remote.on("/v1/forecast", replying(lambda _: json.dumps({"current": current, "daily": daily})))
    async with flowdrop_test(node_types=TYPES, trusted_hosts=["127.0.0.1"]) as test:
        run = await test.start(aimed_at(remote, "aincient_weather"), {"location": location})
        result = await ends(run)

    assert [call.path for call in remote.calls] == ["/v1/search"] * searches + ["/v1/forecast"]
    assert remote.calls[-1].query.startswith("latitude=50.9&longitude=6.9&")
    assert result.metadata["skipped_node_ids"] == skipped
    card = json.loads(result.outputs["message"])
    assert (card["__widget__"], card["payload"]["location"]) == ("weather_card", {"name": "Köln"})
    assert card["payload"]["forecast"] == [
        {"label": "Mon", "tempMin": -1, "tempMax": 4, "conditionCode": "rain"},
        {"label": "Tue", "tempMin": 0.5, "tempMax": 6, "conditionCode": "cloudy"},
    ]


async def test_rote_flora_asks_before_its_model_runs(flowdrop_test, scripted_model):
    scripted_model.follow(lambda asked: f"re: {asked.said('user')[-1]}")
    async with flowdrop_test(node_types=TYPES) as test:
        run = await test.start(file("rote_flora"), message="hi")
        asked = await test.waiting(run, "choice_input.1")
        assert asked["message"] == 'what do you want to do with "hi"?'
        assert scripted_model.requests == []
        await test.answer(run, "choice_input.1", "uppercase")
        assert (await ends(run)).replies == ["HI", "re: hi"]


async def test_chat_processor_remembers_its_turns(flowdrop_test, scripted_model):
    scripted_model.say("Add an echo.", "Save it.")
    # The file declares no inputs, as Drupal's chat module fills its text inputs itself.
    stubs = {"text_input.1": {"text": "What's next?"}, "text_input.3": {"text": "chat-7"}}
    stubs["get_node_types.1"] = {"node_types": [{"id": "echo"}]}
    async with flowdrop_test(node_types=TYPES, stubs=stubs) as test:
        for reply in ("Add an echo.", "Save it."):
            result = await ends(await test.start(file("flowdrop_chat_processor_v2"), session="s"))
            assert result.results["text_output.1"]["text"] == reply
    assert scripted_model.requests[1].said("assistant") == ["Add an echo."]


async def test_the_react_loop_takes_a_prompt_on_a_hidden_port(flowdrop_test, scripted_model):
    scripted_model.say(ToolCall("html_to_markdown", {"html": "<h1>Tides</h1>"}), "Done.")
    async with flowdrop_test() as test:
        inputs = {"message": "Convert", "system_prompt": "Be brief."}
        result = await ends(await test.start(file("react_agent_with_tools"), inputs))
    last = scripted_model.requests[-1]
    assert (result.outputs["reason"], last.said("system")) == ("Done.", ["Be brief."])
    assert json.loads(last.said("tool")[0])["markdown"].strip() == "# Tides"


@pytest.mark.parametrize("agreed", [True, False])
async def test_node_input(flowdrop_test, agreed):
    async with flowdrop_test(stubs={ENTITY: {"entity": {"title": "T"}}}) as test:
        run = await test.start(file("test_node_input"))
        asked = await test.waiting(run, "confirmation.1")
        assert asked["message"].strip() == 'Do you want to run check on "T?'
        await test.answer(run, "confirmation.1", agreed)
        result = await ends(run)
    if agreed:
        assert re.search(r"(?m)^\|[ :|-]+\|\s*$", result.replies[0])
    else:
        assert sorted(result.metadata["skipped_node_ids"]) == ["chat_output.1", "prompt_template.2"]


@pytest.mark.parametrize("count", [0, 2])
async def test_scheduled_validator_starts_two_children_for_each_result(flowdrop_test, count):
    saved = []
    stubs = {
        "echack_flowdrop_workflow_executor_content_query.1": {
            "results": [{"id": n} for n in range(count)]
        },
        ENTITY: {"entity": {"title": "T"}},
        "flowdrop_ai_provider_chat_model.1": {"response": '{"score": 1}'},
        "flowdrop_node_processor_validation_save.1": saved.append,
    }
    options = {"workflows": CORPUS / "drupal-embedded", "node_types": OTHER_SITES / "hackathon"}
    async with flowdrop_test(stubs=stubs, **options) as test:
        result = await ends(await test.start(file("scheduled_validator")))
        await eventually(lambda: len(saved) == 2 * count)
        await leaves_nothing_open(test.flowdrop)
    children = [each["session_id"] for each in result.results.values() if "session_id" in each]
    assert [id.split("-")[0] for id in children] == ["fact_check", "content_validation"] * count
    assert saved == [{"values": {"score": 1}}] * 2 * count


def refusal(id):
    others = load_folder(file(id).parent).workflows
    catalogue = catalogue_of((), TYPES, Settings())
    with pytest.raises(InvalidWorkflowError) as refused:
        compile_workflow(load_workflow(file(id)), catalogue, workflows=others)
    return refused.value


@pytest.mark.parametrize(
    ("id", "code", "named"),
    [
        ("aincient_operator_agent_loop", "R1_PLUGIN_MISSING", "aincient_flows:aincient_reason"),
        ("aincient_chrome_agent", "R1_PLUGIN_MISSING", "aincient_flows:aincient_reason"),
        ("fact_check", "R1_PLUGIN_MISSING", "flowdrop_node_processor:entity_save"),
        ("content_validation", "R1_PLUGIN_MISSING", "flowdrop_node_processor:entity_context"),
        ("related_content", "CMP_NO_NODES", "has no nodes"),
        ("demo-foreach-loop", "R9_NODE_TYPE_UNKNOWN", "json_loader"),
        ("demo-trigger-node", "R9_NODE_TYPE_UNKNOWN", "save_to_file"),
        ("sample_chat_pipeline", "R9_NODE_TYPE_UNKNOWN", "chat_model"),
        ("agentspec-customer-support", "R9_NODE_TYPE_UNKNOWN", "agentspec.llm_node"),
    ],
)
def test_a_workflow_that_cannot_run_is_told_what_is_missing(id, code, named):
    refused = refusal(id)
    assert {problem.code for problem in refused.problems} == {code}
    assert named in str(refused)


@pytest.mark.parametrize(("is_up", "reply"), [(True, "Done."), (False, "something went wrong!")])
async def test_the_agent_loop_runs_once_what_is_missing_is_stubbed(flowdrop_test, is_up, reply):
    turns = [{"has_tool_calls": True, "tool_calls": []}, {"has_tool_calls": False, "text": "Done."}]

    def model(_):
        if not is_up:
            raise NodeError("the model is down")
        return turns.pop(0)

    id = "aincient_operator_agent_loop"
    stubs = {problem.locator.removeprefix("node."): {} for problem in refusal(id).problems}
    stubs |= {
        "aincient_reason.2": model,
        "aincient_flows_aincient_invoke.2": {"produced_any": True},
    }
    async with flowdrop_test(node_types=TYPES, stubs=stubs) as test:
        assert (await ends(await test.start(file(id), message="hi"))).replies == [reply]


@pytest.mark.parametrize(
    ("id", "words", "reply"),
    [
        ("level_0_1_echo", ["--message", "Hello"], "Hello"),
        ("level_1_3_pick_your_transform", ["--message", "Hello", "--answer", "uppercase"], "HELLO"),
        (
            "test_node_input",
            ["--stub", f'{ENTITY}={{"entity": {{"title": "Tuna"}}}}', "--answer", "true"],
            "Tuna",
        ),
    ],
)
async def test_the_command_line_runs_a_file_as_it_is(temporal_server, tmp_path, id, words, reply):
    cli = ForkedCli(tmp_path, TEMPORAL_ADDRESS=temporal_server.address, FLOWDROP_HOME=tmp_path)
    done = await cli("run", file(id), "--node-types", TYPES, "--json", *words)
    [given] = done.json["replies"]
    assert reply in given
