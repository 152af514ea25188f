"""Markdown and HTML."""

import sys

import pytest

from flowdrop_temporal.content.files import File
from flowdrop_temporal.nodes.builtin.markup import MAX_CHARS
from tests.support.jobs import Job

cases, rule = pytest.mark.parametrize, pytest.mark.rule
PORTS = {"html_to_markdown": "html", "markdown_to_html": "text", "markdown_extractor": "text"}


@cases(
    ("config", "html", "markdown"),
    [
        ({}, "<h1>A</h1><p><b>b</b> <em>c</em> <a href='#'>d</a>", "# A\n\n**b** *c* [d](#)"),
        ({"heading_style": "setext"}, "<h1>Top</h1>", "Top\n==="),
        ({"bold_style": "__"}, "<strong>b</strong> <i>c</i>", "__b__ *c*"),
        ({"italic_style": "_"}, "<strong>b</strong> <i>c</i>", "**b** _c_"),
        ({"strip_placeholder_links": True}, "<a href='#'>d</a> <a href='/e'>e</a>", "d [e](/e)"),
        ({}, "<title>t</title><style>s</style><script>x</script><!-- c -->text", "text"),
        ({}, "<ul><li>a<ul><li>b</ul><li>c</ul>", "- a\n  - b\n- c"),
        ({}, "<table><tr><th>a<th>b<tr><td>1<td>2</table>", "| a | b |\n| --- | --- |\n| 1 | 2 |"),
        pytest.param({}, "<p>a" * 500, "\n\n".join("a" * 500), id="no-end-tags"),
        pytest.param({}, "<div>" * 200 + "a", "a", id="deepest"),
        ({}, None, ""),
    ],
)
async def test_html_becomes_markdown(config, html, markdown):
    outputs = await Job("html_to_markdown", **config).outputs(html=html)
    assert outputs == {"markdown": markdown, "success": True}


async def test_html_that_nests_too_deeply_is_refused():
    assert "more than 200 elements" in await Job("html_to_markdown").error(html="<div>" * 201)


async def test_a_conversion_stops_when_its_time_is_used_up(monkeypatch):
    monkeypatch.setattr("flowdrop_temporal.core.cpu_allowance.BASE_SECONDS", -1)
    assert "CPU time" in await Job("html_to_markdown").error(html="<p>a")


@rule("MD-1")
@cases("source", ["{}", "- {}", "> {}", "# {}", "`{}`", "```\n{}\n```", "[{}](/a)", "|{}|\n|-|"])
async def test_markup_in_markdown_stays_text(source):
    html = (await Job("markdown_to_html").outputs(text=source.format("<script>x</script>")))["html"]
    assert "&lt;script&gt;x&lt;/script&gt;" in html
    assert "<script" not in html


@rule("MD-2")
@cases(
    ("text", "html"),
    [
        ("**a < b & c**", "<strong>a &lt; b &amp; c</strong>"),
        ('[a](https://example.com/"x?b&c)', '<a href="https://example.com/%22x?b&amp;c">a</a>'),
        ('![" onload="x](a/b:c.png)', '<img src="a/b:c.png" alt="&quot; onload=&quot;x">'),
        ("[a](JavaScript:alert(1))", "<a>a</a>"),
        ("[a](java&#115;cript:x)", "<a>a</a>"),
        ("[a](java&#9;script:x)", "<a>a</a>"),
        ("[a][r]\n\n[r]: vbscript:x", "<a>a</a>"),
        ("![a](data:text/html,x)", '<img alt="a">'),
    ],
)
async def test_text_is_encoded_once_and_dangerous_urls_are_stripped(text, html):
    assert await Job("markdown_to_html").outputs(text=text) == {
        "html": f"<p>{html}</p>",
        "raw": text,
    }


async def test_only_the_title_is_stripped():
    outputs = await Job("markdown_to_html", strip_h1=True).outputs(text="# A\nb\n# C")
    assert outputs["html"] == "<p>b</p>\n<h1>C</h1>"


