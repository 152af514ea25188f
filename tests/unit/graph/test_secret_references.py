"""Text that was meant as a secret or a variable, and text that only looks like one."""

import pytest

from tests.unit.graph.documents import document, node, report

pytestmark = pytest.mark.rule("R6.l")


def errors(type, **config):
    return report(document([node("a", type, **config)])).errors


def in_a_header(text):
    return errors("http_request", url="https://example.com", headers={"X": f"Bearer {text}"})


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        ("${{ env.TOKEN }}", "${{ secrets.TOKEN }} for a secret, or ${{ vars.TOKEN }}"),
        ("{{ env.TOKEN }}", "${{ secrets.TOKEN }}"),
        ("${env:TOKEN}", "${{ secrets.TOKEN }}"),
        ("{{secrets.token}}", "${{ secrets.token }}"),
        ("${{ secret.TOKEN }}", "${{ secrets.TOKEN }}"),
        ("${{ Secrets.TOKEN }}", "${{ secrets.TOKEN }}"),
        ("${ secrets.TOKEN }", "${{ secrets.TOKEN }}"),
        ("${{ secrets.TOKEN }", "${{ secrets.TOKEN }}"),
        ("${{ secrets['TOKEN'] }}", "${{ secrets.TOKEN }}"),
        ("${{ secrets.TOKEN|upper }}", "${{ secrets.TOKEN }}"),
        ("$secrets.TOKEN", "${{ secrets.TOKEN }}"),
        ("{# ${{ var.region }}", "${{ vars.region }}"),
        ("{{ vars.REGION }}", "${{ vars.REGION }}"),
    ],
)
def test_a_slip_is_refused_wherever_it_is_with_what_to_write(slip, advice):
    [header], [text] = in_a_header(slip), errors("step", **{"in": [{slip: 1}]})
    assert (header.locator, text.locator) == ("node.a.config.headers", "node.a.config.in")
    assert f"write {advice}" in header.message and f"write {advice}" in text.message


@pytest.mark.parametrize("text", ["${{ total }}", "{{ env.name }}", "${TOKEN}", "$TOKEN"])
def test_other_placeholders_are_refused_only_where_no_template_is_read(text):
    assert [each.code for each in in_a_header(text)] == ["R6_REFERENCE_INVALID"]
    assert errors("prompt_template", template=text) == []


@pytest.mark.parametrize(
    "template",
    [
        "${{ secrets.TOKEN }} ${{vars.region}}",
        "{% for secret in list %}${{ secret.price }}{% endfor %}",
        "{% set secrets = {a: 1} %}{{ secrets.a }}",
        "{{ vars['ID'] }} {{ order.env.ID }} `${env.name}`",
        "{% verbatim %}${{ env.HOME }}{% endverbatim %}{# {{ secrets.A }} #}",
        "Keep secrets. Then set the env. VAR",
    ],
)
def test_a_template_may_have_data_and_text_of_those_names(template):
    assert errors("prompt_template", template=template) == []


def test_an_address_may_have_dollars_and_a_note_anything():
    assert errors("http_request", url="https://${{ vars.HOST }}/a?$filter=x&q={1}") == []
    assert errors("note", content="Do not write ${{ env.TOKEN }}") == []
