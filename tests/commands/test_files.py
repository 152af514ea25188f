"""`validate`, `nodes` and `graph`; and bad input to any command."""

import asyncio
import socket

import pytest
import typer

from flowdrop_temporal.cli.app import app

GOOD = "{inputs: {n: {to: it.value, type: number, required: true}}, nodes: {it: delay}}"
MINE = '''
    from flowdrop_temporal import node

    @node(executor="shop:charge")
    def charge(amount: float, currency: str = "EUR") -> str:
        """Takes the money."""
'''
NODE_TYPE = "{id: take_payment, label: Pay, enabled: true, executor_plugin: 'shop:charge'}"


@pytest.fixture
def address():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


async def test_validate_tells_every_fault_of_a_folder_at_once(cli, write):
    write(GOOD, "all/good.yml")
    write("{nodes: {a: text_inptu, b: text_output}, edges: [b -> nobody]}", "all/bad.yml")
    write('{"nodes": [', "all/cut.json")
    write("services: {}", "all/compose.yml")

    text, data, good = await asyncio.gather(
        cli("validate", "all", status=2),
        cli("validate", "all", "missing.yml", "--json", status=2),
        cli("validate", "all/good.yml", "--json"),
    )

    assert "all/good.yml: ok\n" in text.out and "all/bad.yml: cannot run\n  error " in text.out
    assert "text_input" in text.out and text.err.strip() == "1 of 3 can run."
    errors = data.json["errors"]
    assert [e["file"] for e in errors] == ["all/cut.json", *["all/bad.yml"] * 2, "missing.yml"]
    assert all(e["code"] and e["message"] and e["locator"] for e in errors)
    assert good.json == {"valid": True, "errors": [], "warnings": [], "missing_executors": []}


async def test_validate_names_a_missing_executor_until_it_is_supplied_or_stubbed(cli, write):
    write(NODE_TYPE, "sync/flowdrop_node_type.flowdrop_node_type.take_payment.yml")
    write("nodes: {pay: take_payment}", "sync/flowdrop_workflow.flowdrop_workflow.order.yml")
    mine = write(MINE.replace("amount: float, ", ""), "mine.py")

    missing, supplied, stubbed = await asyncio.gather(
        cli("validate", "sync", status=2),
        cli("validate", "sync", "--nodes", mine),
        cli("validate", "sync", "--stub", "pay={}"),
    )
    assert missing.out.endswith("or --stub it:\n  shop:charge\n")
    assert supplied.out == stubbed.out == "sync/flowdrop_workflow.flowdrop_workflow.order.yml: ok\n"


async def test_nodes_lists_the_teams_own_among_the_built_in_ones(cli, write):
    write(MINE, "mine.py")
    listed, one, data = await asyncio.gather(
        *(cli("nodes", *more, "--nodes", "mine") for more in ([], ["charge"], ["--json"]))
    )
    ids = [each["id"] for each in data.json]
    assert [line.split()[0] for line in listed.out.splitlines()[1:]] == ids
    assert {"charge", "call_and_wait"} <= set(ids)
    assert one.out.startswith("charge: Takes the money.\n")
    assert [line.split()[:3] for line in one.out.splitlines()[3:5]] == [
        ["amount", "number", "required"],
        ["currency", "string", '"EUR"'],
    ]


async def test_graph_draws_also_what_cannot_run(cli, write):
    file = write("{nodes: {a: unknown, b: text_output}, edges: [a.text -> b.text]}")
    text, data = await asyncio.gather(cli("graph", file), cli("graph", file, "--json"))
    assert text.out == data.json["mermaid"]
    assert text.out.startswith("flowchart LR\n") and '  n0 -->|"text"| n1\n' in text.out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run missing.yml", "missing.yml cannot be read"),
        ("run cut.json", "cut.json is not usable JSON"),
        ("graph cut.json", "cut.json is not usable JSON"),
        ("run unknown.yml", "text_inptu"),
        ("run flow.yml", "n is required"),
        ("run flow.yml -i n=soon", "number"),
        ("run flow.yml -i n", "NAME=VALUE"),
        ("run flow.yml --inputs [1]", "must be a JSON object"),
        ("run flow.yml --inputs @missing.json", "missing.json cannot be read"),
        ("run flow.yml --stub it=7", "must map ports to values"),
        ("run flow.yml --detach --answer true", "neither --answer"),
        ("nodes nope", "no node type 'nope'"),
        ("nodes --nodes missing.py", "there is no file missing.py"),
        ("nodes --nodes broken", "ZeroDivisionError: division by zero (line 2)"),
        ("nodes --nodes json.py", "another module is called json"),
        ("nodes --nodes string", "no function with @node"),
        ("schedule pause caf\udce9", "is not UTF-8"),
        ("cancel", "give either"),
        ("cancel one --status paused", "give either"),
    ],
)
async def test_bad_input_is_refused_before_a_server_is_sought(cli, write, line, cause):
    write(GOOD)
    write('{"nodes": [', "cut.json")
    write("nodes: {a: text_inptu}", "unknown.yml")
    write("one = 1\none / 0", "broken.py")
    write(MINE, "json.py")
    assert cause in await cli.refuses(*line.split())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FLOWDROP_TOKENS", "s3cret"),
        ("FLOWDROP_TOKENS", '{"s3cret": {"name": "ops", "roles": ["king"]}}'),
        ("FLOWDROP_PUBLIC_URL", "http://s3cret:port"),
        ("FLOWDROP_UI_URL", "http://host:s3cret"),
        ("FLOWDROP_EGRESS_PROXY", "s3cret"),
        ("FLOWDROP_WEBHOOK_SECRET", "s3cret"),
        ("FLOWDROP_MAX_PARALLEL_JOBS", "0"),
    ],
)
async def test_a_bad_setting_is_named_and_its_value_is_not_repeated(cli, name, value):
    message = await cli.refuses("runs", **{name: value})
    assert name in message and "s3cret" not in message


async def test_an_unreachable_server_is_named(cli, write, address):
    message, data, doctor = await asyncio.gather(
        cli.refuses("worker", FLOWDROP_LOG_LEVEL="ERROR"),
        cli("run", write(GOOD), "-i", "n=1", "--json", status=2),
        cli("doctor", "--json", status=1),
    )
    assert f"cannot reach Temporal at {address}: connection refused" in message
    assert data.json == {"success": False, "error": message[7:-1], "error_code": "UNAVAILABLE"}
    assert doctor.json == [{"name": "server", "status": "failed", "detail": message[7:-1]}]


async def test_a_refusal_in_json_lists_each_problem(cli, write):
    done = await cli("run", write("nodes: {a: nope, b: nada}"), "--json", status=2)
    assert done.json["error_code"] == "WORKFLOW_INVALID"
    assert [set(each) for each in done.json["details"]] == [{"code", "message", "locator"}] * 2


def test_every_command_that_ends_takes_json():
    commands = typer.main.get_command(app).commands
    commands = commands | {f"schedule {n}": c for n, c in commands["schedule"].commands.items()}
    without = [n for n, c in commands.items() if not any("--json" in p.opts for p in c.params)]
    assert without == ["chat", "serve", "editor", "worker", "schedule"]
