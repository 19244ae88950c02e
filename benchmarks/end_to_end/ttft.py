"""The TTFT that each client reports, against the server's own record of the same requests."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from peers.compiled import Peer
from peers.tools import PROMPT_TOKENS, RESULT, Work

from . import rig
from .clients import NoFigures, everything_on, valid_cell, with_retries
from .targets import Target

OURS = "speedmatrix"
TIME_LIMIT = 60
# For the stopped client, in ms from a request's arrival.
STOP, FIRST_TOKEN, GO_ON, SECOND_TOKEN = 20, 100, 150, 200


@dataclass(frozen=True)
class Case:
    work: Work
    rounds: int
    shared_core: bool = False
    tls: bool = False

    @property
    def name(self) -> str:
        return (
            f"{self.work.streams:,} streams{', shared core' if self.shared_core else ''}{', TLS' if self.tls else ''}"
        )


@dataclass(frozen=True)
class Outcome:
    true_median_ms: float
    median_error_ms: float
    p99_error_ms: float

    @staticmethod
    def of(median_ms: float, p99_ms: float, server: rig.Server, work: Work) -> Outcome:
        truth = server.history().last_ttfts_ms(work.requests, work.tokens)
        percentiles = statistics.quantiles(truth, n=100, method="inclusive")
        return Outcome(percentiles[49], median_ms - percentiles[49], p99_ms - percentiles[98])


def burst(work: Work) -> str:
    return (
        f"--contexts {PROMPT_TOKENS} --concurrency {work.streams} --max-tokens {work.tokens} "
        f"--request-count {work.requests}"
    )


@with_retries
def run_ours(programs: Path, case: Case) -> Outcome:
    with tempfile.TemporaryDirectory() as folder, rig.token_server(programs, True, case.tls) as server:
        with everything_on(programs, server, burst(case.work), Path(folder, RESULT)) as client:
            rig.await_end(client, TIME_LIMIT)
        cell = valid_cell(Path(folder, RESULT))
        if cell["ttft_ms"] is None:
            raise NoFigures(f"no TTFT; the cell's warnings are {cell['warnings']}")
        return Outcome.of(cell["ttft_ms"], cell["ttft_p99_ms"], server, case.work)


@with_retries
def run_peer(programs: Path, case: Case, peer: Peer) -> Outcome:
    """A round of warm-up opens its connections, as speedmatrix does before it sends."""
    with tempfile.TemporaryDirectory() as folder, rig.token_server(programs, True, case.tls) as server:
        with peer.start(server, case.work, Path(folder), warmups=case.work.streams) as client:
            rig.await_end(client, TIME_LIMIT)
        result = json.loads(Path(folder, RESULT).read_text()) if client.returncode == 0 else {}
        if result.get("completed") != case.work.requests:
            raise NoFigures(f"{peer.name} did not complete its requests")
        return Outcome.of(result["median_ttft_ms"], result["p99_ttft_ms"], server, case.work)


@contextlib.contextmanager
def spinning_on_the_clients_core() -> Iterator[None]:
    """It has the client's priority, so it takes half of the core when both want it, and the rest of the time all."""
    with rig.pinned(rig.CLIENT_CORE, [sys.executable, "-c", "while True: pass"]):
        yield


def measure_case(programs: Path, peers: Sequence[Peer], case: Case) -> dict[str, list[Outcome]]:
    rig.progress(f"TTFT, {case.name}")
    peers = [peer for peer in peers if peer.takes_our_certificate or not case.tls]
    outcomes: dict[str, list[Outcome]] = {name: [] for name in (OURS, *(peer.name for peer in peers))}
    with spinning_on_the_clients_core() if case.shared_core else contextlib.nullcontext():
        for turn in range(case.rounds):
            outcomes[OURS].append(run_ours(programs, case))
            for peer in peers if turn % 2 == 0 else []:  # No target needs them, and they take long.
                outcomes[peer.name].append(run_peer(programs, case, peer))
    return outcomes


