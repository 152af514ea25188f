"""Masking changes what is stored and shown, and never what the next node gets."""

import base64
import json
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowdrop_temporal.core import secret_markers
from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.jobs.outcomes import Completed
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.decorator import node
from flowdrop_temporal.nodes.secrets.job_secrets import MAX_DERIVED, Secrets
from flowdrop_temporal.nodes.secrets.spellings import SPELLINGS
from tests.support.jobs import Job, answer

cases = pytest.mark.parametrize
KEY = "0123456789abcdef" * 2
SECRETS = {"TOKEN": "k7Qw2Zr9xB-m4Tn/8Vd&3cL", "PIN": "0481516234", "USER": "admin"}
TOKEN = SECRETS["TOKEN"]


@pytest.fixture(autouse=True, scope="module")
def secrets():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in SECRETS.items():
            patch.setenv(f"FLOWDROP_SECRET_{name}", value)
        yield


def stored(value):
    """As a job that had every secret leaves it."""
    had = Secrets(KEY)
    for name in SECRETS:
        had.get(name)
    return had.mask(value)


def next_node_gets(value):
    return Secrets(KEY).restore(value)


def shown(value):
    return secret_markers.shown(value, KEY)


async def run(job, **inputs):
    return await job.run(stored(inputs), mask_key=KEY)


def template(source):
    return Job("prompt_template", template=source)


