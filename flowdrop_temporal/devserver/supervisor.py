"""Runs a server for as long as some process holds a lock on a file.

Usage: `python supervisor.py FILE FD COMMAND...`. It imports nothing of the package. `FD` is another
locked file, which the server inherits so that commands can tell whether it is up.
"""

import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

# The shell ends the server when its standard input closes, as it does if we are killed.
_WATCHDOG = 'exec 3<&0; "$@" & server=$!; (read -r _ <&3; kill $server) & wait $server'


def tethered(command: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
    """Start a program that cannot outlive this process. Close its `stdin` to stop it."""
    return subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "sh", *command], stdin=subprocess.PIPE, **options
    )


def try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def supervise(users: Path, alive: int, command: Sequence[str]) -> None:
    server = tethered(command, stdout=alive)  # the server holds this lock while it lives
    os.close(alive)
    with users.open("a") as lock:
        while server.poll() is None and not try_lock(lock):
            time.sleep(0.1)
        # Stop it under the lock, so that a new command waits and starts another.
        server.communicate()


if __name__ == "__main__" and not os.fork():
    supervise(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
