"""Builds the FlowDrop editor for browsers, since its npm package has only Svelte sources."""

import asyncio
import json
import os
import re
import shutil
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

from flowdrop_temporal.core.errors import FlowDropError

REPOSITORY = "https://github.com/flowdrop-io/flowdrop.git"
COMMIT = "8897cfb58937deba7a23262ed192cec73e87a818"  # 1.4.0
BUNDLE = ("flowdrop.js", "flowdrop.css")
ICON_SETS = {"mdi": "1.2.3", "heroicons": "1.2.3"}
"""The editor would ask a public service for these. The build has them, so the page asks nobody."""

Announce = Callable[[str], None]

_LIBRARY = "libs/flowdrop"
_RECIPE = Path(__file__).with_name("recipe")
_PNPM = "pnpm@9.15.9"
_BUNDLERS = ("vite", "@sveltejs/vite-plugin-svelte")
_OLDEST_NODE = 18
_STEP_SECONDS = 15 * 60
_QUIET = {"GIT_TERMINAL_PROMPT": "0", "CI": "true", "NO_COLOR": "1"}
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")


class BuildError(FlowDropError):
    """The editor could not be built. The message says what to do."""

    code = "EDITOR_UNAVAILABLE"


def is_ready(folder: Path) -> bool:
    return all((folder / name).is_file() for name in BUNDLE)


async def build(repository: str, scratch: Path, announce: Announce) -> Path:
    """Build the pinned commit in an empty folder, and return the folder that has the result."""
    tools = _Tools(scratch)
    await tools.fetch_missing(announce)

    announce(f"Step 1 of 3: fetching the editor from {_CREDENTIALS.sub('', repository)}")
    advice = "Check that git can reach it, or name a mirror in FLOWDROP_EDITOR"
    for arguments in (
        ("init", "--quiet"),
        ("fetch", "--quiet", "--depth=1", "--", repository, COMMIT),
        ("checkout", "--quiet", COMMIT, "--", _LIBRARY),
    ):
        await tools.run(scratch, advice, "git", *arguments)

    announce("Step 2 of 3: installing the packages that it needs")
    library = scratch / _LIBRARY
    _keep_needed_packages(library / "package.json")
    shutil.copytree(_RECIPE, library, dirs_exist_ok=True, copy_function=shutil.copyfile)
    advice = "Check that npm can reach its registry"
    options = ("--no-frozen-lockfile", "--ignore-scripts", "--ignore-workspace")
    await tools.run(library, advice, "npx", "--yes", _PNPM, "install", *options)

    announce("Step 3 of 3: bundling it")
    advice = "It needs about 1 GB of free memory"
    await tools.run(library, advice, "node", "node_modules/vite/bin/vite.js", "build")
    bundle = library / "bundle"
    shutil.copyfile(library / "LICENSE", bundle / "LICENSE")
    for name in ICON_SETS:
        icons = library / "node_modules" / "@iconify-json" / name / "icons.json"
        shutil.copyfile(icons, bundle / f"icons-{name}.json")
    return bundle


def _keep_needed_packages(manifest: Path) -> None:
    """Leave out the editor's tools for tests and docs. Its lock file pins the rest."""
    package = json.loads(manifest.read_bytes())
    needed = {*package["peerDependencies"], *_BUNDLERS}
    package["devDependencies"] = {
        name: version for name, version in package["devDependencies"].items() if name in needed
    } | {f"@iconify-json/{name}": version for name, version in ICON_SETS.items()}
    manifest.write_text(json.dumps(package))


class _Tools:
    """Runs git and Node, from `PATH` or else from conda-forge."""

    def __init__(self, scratch: Path) -> None:
        self._folder = scratch / ".tools"
        path = os.pathsep.join([str(self._folder / "prefix" / "bin"), *os.get_exec_path()])
        # In a git hook, these would point git at the user's own repository.
        others = os.environ.keys() - {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}
        self._environment = {name: os.environ[name] for name in others} | _QUIET | {"PATH": path}

    async def fetch_missing(self, announce: Announce) -> None:
        packages = [] if shutil.which("git") else ["git"]
        packages += [] if await self._has_node() else ["nodejs 22.*"]
        if not packages:
            return
        names = " and ".join(each.split()[0] for each in packages)
        announce(f"Fetching {names} from conda-forge")
        try:
            await _install(packages, self._folder)
        except Exception as error:  # the solver and the installer have no common error
            is_missing = isinstance(error, ModuleNotFoundError)
            raise BuildError(
                f"It needs git, and Node {_OLDEST_NODE} or later with npx. Install {names}, as"
                f" fetching failed: {'that needs the extra `embedded`' if is_missing else error}"
            ) from None

    async def _has_node(self) -> bool:
        if not (shutil.which("node") and shutil.which("npx")):
            return False
        version = await self.run(self._folder.parent, "Repair Node", "node", "--version")
        major = re.search(r"v(\d+)", version)
        return bool(major and int(major[1]) >= _OLDEST_NODE)

    async def run(self, folder: Path, advice: str, *command: str) -> str:
        """Run a program to its end, and return what it printed."""
        process = await asyncio.create_subprocess_exec(
            *command,
            cwd=folder,
            env=self._environment,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=STDOUT,
            start_new_session=True,  # so that its own children can be ended with it
        )
        try:
            printed, _ = await asyncio.wait_for(process.communicate(), _STEP_SECONDS)
        except TimeoutError:
            minutes = _STEP_SECONDS // 60
            raise BuildError(f"{advice}: {command[0]} took over {minutes} minutes.") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        text = _CREDENTIALS.sub("", printed.decode(errors="replace").strip())
        if process.returncode:
            ending = "\n".join(text.splitlines()[-12:])
            raise BuildError(f"{advice}: {command[0]} ended with {process.returncode}.\n{ending}")
        return text


async def _install(packages: list[str], folder: Path) -> None:
    import rattler

    gateway, machine = rattler.Gateway(cache_dir=folder / "index"), rattler.VirtualPackage.detect()
    found = await rattler.solve(["conda-forge"], packages, gateway, virtual_packages=machine)
    await rattler.install(found, folder / "prefix", folder / "packages", show_progress=False)
