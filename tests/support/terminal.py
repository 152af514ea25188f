"""Runs a command at a real pseudo-terminal."""

import asyncio
import fcntl
import os
import pty
import re
import struct
import termios
from contextlib import asynccontextmanager

from tests.support.processes import COMMAND
from tests.support.runs import eventually

HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"

# The first terminal that a session's leader opens becomes its own, and so Ctrl-C reaches it.
_LOGIN = ("/bin/sh", "-c", 'exec "$@" <>"$0" >&0 2>&0')


class Terminal:
    def __init__(self, keyboard, process):
        self.raw, self.process = b"", process
        self._keyboard, self._seen = keyboard, 0

    @property
    def text(self):
        """All that was written, without colours and movements of the cursor."""
        return re.sub(r"\x1b\[[\d;?]*[A-Za-z]|\r", "", self.raw.decode(errors="replace"))

    def read(self):
        self.raw += os.read(self._keyboard, 65536)

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    async def shows(self, pattern):
        """Wait for a match after the last one."""
        try:
            found = await eventually(lambda: re.compile(pattern).search(self.text, self._seen))
        except TimeoutError:
            raise AssertionError(f"no {pattern!r} in: {self.text[self._seen :][-3000:]}") from None
        self._seen = found.end()
        return found


@asynccontextmanager
async def at_terminal(cli, *words):
    keyboard, screen = pty.openpty()
    fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    environment = {k: str(v) for k, v in (os.environ | cli.env).items() if v is not None}
    process = await asyncio.create_subprocess_exec(
        *(*_LOGIN, os.ttyname(screen), *COMMAND, *map(str, words)),
        cwd=cli.cwd,
        env=environment | {"TERM": "xterm"},
        start_new_session=True,
    )
    terminal, loop = Terminal(keyboard, process), asyncio.get_running_loop()
    loop.add_reader(keyboard, terminal.read)
    try:
        yield terminal
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
        loop.remove_reader(keyboard)
        os.close(keyboard)
        os.close(screen)
