"""Sets `speedmatrix run` beside a reader that parses nothing, on the same server. Prints Markdown."""

from __future__ import annotations

import argparse
import contextlib
import functools
import json
import os
import pty
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from . import rig
from .records import print_records
from .traffic import print_traffic

T = TypeVar("T")
ATTEMPTS = 5


@dataclass(frozen=True)
class Load:
    streams: int
    paced: bool
    seconds: float
    prompt_tokens: int = 1024
    max_tokens: int = 4096
    warmup: float = 0.5


@dataclass(frozen=True)
class Cost:
    """Seen from outside, in the same way for both clients."""

    events_a_second: float
    client_share: float
    server_share: float

    @property
    def nanoseconds(self) -> float:
        return self.client_share / self.events_a_second * 1e9


@dataclass(frozen=True)
class Run:
    """One run of speedmatrix."""

    cost: Cost
    cell: dict[str, Any]
    true_rate: float
    true_ttft_ms: float
    peak_megabytes: float

    @property
    def rate_error(self) -> float:
        return float(self.cell["total_tokens_per_second"]) / self.true_rate - 1

    @property
    def client_limited(self) -> bool:
        return any(warning["code"] == "client_limited" for warning in self.cell["warnings"])


class NoFigures(Exception):
    """On a busy machine a pause can swallow a whole window."""


def with_retries(run: Callable[[Path, Load], T]) -> Callable[[Path, Load], T]:
    """Repeats a run that gave no figures, and says so. A run with poor figures stands."""

    @functools.wraps(run)
    def attempt(programs: Path, load: Load) -> T:
        for _ in range(ATTEMPTS):
            try:
                return run(programs, load)
            except NoFigures as cause:
                rig.progress(f"No figures: {cause}")
        raise SystemExit(f"{load} gave no figures in {ATTEMPTS} runs.")

    return attempt


def watch_window(server: rig.Server, client: subprocess.Popen[bytes], load: Load) -> Cost:
    """Waits until the streams are up, and takes the middle of the window that follows the warm-up."""

    def sample() -> list[float]:
        totals = server.get("/totals")
        return [totals["now"], totals["tokens"], rig.cpu_seconds(client.pid), rig.cpu_seconds(server.pid)]

    # In bulk, a reply may end on the server's side long before the client has read it.
    gauge, under_way = ("streams", load.streams) if load.paced else ("tokens", load.max_tokens)
    while server.get("/totals")[gauge] < under_way and client.poll() is None:
        time.sleep(0.005)
    time.sleep(load.warmup + load.seconds * 0.1)
    if client.poll() is not None:
        raise NoFigures(f"{client.args!r} ended early, with status {client.returncode}")
    before = sample()
    time.sleep(load.seconds * 0.8)
    seconds, *growth = (late - early for early, late in zip(before, sample(), strict=True))
    if not all(growth):
        raise NoFigures("the client or the server stood still")
    return Cost(*(each / seconds for each in growth))


@with_retries
def run_bare_reader(programs: Path, load: Load) -> Cost:
    with rig.token_server(programs, load.paced) as server:
        command = [programs / "bare_reader", server.port, load.streams, load.prompt_tokens, load.max_tokens]
        with rig.pinned(rig.CLIENT_CORE, command) as client:
            return watch_window(server, client, load)


@contextlib.contextmanager
def terminal() -> Iterator[int]:
    """A terminal for the live view to draw on."""

    def drain() -> None:
        with contextlib.suppress(OSError):
            while os.read(screen, 65536):
                pass
        os.close(screen)

    screen, program_side = pty.openpty()
    threading.Thread(target=drain, daemon=True).start()
    try:
        yield program_side
    finally:
        os.close(program_side)


