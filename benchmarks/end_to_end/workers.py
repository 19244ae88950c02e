"""What more workers give: on replayed bytes, over sockets where there are cores enough, and by extrapolation."""

from __future__ import annotations

import contextlib
import json
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import rig
from .clients import Load, run_speedmatrix, valid_cell, with_retries
from .targets import Target

REPLY_TOKENS = (4096, 64)
WORKER_COUNTS = (1, 2, 4, 8, 16)  # Those of micro/workers_benchmark.cpp.
EXTRAPOLATED_CORES = 16


@dataclass(frozen=True)
class Replay:
    events_a_second: float
    locking_seconds: float  # Of a request, in the calls that take the workers' lock.


def replay(programs: Path, workers: int, tokens: int, seconds: float, processes: int = 1) -> Replay:
    """Several processes share nothing, and so show what the cores themselves can give."""
    flags = f"--benchmark_filter=^workers/{workers}/{tokens}/ --benchmark_min_time={seconds} --benchmark_format=json"
    with contextlib.ExitStack() as stack:
        started = [
            stack.enter_context(
                rig.pinned(rig.CORES, [programs / "micro_benchmarks", *flags.split()], stdout=subprocess.PIPE)
            )
            for _ in range(processes)
        ]
        runs = [json.loads(process.communicate()[0])["benchmarks"][0] for process in started]
    for run in runs:
        if run.get("error_occurred"):
            raise SystemExit(f"{run['name']}: {run['error_message']}")
    return Replay(sum(run["events"] for run in runs), statistics.mean(run["locking/request"] for run in runs))


def gains(many: Sequence[Replay], one: Sequence[Replay]) -> list[float]:
    return [more.events_a_second / less.events_a_second for more, less in zip(many, one, strict=True)]


class Scaling:
    """Each number of workers in turn, on replies of one length."""

    def __init__(self, programs: Path, tokens: int, seconds: float, rounds: int) -> None:
        rig.progress(f"Workers, replies of {tokens:,} tokens")
        self.tokens = tokens
        self.workers: dict[int, list[Replay]] = {n: [] for n in WORKER_COUNTS if n <= max(len(rig.CORES), 2)}
        self.two_processes: list[Replay] = []
        for _ in range(rounds):
            for count, replays in self.workers.items():
                replays.append(replay(programs, count, tokens, seconds))
            self.two_processes.append(replay(programs, 1, tokens, seconds, processes=2))

    def rows(self) -> Iterator[list[str]]:
        named = {f"{count} worker{'s' * (count > 1)}": replays for count, replays in self.workers.items()}
        for name, replays in {**named, "2 processes": self.two_processes}.items():
            is_first = replays is self.workers[1]
            yield [
                f"{self.tokens:,} tokens" if is_first else "",
                name,
                f"{statistics.median(each.events_a_second for each in replays) / 1e6:.1f}M",
                "" if is_first else rig.range_text(gains(replays, self.workers[1])),
                f"{statistics.median(each.locking_seconds for each in replays) * 1e6:.1f} µs",
            ]

    def median_rate(self, workers: int) -> float:
        return statistics.median(each.events_a_second for each in self.workers[workers])

    def extrapolation(self, traffic: str, rate_of_one: float, rate_of_two: float | None = None) -> list[str]:
        """By Amdahl's law, from the most workers measured. The locking calls are timed with two, so waits count."""
        serial = min(statistics.median(each.locking_seconds for each in self.workers[2]) * rate_of_one / self.tokens, 1)

        def gain(workers: int) -> float:
            return workers / (1 + (workers - 1) * serial)

        rate = gain(EXTRAPOLATED_CORES) * (rate_of_one if rate_of_two is None else rate_of_two / gain(2))
        millions = [f"{each / 1e6:.2f}M" for each in (rate_of_one, rate)]
        return [
            traffic,
            f"{self.tokens:,} tokens",
            millions[0],
            f"{serial:.2%}",
            millions[1],
            f"{rate / rate_of_one:.1f}",
        ]


def print_extrapolation(programs: Path, scalings: Sequence[Scaling], quick: bool) -> None:
    rows = [each.extrapolation("Replayed", each.median_rate(1), each.median_rate(2)) for each in scalings]
    for each in [] if quick else scalings:
        paced = run_speedmatrix(programs, Load(1024, True, 2.5, max_tokens=each.tokens))
        rows.append(each.extrapolation("Paced", 1e9 / paced.cost.nanoseconds))
    head = ["Traffic", "Reply", "Events a second, one core", "Serial share", "Extrapolated", "Over one core"]
    rig.print_table(f"Workers: extrapolated to {EXTRAPOLATED_CORES} cores", head, rows)


@with_retries
def rate_over_sockets(programs: Path, workers: int, replicas: int, seconds: float) -> float:
    """In bulk. The servers take cores from the first, and the workers from the last."""
    with contextlib.ExitStack() as stack:
        output = Path(stack.enter_context(tempfile.TemporaryDirectory()), "result.json")
        cores = [rig.CORES[number % len(rig.CORES)] for number in range(replicas)]
        servers = [stack.enter_context(rig.token_server(programs, paced=False, core=core)) for core in cores]
        flags = (
            f"--replicas {','.join(server.url for server in servers)} --workers {workers} --contexts 1024 "
            f"--concurrency {16 * replicas} --max-tokens 4096 --duration {seconds} --warmup 0.3 --skip-prefill"
        )
        command = [programs / "speedmatrix", "run", *flags.split(), "--output", output]
        with rig.pinned(rig.CORES[-workers:], command, **rig.SILENT) as client:
            rig.await_end(client, 60)
        valid_cell(output)
        return sum(server.history().final_rate(seconds) for server in servers)


def print_over_sockets(programs: Path, quick: bool) -> None:
    most = max(count for count in WORKER_COUNTS if count <= max(len(rig.CORES) // 2, 2))
    if len(rig.CORES) < 4 and not quick:
        print("Workers over sockets are left out: two of them and their servers need four cores.\n")
        return
    rates: dict[int, list[float]] = {count: [] for count in WORKER_COUNTS if count <= (2 if quick else most)}
    for _ in range(1 if quick else 3):
        for count, rounds in rates.items():
            rounds.append(rate_over_sockets(programs, count, max(rates), 0.2 if quick else 1.5))
    rows = (
        [
            str(count),
            f"{statistics.median(rounds) / 1e6:.1f}M",
            rig.range_text([many / one for many, one in zip(rounds, rates[1], strict=True)]),
        ]
        for count, rounds in rates.items()
    )
    rig.print_table(f"Workers over sockets, {max(rates)} replicas", ["Workers", "Events a second", "Over one"], rows)


def measure_workers(programs: Path, quick: bool) -> list[Target]:
    seconds, rounds = (0.01, 1) if quick else (0.3, 9)
    scalings = [Scaling(programs, tokens, seconds, rounds) for tokens in REPLY_TOKENS]
    head = ["Reply", "On", "Events a second", "Over one worker", "A request's locking calls"]
    rig.print_table("Workers, on replayed bytes", head, (row for each in scalings for row in each.rows()))
    print_extrapolation(programs, scalings, quick)
    print_over_sockets(programs, quick)
    return [
        Target(
            f"Two workers over one, replies of {each.tokens:,} tokens",
            gains(each.workers[2], each.workers[1]),
            least=1.7,
        )
        for each in scalings
    ]