def stop_over_each_first_token(server: rig.Server, client: subprocess.Popen[bytes], work: Work) -> list[list[float]]:
    """For each request, when the client stopped and went on, in ms from the request's arrival."""
    pauses: list[list[float]] = []
    arrived = None
    while len(pauses) < work.requests and client.poll() is None:
        totals = server.get("/totals")
        if totals["latest_limit"] != work.tokens or totals["latest_request"] == arrived:
            time.sleep(0.002)
            continue
        arrived = totals["latest_request"]
        pauses.append([])
        for due_ms, order in ((STOP, signal.SIGSTOP), (GO_ON, signal.SIGCONT)):
            time.sleep(max(arrived + due_ms / 1000 - time.monotonic(), 0))
            os.kill(client.pid, order)
            pauses[-1].append((time.monotonic() - arrived) * 1000)
    return pauses


@with_retries
def run_stopped(programs: Path, requests: int, tls: bool) -> list[float]:
    """The error of each request's TTFT. It is read some 50 ms late."""
    work = Work(streams=1, tokens=3, rounds=requests, paced=True)
    pace = (FIRST_TOKEN, SECOND_TOKEN - FIRST_TOKEN)
    with tempfile.TemporaryDirectory() as folder, rig.token_server(programs, True, tls, pace) as server:
        lines = Path(folder, "requests.jsonl")
        flags = [*burst(work).split(), "--skip-prefill", "--output", Path(folder, RESULT), "--requests-output", lines]
        with rig.pinned(rig.CLIENT_CORE, [programs / OURS, "run", *server.flags, *flags], **rig.SILENT) as client:
            pauses = stop_over_each_first_token(server, client, work)
            rig.await_end(client, TIME_LIMIT)
        valid_cell(Path(folder, RESULT))
        reported = [json.loads(line)["ttft_ms"] for line in lines.read_text().splitlines()]
        history = server.history()
    if history.output_limits.count(work.tokens) != requests:
        raise SystemExit(f"A probe asked for {work.tokens} tokens too, so the pauses fell on the wrong requests.")
    truth = history.last_ttfts_ms(requests, work.tokens)
    if len(pauses) != requests or not all(
        stopped < true < went_on < SECOND_TOKEN for (stopped, went_on), true in zip(pauses, truth, strict=True)
    ):
        raise NoFigures("a pause missed its first token, or lasted until the second")
    return [ours - true for ours, true in zip(reported, truth, strict=True)]


def measure_ttft(programs: Path, peers: Sequence[Peer], quick: bool) -> list[Target]:
    def work(streams: int) -> Work:
        return Work(streams, tokens=10 if quick else 40, rounds=3, paced=True)

    cases = [
        Case(work(256), 5),
        Case(work(1024), 5),
        Case(work(256), 5, shared_core=True),
        Case(work(256), 3, tls=True),
    ]
    rows, targets = [], []
    for case in [Case(work(64), 1, shared_core=True, tls=True)] if quick else cases:
        for name, rounds in measure_case(programs, peers, case).items():
            medians, p99s = [each.median_error_ms for each in rounds], [each.p99_error_ms for each in rounds]
            truth = f"{statistics.median(each.true_median_ms for each in rounds):.1f} ms"
            errors = [rig.range_text(each, "+.2f", " ms") for each in (medians, p99s)]
            rows.append([case.name if name == OURS else "", name, truth, *errors])
            if name == OURS and (case.shared_core or case.work.streams == 1024):
                targets.append(Target(f"TTFT, {case.name}: error of the median", medians, within_ms=0.5))
                targets.append(Target(f"TTFT, {case.name}: error of the p99", p99s, within_ms=2))
    head = ["Load", "Client", "True median", "Error of the median", "Error of the p99"]
    rig.print_table("TTFT against the truth", head, rows)
    rig.progress("TTFT of a stopped client")
    for tls in [False] if quick else [False, True]:
        name = f"TTFT of a client that is stopped{', TLS' if tls else ''}: error"
        targets.append(Target(name, run_stopped(programs, 2 if quick else 7, tls), within_ms=0.5))
    return targets