@contextlib.contextmanager
def speedmatrix(programs: Path, server: rig.Server, load: Load, output: Path) -> Iterator[subprocess.Popen[bytes]]:
    """With everything on: loop detection, the server's metrics, a service target, the live view and a result file."""
    flags = (
        f"--url {server.url} --contexts {load.prompt_tokens} --concurrency {load.streams} --skip-prefill "
        f"--max-tokens {load.max_tokens} --duration {load.seconds} --warmup {load.warmup} "
        "--slo ttft=2s,tps=20 --display-mode live"
    )
    command = [programs / "speedmatrix", "run", *flags.split(), "--output", output]
    with (
        terminal() as screen,
        rig.pinned(rig.CLIENT_CORE, command, stdout=subprocess.DEVNULL, stderr=screen, env={"TERM": "xterm"}) as client,
    ):
        yield client


@with_retries
def run_speedmatrix(programs: Path, load: Load) -> Run:
    with tempfile.TemporaryDirectory() as folder, rig.token_server(programs, load.paced) as server:
        output = Path(folder, "result.json")
        with speedmatrix(programs, server, load, output) as client:
            cost = watch_window(server, client, load)
            peak = rig.await_peak_megabytes(client)
        cell = json.loads(output.read_text())["decode"][0]
        if cell["status"] != "valid":
            raise NoFigures(cell["reason"])
        truth = server.history()
    ttft = statistics.median(truth.ttfts_ms[-load.streams :] or [0])
    true_rate = truth.final_rate(load.seconds)
    if load.paced and not (true_rate and cell.get("ttft_ms")):
        raise NoFigures(f"no TTFT or no true rate; the cell's warnings are {cell['warnings']}")
    return Run(cost, cell, true_rate, ttft, peak)


@dataclass(frozen=True)
class Contest:
    """The two clients in turn, under one load."""

    load: Load
    bare: Sequence[Cost]
    ours: Sequence[Run]

    @staticmethod
    def hold(programs: Path, load: Load, rounds: int) -> Contest:
        rig.progress(f"{'Paced' if load.paced else 'Bulk'}, {load.streams:,} streams")
        pairs = [(run_bare_reader(programs, load), run_speedmatrix(programs, load)) for _ in range(rounds)]
        return Contest(load, [bare for bare, _ in pairs], [ours for _, ours in pairs])

    def medians(self, figure: Callable[[Cost], float]) -> tuple[float, float]:
        return statistics.median(map(figure, self.bare)), self.median(lambda run: figure(run.cost))

    def median(self, figure: Callable[[Run], float]) -> float:
        return statistics.median(map(figure, self.ours))

    def row(self, figure: Callable[[Cost], float], style: str) -> list[str]:
        """The bare reader, ours, and the median and range of each round's ratio."""
        ratios = [figure(ours.cost) / figure(bare) for bare, ours in zip(self.bare, self.ours, strict=True)]
        return [*(style.format(each) for each in self.medians(figure)), rig.ratio_text(ratios)]

    def warned(self) -> str:
        return f"{sum(run.client_limited for run in self.ours)} of {len(self.ours)}"


def print_bulk(bulk: Contest) -> None:
    rows = [
        ["Events a second", *bulk.row(lambda cost: cost.events_a_second / 1e6, "{:.1f}M")],
        ["CPU an event", *bulk.row(lambda cost: cost.nanoseconds, "{:.0f} ns")],
        ["Client's core busy", *bulk.row(lambda cost: cost.client_share, "{:.0%}")[:2], ""],
        ["Server's core busy", *bulk.row(lambda cost: cost.server_share, "{:.0%}")[:2], ""],
        ["Runs with `client_limited`", "", bulk.warned(), ""],
    ]
    rig.print_table(f"Bulk, {bulk.load.streams} streams", ["", "Bare reader", "speedmatrix", "Ratio (range)"], rows)


