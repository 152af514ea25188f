"""Runs a command to its end in a process of its own, which is forked with its imports done.

That takes a fifth of the time of a new interpreter. `start` still makes one.
"""

import asyncio
import multiprocessing
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.processes import Cli, Done

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [
        "flowdrop_temporal.api.app",
        "flowdrop_temporal.exporter",
        "rich.progress",
        "typer",
        "uvicorn",
        __name__,
    ]
)
_STREAMS = ("in", "out", "err")


def _command(words, cwd, environment, folder):
    for number, name in enumerate(_STREAMS):
        os.dup2(os.open(folder / name, os.O_RDWR | os.O_APPEND), number)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    sys.argv = ["flowdrop-temporal", *words]
    from flowdrop_temporal.__main__ import main

    main()


class ForkedCli(Cli):
    async def __call__(self, *words, typed="", status=0, **env):
        environment = {k: str(v) for k, v in (os.environ | self.env | env).items() if v is not None}
        with TemporaryDirectory() as name:
            streams = [Path(name, each) for each in _STREAMS]
            for stream, text in zip(streams, (typed, "", ""), strict=True):
                stream.write_text(text, encoding="utf-8")
            arguments = ([*map(str, words)], self.cwd, environment, Path(name))
            (process := _forks.Process(target=_command, args=arguments)).start()
            try:
                while process.is_alive():  # noqa: ASYNC110
                    await asyncio.sleep(0.01)
            finally:
                process.kill()
            done = Done(process.exitcode, *(each.read_bytes().decode() for each in streams[1:]))
        assert "Traceback" not in done.err, done.err
        assert done.status == status, done
        return done

    async def refuses(self, *words, **env):
        """The one message of a command that prints nothing else."""
        done = await self(*words, status=2, **env)
        assert (done.out, done.err[:7], done.err.count("error: ")) == ("", "error: ", 1), done
        return done.err