async def test_a_document_is_taken_apart():
    part = "## Two\n```\n# code\n```"
    text = f"---\ntags: [a]\n---\n# The *top*\n\nSee [it](/x).\n\n{part}\n".replace("\n", "\r\n")
    assert await Job("markdown_extractor").outputs(text=text) == {
        "title": "The top",
        "body": f"See [it](/x).\n\n{part}",
        "sections": [
            {"heading": "The top", "level": 1, "content": "See [it](/x)."},
            {"heading": "Two", "level": 2, "content": "```\n# code\n```"},
        ],
        "front_matter": {"tags": ["a"]},
        "plain_text": "The top\nSee it.\nTwo\n# code",
        "raw": text,
    }


@cases(
    ("text", "title", "body"),
    [
        (None, "", ""),
        ("---\ntitle: 7\n---\nbody", "7", "body"),
        ("Top\n===\nbody", "Top", "body"),
        ("---\n[not a map\n\n---\n> # quoted", "", "---\n[not a map\n\n---\n> # quoted"),
    ],
)
async def test_the_title_is_the_first_top_heading_or_that_of_the_front_matter(text, title, body):
    outputs = await Job("markdown_extractor").outputs(text=text)
    assert (outputs["title"], outputs["body"]) == (title, body)


@cases(("kind", "port"), PORTS.items())
async def test_too_long_a_document_is_refused(kind, port):
    assert "more than 10,000,000" in await Job(kind).error(**{port: "a" * (MAX_CHARS + 1)})


@cases("kind", PORTS)
async def test_without_the_extra_the_job_fails_and_names_it(kind, monkeypatch):
    for module in ("html_pages", "markdown"):
        monkeypatch.delitem(sys.modules, f"flowdrop_temporal.nodes.readers.{module}", raising=False)
    for module in ("markdown_it", "markdownify"):
        monkeypatch.setitem(sys.modules, module, None)
    assert "flowdrop-temporal[markup]" in await Job(kind).error()


@cases("kind", ["markdown_to_html", "markdown_extractor"])
@cases(
    ("text", "cause"),
    [
        pytest.param("a|" * 50 + "\n" + "-|" * 50 + "\n" + "a\n" * 50, "1,000 parts", id="cells"),
        pytest.param("*a* " * 500, "1,000 parts", id="spans"),
        pytest.param("> " * 100 + "lost", "levels deep", id="quotations"),
        pytest.param("> " + "- " * 50 + "lost", "levels deep", id="lists"),
    ],
)
async def test_markdown_past_a_limit_is_refused(monkeypatch, kind, text, cause):
    monkeypatch.setattr("flowdrop_temporal.nodes.readers.markdown.BASE_TOKENS", 1000)
    assert cause in await Job(kind).error(text=text)


async def test_a_short_document_cannot_fill_in_many_cells():
    table = "a|" * 256 + "\n" + "-|" * 256 + "\n" + "a\n" * 256
    assert "more than 24,614 parts" in await Job("markdown_to_html").error(text=table)


async def test_markdown_that_takes_too_long_is_given_up(monkeypatch):
    monkeypatch.setattr("flowdrop_temporal.core.cpu_allowance.BASE_SECONDS", -1)
    assert "of CPU time" in await Job("markdown_to_html").error(text="a")


async def test_html_that_multiplies_is_refused():
    error = await Job("html_to_markdown").error(html="<tr>" + "<td colspan=1000>" * 1000)
    assert "characters of Markdown" in error


async def test_each_list_numbers_its_own_items():
    html = "<ol start=9><li>a<ol><li>b<li>c</ol><li><li>d<br>e</ol>"
    outputs = await Job("html_to_markdown").outputs(html=html)
    assert outputs["markdown"] == "9. a\n   1. b\n   2. c\n11. d  \n    e"


@cases("type", PORTS)
async def test_a_file_is_read_as_its_text_or_refused(type):
    job, port = Job(type), PORTS[type]
    upload = File("café".encode()).as_value(readable=True)
    assert await job.outputs(**{port: upload}) == await job.outputs(**{port: "café"})
    assert "not text in UTF-8" in await job.error(**{port: File(b"caf\xe9").as_value()})
