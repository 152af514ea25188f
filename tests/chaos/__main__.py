"""`python -m tests.chaos kill|roll|stampede`: see docs/reliability.md."""

import argparse
import asyncio
import shutil
import sys
import tempfile
from pathlib import Path

from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig

from tests.chaos.stampede import stampede
from tests.chaos.storm import storm

parser = argparse.ArgumentParser(prog="python -m tests.chaos")
parser.add_argument("trial", choices=["kill", "roll", "stampede"])
parser.add_argument("--runs", type=int, default=1000)
parser.add_argument("--limited", type=int, help="runs under limits; by default half of --runs")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--pause", type=float, default=12, help="most seconds between two stops")
options = parser.parse_args()

Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=LoggingConfig("ERROR"))))
folder = Path(tempfile.mkdtemp(prefix="flowdrop-chaos-"))
figures, faults = asyncio.run(
    stampede(folder, options.runs)
    if options.trial == "stampede"
    else storm(
        folder,
        options.runs,
        options.seed,
        pause=options.pause,
        orderly=options.trial == "roll",
        limited=options.limited,
    )
)
for name, figure in sorted(figures.items()):
    print(f"{figure:>8,}  {name}")
print(*faults, f"{len(faults):>8,}  faults", sep="\n")
if faults:
    sys.exit(f"The logs and the database are in {folder}")
shutil.rmtree(folder)
