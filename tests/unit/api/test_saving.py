"""What a file looks like after a person has opened it in the editor, changed it, and saved it."""

import json
from itertools import combinations
from typing import Literal

import pytest
import yaml

from flowdrop_temporal import Settings, load_workflow, node
from flowdrop_temporal.api.editor.fields import GATE_FIELDS
from flowdrop_temporal.core.errors import InvalidWorkflowError, MalformedError
from flowdrop_temporal.nodes.registry import catalogue_of
from tests.docs.pages import PAGES, ROOT
from tests.support.editor import Editor, check_round_trip
from tests.unit.graph.documents import edge
from tests.unit.graph.documents import node as slim


@node
async def pick(size: Literal[1, 2, None] = 1, note: str | None = None, count: int = 3) -> None: ...


CATALOGUE = catalogue_of([pick], None, Settings())
ECHO = """\
# Says it back.
nodes:
  ask: chat_input  # from the chat
  say: {type: chat_output, requiresConfirmation: require}
edges:
  - ask.message -> say.message  # as it is
"""


@pytest.fixture
def opened(tmp_path):
    def open(content):
        text = content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False)
        (tmp_path / "flow.yml").write_text(text)
        return Editor(tmp_path, CATALOGUE, "flow")

    return open


def config_in(editor, at=0):
    return load_workflow(editor.file).nodes[at].config


def test_our_examples_and_docs_are_drawn_whole_and_run_the_same_after_a_save(tmp_path):
    texts = [file.read_text() for file in sorted(ROOT.glob("examples/**/*.yml"))]
    texts += [block.text for page in PAGES for block in page.blocks("yaml", "yml")]
    saved = 0
    for number, text in enumerate(each for each in texts if "\nnodes:" in f"\n{each}"):
        (folder := tmp_path / str(number)).mkdir()
        (folder / "flow.yml").write_text(text)
        saved += check_round_trip(folder, CATALOGUE, load_workflow(folder / "flow.yml").id)
    assert saved > 10


def test_a_move_adds_the_position_and_nothing_else(opened):
    editor = opened(ECHO)
    editor.node("say")["position"] = {"x": 600.4, "y": -80}
    assert editor.save() == ECHO + "layout:\n  say: {x: 600, y: -80}\n"
    assert opened(editor.file.read_text()).node("say")["position"] == {"x": 600, "y": -80}


def test_nodes_stay_where_they_were_seen_when_the_edges_change(opened):
    editor = opened(ECHO)
    seen = [each["position"] for each in editor.workflow["nodes"]]
    editor.workflow["edges"].clear()
    assert [each["position"] for each in opened(editor.save()).workflow["nodes"]] == seen


def test_a_node_with_no_position_keeps_clear_of_the_others(opened):
    nodes = opened(ECHO + "layout: {say: {x: 10, y: 10}, deleted: {x: 0, y: 0}}").workflow["nodes"]
    for a, b in combinations((each["position"] for each in nodes), 2):
        assert abs(a["x"] - b["x"]) > 290 or abs(a["y"] - b["y"]) > 500


@pytest.mark.parametrize("layout", ["[1]", "{say: 1}", "{say: {x: 1}}", "{say: {x: a, y: 1}}"])
def test_a_wrong_layout_is_named(tmp_path, layout):
    (file := tmp_path / "flow.yml").write_text(f"{ECHO}layout: {layout}")
    with pytest.raises(MalformedError, match="layout"):
        load_workflow(file)


def test_one_setting_changes_one_line(opened):
    editor = opened(ECHO)
    editor.configure("say", maxRetries=2)
    assert editor.save() == ECHO.replace("require}", "require, maxRetries: 2}")
    editor.configure("say", maxRetries="", requiresConfirmation="")
    assert editor.save() == ECHO.replace(", requiresConfirmation: require", "")


