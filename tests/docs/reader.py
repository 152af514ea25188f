"""Follows a page as its reader would: saves its files, types its commands, reads the output.

- A `python` or `yaml` block whose first line is a comment such as `# nodes.py` is that file.
- In a `console` block, each `$ command` is run, and must succeed. `export` lasts for the page.
  For one that is to fail, end the line in a comment such as `# exit status 2`.
- The lines below a command must be among those that it prints, in that order. In them `...` is
  any text, and `<name>` is one word, which later commands can use.
- A command that ends in `&` runs until the page ends. Its lines say that it is ready.
- A command that only looks, such as `status`, is repeated until it shows what the page does.
"""

import asyncio
import os
import re
import signal
from contextlib import suppress

from tests.support.runs import PATIENCE, eventually

_FILE_NAME = re.compile(r"# ([\w/]+\.(?:py|yml))\n")
_LOOKS = re.compile(
    r"cat |curl (?!.* (-d|-X|--json|--data\S*) )|temporal .* describe"
    r"|flowdrop-temporal (status|runs|inbox|doctor|replay|schedule list|.*--dry-run)"
)


class Reader:
    def __init__(self, folder, sandbox):
        self._folder, self._sandbox, self._env = folder, sandbox, sandbox.env
        self._words, self._processes = {}, []

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for process in self._processes:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()

    async def follow(self, page):
        for block in page.blocks("python", "yaml", "console"):
            if name := _FILE_NAME.match(block.text):
                (file := self._folder / name[1]).parent.mkdir(parents=True, exist_ok=True)
                file.write_text(self._sandbox.file(block.text), encoding="utf-8")
            elif block.language == "console":
                for step in re.split(r"(?m)^\$ ", block.text.replace("\\\n", " "))[1:]:
                    command, *lines = step.splitlines()
                    lines = [*map(self._sandbox.output, lines)]
                    await self.type(self._sandbox.command(command), lines, block.place)

    async def type(self, command, lines, place):
        command = re.sub(r"<([\w-]+)>", lambda name: self._words.get(name[1], name[0]), command)
        (log := self._folder / f".output-{len(self._processes)}").touch()
        try:
            async with asyncio.timeout(PATIENCE):
                is_as_shown = await self._carry_out(command, lines, log)
        except TimeoutError:
            is_as_shown = False
        if not is_as_shown or "Traceback" in log.read_text():
            logs = sorted(self._folder.glob(".output-*"), key=lambda each: each.stat().st_mtime)
            others = "".join(each.read_text() for each in logs if each != log)
            shown = "\n".join(lines)
            raise AssertionError(
                f"{place}: $ {command}\nThe page shows:\n{shown}\nIt printed:\n{log.read_text()}"
                f"\nThe page's other commands printed:\n{others}"
            )

    async def _carry_out(self, command, lines, log):
        if command.startswith("export "):
            status = await (await self._start(f"{command} && env -0", log)).wait()
            self._env = dict(each.split("=", 1) for each in log.read_text().split("\0")[:-1])
            log.write_text("")
            return status == 0
        if command.endswith("&"):
            process = await self._start(command.removesuffix("&"), log)
            await eventually(lambda: self._shows(log, lines) or process.returncode is not None)
            return process.returncode is None
        stated = re.search(r"# exit status (\d+)$", command)
        while True:
            draft = log.with_name(".draft")  # so that a timeout reports a whole attempt
            status = await (await self._start(command, draft)).wait()
            draft.replace(log)
            if status == int(stated[1] if stated else 0) and self._shows(log, lines):
                return True
            if not _LOOKS.match(command) or "Traceback" in log.read_text():
                return False
            await asyncio.sleep(0.2)

    async def _start(self, command, log):
        with log.open("wb") as output:
            process = await asyncio.create_subprocess_shell(
                command,
                cwd=self._folder,
                env=self._env,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._processes.append(process)
        return process

    def _shows(self, log, lines):
        printed = (" ".join(line.split()) for line in log.read_text().splitlines())
        for line in filter(str.strip, lines):
            names = re.findall(r"<([\w-]+)>", line)
            parts = re.split(r"(\.\.\.|<[\w-]+>)", " ".join(line.split()))
            pattern = re.compile("".join(map(_pattern_of, parts)))
            if not (found := next(filter(None, map(pattern.fullmatch, printed)), None)):
                return False
            self._words.update(zip(names, found.groups(), strict=True))
        return True


def _pattern_of(part):
    if part == "...":
        return ".*"
    return r"([\w.:-]+)" if re.fullmatch(r"<[\w-]+>", part) else re.escape(part)
