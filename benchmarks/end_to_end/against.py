"""Sets this build of `speedmatrix run` beside another, such as the last release. Prints Markdown."""

from __future__ import annotations

import argparse
import statistics
from pathlib import Path

from . import rig
from .clients import Load, run_speedmatrix

ROUNDS = 9
LOADS = {
    "Bulk, 16 streams": Load(16, False, 2),
    "Bulk, replies of 16 tokens": Load(16, False, 2, max_tokens=16),
    "Paced, 256 streams": Load(256, True, 2),
    "Paced, 1,024 streams": Load(1024, True, 2),
}


def compare(name: str, ours: Path, theirs: Path) -> list[str]:
    rig.progress(name)
    costs: dict[Path, list[float]] = {theirs: [], ours: []}
    for turn in range(ROUNDS):
        for programs in (theirs, ours) if turn % 2 else (ours, theirs):  # Neither always goes first.
            costs[programs].append(run_speedmatrix(programs, LOADS[name]).cost.nanoseconds)
    ratios = [new / old for old, new in zip(costs[theirs], costs[ours], strict=True)]
    return [name, *(f"{statistics.median(each):,.0f} ns" for each in costs.values()), rig.range_text(ratios)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="this build's bin folder")
    parser.add_argument("others", type=Path, help="the other's, with this build's token_server in it")
    parser.add_argument("name", help="what to call the other")
    arguments = parser.parse_args()
    rig.raise_file_limit()
    print(rig.machine(), end="\n\n")
    rows = [compare(name, arguments.programs, arguments.others) for name in LOADS]
    rig.print_table("CPU an event, against another revision", ["Load", arguments.name, "This", "Ratio (range)"], rows)


if __name__ == "__main__":
    main()
