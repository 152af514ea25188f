"""The editor's build that a server uses: a ready one, or one that it makes on first use."""

import asyncio
import logging
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from flowdrop_temporal.api.page import build
from flowdrop_temporal.api.page.build import Announce, BuildError, is_ready

logger = logging.getLogger(__name__)

_GIT_ADDRESS = re.compile(r"[\w+]+://|[^/]+:")  # a URL, or ssh's `host:path`
_WAY_OUT = "FLOWDROP_EDITOR can also name a folder with a ready build."


class Bundle:
    """`source` is FLOWDROP_EDITOR: a git address, or a folder with a ready build."""

    def __init__(self, source: str | None) -> None:
        self._source = source or build.REPOSITORY
        self.announce: Announce = logger.info
        self.news = ""  # the step that the build is at
        self.failure: str | None = None
        self._task: asyncio.Task[None] | None = None

    @property
    def folder(self) -> Path:
        if self._local and is_ready(self._local):
            return self._local
        return user_cache_path("flowdrop-temporal") / f"editor-{build.COMMIT[:12]}"

    @property
    def _local(self) -> Path | None:
        return None if _GIT_ADDRESS.match(self._source) else Path(self._source).expanduser()

    def start(self) -> asyncio.Task[None]:
        """Build in the background if need be. The task leaves an error in `failure`."""
        if not self._task or self._task.done():
            self.failure, self.news = None, ""
            self._task = asyncio.create_task(self._attempt())
        return self._task

    async def require(self) -> None:
        """Build now if need be."""
        try:
            if not is_ready(self.folder):
                await self._build()
        except (BuildError, OSError) as error:
            raise BuildError(f"The editor could not be built. {error}\n{_WAY_OUT}") from None

    async def _attempt(self) -> None:
        try:
            await self.require()
        except BuildError as error:
            self.failure = str(error)
            logger.error("%s", error)

    async def _build(self) -> None:
        local, target = self._local, self.folder
        if local and not any((local / each).exists() for each in (".git", "HEAD")):
            files = " and ".join(build.BUNDLE)
            raise BuildError(f"{local} is no git repository, and lacks {files}.")
        target.parent.mkdir(parents=True, exist_ok=True)
        self._tell(f"Building the FlowDrop editor into {target}. This happens once.")
        repository = str(local.absolute()) if local else self._source
        scratch = TemporaryDirectory(dir=target.parent, prefix="editor-build-")
        try:
            made = await build.build(repository, Path(scratch.name), self._tell)
            target.mkdir(exist_ok=True)
            # The script comes last, so a build is whole once it counts as ready.
            for file in sorted(made.iterdir(), key=lambda each: each.name == build.BUNDLE[0]):
                file.replace(target / file.name)
        finally:
            await asyncio.to_thread(scratch.cleanup)
        self._tell("The editor is built.")

    def _tell(self, news: str) -> None:
        self.news = news
        self.announce(news)