PIECES = [spell(value) for value in SECRETS.values() for spell in SPELLINGS.values()]
PIECES += [
    secret_markers.marker(KEY, body)
    for body in ("TOKEN:plain", secret_markers.NUMBER, secret_markers.ESCAPE)
]
PIECES += [secret_markers.opening(KEY), "<secret>", ">", "=", " ", "a"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
NUMBERS = st.sampled_from([0, 481516234, -481516234, 481516234.0, 94815162341, 1.5, True, None])
VALUES = st.recursive(
    TEXTS | NUMBERS, lambda v: st.lists(v) | st.dictionaries(TEXTS, v), max_leaves=8
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(VALUES)
def test_any_value_is_restored_exactly_and_stored_without_a_secret(value):
    written = json.dumps(kept := stored(value))
    assert json.dumps(next_node_gets(kept)) == json.dumps(value)
    assert [each for each in ("k7Qw", "481516234", "admin") if each in written] == []


def test_people_see_the_plain_mask():
    reply = {"admin": True, "pin": 481516234, "auth": f"Bearer {TOKEN}"}
    assert shown(stored(reply)) == {"<secret>": True, "pin": "<secret>", "auth": "Bearer <secret>"}


def test_a_marker_that_was_cut_off_is_a_mask():
    cut = stored(f"refused {TOKEN}")[:-4]
    assert shown(cut) == next_node_gets(cut) == "refused <secret>"


async def test_a_marker_that_a_node_got_from_outside_stays_text():
    @node
    def fetches():
        return {"body": stored(TOKEN)}

    outputs = (await run(Job(fetches))).outputs
    assert next_node_gets(outputs) == shown(outputs) == {"body": stored(TOKEN)}


async def test_a_marker_in_an_answer_stays_text():
    job = Job("text_input_interrupt", message="?")
    outcome = await job.run(mask_key=KEY, answered=answer(await run(job), stored(TOKEN)))
    assert next_node_gets(outcome.outputs)["text"] == stored(TOKEN)


def test_a_marker_of_another_run_is_text():
    assert Secrets("f" * 32).restore(stored(TOKEN)) == stored(TOKEN)


FILTERS = ["e('js')", "e('css')", "e", "upper", "title", "url_encode", "json_encode", "reverse"]
FILTERS += ["slice(2, 9)", "split('-')|first", "split('')|join(' ')", "replace({'-': '+'})"]


@cases("filter", FILTERS)
@cases("source", ["'${{ secrets.TOKEN }}'", "token"])
async def test_what_a_filter_makes_of_a_secret_reaches_the_next_node_and_no_record(filter, source):
    plain = await template(f"key: {{{{ '{TOKEN}'|{filter} }}}} end").outputs()
    job = template(f"key: {{{{ {source}|{filter} }}}} end")

    prompt = (await run(job, variables={"token": TOKEN} if source == "token" else {})).outputs

    assert next_node_gets(prompt)["prompt"] == plain["prompt"]
    left = shown(prompt)["prompt"].replace("<secret>", " ").replace('"', " ")
    assert left.split() == ["key:", "end"]


async def test_what_was_made_from_a_secret_stays_masked_through_further_nodes():
    first = await run(template("{{ t|slice(0, 9) }}"), variables={"t": TOKEN})
    second = await Job("text_processor", operation="uppercase").run(
        {"text": first.outputs["prompt"]}, mask_key=KEY
    )
    assert shown(second.outputs) == {"text": "<secret>"}
    assert next_node_gets(second.outputs) == {"text": TOKEN[:9].upper()}


async def test_a_number_that_is_computed_from_a_secret_is_masked():
    job = Job("data_mapper", dynamicInputs=["pin"], dynamicOutputs={"out": "pin + 1", "two": "2"})
    outputs = (await run(job, pin=481516234)).outputs
    assert shown(outputs) == {"out": "<secret>", "two": 2}
    assert next_node_gets(outputs) == {"out": 481516235, "two": 2}


async def test_an_error_that_quotes_the_start_of_a_secret_masks_it():
    failed = await run(Job("switch_gateway", default_branch=None), expression="x " * 45 + TOKEN)
    assert failed.code == "no_matching_branch"
    assert "k7Qw" not in failed.message


@cases(
    ("source", "prompt"),
    [
        ("{% if users[0].role == 'admin' %}Hello boss{% endif %}", "Hello boss"),
        ("{{ users|filter(u => u.role == 'admin')|length }} of {{ users|length }}", "1 of 2"),
        ("{{ users[0].name|upper }} is {{ users[0].role }}", "ADA is <secret>"),
        ("{{ users|column('role')|sort|join(' ') }}", "<secret> guest"),
    ],
)
async def test_data_beside_a_secret_that_is_a_common_word_is_still_shown(source, prompt):
    users = [{"name": "Ada", "role": "admin"}, {"name": "Bo", "role": "guest"}]
    outcome = await run(template(source), variables={"users": users})
    assert shown(outcome.outputs["prompt"]) == prompt


async def test_too_many_values_made_from_a_secret_fail_the_job():
    job = template(f"{{% for n in 0..{MAX_DERIVED} %}}{{{{ t|slice(0, 9) ~ n }}}} {{% endfor %}}")
    assert (await run(job, variables={"t": TOKEN})).code == "limit_exceeded"


async def test_a_changed_secret_is_followed_but_what_was_made_from_it_is_refused(monkeypatch):
    built = (await run(template("Bearer ${{ secrets.TOKEN }}"))).outputs["prompt"]
    whole = (await Job("text_input").run({"data": built}, mask_key=KEY)).outputs["text"]
    part = (await run(template("{{ t|slice(0, 9) }}"), variables={"t": TOKEN})).outputs
    monkeypatch.setenv("FLOWDROP_SECRET_TOKEN", "new")
    assert next_node_gets(whole) == "Bearer new"
    with pytest.raises(NodeError, match="FLOWDROP_SECRET_TOKEN has had another value"):
        next_node_gets(part)


@cases(
    ("source", "variables"),
    [
        ("{{ role }}", stored),
        ("{{ role }} of ${{ secrets.USER }}", dict),
        ("admin of ${{ secrets.USER }}", dict),
        ("{{ title|lower }} of ${{ secrets.USER }}", dict),
        ("{% if role == '${{ secrets.USER }}' %}{{ role }}{% endif %}", dict),
    ],
)
async def test_text_that_only_equalled_a_secret_never_becomes_its_next_value(
    monkeypatch, source, variables
):
    inputs = {"variables": variables({"role": "admin", "title": "Admin"})}
    prompt = (await template(source).run(inputs, mask_key=KEY)).outputs["prompt"]
    assert next_node_gets(prompt).startswith("admin")
    monkeypatch.setenv("FLOWDROP_SECRET_USER", "root")
    with pytest.raises(NodeError, match="FLOWDROP_SECRET_USER has had another value"):
        next_node_gets(prompt)


async def test_a_worker_that_lacks_a_wired_secret_says_which(monkeypatch):
    inputs = stored({"data": TOKEN})
    monkeypatch.delenv("FLOWDROP_SECRET_TOKEN")
    failed = await Job("text_input").run(inputs, mask_key=KEY)
    assert (failed.code, "FLOWDROP_SECRET_TOKEN" in failed.message) == ("missing_secret", True)


async def test_ports_and_the_parts_of_the_state_keep_their_names(monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_WORD", "data")
    job = Job("state_storage", key="k", operation="set", value="${{ secrets.WORD }}")
    job.node.hidden.clear()
    assert shown((await run(job)).outputs["state_update"]) == {"data": {"k": "<secret>"}}
    outputs = (await run(Job("json_to_data", json='["${{ secrets.WORD }}"]'))).outputs
    assert next_node_gets(outputs["data"]) == ["data"]


async def test_a_node_of_ones_own_runs_once_and_its_credential_stays_masked():
    calls = []

    @node(pure=True)
    def signs(context: Context, given: Any):
        calls.append(given)
        context.secrets.protect("one-time")
        return {"out": "one-time"}

    outcome = await run(Job(signs), given=TOKEN)
    assert (calls, outcome) == ([TOKEN], Completed({"out": "<secret>"}))


async def test_a_gate_and_the_log_show_a_wired_secret_masked(caplog):
    caplog.set_level("DEBUG", "flowdrop_temporal.logger")
    asked = await run(Job("logger", requiresConfirmation="require"), message=f"is {TOKEN}")
    assert asked.context["arguments"] == {"message": "is <secret>"}
    await run(Job("logger"), message={"pin": 481516234})
    assert caplog.messages[-1].endswith("""'{"pin":"<secret>"}'""")


async def test_a_choice_shows_its_options_masked_and_gives_the_chosen_one_whole():
    job, inputs = Job("choice_input", message="?"), stored({"options": ["admin", "guest"]})
    asked = await job.run(inputs, mask_key=KEY)
    assert asked.schema == {"enum": ["<secret>", "guest"]}
    outcome = await job.run(inputs, mask_key=KEY, answered=answer(asked, "<secret>"))
    assert next_node_gets(outcome.outputs["selected"]) == "admin"


async def test_a_prompt_that_no_masked_answer_could_fit_is_refused():
    form = Job("form_input", message="?")
    assert (await run(form, schema={"properties": {"admin": {}}})).code == "validation"
    assert (await run(form, schema={"title": "admin"})).schema["title"] == "<secret>"
    choice = Job("choice_input", message="?")
    assert (await run(choice, options=["admin", TOKEN])).code == "validation"


async def test_markup_that_splits_a_secret_masks_its_pieces(monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_TOKEN", "k7Qw*2Zr9*xBm4")
    outputs = (await run(Job("markdown_to_html"), text="key k7Qw*2Zr9*xBm4")).outputs
    assert [each for each in ("k7Qw", "2Zr9", "xBm4") if each in repr(outputs)] == []
    assert "key k7Qw<em>2Zr9</em>xBm4" in next_node_gets(outputs)["html"]


async def test_a_secret_that_breaks_a_template_is_named_as_the_cause(monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_TOKEN", "k7Qw'2Zr9")
    failed = await run(template("{{ '${{ secrets.TOKEN }}' }}"))
    assert (failed.code, failed.message) == (
        "expression_error",
        "it fails on the value of the secret TOKEN",
    )


@cases("echo", [r"k7Qw\u002B2Zr9/x\u0026", r"k7Qw+2Zr9/x\u0026", "k7Qw%2b2Zr9%2fx%26"])
def test_other_platforms_spellings_are_masked(monkeypatch, echo):
    monkeypatch.setenv("FLOWDROP_SECRET_TOKEN", "k7Qw+2Zr9/x&")
    assert shown(stored(echo)) == "<secret>"


@cases(
    "echo",
    [
        "k7Qw 2Zr9'x&",
        "k7Qw+2Zr9'x&amp;",
        "k7Qw+2Zr9&#039;x&amp;",
        "k7Qw+2Zr9&#39;x&amp;",
        "k7Qw&#43;2Zr9&#39;x&amp;",
    ],
)
def test_an_echo_from_a_query_or_in_a_page_is_masked(monkeypatch, echo):
    monkeypatch.setenv("FLOWDROP_SECRET_TOKEN", "k7Qw+2Zr9'x&")
    assert (shown(stored(echo)), next_node_gets(stored(echo))) == ("<secret>", echo)


async def test_a_childs_id_that_holds_a_secret_by_chance_is_still_collected():
    id = f"admin-sync-{'0' * 20}-1"
    retriever = Job("workflow_results_retriever")
    assert (await run(retriever, session_id=id)).child.run_id == id
    assert (await run(retriever, session_id=TOKEN)).child.run_id == "<secret>"


@cases("before", ["", "a", "ab"])
def test_a_secret_within_a_file_in_base64_is_masked(before):
    content = base64.b64encode(f"{before}{TOKEN} and more".encode()).decode()
    assert len(shown(stored(content)).replace("<secret>", "")) <= len(content) - len(TOKEN)
    assert next_node_gets(stored(content)) == content
