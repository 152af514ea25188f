"""The editor's page, and its build: from a repository of our own, with a stand-in for Node."""

import asyncio
import json
import os
import subprocess
import sys

import pytest

from flowdrop_temporal.api.page import build
from flowdrop_temporal.api.page.build import BuildError
from flowdrop_temporal.api.page.bundle import Bundle
from tests.api.server import TOKENS, bearer
from tests.support.processes import Cli
from tests.support.runs import eventually

PACKAGE = {"peerDependencies": {"svelte": "5"}, "devDependencies": {"svelte": "5", "eslint": "9"}}
ICONS = {"icons": {"cog": {"body": "<g/>"}}, "aliases": {"gear": {"parent": "cog"}}, "width": 24}
NPX = f"""#!/bin/sh
echo $$ > "$0.pid"
test -e "$0.hangs" && exec sleep 600
test -e "$0.fails" && echo "no reply from https://me:s3cret@registry.test/vite" && exit 7
for set in {" ".join(build.ICON_SETS)}; do
  mkdir -p node_modules/@iconify-json/$set
  echo '{json.dumps(ICONS)}' > node_modules/@iconify-json/$set/icons.json
done
"""
NODE = """#!/bin/sh
test "$1" = --version && echo v22.0.0 && exit
mkdir bundle && cp package.json bundle/flowdrop.js && cp vite.config.js bundle/flowdrop.css
"""


@pytest.fixture
def tools(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    for name, script in {"npx": NPX, "node": NODE}.items():
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("flowdrop_temporal.api.page.bundle.user_cache_path", tmp_path.joinpath)
    return folder


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """Its pinned commit is not its newest."""
    (library := (root := tmp_path / "editor") / "libs" / "flowdrop").mkdir(parents=True)

    def git(*words):
        who = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        return subprocess.check_output(["git", *who, *words], cwd=root, text=True).strip()

    git("init", "-q")
    (library / "LICENSE").write_text("MIT")
    for package in (PACKAGE, {}):
        (library / "package.json").write_text(json.dumps(package))
        git("add", ".")
        git("commit", "-qm", "A version")
    monkeypatch.setattr(build, "COMMIT", git("rev-parse", "HEAD~"))
    return root


async def test_the_pinned_commit_is_built_once_step_by_step(tools, repository):
    bundle, news = Bundle(repository.as_uri()), []
    bundle.announce = news.append
    await bundle.require()
    await bundle.require()

    steps = ["Building", "Step 1 o", "Step 2 o", "Step 3 o", "The edit"]
    assert [each[:8] for each in news] == steps
    installed = json.loads((bundle.folder / "flowdrop.js").read_text())["devDependencies"]
    assert installed.keys() == {"svelte", "@iconify-json/mdi", "@iconify-json/heroicons"}
    assert (bundle.folder / "LICENSE").read_text() == "MIT"
    assert list(bundle.folder.parent.iterdir()) == [bundle.folder]


async def test_a_failed_build_says_what_to_do_and_leaves_nothing(tools, repository, monkeypatch):
    async def failure(source):
        with pytest.raises(BuildError, match="FLOWDROP_EDITOR") as error:
            await (bundle := Bundle(str(source))).require()
        assert list(bundle.folder.parent.glob("*")) == []
        return str(error.value)

    assert "lacks flowdrop.js" in await failure(tools)
    (tools / "npx.fails").touch()
    said = await failure(repository)
    assert ("npm can reach" in said, "https://registry.test" in said) == (True, True)
    monkeypatch.setattr(build, "COMMIT", "0" * 40)
    assert "git can reach" in await failure(repository)
    (tools / "node").write_text("#!/bin/sh\necho v16.1.0")
    monkeypatch.setitem(sys.modules, "rattler", None)
    assert "Install nodejs" in await failure(repository)


async def test_a_build_that_is_stopped_leaves_no_process(tools, repository):
    (tools / "npx.hangs").touch()
    task, pid = (bundle := Bundle(str(repository))).start(), tools / "npx.pid"
    await eventually(lambda: pid.exists() and pid.read_text())
    task.cancel()
    await asyncio.wait([task])
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid.read_text()), 0)
    assert list(bundle.folder.parent.iterdir()) == []


async def test_the_first_reader_has_it_built_and_a_failure_leaves_the_api_working(
    own_api, tools, repository
):
    (tools / "npx.fails").touch()
    async with own_api(editor=str(repository), tokens=TOKENS) as api:

        async def state(query=""):
            reply = await api.http.post(
                f"{api.origin}/editor/build{query}", headers=bearer("viewer")
            )
            return reply.json()["data"]

        async def has(key):
            return (await state())[key]

        async def get(path):
            return await api.http.get(f"{api.origin}/{path}")

        assert (await api.http.post(f"{api.origin}/editor/build")).status_code == 401
        assert (await get("editor/build/flowdrop.js")).status_code == 404
        assert "npm can reach" in await eventually(lambda: has("failure"))
        assert await api("GET /workflows") == []

        (tools / "npx.fails").unlink()
        await state("?again=true")
        await eventually(lambda: has("ready"))
        assert (await get("editor/build/flowdrop.js")).status_code == 200
        icons = (await get("editor/icons/mdi.json?icons=gear,nope")).json()
        assert (icons["icons"], icons["not_found"]) == ({"gear": {"body": "<g/>"}}, ["nope"])
        for path in ("build/LICENSE", "build/..%2F..%2Fbin%2Fnpx", "..%2Fbuild.py"):
            assert (await get(f"editor/{path}")).status_code == 404

        for page, is_loose in {"editor/": True, "console/": False}.items():
            policy = (await get(page)).headers["Content-Security-Policy"]
            assert ("script-src 'self';" in policy, "unsafe" in policy) == (True, is_loose)


async def test_the_command_exports_a_build_or_says_why_not(tmp_path):
    for name in build.BUNDLE:
        (tmp_path / name).write_text(name)
    await Cli(FLOWDROP_EDITOR=tmp_path)("editor", "--build-only", tmp_path / "a" / "b")
    assert build.is_ready(tmp_path / "a" / "b")
    done = await Cli()("editor", tmp_path / "flowdrop.js", status=2)
    assert "cannot be made" in done.err
