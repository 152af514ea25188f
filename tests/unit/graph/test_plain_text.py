"""A template escapes HTML for each reader that may make a page, and for no other."""

import pytest

from flowdrop_temporal import Settings
from flowdrop_temporal.jobs.tasks import RunInfo, Task
from flowdrop_temporal.nodes.registry import executors_of
from flowdrop_temporal.nodes.runner import JobRunner
from tests.support.flows import flow, plan_of
from tests.support.jobs import RUN_KEY

PLAIN, ESCAPED = "O'Brien <b>&", "O&#039;Brien &lt;b&gt;&amp;"
NODES = {
    "model": "{type: flowdrop_ai_provider_chat, message: Hi}",
    "agent": "agent",
    "ask": "confirmation",
    "sign_off": "approval",
    "tell": "{type: notify, channels: team}",
    "reply": "chat_output",
    "page": "{type: chat_output, format: html}",
    "markdown": "{type: chat_output, format: markdown}",
    "post": "{type: http_request, url: 'https://example.com'}",
    "parse": "json_to_data",
    "trim": "{type: text_processor, operation: trim}",
    "outer": "{type: prompt_template, template: '{{ variables|raw }}'}",
    "sub": "'workflow:child'",
}
CHILD = flow(
    f"""
    inputs: {{question: model.systemPrompt, html: post.body}}
    nodes: {{model: {NODES["model"]}, post: {NODES["post"]}, say: chat_input}}
    edges: [say.message -> model.message]
    """,
    id="child",
)


async def given(*edges, outputs="{}", template="{{ variables }}"):
    """What each of the template's readers gets."""
    used = ", ".join(f"{id}: {node}" for id, node in NODES.items() if f" {id}." in " ".join(edges))
    it = f'{{type: prompt_template, template: "{template}", variables: "{PLAIN}"}}'
    text = f"{{outputs: {outputs}, nodes: {{it: {it}, {used}}}, edges: [{', '.join(edges)}]}}"
    plan = plan_of(text, workflows=[CHILD])
    [node] = (each for each in plan.nodes if each.id == "it")
    run = RunInfo("run", "test", RUN_KEY, 100_000, traceparent="")
    made = (await JobRunner(executors_of([]), Settings()).run(run, Task("1", node))).outputs
    return {k.target: made[k.source_port] for k in plan.edges if k.source == "it"}


@pytest.mark.parametrize(
    ("port", "text"),
    [
        ("model.message", PLAIN),
        ("model.systemPrompt", PLAIN),
        ("agent.message", PLAIN),
        ("ask.message", PLAIN),
        ("sign_off.message", PLAIN),
        ("tell.message", PLAIN),
        ("reply.message", PLAIN),
        ("sub.question", PLAIN),
        ("sub.message", PLAIN),
        ("sub.html", ESCAPED),
        ("page.message", ESCAPED),
        ("markdown.message", ESCAPED),
        ("post.body", ESCAPED),
        ("trim.text", ESCAPED),  # which leads nowhere that is known to be text
    ],
)
async def test_the_reader_decides(port, text):
    assert [*(await given(f"it.prompt -> {port}")).values()] == [text]


async def test_readers_of_both_kinds_each_get_their_own():
    edges = ("it.prompt -> model.message", "it.prompt -> post.body")
    assert await given(*edges) == {"model": PLAIN, "post": ESCAPED}


@pytest.mark.parametrize(
    ("further", "text"),
    [
        (["outer.prompt -> model.message"], PLAIN),
        (["outer.prompt -> model.message", "outer.prompt -> post.body"], ESCAPED),
        (["outer.prompt -> reply.message", "reply.message -> post.body"], ESCAPED),
        (["outer.prompt -> parse.json", "parse.data -> model.message"], ESCAPED),
    ],
)
async def test_text_is_followed_through_nodes_that_hand_it_on(further, text):
    edges = ("it.prompt -> trim.text", "trim.text -> outer.variables", *further)
    assert await given(*edges) == {"trim": text}


async def test_a_declared_output_may_end_in_a_page():
    edges = ("it.prompt -> trim.text", "trim.text -> model.message")
    assert await given(*edges, outputs="{html: trim.text}") == {"trim": ESCAPED}


@pytest.mark.parametrize(
    "template", ["{{ variables|e }}", "{% autoescape %}{{ variables }}{% endautoescape %}"]
)
async def test_an_author_can_still_ask_for_escaping(template):
    assert await given("it.prompt -> model.message", template=template) == {"model": ESCAPED}
