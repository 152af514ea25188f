"""What can be checked of every page without a server."""

import ast
import re
import shlex
from importlib import import_module
from itertools import dropwhile, groupby
from urllib.parse import unquote, urlsplit

import pytest
import typer

from flowdrop_temporal import Settings, load_workflow
from flowdrop_temporal.cli.app import app
from flowdrop_temporal.graph.validation import validate
from flowdrop_temporal.nodes.registry import catalogue_of
from tests.docs.pages import PAGES, ROOT, Page

EXAMPLES = [load_workflow(path) for path in sorted(ROOT.glob("examples/**/*.yml"))]
FOLDER_OPTIONS = ("--workflows", "--node-types")

each_page = pytest.mark.parametrize("page", PAGES, ids=str)


def syntax_tree(block):
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    compile(block.text, block.place, "exec", flags)
    return ast.parse(block.text, block.place)


@pytest.mark.parametrize("block", [b for page in PAGES for b in page.blocks("python")], ids=str)
def test_python_compiles_and_imports_what_exists(block):
    for each in ast.walk(syntax_tree(block)):
        if isinstance(each, ast.ImportFrom) and each.module.startswith("flowdrop_temporal"):
            module = import_module(each.module)
            assert [name.name for name in each.names if not hasattr(module, name.name)] == []
        elif isinstance(each, ast.Import):
            for name in each.names:
                if name.name.startswith("flowdrop_temporal"):
                    import_module(name.name)


def workflow_blocks(page):
    return [each for each in page.blocks("yaml", "yml") if re.search("(?m)^nodes:", each.text)]


def own_node_types(page):
    """The functions that have `@node` above them."""
    return {
        each.name
        for block in page.blocks("python")
        for each in ast.walk(syntax_tree(block))
        if any(ast.unparse(d).startswith("node") for d in getattr(each, "decorator_list", ()))
    }


@pytest.mark.parametrize("page", [page for page in PAGES if workflow_blocks(page)], ids=str)
def test_workflows_are_valid(page, tmp_path):
    """They may use the page's own nodes, and its workflows or the examples as sub-workflows."""
    shown = {}
    for number, block in enumerate(workflow_blocks(page)):
        named = "" if re.search("(?m)^id:", block.text) else f"id: block_{number}\n"
        (file := tmp_path / f"{number}.yml").write_text(named + block.text, encoding="utf-8")
        shown[block] = load_workflow(file)
    known = {each.id: each for each in (*EXAMPLES, *shown.values())}
    catalogue, own = catalogue_of((), None, Settings()), own_node_types(page)
    for block, workflow in shown.items():
        stubs = [node.id for node in workflow.nodes if node.type in own]
        assert validate(workflow, catalogue, workflows=known, stubs=stubs).errors == [], block


@pytest.mark.parametrize("workflow", EXAMPLES, ids=lambda workflow: workflow.id)
def test_examples_have_no_error_and_no_warning(workflow):
    known = {each.id: each for each in EXAMPLES}
    report = validate(workflow, catalogue_of((), None, Settings()), workflows=known)
    assert (report.errors, report.warnings) == ([], [])


def shell_lines(page):
    for block in page.blocks("sh", "bash", "shell", "console"):
        for line in block.text.replace("\\\n", " ").splitlines():
            if block.language != "console" or line.startswith("$ "):
                yield line.removeprefix("$ ")


def our_arguments(line):
    """Of each of our commands in a line of shell."""
    if not re.search("flowdrop[-_]temporal", line):
        return
    plain = re.sub(r"<([\w-]+)>", r"\1", line).replace(" 2>", " >")
    lexer = shlex.shlex(plain, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    for _, command in groupby(lexer, lambda word: bool(re.fullmatch("[();<>|&]+", word))):
        words = list(dropwhile(re.compile(r"\w+=").match, command))
        for at, word in enumerate(words):
            is_program = at == 0 or words[0] in ("docker", "uv")
            if (is_program and word.rpartition("/")[2] == "flowdrop-temporal") or (
                word == "flowdrop_temporal" and words[at - 1] == "-m"
            ):
                yield words[at + 1 :]


def parse(arguments):
    """As the command would, but for whether its folders exist. Nothing is run."""
    before = ["", *arguments]
    words = ["." if before[at] in FOLDER_OPTIONS else word for at, word in enumerate(arguments)]
    command = typer.main.get_command(app)
    while hasattr(command, "commands") and words != ["--help"]:
        command = command.commands[words.pop(0)]
    if "--help" not in words:
        command.make_context(command.name, words)


COMMANDS = {
    shlex.join(arguments): arguments
    for page in PAGES
    for line in shell_lines(page)
    for arguments in our_arguments(line)
}


@pytest.mark.parametrize("arguments", COMMANDS.values(), ids=COMMANDS.keys())
def test_commands_parse(arguments):
    parse(arguments)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("A=1 .venv/bin/flowdrop-temporal run x.yml --detatch | cat", "--detatch"),
        ("cd x && flowdrop-temporal status", "(?i)missing"),
        ("python -m flowdrop_temporal runs --status asleep", "asleep"),
        ("ID=$(flowdrop-temporal schedule remove <id>)", "remove"),
    ],
)
def test_a_wrong_command_would_be_noticed(line, cause):
    [arguments] = our_arguments(line)
    with pytest.raises(Exception, match=cause):
        parse(arguments)


@each_page
def test_relative_links_resolve(page):
    def resolves(link):
        target = (page.path.parent / unquote(link.path)).resolve() if link.path else page.path
        has_headings = link.fragment and target.suffix == ".md"
        return target.exists() and (not has_headings or link.fragment in Page(target).anchors)

    relative = (link for link in map(urlsplit, page.links) if not link.scheme)
    assert [link.geturl() for link in relative if not resolves(link)] == []
