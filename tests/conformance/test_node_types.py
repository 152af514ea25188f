"""The built-in nodes against the node type files of real sites, under FLOWDROP_CORPUS."""

import os
from pathlib import Path

import pytest

from flowdrop_temporal import Settings
from flowdrop_temporal.core.schemas import repaired_setting
from flowdrop_temporal.graph.files import load_node_types
from flowdrop_temporal.nodes.registry import catalogue_of
from tests.support.flows import flow
from tests.support.runs import ends

FOLDER = os.environ.get("FLOWDROP_CORPUS")
__test__ = bool(FOLDER)

TYPES = Path(FOLDER or "").resolve() / "node-types"
SITE = {each.id: each for each in load_node_types(TYPES)} if FOLDER else {}
OURS = catalogue_of((), None, Settings())

BUILT = """
    a_or_b boolean_gateway calculator call_and_wait chat_input chat_output choice_input confirmation
    data_extractor data_mapper data_operations data_shaper data_to_json date_time delay foreach
    form_input get_workflow_data html_to_markdown http_request if_else json_to_data logger
    markdown_extractor markdown_to_html merge message_to_data prompt_template range repeat schedule
    split_text state_storage switch_gateway text_input text_input_interrupt text_output
    text_processor trigger workflow_executor workflow_results_retriever
    conversation_normalize decline_synthesize message_assemble conversation_buffer memory_read
    data_to_dataframe dataframe_operations
    memory_write memory_delete memory_read_raw memory_write_raw memory_delete_raw
""".split()  # noqa: SIM905
DRUPAL_EVENTS = {"cron", "user", "form", "form_id", "form_state", "form_values"}
OTHER_DEFAULTS = {
    ("workflow_executor", "execution_mode"): "job",  # as in the module 1.x
    ("conversation_normalize", "messages"): [],  # which PHP writes as an empty object
}


@pytest.mark.parametrize("id", BUILT)
def test_a_built_in_node_has_the_executor_ports_and_defaults_of_flowdrops_own(id):
    theirs, ours = SITE[id], OURS.get(id)
    assert ours.executor == theirs.executor
    assert theirs.document["outputs"].keys() - ours.outputs.keys() <= DRUPAL_EVENTS
    for name, flags in theirs.document["parameters"].items():
        parameter = ours.parameters[name]
        assert parameter.connectable or not flags.get("connectable"), name
        assert parameter.configurable or not flags.get("configurable"), name
        if "default" in flags:
            default = OTHER_DEFAULTS.get((id, name), flags["default"])
            assert parameter.default == repaired_setting(default, parameter.schema), name


async def test_a_sites_node_type_for_a_workflow_runs_that_workflow(flowdrop_test):
    parent = flow("""
    inputs: {place: weather.location}
    outputs: {card: weather.message}
    nodes: {weather: flowdrop_workflow_executor_flowdrop_workflow_aincient_weather}
    """)
    place = {"results": [{"name": "Köln", "latitude": 50.9, "longitude": 6.9}]}
    stubs = {f"http_request.{n}": {"json": place} for n in (1, 2, 3)}
    options = {"node_types": TYPES, "workflows": TYPES.parent / "drupal-slim"}
    async with flowdrop_test(stubs=stubs, **options) as test:
        result = await ends(await test.start(parent, {"place": "Köln"}))
    assert "weather_card" in result.outputs["card"]
