"""Reads standard input line by line, for messages and for answers."""

import asyncio
import io
import os
import sys
import threading
from contextlib import suppress

from flowdrop_temporal.cli.output import one_line, say
from flowdrop_temporal.core.errors import InputError


class Keyboard:
    """With `echoes`, a line that no terminal has shown is written after its prompt."""

    def __init__(self, *, echoes: bool = False) -> None:
        self._echoes = echoes and not os.isatty(0)
        self._line: asyncio.Future[bytes] | None = None

    async def ask(self, hint: str = "") -> str | None:
        """The next line, without its end. None if there is no more to read."""
        while True:
            print(f"{hint}> ", end="", file=sys.stderr, flush=True)
            line = b""
            try:
                line = await self._read()
            finally:
                if not line:  # the input has ended, or the caller no longer waits for it
                    say("")
            if not line:
                return None
            try:
                text = line.decode("utf-8-sig").rstrip("\r\n")
            except UnicodeDecodeError:
                if not os.isatty(0):
                    say("")
                    raise InputError("a line of standard input is not UTF-8") from None
                say("That is not UTF-8. Type it again.", "yellow")
                continue
            if self._echoes:
                say(one_line(text))
            return text

    async def _read(self) -> bytes:
        """Read in a daemon thread, so that a pending read cannot keep the command from ending."""
        loop = asyncio.get_running_loop()
        if not self._line or self._line.done():
            line = self._line = loop.create_future()

            def read() -> None:
                typed = b""
                # Stdin is unreadable under `nohup`.
                with suppress(OSError), io.FileIO(0, closefd=False) as keys:
                    typed = keys.readline()
                with suppress(RuntimeError):  # the loop has closed
                    loop.call_soon_threadsafe(line.set_result, typed)

            threading.Thread(target=read, daemon=True).start()
        return await asyncio.shield(self._line)
