"""`run`, `rerun` and `demo`."""

import asyncio
import json
import re
import shlex
import signal
from pathlib import Path

import httpx
import pytest

from tests.support.runs import ends, leaves_nothing_open

HELLO = Path(__file__).parents[2] / "examples" / "hello.yml"
QUESTIONS = """
    outputs: {sure: sure.confirmed, size: size.selected, note: note.text}
    nodes:
      sure: {type: confirmation, message: "Sure?"}
      size: {type: choice_input, message: "Size?", options: [{value: s, label: Small}, large]}
      note: {type: text_input_interrupt, message: "Note?", default_value: none}
    edges: [sure.True -> size, size -> note]
"""


def calling_back(remote):
    return f"""
        outputs: {{answer: wait.response}}
        nodes: {{wait: {{type: call_and_wait, url: "{remote.url}/jobs"}}}}
    """


async def call_back(call, value):
    async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
        (await http.post(call.json["callback_url"], json={"value": value})).raise_for_status()


def command_to_carry_on(text):
    program, *words = shlex.split(re.search("To carry on: (.*)", text)[1])
    assert program == "flowdrop-temporal"
    return words


async def test_the_result_is_on_standard_output_and_progress_on_standard_error(cli):
    done = await cli("run", HELLO, "-i", "name=grace", "--id", "a b", FLOWDROP_UI_URL="http://ui/")

    assert done.out == "greeting: Hello, Grace!\n"
    assert done.err.startswith("Run a b\nhttp://ui/namespaces/default/workflows/a%20b\n")
    assert re.search(r"job.started +greet\n  job.completed +greet\n", done.err)
    assert re.search(r"job.skipped +welcome\n", done.err)
    assert re.search(r"Run a b: completed after [\d.]+ s\n$", done.err)


async def test_a_failed_run_exits_with_1_and_a_cancelled_one_with_3(cli, write, remote):
    async def refuse(call):
        call.reply(503)

    remote.on("/down", refuse)
    call = f"{{type: http_request, url: '{remote.url}/down', fail_on_error_status: true}}"
    failing = write(f"nodes: {{call: {call}}}", "failing.yml")
    expiring = write("nodes: {ask: {type: confirmation, expires_in: 0.05}}", "expiring.yml")

    failed, cancelled = await asyncio.gather(
        cli("run", failing, status=1), cli("run", expiring, "--json", status=3)
    )

    assert failed.err.endswith("call: the remote replied with status 503\n")
    assert cancelled.json["status"] == "cancelled"


async def test_a_message_goes_in_and_a_stub_stands_for_a_type_that_is_unknown(cli, write):
    file = write("""
        nodes: {said: chat_input, model: some_model, echo: chat_output, reply: chat_output}
        edges: [said.message -> echo.message, echo -> model, model.text -> reply.message]
    """)
    done = await cli("run", file, "--message", "héllo", "--stub", 'model={"text": "stubbed"}')
    assert done.out == "héllo\nstubbed\n"


async def test_inputs_are_json_unless_they_are_declared_as_text(cli, write):
    file = write("""
        inputs: {zip: {to: a.data, type: string}, count: b.data, more: c.data}
        outputs: {zip: a.json, count: b.json, more: c.json}
        nodes: {a: data_to_json, b: data_to_json, c: data_to_json}
    """)
    write('{"more": true, "count": 1}', "inputs.json")
    done = await cli("run", file, "--inputs", "@inputs.json", "-i", "zip=42", "-i", "count=42")
    assert done.out == 'zip: "42"\ncount: 42\nmore: true\n'


async def test_what_a_node_prints_stays_out_of_the_json(cli, write):
    nodes = """
        from flowdrop_temporal import node
        print("importing")

        @node
        def chatty() -> int:
            print("working")
            return 7
    """
    file = write("{outputs: {n: it.result}, nodes: {it: chatty}}")
    done = await cli("run", file, "--nodes", write(nodes, "lib/mine.py"), "--json")
    assert done.json["outputs"] == {"n": 7}
    assert "working" in done.err


