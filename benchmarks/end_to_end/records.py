"""What one cell of very many requests costs, with a line written for each."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

from . import rig


def measure_burst(programs: Path, requests: int) -> list[str]:
    flags = f"--contexts 0 --concurrency 16 --skip-prefill --max-tokens 4 --request-count {requests}"
    with tempfile.TemporaryDirectory() as folder, rig.token_server(programs, paced=False) as server:
        lines = Path(folder, "requests.jsonl")
        files = ["--output", Path(folder, "result.json"), "--requests-output", lines]
        command = [programs / "speedmatrix", "run", "--url", server.url, *flags.split(), *files]
        began = time.monotonic()
        with rig.pinned(rig.CLIENT_CORE, command, **rig.SILENT) as client:
            peak = rig.await_peak_megabytes(client)
        seconds = time.monotonic() - began
        with lines.open("rb") as file:
            written = sum(1 for _ in file)
        if client.returncode != 0 or written != requests:
            raise SystemExit(f"{requests} requests gave {written} lines and the status {client.returncode}.")
        size = lines.stat().st_size / 1e6
    return [
        f"{requests:,}",
        f"{seconds:.1f} s",
        f"{seconds / requests * 1e6:.0f} µs",
        f"{peak:.0f} MB",
        f"{size:.0f} MB",
    ]


def print_records(programs: Path, quick: bool) -> None:
    counts = [1000] if quick else [20_000, 200_000]
    rig.progress("Request records")
    head = ["Requests", "Whole run", "A request", "Peak RSS", "File"]
    rig.print_table("Request records", head, [measure_burst(programs, count) for count in counts])
