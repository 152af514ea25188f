"""The README's example, with the test as its payment service, its warehouse and its approver."""

import ast
import asyncio
import json
import re
from types import SimpleNamespace

from temporalio.client import Client

from flowdrop_temporal import FlowDrop
from tests.docs.pages import ROOT, Page
from tests.docs.reader import Reader
from tests.support.runs import PATIENCE, eventually

README = Page(ROOT / "README.md")


async def test_its_first_command_runs_the_demo_once_installed(sandbox, tmp_path):
    block = README.blocks("sh")[0]
    command = block.text.strip().rpartition(" && ")[2].removeprefix(".venv/bin/")
    assert command == "flowdrop-temporal demo"
    async with Reader(tmp_path, sandbox) as reader:
        await reader.type(command, [], block.place)


async def test_its_program_runs_its_workflow(sandbox, remote, tmp_path, monkeypatch, capsys):
    def local(block):
        text = re.sub(r"https://\w+\.example", "REMOTE", block.text)
        return sandbox.file(text).replace("REMOTE", remote.url)

    async def charge(order_id, key):
        return f"paid {order_id}"

    [workflow], [program] = README.blocks("yaml"), README.blocks("python")
    (tmp_path / "order.yml").write_text(local(workflow), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLOWDROP_TRUSTED_HOSTS", remote.host)
    code = compile(local(program), program.place, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    address, namespace = sandbox.env["TEMPORAL_ADDRESS"], sandbox.env["TEMPORAL_NAMESPACE"]
    outsider = FlowDrop(await Client.connect(address, namespace=namespace))

    async with asyncio.timeout(PATIENCE), asyncio.TaskGroup() as group:
        group.create_task(eval(code, {"payments": SimpleNamespace(charge=charge)}))
        call = json.loads((await remote.call("/pack")).body)
        await outsider.callback(call["interrupt_id"], "packed")
        [prompt] = await eventually(outsider.inbox)
        await outsider.answer(prompt["id"], True)

    assert call["payload"] == "paid 42"
    assert capsys.readouterr().out == "['On its way.']\n"