@pytest.mark.parametrize(
    ("answers", "typed", "expected"),
    [
        (["true", '"large"', '"42"'], "", ["large", "42"]),
        (["yes", "Small", "42"], "", ["s", "42"]),
        ([], "maybe\ny\n2\n\n", ["large", "none"]),
        (["maybe", "1", "kept"], "y\n", ["s", "kept"]),  # a wrong one uses up no other
    ],
)
async def test_prompts_take_the_given_answers_and_then_typed_ones(
    cli, write, answers, typed, expected
):
    given = [f"--answer={answer}" for answer in answers]
    done = await cli("run", write(QUESTIONS), *given, "--json", typed=typed)
    assert list(done.json["outputs"].values()) == [True, *expected]


async def test_a_wrong_answer_leaves_the_prompt_open_and_says_how_to_carry_on(cli, write):
    file = write("{outputs: {sure: ask.confirmed}, nodes: {ask: confirmation}}")
    refused = await cli("run", file, "--answer", "maybe", "--answer", "true", status=2)
    assert "the prompt of ask is still open" in refused.err

    done = await cli(*command_to_carry_on(refused.err), "--answer", "false")
    assert done.out == "sure: false\n"


async def test_it_stays_for_sub_workflows_and_for_compensation(cli, write, flowdrop):
    write("{outputs: {sure: ask.confirmed}, nodes: {ask: confirmation}}", "all/asking.yml")
    write("nodes: {wait: {type: delay, value: 0.2}}", "all/undo.yml")
    file = write("""
        on_cancel: undo
        nodes: {sub: 'workflow:asking', late: {type: confirmation, expires_in: 0.05}}
        edges: [sub -> late]
    """)
    done = await cli("run", file, "--workflows", "all", "--answer", "yes", "--json", status=3)

    assert done.json["results"]["sub"]["sure"] is True
    undone = await flowdrop.run(done.json["metadata"]["compensation_run_id"]).summary()
    assert undone.status == "completed"
    flowdrop.task_queue = undone.task_queue
    await leaves_nothing_open(flowdrop)


async def test_an_event_kept_on_another_queue_is_told_of_and_comes_with_its_worker(
    cli, write, flowdrop, queue
):
    await flowdrop.deliver(queue, "early")
    file = write(
        f"{{outputs: {{v: it.value}}, nodes: {{it: {{type: wait_for_event, key: {queue}}}}}}}"
    )
    async with cli.start("run", file, "--json") as running:
        await running.says(f"FLOWDROP_TASK_QUEUE={queue} flowdrop-temporal worker")
        async with cli.start("worker"):
            assert (await running.done()).json["outputs"] == {"v": "early"}


async def test_after_ctrl_c_the_job_finishes_and_the_printed_command_carries_on(cli, write, remote):
    remote.hold("/first")
    file = write(f"""
        outputs: {{first: first.json, answer: wait.response}}
        nodes:
          first: {{type: http_request, url: "{remote.url}/first"}}
          wait: {{type: call_and_wait, url: "{remote.url}/jobs"}}
        edges: [first -> wait]
    """)
    async with cli.start("run", file, "--json", "--id", "it's mine") as running:
        call = await remote.call("/first")
        running.process.send_signal(signal.SIGINT)
        await running.says("Jobs in flight finish first")
        call.reply(body=b'"finished"')
        stopped = await running.done()
    assert stopped.status == 130
    assert (stopped.json["error_code"], stopped.json["execution_id"]) == ("STOPPED", "it's mine")

    again = asyncio.create_task(cli(*command_to_carry_on(stopped.err)))
    await call_back(await remote.call("/jobs"), 7)  # at the port that the first command chose
    assert (await again).json["outputs"] == {"first": "finished", "answer": 7}
    assert [call.path for call in remote.calls] == ["/first", "/jobs"]


