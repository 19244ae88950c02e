"""How soon a large trace starts, and how punctually new prompts leave."""

from __future__ import annotations

import json
import math
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from . import rig

BLOCKS = 28
REPLY_TOKENS = 2000


def mooncake_lines(requests: int) -> Iterator[str]:
    """All blocks but the first are new, which costs the most memory."""
    for number in range(requests):
        ids = [0, *range(number * BLOCKS + 1, (number + 1) * BLOCKS)]
        lengths = f'"input_length": {BLOCKS * 512 - 100}, "output_length": {REPLY_TOKENS}'
        yield f'{{"timestamp": {number * 10}, {lengths}, "hash_ids": {ids}}}\n'


def azure_lines(requests: int) -> Iterator[str]:
    yield "TIMESTAMP,ContextTokens,GeneratedTokens\n"
    for number in range(requests):
        second = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(1_715_472_000 + number // 100))
        yield f"{second}.{number % 100:02}1163+00:00,{1000 + number % 977},{REPLY_TOKENS}\n"


def measure_start(programs: Path, trace: Path) -> tuple[float, float]:
    """Seconds until the server has sent the trace's first reply, which is longer than all probes, and the peak MB."""
    with tempfile.TemporaryDirectory() as folder, rig.token_server(programs, paced=False) as server:
        flags: list[object] = ["--trace", trace, "--skip-prefill", "--output", Path(folder, "result.json")]
        began = time.monotonic()
        with rig.pinned(
            rig.CLIENT_CORE, [programs / "speedmatrix", "run", "--url", server.url, *flags], **rig.SILENT
        ) as client:
            while server.get("/totals")["tokens"] < REPLY_TOKENS:
                if client.poll() is not None:
                    raise SystemExit(f"The replay ended with the status {client.returncode} before its first reply.")
                time.sleep(0.005)
            return time.monotonic() - began, rig.megabytes(client.pid, "VmHWM")


def start_rows(
    programs: Path, name: str, lines: Callable[[int], Iterator[str]], counts: Sequence[int]
) -> Iterator[list[str]]:
    for requests in counts:
        with tempfile.TemporaryDirectory() as folder:
            trace = Path(folder, "trace")
            with trace.open("w", encoding="utf-8") as file:
                file.writelines(lines(requests))
            seconds, peak = measure_start(programs, trace)
            size = trace.stat().st_size / 1e6
        yield [name, f"{requests:,}", f"{size:.0f} MB", f"{seconds:.2f} s", f"{peak:.0f} MB"]


def measure_punctuality(programs: Path, rate: int, seconds: float) -> list[str]:
    flags = f"--rate {rate} --prompt-lengths 3k..5k --max-tokens 8 --duration {seconds} --warmup {seconds / 10}"
    with tempfile.TemporaryDirectory() as folder, rig.token_server(programs, paced=True) as server:
        lines = Path(folder, "requests.jsonl")
        files: list[object] = ["--skip-prefill", "--output", Path(folder, "result.json"), "--requests-output", lines]
        command = [programs / "speedmatrix", "run", "--url", server.url, *flags.split(), *files]
        with rig.pinned(rig.CLIENT_CORE, command, **rig.SILENT) as client:
            client.wait()
        records = [json.loads(line) for line in lines.read_text(encoding="utf-8").splitlines()]
    late_ms = sorted(
        math.inf if record["sent_s"] is None else (record["sent_s"] - record["due_s"]) * 1000
        for record in records
        if 0 <= record["due_s"] < seconds
    )
    if not late_ms:
        raise SystemExit(f"The open loop ended with the status {client.returncode} and no request.")
    punctual = sum(late <= 2 for late in late_ms) / len(late_ms)
    ranks = [late_ms[math.ceil(share * len(late_ms)) - 1] for share in (0.5, 0.99, 1)]
    return [f"{len(late_ms):,}", f"{punctual:.2%}", *(f"{late:.2f} ms" for late in ranks)]


def print_traffic(programs: Path, quick: bool) -> None:
    counts = [1000] if quick else [100_000, 1_000_000]
    rig.progress("Large traces")
    rows = [
        *start_rows(programs, "Mooncake", mooncake_lines, counts),
        *start_rows(programs, "Azure", azure_lines, counts),
    ]
    rig.print_table("Large traces", ["Format", "Requests", "File", "Start", "Peak RSS"], rows)
    rig.progress("Punctual arrivals")
    rows = [measure_punctuality(programs, 1000, seconds) for seconds in ([0.5] if quick else [3, 3, 3])]
    rig.print_table("Punctual arrivals", ["Requests", "Within 2 ms", "Median", "p99", "Latest"], rows)
