"""The token server on one core and a client on another, and how both are watched from outside."""

from __future__ import annotations

import contextlib
import http.client
import itertools
import json
import os
import platform
import resource
import select
import ssl
import statistics
import subprocess
import sys
import tempfile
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
SILENT: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def raise_file_limit() -> int:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    return hard


@contextlib.contextmanager
def pinned(cores: int | Sequence[int], command: Sequence[object], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a program on these cores. It inherits them from us, so no wrapper adds to its start-up."""
    os.sched_setaffinity(0, {cores} if isinstance(cores, int) else cores)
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


def await_end(process: subprocess.Popen[bytes], seconds: float) -> None:
    """Sleeps until then. `Popen.wait` with a limit would poll, on the server's core."""
    if process.poll() is None:
        with open(os.pidfd_open(process.pid), "rb", buffering=0) as ended:
            if not select.select([ended], [], [], seconds)[0]:
                raise SystemExit(f"{process.args!r} did not end in {seconds} s.")
        process.wait()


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
    output_limits: list[int]  # Of the same requests.

    def last_ttfts_ms(self, requests: int, output_limit: int) -> list[float]:
        """Those of a load, which follows its client's probes and warm-up."""
        if self.output_limits[-requests:] != [output_limit] * requests:
            raise SystemExit(f"The server's last {requests} requests were not all for {output_limit} tokens.")
        return self.ttfts_ms[-requests:]

    def steady_rate(self, start: float, end: float) -> float:
        """Tokens a second, as the slope of their running total: the sockets' buffers fill and empty in waves."""
        first, last = (round((moment - self.began) * 1000) for moment in (start, end))
        totals = list(itertools.accumulate(self.tokens_by_millisecond[first:last]))
        return statistics.linear_regression(range(len(totals)), totals).slope * 1000 if len(totals) > 1 else 0

    def final_rate(self, seconds: float) -> float:
        """Tokens a second over the last `seconds` before the client hung up, which are its window."""
        end = self.first_hang_up
        last = len(self.tokens_by_millisecond) if end is None else round((end - self.began) * 1000)
        return sum(self.tokens_by_millisecond[max(last - round(seconds * 1000), 0) : last]) / seconds


class Server:
    def __init__(self, process: subprocess.Popen[bytes], certificate: Path | None) -> None:
        assert process.stdout is not None
        port = process.stdout.readline().strip()
        if not port.isdigit():
            raise SystemExit("token_server did not start.")
        self.pid = process.pid
        self.port = int(port)
        self.certificate = certificate
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.port}"
        self.flags = ["--url", self.url, *(["--ca-file", str(certificate)] if certificate else [])]  # For speedmatrix.
        self.link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        if certificate:
            trust = ssl.create_default_context(cafile=certificate)
            self.link = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60, context=trust)

    def get(self, route: str) -> Any:
        self.link.request("GET", route)
        return json.load(self.link.getresponse())

    def history(self) -> History:
        return History(**self.get("/history"))


@contextlib.contextmanager
def key_and_certificate() -> Iterator[Path]:
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=token_server"
    request += " -addext subjectAltName=IP:127.0.0.1 -keyout - -out -"
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "server.pem")
        file.write_bytes(subprocess.run(["openssl", *request.split()], check=True, capture_output=True).stdout)
        yield file


@contextlib.contextmanager
def token_server(
    programs: Path, paced: bool, tls: bool = False, pace_ms: Sequence[int] = (TTFT_MS, STEP_MS), core: int = SERVER_CORE
) -> Iterator[Server]:
    with key_and_certificate() if tls else contextlib.nullcontext() as pem:
        command = [programs / "token_server", *(["--tls", pem] if pem else []), *(pace_ms if paced else [])]
        with pinned(core, command, stdout=subprocess.PIPE) as process:
            server = Server(process, pem)
            with contextlib.closing(server.link):
                yield server


def machine() -> str:
    names = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    cpu = names[0].partition(": ")[2] if names else platform.machine()
    kernel = platform.release().partition("-")[0]
    return f"{cpu}, {len(CORES)} cores, Linux {kernel}; load {os.getloadavg()[0]:.1f} at the start."


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def range_text(rounds: Sequence[float], style: str = ".2f", unit: str = "") -> str:
    """The median, and the least and the most."""
    between = " to " if style.startswith("+") else "–"
    return f"{statistics.median(rounds):{style}}{unit} ({min(rounds):{style}}{between}{max(rounds):{style}})"


def print_table(title: str, head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [head, ["---"] + ["---:"] * (len(head) - 1), *rows]
    print(f"### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)