async def test_an_id_is_run_once_and_is_refused_for_another_workflow(cli, write, remote, queue):
    file = write(f"nodes: {{call: {{type: http_request, url: '{remote.url}'}}}}")
    first, second = [await cli("run", file, "--id", queue, "--json") for _ in range(2)]

    assert (second.json, len(remote.calls)) == (first.json, 1)
    assert "has ended" in second.err
    assert "differs in its workflow" in await cli.refuses("run", HELLO, "-iname=a", "--id", queue)


async def test_a_detached_run_and_its_rerun_go_to_the_workers(cli, test):
    id = (await cli("run", HELLO, "-i", "name=alan", "--detach")).out.strip()
    assert (await ends(test.flowdrop.run(id))).outputs == {"greeting": "Hello, Alan!"}

    queued = (await cli("rerun", id, "--json")).json
    assert queued["status"] == "queued" and queued["execution_id"] != id
    again = await ends(test.flowdrop.run(queued["execution_id"]))
    assert again.outputs == {"greeting": "Hello, Alan!"}


async def test_detaching_warns_if_no_remote_could_call_back(cli, write, remote):
    done = await cli("run", write(calling_back(remote)), "--detach")
    assert "Set FLOWDROP_PUBLIC_URL" in done.err


@pytest.mark.rule("INT-11")
async def test_a_rerun_needs_no_file_and_asks_anew(cli, write, tmp_path):
    file = write("""
        inputs: {question: ask.message}
        outputs: {sure: ask.confirmed}
        nodes: {ask: confirmation}
    """)
    first = (await cli("run", file, "-i", "question=Now?", "--answer", "true", "--json")).json
    (tmp_path / file).unlink()

    again = await cli("rerun", first["execution_id"], "--answer", "false")
    assert again.out == "sure: false\n"
    assert "Now?\n" in again.err


async def test_a_value_over_the_limit_is_refused_until_there_is_a_blob_store(cli, write, tmp_path):
    file = write("{inputs: {text: it.data}, outputs: {text: it.text}, nodes: {it: text_input}}")
    big = {"text": "x" * 2_200_000}
    words = ("run", file, "--inputs", "@" + write(json.dumps(big), "big.json"), "--json")

    refused = (await cli(*words, status=2)).json
    assert refused["error_code"] == "VALUE_TOO_LARGE" and "FLOWDROP_BLOB_STORE" in refused["error"]
    done = (await cli(*words, FLOWDROP_BLOB_STORE=tmp_path / "blobs")).json
    assert done["outputs"] == big
    for message in await asyncio.gather(
        cli.refuses("status", done["execution_id"]),
        cli.refuses("status", done["execution_id"], FLOWDROP_BLOB_STORE="elsewhere"),
        cli.refuses(*words[:-1], "--detach", FLOWDROP_BLOB_STORE=file),
    ):
        assert "Check FLOWDROP_BLOB_STORE" in message


async def test_a_busy_port_is_refused_before_a_run_starts(cli, write, remote, busy_port, queue):
    file = write(calling_back(remote))
    message = await cli.refuses("run", file, "--port", busy_port, "--id", queue)
    assert f"127.0.0.1:{busy_port}: it is in use" in message
    assert "There is no run" in await cli.refuses("status", queue)


async def test_the_demo_completes_one_run_cancels_another_and_has_an_agent_ask(cli):
    done = await cli("demo", "--json")

    completed, cancelled, agent = done.json
    assert "refunded" in agent["outputs"]["answer"] and "Its model is scripted" in done.err
    assert re.search(r'Allow Refund to run.*"cents": 1900', done.err)
    assert completed["outputs"]["decision"] == {"approved": True, "score": 7}
    assert (completed["status"], cancelled["status"]) == ("completed", "cancelled")
    assert re.search(r"job.completed +Reserve stock\n +run.paused", done.err)
    assert "got 200, and the repeat 409" in done.err and "now gets 409" in done.err
