"""`python -m benchmarks [NAME...]` prints the tables of docs/performance.md."""

import argparse
import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig

from benchmarks import agent_peers, cancels, conversations, long_runs, peers, queued, report
from benchmarks.distance import far_away
from benchmarks.races import Race, races, races_from_afar
from benchmarks.stage import staged
from benchmarks.timing import race
from benchmarks.waiting import many_waiting
from flowdrop_temporal.devserver.embedded import free_ports
from flowdrop_temporal.devserver.scripted_model import ScriptedModel
from flowdrop_temporal.testing import DevServer

RACES = ["pure20", "throughput", "pure200", "effects", "fan", "call", "agent", "loop"]
COUNTS = {
    "cancel": cancels.cancel_a_busy_loop,
    "long": long_runs.long_loop,
    "map": long_runs.long_map,
    "conversation": conversations.long_conversations,
}


async def timed(chosen: list[Race]) -> report.Results:
    return [(each, await race(each.contenders, each.measure, each.turns)) for each in chosen]


async def measure(
    address: str, metrics_url: str, model: ScriptedModel, folder: Path, options: argparse.Namespace
) -> None:
    async with (
        staged(address, metrics_url, model) as stage,
        agent_peers.on_temporal(address, model) as others,
    ):
        others["LangGraph"] = agent_peers.langgraph(folder, model)
        chosen = [
            each for name, each in races(stage, folder, others).items() if name in options.names
        ]
        results = await timed(chosen)
        if results:
            print(report.times(results), flush=True)
        if options.chart:
            report.chart(results, options.chart)
        if "bills" in options.names:
            bills = [
                (each.title, name, *await stage.bill(each.contenders[name][0]))
                for each in chosen
                for name in each.billed
            ]
            print(report.table(["Work", "Contender", "History events", "Actions"], bills))
        for name, count in COUNTS.items():
            if name in options.names:
                print(await count(stage), flush=True)
    if "far" in options.names:
        with far_away(address) as relayed:
            async with staged(relayed, metrics_url, model) as stage:
                print(report.times(await timed(races_from_afar(stage))), flush=True)
    if "queued" in options.names:
        print(await queued.many_queued(address, metrics_url, options.queued))


def on_one_server(options: argparse.Namespace) -> None:
    [port] = free_ports(0)
    metrics = ("--metrics-port", str(port))
    with (
        TemporaryDirectory() as scratch,
        DevServer(folder := Path(scratch), options=metrics, durable=True) as server,
        peers.dbos_running(folder),
        ScriptedModel() as model,
    ):
        metrics_url = f"http://127.0.0.1:{port}/metrics"
        asyncio.run(measure(server.address, metrics_url, model, folder, options))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    names = [*RACES, "bills", "far", *COUNTS, "queued", "waiting"]
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(names)}; or all")
    parser.add_argument("--chart", type=Path, help="where to save a chart of the times")
    parser.add_argument("--waiting", type=int, default=10_000, help="how many runs wait")
    parser.add_argument("--queued", type=int, default=10_000, help="how many runs share one key")
    options = parser.parse_args()
    options.names = options.names or names
    if unknown := set(options.names) - set(names):
        parser.error(f"there is no benchmark {min(unknown)}")

    Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=LoggingConfig("ERROR"))))
    if set(options.names) != {"waiting"}:  # that one has a server of its own
        on_one_server(options)
    if "waiting" in options.names:
        print(many_waiting(options.waiting))


if __name__ == "__main__":
    main()
