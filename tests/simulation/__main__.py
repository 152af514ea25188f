"""Runs the simulation for as many seeds as you like, or shows the run of one."""

import argparse
import sys
import time
import traceback

from tests.simulation.looping import LoopingWorld
from tests.simulation.migrating import MigratingWorld
from tests.simulation.world import SeedFailed, simulate


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, help="how many (default: 2000, or 1 with --seed)")
    parser.add_argument("--seed", type=int, help="the first one (default: 0)")
    world = {"action": "store_const", "dest": "world"}
    parser.add_argument("--migrating", const=MigratingWorld, **world, help="migrate the runs")
    parser.add_argument("--looping", const=LoopingWorld, **world, help="give them pure loops")
    options = parser.parse_args(arguments)
    count = options.seeds if options.seeds is not None else 2000 if options.seed is None else 1
    if count < 1:
        parser.error("--seeds must be at least 1")
    first, began = options.seed or 0, time.monotonic()
    try:
        tally = simulate(range(first, first + count), options.world)
    except SeedFailed as failure:
        traceback.print_exception(failure.__cause__)
        sys.exit(f"\n{failure.story}\n\n{str(failure).splitlines()[0]}")
    for what, times in sorted(tally.items()):
        print(f"{times:>12,} {what}")
    print(f"Every promise was kept. Seeds: {count:,}. Time: {time.monotonic() - began:.1f} s.")


if __name__ == "__main__":
    main()
