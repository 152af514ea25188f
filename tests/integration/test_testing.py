"""The pytest plugin that teams test their workflows with."""

import pytest

from flowdrop_temporal import InputError, NodeError, node
from tests.support.flows import flow

CALL = """
    outputs: {price: offer.response}
    nodes:
      offer:
        type: call_and_wait
        url: "REMOTE/${{ secrets.PATH }}"
        headers: {Authorization: "${{ secrets.KEY }}"}
        payload: {sku: 7}
        expires_in: 259200
"""


@pytest.fixture
def call(remote):
    return flow(CALL.replace("REMOTE", remote.url))


async def test_a_named_call_posts_nothing_and_needs_no_secret(flowdrop_test, call, remote):
    async with flowdrop_test(calls=["offer"], trusted_hosts=[remote.host]) as test:
        answered, silent = await test.start(call), await test.start(call)
        await test.answer(answered, "offer", 120)
        await test.expire(silent, "offer")
        assert (await answered.result()).outputs == {"price": 120}
        assert (await silent.result()).status == "cancelled"
        assert test.calls == {"offer": [{"sku": 7}] * 2}
    assert remote.calls == []


async def test_a_misspelt_call_is_refused_rather_than_made(flowdrop_test, call):
    async with flowdrop_test(calls=["ofer"]) as test:
        with pytest.raises(InputError, match="no call_and_wait node 'ofer'"):
            await test.start(call)


async def test_a_stub_has_its_node_types_retries_and_hold_but_no_backoff(flowdrop_test):
    @node(max_retries=2, retry_backoff=3600, hold=True)
    def charge() -> None: ...

    attempts = []

    async def down(inputs):
        attempts.append(inputs)
        raise NodeError("down", retryable=True)

    async with flowdrop_test(nodes=[charge], stubs={"pay": down}) as test:
        run = await test.start(flow("nodes: {pay: {type: charge, retryBackoff: 3600}}"))
        test.patience = 30
        assert (await test.waiting(run, "pay"))["type"] == "hold"
        assert len(attempts) == 3
        with pytest.raises(AssertionError, match="takes no answer"):
            await test.answer(run, "pay", True)


async def test_a_delay_and_a_sub_workflows_prompt_can_be_driven(flowdrop_test):
    inner = flow("""
        id: inner
        outputs: {said: after.text}
        nodes: {ask: confirmation, after: text_input}
        edges: [ask.True -> after]
    """)
    outer = flow("""
        outputs: {said: sub.outputs}
        nodes:
          week: {type: delay, value: 7, unit: days}
          sub: {type: workflow_executor, workflow_id: inner}
        edges: [week -> sub]
    """)
    async with flowdrop_test(workflows=[inner], stubs={"after": lambda _: {"text": "hi"}}) as test:
        run = await test.start(outer)
        await test.expire(run, "week")
        await test.answer(await test.child(run, "sub"), "ask", True)
        assert (await run.result()).outputs == {"said": {"said": "hi"}}


async def test_what_one_test_leaves_waiting_does_not_take_anothers_event(flowdrop_test):
    waits = flow("{outputs: {got: hook.value}, nodes: {hook: {type: wait_for_event, key: k}}}")
    async with flowdrop_test() as first:
        await first.flowdrop.deliver("k", "stale")
    async with flowdrop_test() as test:
        run, test.patience = await test.start(waits), 30
        await test.answer(run, "hook", "fresh")
        assert (await run.result()).outputs == {"got": "fresh"}


async def test_a_wait_that_never_comes_says_where_the_run_is(flowdrop_test):
    two = flow(
        "{nodes: {first: confirmation, second: confirmation}, edges: [first.True -> second]}"
    )
    async with flowdrop_test() as test:
        run = await test.start(two)
        with pytest.raises(AssertionError, match="no node 'third', only first, second"):
            await test.waiting(run, "third")
        await test.waiting(run, "first")
        test.patience = 0.1
        with pytest.raises(AssertionError, match=r"second is not waiting: it is at first \(int"):
            await test.waiting(run, "second")


async def test_the_developers_own_settings_are_not_used(flowdrop_test, monkeypatch):
    monkeypatch.setenv("FLOWDROP_ALLOWED_ACTIVITIES", "*")
    monkeypatch.setenv("FLOWDROP_FAST_PATH", "false")
    async with flowdrop_test() as test:
        assert test.flowdrop.settings.allowed_activities == ()
        assert test.flowdrop.settings.fast_path


async def test_a_function_must_choose_among_branches_that_are_wired(flowdrop_test):
    asking = flow("""
        nodes: {ask: confirmation, paid: {type: chat_output, message: Paid.}}
        edges: [ask.True -> paid]
    """)
    outputs = iter([{"active_branches": ["True"]}, {"confirmed": False}])
    async with flowdrop_test(stubs={"ask": lambda inputs: next(outputs)}) as test:
        chosen = await (await test.start(asking)).result()
        unchosen = await (await test.start(asking)).result()
    assert (chosen.replies, unchosen.replies) == (["Paid."], [])
    assert "active_branches" in unchosen.metadata["error"]["message"]


async def test_a_function_that_gives_a_port_that_its_node_lacks_fails_the_run(flowdrop_test, call):
    async with flowdrop_test(stubs={"offer": lambda _: {"respnse": 1}}) as test:
        result = await (await test.start(call)).result()
    assert "no output respnse. Did you mean response?" in result.metadata["error"]["message"]