def print_paced(contests: Sequence[Contest]) -> None:
    def cost_row(paced: Contest) -> list[str]:
        shares = [paced.median(lambda run: run.cost.client_share), paced.median(lambda run: run.cost.server_share)]
        costs = paced.row(lambda cost: cost.nanoseconds, "{:,.0f} ns")
        return [f"{paced.load.streams:,}", *costs, *(f"{share:.0%}" for share in shares)]

    def truth_row(paced: Contest) -> list[str]:
        return [
            f"{paced.load.streams:,}",
            f"{paced.median(lambda run: run.true_rate):,.0f}",
            f"{paced.median(lambda run: run.cell['total_tokens_per_second']):,.0f}",
            f"{max((run.rate_error for run in paced.ours), key=abs):+.2%}",
            f"{paced.median(lambda run: run.true_ttft_ms):.1f} ms",
            f"{paced.median(lambda run: run.cell['ttft_ms']):.1f} ms",
            paced.warned(),
        ]

    head = ["Streams", "Bare reader", "speedmatrix", "Ratio (range)", "Client's core busy", "Server's core busy"]
    rig.print_table("Paced: CPU an event", head, map(cost_row, contests))
    head = ["Streams", "Sent tok/s", "Reported", "Worst error", "True TTFT", "Reported", "`client_limited`"]
    rig.print_table("Paced: reported against true", head, map(truth_row, contests))


def measure_paced(programs: Path, seconds: float, rounds: int, most_streams: int) -> list[Contest]:
    """The most streams outrun the server, and show how many it can pace."""
    contests = [Contest.hold(programs, Load(streams, True, seconds), rounds) for streams in (256, 1024)]
    widest = Contest.hold(programs, Load(most_streams, True, seconds), min(rounds, 3))
    paceable = int(0.8 * widest.median(lambda run: run.true_rate) / rig.STREAM_RATE) // 500 * 500
    if 1024 < paceable < most_streams * 0.75:
        contests.append(Contest.hold(programs, Load(paceable, True, seconds), min(rounds, 3)))
    return [*contests, widest]


def print_memory(programs: Path, loads: Sequence[Load]) -> None:
    def row(load: Load) -> list[str]:
        run = run_speedmatrix(programs, load)
        sizes = (load.streams, load.prompt_tokens, load.max_tokens, run.cell["output_tokens"])
        return ["Paced" if load.paced else "Bulk", *(f"{size:,}" for size in sizes), f"{run.peak_megabytes:.1f} MB"]

    rig.progress("Memory")
    rig.print_table("Memory", ["Load", "Streams", "Prompt", "Reply", "Tokens measured", "Peak RSS"], map(row, loads))


def print_start_up(programs: Path, rounds: int) -> None:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the build's bin folder")
    parser.add_argument("--quick", action="store_true", help="a few seconds, to show that it works")
    arguments = parser.parse_args()
    programs: Path = arguments.programs
    most_streams = min(10_000, rig.raise_file_limit() - 100)

    print(rig.machine(), end="\n\n")
    print_start_up(programs, 1 if arguments.quick else 21)
    if arguments.quick:
        print_bulk(Contest.hold(programs, Load(16, False, 0.5, warmup=0.1), 1))
        print_paced([Contest.hold(programs, Load(256, True, 0.5, warmup=0.1), 1)])
        print_memory(programs, [Load(16, True, 0.5, warmup=0.1)])
        print_records(programs, [1000])
        print_traffic(programs, quick=True)
        return
    print_bulk(Contest.hold(programs, Load(16, False, 2), 5))
    print_paced(measure_paced(programs, 2, 5, most_streams))
    print_memory(
        programs,
        [
            Load(16, False, 0.5, max_tokens=32768),
            Load(16, False, 5, max_tokens=32768),
            Load(1400, True, 2),
            Load(1400, True, 2, prompt_tokens=32768),
            Load(1400, False, 5, max_tokens=32768),  # Long enough to fill every stream's loop detector.
        ],
    )
    print_records(programs, [100_000, 1_000_000])
    print_traffic(programs, quick=False)


if __name__ == "__main__":
    main()
