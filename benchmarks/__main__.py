"""Runs the benchmarks and prints their table."""

import argparse
import os
import sys
from pathlib import Path

from benchmarks.results import Results
from benchmarks.suites import ROWS, SUITES
from sandbox import SandboxError


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES), help="the suites to run")
    parser.add_argument("--rounds", type=int, default=3, help="how often to run each (default: 3)")
    arguments = parser.parse_args()
    mirror = Path(folder).absolute() if (folder := os.environ.get("CHART_MIRROR")) else None
    results = Results()
    for name in arguments.only:
        for number in range(arguments.rounds):
            print(f"{name}, round {number + 1} of {arguments.rounds}", file=sys.stderr)
            SUITES[name](results, mirror)
    print(f"\n{'Upstream' if mirror else 'Example'} charts, {os.cpu_count()} cores. Times are medians.\n")
    print(results.table(ROWS))


if __name__ == "__main__":
    try:
        main()
    except SandboxError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
