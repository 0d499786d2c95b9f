"""Measures each figure beside its baseline in one run, and prints the table of docs/performance.md."""

import argparse
import random
import sys
import tempfile
from pathlib import Path

from benchmarks import analyzer, recorder

GROUPS = {
    "speed": analyzer.speed,
    "shapes": analyzer.shapes,
    "frames": analyzer.frames,
    "scaling": analyzer.scaling,
    "extremes": analyzer.extremes,
    "recorder": lambda folder, events, seed: recorder.rows(),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", action="append", choices=GROUPS, help="a group of rows; may be repeated")
    parser.add_argument("--events", type=int, default=2_000_000)
    parser.add_argument("--seed", type=int, default=random.randrange(10_000), help="a new one by default")
    arguments = parser.parse_args()
    print(f"{arguments.events:,} events, seed {arguments.seed}, Python {sys.version.split()[0]}\n")
    print("| work | measured | target | met |\n| --- | --- | --- | --- |")
    missed = 0
    for group in arguments.only or GROUPS:
        with tempfile.TemporaryDirectory() as folder:
            for row in GROUPS[group](Path(folder), arguments.events, arguments.seed):
                print(
                    f"| {row.work} | {row.measured} | {row.target} | {'yes' if row.met else 'no'} |",
                    flush=True,
                )
                missed += not row.met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
