"""Runs the product's commands as a user would."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass

from tests.support.runs import eventually

COMMAND = (sys.executable, "-m", "flowdrop_temporal")


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Running:
    def __init__(self, process):
        self.process, self.err = process, ""
        self._reading = asyncio.create_task(self._read())

    async def _read(self):
        while chunk := await self.process.stderr.read(65536):
            self.err += chunk.decode(errors="replace")

    async def says(self, text):
        await eventually(lambda: text in self.err or self._reading.done())
        assert text in self.err, self.err

    async def done(self):
        out = await self.process.stdout.read()
        await asyncio.gather(self.process.wait(), self._reading)
        assert "Traceback" not in self.err, self.err
        return Done(self.process.returncode, out.decode(), self.err)


class Cli:
    def __init__(self, cwd=None, **env):
        self.cwd, self.env = cwd, env

    async def spawn(self, command, words, environment):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        return await asyncio.create_subprocess_exec(
            *command, *map(str, words), cwd=self.cwd, env=environment, **pipes
        )

    @asynccontextmanager
    async def start(self, *words, command=COMMAND, **env):
        environment = {k: str(v) for k, v in (os.environ | self.env | env).items() if v is not None}
        process = await self.spawn(command, words, environment)
        try:
            yield Running(process)
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()

    async def __call__(self, *words, typed="", status=0, **env):
        async with self.start(*words, **env) as running:
            running.process.stdin.write(typed.encode())
            running.process.stdin.close()
            done = await running.done()
        assert done.status == status, done
        return done