def test_nodes_and_edges_come_and_go_in_the_short_form_over_several_saves(opened):
    editor = opened(ECHO)
    editor.workflow["name"] = "Echo"
    editor.connect("ask", "error", log := editor.add("logger", 0, 2000), "trigger")
    editor.configure(log, message="It\nfailed")
    assert editor.save() == (
        "# Says it back.\nname: Echo\n"
        "nodes:\n  ask: chat_input  # from the chat\n"
        "  say: {type: chat_output, requiresConfirmation: require}\n"
        "  logger.1:\n    type: logger\n    label: Logger\n"
        "    message: |-\n      It\n      failed\n"
        "edges:\n  - ask.message -> say.message  # as it is\n  - ask.error -> logger.1\n"
        "layout:\n  logger.1: {x: 0, y: 2000}\n"
    )
    editor.delete(log)
    assert editor.save() == ECHO.replace("nodes:", "name: Echo\nnodes:")


def test_named_lists_keep_their_spelling(opened):
    text = "nodes:\n  m: {type: data_mapper, dynamicInputs: [a], dynamicOutputs: {b: a}}\n"
    editor = opened(text)
    config = editor.node("m")["data"]["config"]
    assert config["dynamicInputs"] == [{"name": "a", "label": "a", "dataType": "mixed"}]
    editor.configure(
        "m",
        dynamicInputs=[*config["dynamicInputs"], {"name": "c", "label": "", "dataType": "mixed"}],
        dynamicOutputs=[config["dynamicOutputs"][0] | {"value": "a + c"}],
    )
    assert editor.save() == text.replace("[a]", "[a, c]").replace("b: a", "b: a + c")


def test_what_the_controls_send_as_text_is_stored_as_it_is_meant(opened):
    editor = opened({"nodes": [slim("a", "pick", size=1, note="x", count=5, unknown=[1])]})
    editor.configure("a", size="2", note="", count="")
    editor.save()
    assert config_in(editor) == {"size": 2, "unknown": [1]}


def test_what_javascript_would_change_stays(opened):
    value = {"b": 2**70 + 1, "2": 1.0, "1": [9007199254740993, "x"]}
    editor = opened({"nodes": {"a": {"type": "data_to_json", "data": value}}})
    editor.node("a")["data"]["config"]["data"]["1"][1] = "y"
    editor.save()
    assert repr(config_in(editor)["data"]) == repr(value | {"1": [9007199254740993, "y"]})


def test_each_value_gets_a_control_that_gives_it_back(opened):
    settings = {"url": "a\nb", "body": '{"text": 1}', "query": {"a": 1}, "maxIterations": 3}
    fields = opened({"nodes": {"a": {"type": "http_request", **settings}}}).fields("a")
    formats = [fields[key].get("format") for key in settings]
    assert formats == ["multiline", "multiline", "json", None]


def test_an_edge_from_a_hidden_port_exposes_it_also_in_the_next_save(opened):
    editor = opened({"nodes": [slim("a", "chat_input"), slim("b", "logger")]})
    editor.connect("a", "error", "b", "trigger")
    assert editor.save() == editor.save()
    assert config_in(editor) == {"ports": {"outputs": [{"id": "error", "exposed": True}]}}
    assert len(editor.plan().edges) == 1


@pytest.mark.parametrize(
    "wire", ["g.true -> b", "g.error -> b", "g -> b", "b.output -> g.input", "g.tool -> t.tool"]
)
def test_any_edge_that_runs_is_drawn(opened, wire):
    nodes = {"g": "if_else", "b": {"type": "logger", "nodeType": "note"}, "t": "logger"}
    assert opened({"nodes": nodes, "edges": [wire]}).undrawn_edges() == []


def test_an_edge_that_names_no_node_in_its_handle_is_drawn(opened):
    broken = edge("a.trigger -> b.trigger") | {"sourceHandle": "undefined-output-trigger"}
    editor = opened({"nodes": [slim("a", "logger"), slim("b", "logger")], "edges": [broken]})
    assert editor.undrawn_edges() == []


def test_an_edge_gets_no_id_from_being_drawn(opened):
    edges = [edge("a.trigger -> b.trigger"), edge("b.trigger -> c.trigger")]
    edges = [{key: each[key] for key in each if key != "id"} for each in edges]
    editor = opened({"nodes": [slim(id, "logger") for id in "abc"], "edges": edges})
    del editor.workflow["edges"][0]
    assert editor.save() == editor.save()


