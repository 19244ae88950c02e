"""Runs one client against a server of its own, and takes its cost from outside, in the same way for each."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import pty
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from peers.compiled import Peer
from peers.tools import Work

from . import rig

P = ParamSpec("P")
T = TypeVar("T")
ATTEMPTS = 5
START_LIMIT = 60
BULK_ROUNDS = 128  # Requests on each stream: more than a peer can end in its window.


@dataclass(frozen=True)
class Load:
    streams: int
    paced: bool
    seconds: float
    prompt_tokens: int = 1024
    max_tokens: int = 4096
    warmup: float = 0.3
    tls: bool = False

    @property
    def name(self) -> str:
        return f"{self.streams:,} streams{', TLS' if self.tls else ''}"


@dataclass(frozen=True)
class Cost:
    """In the steady state."""

    events_a_second: float
    client_share: float
    server_share: float
    megabytes: float

    @property
    def nanoseconds(self) -> float:
        return self.client_share / self.events_a_second * 1e9


@dataclass(frozen=True)
class Run:
    """One run of speedmatrix."""

    cost: Cost
    cell: dict[str, Any]
    true_rate: float
    peak_megabytes: float

    @property
    def rate_error(self) -> float:
        return float(self.cell["total_tokens_per_second"]) / self.true_rate - 1

    @property
    def client_limited(self) -> bool:
        return any(warning["code"] == "client_limited" for warning in self.cell["warnings"])


class NoFigures(Exception):
    """On a busy machine a pause can swallow a whole window."""


def with_retries(run: Callable[P, T]) -> Callable[P, T]:
    """Repeats a run that gave no figures, and says so. A run with poor figures stands."""

    @functools.wraps(run)
    def attempt(*arguments: P.args, **named: P.kwargs) -> T:
        for _ in range(ATTEMPTS):
            try:
                return run(*arguments, **named)
            except NoFigures as cause:
                rig.progress(f"No figures: {cause}")
        raise SystemExit(f"{arguments} gave no figures in {ATTEMPTS} runs.")

    return attempt


def watch_window(server: rig.Server, client: subprocess.Popen[bytes], load: Load) -> Callable[[], Cost]:
    """Waits until the streams are up, and takes the middle of the window that follows the warm-up.

    Call what it returns once the client has ended, because the server's history is costly to ask for.
    """

    def sample() -> list[float]:
        if client.poll() is not None:
            raise NoFigures(f"{client.args!r} ended early, with status {client.returncode}")
        return [time.monotonic(), rig.cpu_seconds(client.pid), rig.cpu_seconds(server.pid)]

    # In bulk, a reply may end on the server's side long before the client has read it.
    gauge, under_way = ("streams", load.streams) if load.paced else ("tokens", load.max_tokens)
    give_up = time.monotonic() + START_LIMIT
    while server.get("/totals")[gauge] < under_way and client.poll() is None:
        if time.monotonic() > give_up:
            raise SystemExit(f"{client.args!r} did not start its streams in {START_LIMIT} s.")
        time.sleep(0.005)
    time.sleep(load.warmup + load.seconds * 0.1)
    before = sample()
    time.sleep(load.seconds * 0.8)
    after = sample()
    megabytes = rig.megabytes(client.pid, "VmHWM")

    def cost() -> Cost:
        seconds, client_cpu, server_cpu = (late - early for early, late in zip(before, after, strict=True))
        rate = server.history().steady_rate(before[0], after[0])
        if not (rate and client_cpu):
            raise NoFigures("the client or the server stood still")
        return Cost(rate, client_cpu / seconds, server_cpu / seconds, megabytes)

    return cost


@with_retries
def run_bare_reader(programs: Path, load: Load, bytes_a_read: int) -> Cost:
    with rig.token_server(programs, load.paced, load.tls) as server:
        command = [programs / "bare_reader", server.port, load.streams, load.prompt_tokens, load.max_tokens]
        with rig.pinned(rig.CLIENT_CORE, [*command, bytes_a_read, *(["--tls"] if load.tls else [])]) as client:
            cost = watch_window(server, client, load)
        return cost()


@with_retries
def run_peer(programs: Path, load: Load, peer: Peer) -> Cost:
    work = Work(load.streams, load.max_tokens, 1 if load.paced else BULK_ROUNDS, load.paced)
    with tempfile.TemporaryDirectory() as folder, rig.token_server(programs, load.paced, load.tls) as server:
        with peer.start(server, work, Path(folder)) as client:
            cost = watch_window(server, client, load)
        return cost()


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
def everything_on(programs: Path, server: rig.Server, flags: str, output: Path) -> Iterator[subprocess.Popen[bytes]]:
    """`speedmatrix run` with loop detection, the server's metrics, a service target, the live view and a result."""
    flags += " --skip-prefill --slo ttft=2s,tps=20 --display-mode live"
    command = [programs / "speedmatrix", "run", *server.flags, *flags.split(), "--output", output]
    with (
        terminal() as screen,
        rig.pinned(rig.CLIENT_CORE, command, stdout=subprocess.DEVNULL, stderr=screen, env={"TERM": "xterm"}) as client,
    ):
        yield client


def speedmatrix(
    programs: Path, server: rig.Server, load: Load, output: Path
) -> contextlib.AbstractContextManager[subprocess.Popen[bytes]]:
    flags = (
        f"--contexts {load.prompt_tokens} --concurrency {load.streams} --max-tokens {load.max_tokens} "
        f"--duration {load.seconds} --warmup {load.warmup}"
    )
    return everything_on(programs, server, flags, output)


def valid_cell(output: Path) -> dict[str, Any]:
    cells = json.loads(output.read_text())["decode"] if output.exists() else []
    if not cells or cells[0]["status"] != "valid":
        raise NoFigures(cells[0]["reason"] if cells else "speedmatrix wrote no cell")
    return dict(cells[0])


@with_retries
def run_speedmatrix(programs: Path, load: Load) -> Run:
    with tempfile.TemporaryDirectory() as folder, rig.token_server(programs, load.paced, load.tls) as server:
        output = Path(folder, "result.json")
        with speedmatrix(programs, server, load, output) as client:
            cost = watch_window(server, client, load)
            peak = rig.await_peak_megabytes(client)
        run = Run(cost(), valid_cell(output), server.history().final_rate(load.seconds), peak)
    if load.paced and not run.true_rate:
        raise NoFigures(f"no true rate; the cell's warnings are {run.cell['warnings']}")
    return run
