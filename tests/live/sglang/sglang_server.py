"""A real SGLang server on loopback for the tests, and its own account of what it ran."""

from __future__ import annotations

import atexit
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

sys.path += [str(Path(__file__).resolve().parents[1]), str(Path(__file__).resolve().parents[2] / "cli")]
import traffic
from harness import PATIENCE, ProgramTest
from servers import clean_run, free_port, get, warnings

__all__ = ["BusyPeriod", "SglangTest", "clean_run", "traffic", "warnings"]

BATCH_LINE = re.compile(r"\[(\S+ \S+) PID\d+\] (Prefill|Decode) batch, (.*)")


@dataclass
class BusyPeriod:
    """From a prefill that found the server idle, up to the next one that did. Times are in seconds."""

    requests: int = 0
    prompt_tokens: int = 0
    last_prefill: float = 0
    steps: list[tuple[float, int]] = field(default_factory=list)  # The time and the tokens of each decode step.

    def decoded(self, start: float = 0, end: float = float("inf")) -> int:
        """Tokens between two times, which count from the moment that all requests had their first token."""
        return sum(tokens for at, tokens in self.steps if start <= at - self.last_prefill < end)


class SglangServer:
    """Serves from the folder that install.sh filled, named by SGLANG_FOLDER. `flags` override those of serve.sh."""

    def __init__(self, flags: str, scratch: Path) -> None:
        port = free_port()
        self.flags = flags
        self.url = f"http://127.0.0.1:{port}"
        self.log = scratch / "sglang.log"
        command = [str(Path(__file__).with_name("serve.sh")), os.environ["SGLANG_FOLDER"], str(port)]
        environment = {**os.environ, "SGLANG_LOG_MS": "1", "TMPDIR": str(scratch)}
        if "--dp" in flags:  # Otherwise each rank wants a NUMA node of its own.
            cpus = os.sched_getaffinity(0)
            environment["SGLANG_CPU_OMP_THREADS_BIND"] = f"{min(cpus)}|{max(cpus)}"
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(
                [*command, "--decode-log-interval", "1", *flags.split()],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def wait_until_healthy(self) -> None:
        """/v1/models answers earlier, while the server is still warming itself up."""
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                get(f"{self.url}/health")
                return
            except OSError:
                time.sleep(0.5)
        raise RuntimeError(f"SGLang did not start:\n{self.log.read_text(errors='replace')}")

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(60)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def counter(self, name: str, label: str = "") -> int:
        """The sum of a metric's samples, or of those with a label such as `mode="decode"`."""
        lines = get(f"{self.url}/metrics").splitlines()
        return sum(round(float(x.split()[-1])) for x in lines if x.startswith(f"sglang:{name}{{") and label in x)

    def is_idle(self) -> bool:
        ranks = json.loads(get(f"{self.url}/v1/loads"))["loads"]
        return all(rank["num_running_reqs"] + rank["num_waiting_reqs"] == 0 for rank in ranks)

    def busy_periods(self) -> list[BusyPeriod]:
        """All so far, from the line that the scheduler logs for each batch."""
        periods: list[BusyPeriod] = []
        for stamp, kind, text in BATCH_LINE.findall(self.log.read_text(errors="replace")):
            at = datetime.fromisoformat(stamp).timestamp()
            counts = {name: int(count) for name, count in re.findall(r"#([a-z-]+): (\d+)", text)}
            if kind == "Decode":
                periods[-1].steps.append((at, counts["running-req"]))
                continue
            if counts["running-req"] == 0:
                periods.append(BusyPeriod())
            periods[-1].requests += counts["new-seq"]
            periods[-1].prompt_tokens += counts["new-token"] + counts["cached-token"]
            periods[-1].last_prefill = at
        return periods


class SglangTest(ProgramTest):
    """A start takes most of a minute, so a server runs on until a class of tests needs other flags."""

    server_flags: ClassVar[str] = "--enable-cache-report"
    waits_for_server: ClassVar[bool] = True
    server: ClassVar[SglangServer]
    cleanups: ClassVar[ExitStack] = ExitStack()
    atexit.register(cleanups.close)

    @classmethod
    def setUpClass(cls) -> None:
        if not hasattr(cls, "server") or cls.server.flags != cls.server_flags:
            cls.cleanups.close()
            folder = cls.cleanups.enter_context(tempfile.TemporaryDirectory())
            SglangTest.server = SglangServer(cls.server_flags, Path(folder))
            cls.cleanups.callback(cls.server.stop)
        if cls.waits_for_server:
            cls.server.wait_until_healthy()

    def clean_sweep(self, line: str) -> Any:
        clean_run(lambda: self.call(f"{line} --output r.json --overwrite"), self.result)
        return self.result()

    def router(self) -> str:
        """The address of a new sglang-router in front of the server."""
        port = free_port()
        flags = f"--host 127.0.0.1 --port {port} --prometheus-host 127.0.0.1 --prometheus-port {free_port()}"
        python = Path(os.environ["SGLANG_FOLDER"], "env/bin/python")
        command = [str(python), "-m", "sglang_router.launch_router", *flags.split(), "--worker-urls", self.server.url]
        log = self.tools / "router.log"
        with log.open("ab") as output:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)

        def has_its_worker() -> bool:
            self.assertIsNone(process.poll(), log.read_text(errors="replace"))
            try:
                return '"ready"' in get(f"http://127.0.0.1:{port}/readiness")
            except OSError:
                return False

        self.wait_until(has_its_worker)
        return f"http://127.0.0.1:{port}"
