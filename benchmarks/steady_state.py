#!/usr/bin/env python3
"""Sets each published cell, plain and staggered, against its rate over 1,500 s on the simulated engines.

Usage: benchmarks/steady_state.py build/test/bin/speedmatrix
"""

from __future__ import annotations

import json
import subprocess
import sys
from typing import Any

Cells = dict[tuple[int, int], dict[str, Any]]


def valid_cells(program: str, profile: str, *flags: str) -> Cells:
    command = [program, "run", "--simulate", "--profile", profile, "--format", "json", *flags]
    result = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return {(cell["context"], cell["concurrency"]): cell for cell in result["decode"] if cell["status"] == "valid"}


def error_range(cells: Cells, long_run: Cells, key: str = "total_tokens_per_second") -> str:
    errors = [cell[key] / long_run[place]["total_tokens_per_second"] - 1 for place, cell in cells.items() if cell[key]]
    return f"{min(errors):+.1%} to {max(errors):+.1%} in {len(errors)} cells" if errors else "none"


def main(program: str) -> None:
    print(
        "| Simulated | Plain, 30 s | Its estimate for the long run | `--stagger` | Its windows |\n|---|---|---|---|---|"
    )
    for profile in ("lfm", "ministral"):
        long_run = valid_cells(program, profile, "--duration", "1500")
        plain = valid_cells(program, profile)
        staggered = valid_cells(program, profile, "--stagger")
        windows = [cell["measured_seconds"] for cell in staggered.values()]
        estimates = error_range(plain, long_run, "long_run_tokens_per_second")
        print(
            f"| `{profile}` | {error_range(plain, long_run)} | {estimates} | {error_range(staggered, long_run)} "
            f"| {min(windows):.0f} to {max(windows):.0f} s |"
        )


if __name__ == "__main__":
    main(sys.argv[1])
