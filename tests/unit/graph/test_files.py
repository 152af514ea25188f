"""Reading the three standard shapes, folders of them, and a site's node types."""

import json

import pytest

from flowdrop_temporal import load_workflow
from flowdrop_temporal.core.errors import MalformedError
from flowdrop_temporal.graph.compiler import compile_workflow
from flowdrop_temporal.graph.files import MAX_FILE_BYTES, load_folder, load_node_types
from flowdrop_temporal.graph.plan import PlanEdge
from tests.unit.graph.documents import catalogue, document, edge, node, plan, problems

WORKFLOW = "flowdrop_workflow.flowdrop_workflow."
NODE_TYPE = "flowdrop_node_type.flowdrop_node_type."

EDITOR = """{"id": "hello", "name": "Grüße", "nodes": [
  {"id": "x.1", "type": "universalNode", "data": {"config": [], "metadata": {"id": "chat_input"}}},
  {"id": "x.2", "data": {"config": {"format": "html"}, "metadata": {"id": "chat_output"}}}],
 "edges": [{"id": "e", "source": "x.1", "target": "x.2",
            "sourceHandle": "message", "targetHandle": "message"}]}
"""
EDGES = """
edges:
  - id: e
    source: x.1
    target: x.2
    sourceHandle: x.1-output-message
    targetHandle: x.2-input-message
"""
EMBEDDED = """
label: Grüße
nodes:
  - id: x.1
    data:
      config: {  }
      metadata: {id: ask, executor_plugin: 'flowdrop_node_processor:chat_input'}
  - id: x.2
    data:
      config: {format: html, branches-0-name: debris}
      metadata: {id: say, executor_plugin: chat_output}
"""
SLIM = """
label: Grüße
input_ports: null
output_ports: {  }
nodes:
  - {id: x.1, data: {metadata: {node_type_id: chat_input}}}
  - id: x.2
    data:
      config: {format: html, showTimestamp: '', maxRetries: null}
      metadata: {node_type_id: chat_output}
"""


