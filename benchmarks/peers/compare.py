"""Gives speedmatrix and the Python tools that you have installed the same work. Prints Markdown."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import json
import os
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from end_to_end import rig

from .tools import ENVIRONMENT, PEERS, SPEEDMATRIX, Tool, Work

BULK = Work(streams=16, tokens=4096, rounds=4, paced=False)
PACED = [Work(streams, tokens=500, rounds=2, paced=True) for streams in (32, 512)]
TIME_LIMIT = 600


@dataclasses.dataclass(frozen=True)
class Outcome:
    rate: float
    ttft_ms: float
    true_ttft_ms: float
    microseconds_an_event: float
    peak_megabytes: float
    seconds_to_first_request: float


class ProcessTree:
    """Samples a process and all that descend from it."""

    def __init__(self, root: int) -> None:
        self.root = root
        self.cpu_by_process: dict[int, float] = {}
        self.cpu_by_time: list[tuple[float, float]] = [(0, 0)]
        self.peak_megabytes = 0.0

    def members(self) -> Iterator[int]:
        waiting = [self.root]
        while waiting:
            pid = waiting.pop()
            with contextlib.suppress(OSError):
                for children in Path(f"/proc/{pid}/task").glob("*/children"):
                    waiting += map(int, children.read_text().split())
            yield pid

    def sample(self) -> None:
        members = list(self.members())
        for pid in members:
            with contextlib.suppress(OSError):
                self.cpu_by_process[pid] = rig.cpu_seconds(pid)
        self.cpu_by_time.append((time.monotonic(), sum(self.cpu_by_process.values())))
        if len(self.cpu_by_time) % 5 == 0:  # Walking the page tables takes time from the server.
            self.weigh(members)

    def weigh(self, members: Sequence[int]) -> None:
        """A page that forked workers share counts once."""
        private = sum(rig.megabytes(pid, "Pss_Anon", "smaps_rollup") for pid in members)
        shared = max(rig.megabytes(pid, "RssFile") for pid in members)
        self.peak_megabytes = max(self.peak_megabytes, private + shared)

    def cpu_seconds_since(self, moment: float) -> float:
        return self.cpu_by_time[-1][1] - max(cpu for at, cpu in self.cpu_by_time if at <= moment)

    def follow(self, process: subprocess.Popen[bytes]) -> None:
        give_up = time.monotonic() + TIME_LIMIT
        while process.poll() is None and time.monotonic() < give_up:
            self.sample()
            time.sleep(0.1)
        if process.poll() is None:
            for pid in list(self.members()):
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)


def measure(tool: Tool, program: Path, work: Work, programs: Path, tokenizer: Path) -> Outcome:
    rig.progress(f"{tool.name}: {work}")
    with tempfile.TemporaryDirectory() as folder, rig.token_server(programs, work.paced) as server:
        words = [word.format(url=server.url, tokenizer=tokenizer, work=work) for word in tool.arguments.split()]
        environment = {**ENVIRONMENT, "HOME": folder, "HF_ENDPOINT": server.url, **tool.environment}
        log, result = Path(folder, "output.log"), Path(folder, tool.result)
        began = time.monotonic()
        with (
            log.open("wb") as out,
            rig.pinned(rig.CLIENT_CORE, [program, *words], cwd=folder, env=environment, stdout=out, stderr=out) as run,
        ):
            tree = ProcessTree(run.pid)
            tree.follow(run)
        if run.returncode != 0 or not result.exists():
            raise SystemExit(f"{log.read_text()[-3000:]}\n{tool.name} gave no result (status {run.returncode}).")
        rate, ttft_ms = tool.figures(json.loads(result.read_text()))
        truth = server.history()
    tokens = sum(truth.tokens_by_millisecond)
    if tokens < work.requests * work.tokens:
        raise SystemExit(f"{tool.name} asked for only {tokens:,} of {work.requests * work.tokens:,} tokens.")
    return Outcome(
        rate=rate,
        ttft_ms=ttft_ms,
        true_ttft_ms=statistics.median(truth.ttfts_ms or [0]),
        microseconds_an_event=tree.cpu_seconds_since(truth.first_request) / tokens * 1e6,
        peak_megabytes=tree.peak_megabytes,
        seconds_to_first_request=truth.first_request - began,
    )


def true_rate(work: Work, tool: Tool) -> float:
    """What the server gives a client that keeps up, by the tool's own definition of the rate."""
    if not tool.rate_includes_ttft:
        return work.streams * rig.STREAM_RATE
    return work.streams * work.tokens * 1000 / (rig.TTFT_MS + (work.tokens - 1) * rig.STEP_MS)


def cost_cells(outcome: Outcome) -> list[str]:
    return [f"{outcome.microseconds_an_event:,.2f} µs", f"{outcome.peak_megabytes:,.0f} MB"]


def print_bulk(outcomes: Sequence[tuple[Tool, Outcome]]) -> None:
    ours = outcomes[0][1].rate
    rows = [
        [tool.name, f"{outcome.rate:,.0f}", f"{ours / outcome.rate:,.0f}×", *cost_cells(outcome)]
        for tool, outcome in outcomes
    ]
    head = ["Tool", "Reported tok/s", "speedmatrix's lead", "CPU an event", "Peak memory"]
    rig.print_table(f"Peers: bulk, {BULK.streams} streams", head, rows)


def print_paced(work: Work, outcomes: Sequence[tuple[Tool, Outcome]]) -> None:
    def row(tool: Tool, outcome: Outcome) -> list[str]:
        return [
            tool.name,
            f"{outcome.rate:,.0f}",
            f"{outcome.rate / true_rate(work, tool) - 1:+.1%}",
            f"{outcome.ttft_ms - outcome.true_ttft_ms:+,.1f} ms",
            *cost_cells(outcome),
            f"{outcome.seconds_to_first_request:.3f} s",
        ]

    head = ["Tool", "Reported tok/s", "Error", "TTFT error", "CPU an event", "Peak memory", "First request"]
    rig.print_table(f"Peers: paced, {work.streams:,} streams", head, (row(*each) for each in outcomes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the build's bin folder")
    parser.add_argument("tokenizer", type=Path, help="a folder that holds a Hugging Face tokenizer")
    parser.add_argument("peers", nargs="+", help=f"their programs, by name or path: {', '.join(PEERS)}")
    arguments = parser.parse_args()
    programs, tokenizer = arguments.programs.resolve(), arguments.tokenizer.resolve()
    if not tokenizer.is_dir():
        parser.error(f"{tokenizer} is not a folder")
    peers = []
    for given in arguments.peers:
        found = shutil.which(given)
        if found is None or Path(given).name not in PEERS:
            parser.error(f"{given} is not an installed one of {', '.join(PEERS)}")
        peers.append((PEERS[Path(given).name], Path(found).absolute()))

    def outcomes(work: Work, our_work: Work) -> list[tuple[Tool, Outcome]]:
        ours = measure(SPEEDMATRIX, programs / "speedmatrix", our_work, programs, tokenizer)
        return [(SPEEDMATRIX, ours), *((tool, measure(tool, at, work, programs, tokenizer)) for tool, at in peers)]

    rig.raise_file_limit()
    print(rig.machine(), end="\n\n")
    print_bulk(outcomes(BULK, dataclasses.replace(BULK, rounds=100 * BULK.rounds)))  # Else too short to sample.
    for work in PACED:
        print_paced(work, outcomes(work, work))


if __name__ == "__main__":
    main()
