from flowdrop_temporal import parse_workflow
from flowdrop_temporal.graph.mermaid import mermaid
from tests.support.flows import flow


def test_gateways_are_hexagons_and_only_data_edges_are_solid():
    text = """
    nodes: {ask: chat_input, why: note, test: if_else, end: chat_output}
    edges: [ask.message -> test.data, test.True -> end, ask -> end, why -> ask]
    """
    assert mermaid(flow(text)).splitlines() == [
        "flowchart LR",
        '  n0["ask<br/><small>chat_input</small>"]',
        '  n1{{"test<br/><small>if_else</small>"}}',
        '  n2["end<br/><small>chat_output</small>"]',
        '  n0 -->|"message → data"| n1',
        '  n1 -.->|"True"| n2',
        "  n0 -.-> n2",
    ]


def test_a_label_stays_text():
    workflow = parse_workflow({"nodes": {"a": {"type": "t", "label": '"]\nclick <b>`%'}}})
    [_, line] = mermaid(workflow).splitlines()
    assert line == '  n0["#34;#93; click #60;b#62;#96;#37;<br/><small>t</small>"]'
