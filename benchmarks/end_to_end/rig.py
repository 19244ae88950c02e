"""The token server on one core and a client on another, and how both are watched from outside."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import platform
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, CLIENT_CORE = CORES[0], CORES[-1]
DRIVER_CORE = CORES[1] if len(CORES) > 2 else SERVER_CORE
TTFT_MS = 50
STEP_MS = 10
STREAM_RATE = 1000 / STEP_MS


def raise_file_limit() -> int:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    return hard


@contextlib.contextmanager
def pinned(core: int, command: Sequence[object], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a program on one core. It inherits that from us, so no wrapper adds to its start-up."""
    os.sched_setaffinity(0, {core})
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, **options) as process:
        try:
            os.sched_setaffinity(0, {DRIVER_CORE})
            yield process
        finally:
            process.kill()


def cpu_seconds(pid: int) -> float:
    """User and system time of all its threads, from the clock that clock_getcpuclockid would name."""
    return time.clock_gettime((~pid << 3) | 2)


def megabytes(pid: int, field: str, file: str = "status") -> float:
    """A size from /proc, or 0 once the process has ended."""
    with contextlib.suppress(OSError):
        for line in Path(f"/proc/{pid}/{file}").read_text().splitlines():
            if line.startswith(field + ":"):
                return int(line.split()[1]) * 1024 / 1e6
    return 0


def await_peak_megabytes(process: subprocess.Popen[bytes]) -> float:
    """Waits for its end. wait4 would report our own peak, which a child inherits."""
    peak = 0.0
    while process.poll() is None:
        peak = max(peak, megabytes(process.pid, "VmHWM"))
        time.sleep(0.005)
    return peak


@dataclass(frozen=True)
class History:
    """What the server really did. Times are those of time.monotonic."""

    began: float
    first_request: float
    first_hang_up: float | None
    tokens_by_millisecond: list[int]
    ttfts_ms: list[float]

    def final_rate(self, seconds: float) -> float:
        """Tokens a second over the last `seconds` before the client hung up, which are its window."""
        end = self.first_hang_up
        last = len(self.tokens_by_millisecond) if end is None else round((end - self.began) * 1000)
        return sum(self.tokens_by_millisecond[max(last - round(seconds * 1000), 0) : last]) / seconds


class Server:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout is not None
        self.pid = process.pid
        self.port = int(process.stdout.readline())
        self.url = f"http://127.0.0.1:{self.port}"
        self.link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def get(self, route: str) -> Any:
        self.link.request("GET", route)
        return json.load(self.link.getresponse())

    def history(self) -> History:
        return History(**self.get("/history"))


@contextlib.contextmanager
def token_server(programs: Path, paced: bool) -> Iterator[Server]:
    pace = [TTFT_MS, STEP_MS] if paced else []
    with pinned(SERVER_CORE, [programs / "token_server", *pace], stdout=subprocess.PIPE) as process:
        server = Server(process)
        with contextlib.closing(server.link):
            yield server


def machine() -> str:
    names = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    cpu = names[0].partition(": ")[2] if names else platform.machine()
    kernel = platform.release().partition("-")[0]
    return f"{cpu}, {len(CORES)} cores, Linux {kernel}; load {os.getloadavg()[0]:.1f} at the start."


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def ratio_text(ratios: Sequence[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})"


def print_table(title: str, head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [head, ["---"] + ["---:"] * (len(head) - 1), *rows]
    print(f"### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)