def test_a_files_oddities_stay_and_prevent_no_save_but_a_new_mistake_does(opened):
    nodes = [slim("a", "pick", count="", dynamicInputs={})]
    editor = opened({"nodes": nodes, "edges": [edge("a.trigger -> gone.trigger")]})
    editor.configure("a", note="new")
    editor.save()
    assert config_in(editor) == {"count": "", "dynamicInputs": {}, "note": "new"}
    editor.configure("a", maxRetries=-1)
    with pytest.raises(InvalidWorkflowError, match="is not saved") as refusal:
        editor.save()
    assert [each.locator for each in refusal.value.problems] == ["node.a.config.maxRetries"]


def test_a_missing_executor_has_its_ports_and_is_named(opened):
    metadata = {"id": "crm", "executor_plugin": "acme:crm", "outputs": [{"id": "who"}]}
    nodes = [{"id": "a", "data": {"config": {"key": 1}, "metadata": metadata}}, slim("b", "logger")]
    editor = opened({"nodes": nodes, "edges": [edge("a.found -> b.message")]})
    outputs = editor.node("a")["data"]["metadata"]["outputs"]
    assert [each["id"] for each in outputs] == ["who", "trigger", "found"]
    with pytest.raises(InvalidWorkflowError, match="acme:crm"):
        editor.save()


def test_the_editors_export_runs(opened, tmp_path):
    editor = opened(ECHO)
    editor.connect("say", "error", editor.add("logger", 0, 2000), "trigger")
    editor.node("say")["data"]["config"].pop("ports")
    (tmp_path / "copy.json").write_text(json.dumps(editor.workflow | {"id": "copy"}))
    assert len(Editor(tmp_path, CATALOGUE, "copy").plan().edges) == 2


def test_a_gate_has_the_settings_and_the_exit_of_a_prompt(opened):
    editor = opened(ECHO)
    outputs = [each["id"] for each in editor.node("say")["data"]["metadata"]["outputs"]]
    assert ("timed_out" in outputs, "approvers" in editor.fields("ask")) == (True, False)
    editor.configure("say", approvers=["ada", ""], notify=[""], expires_in=60)
    assert editor.save() == ECHO.replace("require}", "require, approvers: [ada], expires_in: 60}")

    editor.configure("say", requiresConfirmation="", approvers=[], expires_in="")
    assert editor.save() == ECHO.replace(", requiresConfirmation: require", "")


def test_a_gate_is_given_its_approvers_before_its_first_save(opened):
    editor = opened("nodes: {ask: chat_input}")
    for id in "ask", editor.add("logger", 0, 2000):
        editor.fields(id).update(GATE_FIELDS)  # as the page does
        editor.configure(id, requiresConfirmation="require", approvers=["ada", ""], notify=[""])
    editor.save()
    gate = {"requiresConfirmation": "require", "approvers": ["ada"]}
    assert (config_in(editor), config_in(editor, 1)) == (gate, gate)


def test_a_new_prompt_can_be_given_its_reminders(opened):
    editor = opened(ECHO)
    editor.configure(editor.add("approval", 0, 900), remind_every=60, approvers=["group:ops", ""])
    editor.save()
    config = config_in(editor, 2)
    assert (config["remind_every"], config["approvers"]) == (60, ["group:ops"])


@pytest.mark.parametrize(
    ("approvers", "format"), [(["ada"], None), ([], None), ("ada", "json"), (["a\nb"], "json")]
)
def test_names_get_a_row_each_unless_rows_would_change_them(opened, approvers, format):
    editor = opened({"nodes": {"sure": {"type": "approval", "approvers": approvers}}})
    assert editor.fields("sure")["approvers"].get("format") == format


def test_a_setting_is_titled_in_words(opened):
    assert opened("nodes: {a: agent}").fields("a")["systemPrompt"]["title"] == "System prompt"
