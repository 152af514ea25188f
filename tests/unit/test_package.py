"""The public names, what is loaded when, and life without the extras."""

import ast
import re
import subprocess
import sys
import tomllib
from functools import cache
from importlib import metadata
from itertools import chain
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import flowdrop_temporal
from flowdrop_temporal import FlowDropError, Settings
from flowdrop_temporal.core import errors

ROOT = Path(__file__).parents[2]
COMMAND = "from flowdrop_temporal.__main__ import main; main()"

PUBLIC = """
    ConflictError Context Delta Event FlowDrop FlowDropError FlowDropPlugin InputError
    InvalidWorkflowError JobRecord LimitRecord LogIds MalformedError Migration NoWorkerError
    NodeError
    NotAskedError NotFoundError Port Relatives Run RunResult RunSummary ScheduleRecord Settings
    SettingsError SignalReceipt SignalRecord Stop TooLargeError UnauthenticatedError
    UnavailableError WebhookReply Workflow load_workflow node parse_workflow run_child
"""


def test_the_public_names_are_these_and_type_checkers_see_the_same():
    tree = ast.parse(Path(flowdrop_temporal.__file__).read_text())
    [for_checkers] = [each for each in tree.body if isinstance(each, ast.If)]
    declared = {name.name: line.module for line in for_checkers.body for name in line.names}

    assert flowdrop_temporal.__all__ == dir(flowdrop_temporal) == PUBLIC.split()
    assert declared == {
        name: getattr(flowdrop_temporal, name).__module__ for name in PUBLIC.split()
    }
    assert not hasattr(flowdrop_temporal, "Problem")


def test_every_error_is_public_drawn_in_the_tree_and_has_its_own_code():
    kinds = [
        v for v in vars(errors).values() if isinstance(v, type) and issubclass(v, FlowDropError)
    ]
    assert [kind.__name__ for kind in kinds] == re.findall(r"\w+Error\b", errors.__doc__)
    assert {kind.__name__ for kind in kinds} <= set(flowdrop_temporal.__all__)
    assert len({kind.code for kind in kinds}) == len(kinds)


def test_the_settings_page_has_a_row_for_each_setting():
    rows = re.findall(r"(?m)^\| `FLOWDROP_(\w+)` ", (ROOT / "docs" / "settings.md").read_text())
    assert sorted(rows) == sorted(map(str.upper, Settings.model_fields))


def test_the_lock_has_a_version_that_fits_each_requirement():
    """An installed environment goes on working after they part, and only a new install fails."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = chain(project["dependencies"], *project["optional-dependencies"].values())
    pins = re.findall(r"(?m)^(\S+)==(\S+)", (ROOT / "requirements.lock").read_text())
    locked = {canonicalize_name(name): version for name, version in pins}
    for each in map(Requirement, wanted):
        if each.name != project["name"]:
            assert locked[canonicalize_name(each.name)] in each.specifier, each


def python(code, *words, **options):
    command = [sys.executable, "-c", code, *words]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, **options)


@pytest.mark.parametrize("line", ["--help", "validate examples/hello.yml"])
def test_commands_that_need_no_server_load_neither_temporal_nor_a_web_server(line):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    done = python(f"{report}; {COMMAND}", *line.split(), check=True)

    loaded = set(done.stderr.split())
    assert "typer" in loaded and done.stdout
    assert loaded.isdisjoint({"temporalio", "fastapi", "starlette", "uvicorn", "grpc"})


def installed_with(name, extras=()):
    yield canonicalize_name(name)
    for each in map(Requirement, metadata.requires(name) or ()):
        if not each.marker or any(each.marker.evaluate({"extra": e}) for e in ("", *extras)):
            yield from installed_with(each.name, each.extras)


@cache
def only(*extras):
    """Code after which nothing imports that an install with these extras would lack."""
    present = set(installed_with("flowdrop-temporal", extras))
    absent = [
        module
        for module, names in metadata.packages_distributions().items()
        if present.isdisjoint(map(canonicalize_name, names))
        and module not in sys.stdlib_module_names
    ]
    absent += ["opentelemetry.sdk", "opentelemetry.exporter"] * ("otlp" not in extras)
    return f"import sys; sys.modules.update(dict.fromkeys({absent}))\n"


def test_without_extras_the_library_works_and_names_the_extra_that_is_missing():
    code = """
from flowdrop_temporal import *
from flowdrop_temporal.graph.compiler import compile_workflow

print(len(compile_workflow(load_workflow("examples/hello.yml"), FlowDropPlugin().catalogue).nodes))
try:
    FlowDropPlugin(settings=Settings(blob_store="s3://bucket")).data_converter(None)
except SettingsError as error:
    print(error)
"""
    done = python(only() + code)
    assert done.stdout == "5\nan s3:// FLOWDROP_BLOB_STORE needs the extra `s3`\n", done.stderr


@pytest.mark.parametrize(
    ("extras", "advice"),
    [
        ((), "pip install 'flowdrop-temporal[all]'"),
        (("cli",), "pip install 'flowdrop-temporal[all]'"),
        (("cli", "otlp"), "needs the extra `embedded`"),
    ],
)
def test_a_command_names_the_extra_that_is_missing(extras, advice, tmp_path):
    bare = {"PATH": "", "HOME": tmp_path, "FLOWDROP_HOME": tmp_path}
    done = python(only(*extras) + COMMAND, "runs", env=bare)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    assert advice in done.stderr
