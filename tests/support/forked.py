"""Runs a command in a process of its own, which is forked with its imports done.

That takes a fifth of the time of a new interpreter.
"""

import asyncio
import atexit
import multiprocessing
import os
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from tests.support.processes import COMMAND, Cli

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [
        "flowdrop_temporal.api.app",
        "flowdrop_temporal.exporter",
        "pydantic_ai.models.openai",
        "rich.progress",
        "typer",
        "uvicorn",
        __name__,
    ]
)


def _command(words, cwd, environment, streams):
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
        stream.close()
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    sys.argv = ["flowdrop-temporal", *words]
    from flowdrop_temporal.__main__ import main

    try:
        main()
    finally:
        atexit._run_exitfuncs()  # which a fork leaves out, and which send the last spans


class Fork:
    """What the tests use of an `asyncio.subprocess.Process`."""

    @classmethod
    async def of(cls, words, cwd, environment, output=None):
        """With `output`, an open file, both of the command's streams go there."""
        self, loop = cls(), asyncio.get_running_loop()
        (given, stdin), (stdout, out), (stderr, err) = (_forks.Pipe(duplex=False) for _ in "ioe")
        streams = [given, out, err]
        if output:
            streams[1:] = (Connection(os.dup(output.fileno())) for _ in "oe")
        arguments = ([*map(str, words)], cwd or ".", environment, streams)
        self._process = _forks.Process(target=_command, args=arguments)
        self._process.start()
        self.pid = self._process.pid
        for end in {*streams, out, err}:
            end.close()
        self.stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, stdin)
        self.stdout, self.stderr = await _reader(stdout), await _reader(stderr)
        return self

    @property
    def returncode(self):
        return self._process.exitcode

    async def wait(self):
        while self._process.is_alive():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        self.stdin.close()
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


async def _reader(pipe):
    reader = asyncio.StreamReader()
    loop = asyncio.get_running_loop()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
    return reader


class ForkedCli(Cli):
    async def spawn(self, command, words, environment):
        if command != COMMAND:
            return await super().spawn(command, words, environment)
        return await Fork.of(words, self.cwd, environment)

    async def refuses(self, *words, **env):
        """The one message of a command that prints nothing else."""
        done = await self(*words, status=2, **env)
        assert (done.out, done.err[:7], done.err.count("error: ")) == ("", "error: ", 1), done
        return done.err
