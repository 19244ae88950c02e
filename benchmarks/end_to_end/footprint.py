"""How much memory speedmatrix takes, and how soon it starts."""

from __future__ import annotations

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from . import rig
from .clients import Load, run_speedmatrix, speedmatrix

MEMORY_LOADS = [
    Load(16, False, 0.5, max_tokens=32768),
    Load(16, False, 3, max_tokens=32768),
    Load(1400, True, 1.5),
    Load(1400, True, 1.5, prompt_tokens=32768),
    Load(1400, False, 5, max_tokens=32768),  # Long enough to fill every stream's loop detector.
]


def print_memory(programs: Path, quick: bool) -> None:
    def row(load: Load) -> list[str]:
        run = run_speedmatrix(programs, load)
        sizes = (load.streams, load.prompt_tokens, load.max_tokens, run.cell["output_tokens"])
        return ["Paced" if load.paced else "Bulk", *(f"{size:,}" for size in sizes), f"{run.peak_megabytes:.1f} MB"]

    rig.progress("Memory")
    loads = [Load(16, True, 0.5, warmup=0.1)] if quick else MEMORY_LOADS
    rig.print_table("Memory", ["Load", "Streams", "Prompt", "Reply", "Tokens measured", "Peak RSS"], map(row, loads))


def print_start_up(programs: Path, quick: bool) -> None:
    rounds = 1 if quick else 21

    def version_seconds() -> float:
        began = time.monotonic()
        with rig.pinned(rig.CLIENT_CORE, [programs / "speedmatrix", "--version"], stdout=subprocess.DEVNULL) as process:
            process.wait()
        return time.monotonic() - began

    def first_request_seconds() -> float:
        with tempfile.TemporaryDirectory() as folder, rig.token_server(programs, paced=True) as server:
            began = time.monotonic()
            with speedmatrix(programs, server, Load(256, True, 1), Path(folder, "result.json")) as client:
                while client.poll() is None and server.get("/totals")["tokens"] == 0:
                    time.sleep(0.06)
            return server.history().first_request - began

    def row(name: str, seconds: Callable[[], float]) -> list[str]:
        return [name, f"{statistics.median(seconds() for _ in range(rounds)) * 1000:.1f} ms"]

    rows = [
        row("the exit of `speedmatrix --version`", version_seconds),
        row("the first completion request of `speedmatrix run`, after discovery", first_request_seconds),
    ]
    rig.print_table("Start-up", ["From the spawn to", "Time"], rows)