def written(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
@pytest.mark.parametrize(
    ("name", "text"),
    [("a.JSON", EDITOR), (f"{WORKFLOW}hello.yml", EMBEDDED + EDGES), ("hello.yaml", SLIM + EDGES)],
    ids=["editor", "embedded", "slim"],
)
def test_every_shape_gives_the_same_plan(tmp_path, name, text, encoding, newline):
    (tmp_path / name).write_text(text, encoding=encoding, newline=newline)
    compiled = compile_workflow(load_workflow(tmp_path / name), catalogue())
    assert (compiled.workflow_id, compiled.name) == ("hello", "Grüße")
    assert compiled.edges == [PlanEdge("x.1", "message", "x.2", "message")]
    assert compiled.contract.chat_nodes == ["x.1"]
    assert compiled.nodes[1].settings == {"message": "", "format": "html", "showTimestamp": False}


@pytest.mark.rule("STORE-10")
def test_a_file_is_repaired_with_a_warning_for_what_is_dropped():
    given = document(
        [node("a", "needy"), "a", "b"],
        "a.out -> gone.in",
        edge("a.shy -> b.in", id="e"),
        edge("a.out -> b.in", id="e"),
        edge("a.trigger -> b.trigger", id=None),
    )
    dropped = ["W_NODE_DROPPED node.a", "W_EDGE_DROPPED edge.0", "W_EDGE_DROPPED edge.1"]
    assert problems(given, repair=True) == dropped
    assert [link.source_port for link in plan(given, repair=True).edges] == ["out", "trigger"]


def test_a_list_of_short_form_nodes_is_not_taken_for_a_workflow_that_runs():
    given = document([{"id": "a", "type": "chat_output"}])
    assert problems(given, repair=True) == ["W_NODE_NEVER_RUNS node.a"]


def test_a_wire_exposes_a_port_in_the_shapes_that_store_no_exposure():
    edges = ("a.shy -> b.shy", "a.error -> b.in")
    embedded = [{"id": id, "data": {"metadata": {"id": "step"}}} for id in "ab"]
    a, b = plan(document(embedded, *edges), repair=True).nodes
    assert (a.hidden, b.ports) == ([], ["in", "shy"])
    assert len(problems(document("ab", *edges), repair=True)) == 3


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("a.yml", b"# to do", "it is empty"),
        ("a.json", b"[]", "not a workflow"),
        ("a.json", b"\n", "it is empty"),
        ("a.json", b'```json\n{"nodes": []}\n```', "Markdown code fence"),
        ("a.yml", b"```yaml\nnodes: []\n```", "Markdown code fence"),
        ("a.json", b'// mine\n{"nodes": []}', "line 1 column 1 .*no comments"),
        ("a.json", b'{"nodes": [],\n}', "line [12] .*no comma before a closing bracket"),
        ("a.json", b'{"nodes": [}', "not usable JSON: .*line 1 column 12"),
        ("a.json", b'{"nodes": [], "nodes": []}', "'nodes' is there twice"),
        ("a.json", b'{"nodes": [NaN]}', "nodes.0 is nan"),
        ("a.json", b"[" * 100_000, "more than 63 levels"),
        ("a.yml", b"label: caf\xe9\nnodes: []", "not UTF-8"),
        ("a.yml", b"nodes: text", "nodes must be a list, but is of type string"),
        ("a.yml", b"nodes: [{data: 1}]", "nodes.0.data must be a map"),
        ("a.json", json.dumps({"nodes": [{}] * 2001}).encode(), "nodes has 2,001 entries"),
        ("a.yml", b" " * (MAX_FILE_BYTES + 1), "over the limit of 8 MiB"),
        ("missing/a.yml", None, "cannot be read: No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, name, content, fault):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(MalformedError, match=f"{name}.*{fault}"):
        load_workflow(tmp_path / name)


def test_a_folder_gives_its_workflows_and_says_which_files_it_could_not_use(tmp_path):
    files = {"a.json": EDITOR, "hello.yml": SLIM, "b.v2.yml": SLIM, "broken.yml": "nodes: ["}
    others = {"compose.yml": "services: {}", "notes.txt": "[", ".#b.yml": "["}
    folder = load_folder(written(tmp_path, files | others))
    assert list(folder.workflows) == ["b.v2"]
    assert [each.id for each in folder.unreadable] == ["broken", "hello"]
    assert "a.json and " in (clash := str(folder.unreadable[1].error))
    assert "hello.yml have the same id 'hello'" in clash


def test_of_a_drupal_folder_only_workflows_and_node_types_are_read(tmp_path):
    files = {
        f"{WORKFLOW}hello.yml": SLIM,
        f"{WORKFLOW}empty.yml": "nodes: {  }\nedges: {  }",
        f"{NODE_TYPE}say.yml": "id: say\nexecutor_plugin: 'test:step'\nparameters: {  }",
        "system.site.yml": "key: !php/object x",
        "ours.yml": SLIM,
    }
    folder = load_folder(written(tmp_path, files))
    assert (list(folder.workflows), folder.unreadable) == (["empty", "hello", "ours"], [])
    assert [(each.id, each.executor) for each in load_node_types(tmp_path)] == [
        ("say", "test:step")
    ]


SAY = "id: say\nexecutor_plugin: 'test:step'\n"


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("id: say", "executor_plugin"),
        (SAY + "parameters: {in: {required: yes}}", "parameters.in.required must be true or false"),
        (SAY + "outputs: {out: {exposed: 'false'}}", "outputs.out.exposed must be true or false"),
        (SAY + "reserved_port_exposure: {error: on}", "exposure.error must be true or false"),
    ],
)
def test_a_bad_node_type_file_is_named(tmp_path, text, fault):
    with pytest.raises(MalformedError, match=rf"say\.yml: .*{fault}"):
        load_node_types(written(tmp_path, {f"{NODE_TYPE}say.yml": text}))


def test_a_flag_may_be_stored_as_a_checkbox_gives_it(tmp_path):
    text = SAY + "parameters: {in: {connectable: 1, required: 0}}\noutputs: {out: {exposed: 0}}"
    [site] = load_node_types(written(tmp_path, {f"{NODE_TYPE}say.yml": text}))
    [step] = plan(document([node("a", "say")]), site.document).nodes
    assert (step.ports, step.required, step.hidden) == (["in"], {}, ["out", "shy"])


@pytest.mark.parametrize("suffix", ["json", "yml"])
def test_a_file_may_be_8_mib_long_and_63_levels_deep_and_no_more(tmp_path, suffix):
    def load(levels, size):
        deep = "[" * (levels - 3) + "]" * (levels - 3)
        text = '{"nodes": {"a": {"type": "text_input", "data": DEEP}}}'.replace("DEEP", deep)
        (file := tmp_path / f"a.{suffix}").write_text(text.ljust(size))
        return load_workflow(file)

    assert load(63, 8 * 2**20).id == "a"
    with pytest.raises(MalformedError, match="more than 63 levels"):
        load(64, 0)
    with pytest.raises(MalformedError, match="over the limit of 8 MiB"):
        load(63, 8 * 2**20 + 1)


@pytest.mark.parametrize(("key", "count"), [("nodes", 501), ("edges", 1001)])
def test_nodes_and_edges_that_aliases_make_count_against_the_limits(tmp_path, key, count):
    members = {"nodes": "[]", key: f"[&a {{id: a}}{', *a' * (count - 1)}]"}
    text = "\n".join(f"{name}: {value}" for name, value in members.items())
    given = load_workflow(written(tmp_path, {"a.yml": text}) / "a.yml").document
    assert problems(given, repair=True) == [f"R5_TOO_MANY_{key.upper()} {key}"]
