"""Runs the benchmarks, or some parts of them. Prints Markdown, with the targets last."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from peers.compiled import installed_peers

from . import rig
from .compile_cost import measure_compiling
from .footprint import print_memory, print_start_up
from .records import print_records
from .speed import measure_bulk, measure_paced
from .targets import Target, print_targets
from .traffic import print_traffic
from .ttft import measure_ttft
from .workers import measure_workers

WITH_PEERS = {"bulk": measure_bulk, "paced": measure_paced, "ttft": measure_ttft}
ALONE: dict[str, Callable[[Path, bool], Sequence[Target] | None]] = {
    "workers": measure_workers,
    "memory": print_memory,
    "start-up": print_start_up,
    "records": print_records,
    "traffic": print_traffic,
    "compile": measure_compiling,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the build's bin folder")
    parser.add_argument("parts", nargs="+", choices=[*WITH_PEERS, *ALONE])
    parser.add_argument("--quick", action="store_true", help="a few seconds, with no peer, to show that it works")
    arguments = parser.parse_args()
    programs, quick = arguments.programs.resolve(), arguments.quick

    rig.raise_file_limit()
    print(rig.machine(), end="\n\n")
    peers = installed_peers() if WITH_PEERS.keys() & arguments.parts and not quick else []
    targets: list[Target] = []
    for part in arguments.parts:
        began = time.monotonic()
        found = WITH_PEERS[part](programs, peers, quick) if part in WITH_PEERS else ALONE[part](programs, quick)
        targets += found or []
        rig.progress(f"The part {part} took {time.monotonic() - began:.0f} s.")
    print_targets(targets)


if __name__ == "__main__":
    main()
