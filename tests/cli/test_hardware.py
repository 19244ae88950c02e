"""What is said about the GPUs, with a stand-in for nvidia-smi."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import unittest
from pathlib import Path
from typing import Any

from harness import QUICK, ProgramTest

BUSY = "200.5, 70000, 81920, 60, 1900, 2600, Toy GPU"
IDLE = "50, 3, 81920, 30, 200, 400, Toy GPU"

# Like the real one, it prints with C's stdio and never flushes, and it does not notice a failed write.
BUFFERING_TOOL = f"""#!{sys.executable} -I
import ctypes, os, sys, time
with open(os.path.join(os.path.dirname(__file__), "calls"), "a") as calls:
    print(os.getpid(), *sys.argv[1:], file=calls)
while ctypes.CDLL(None).puts(b"0, {BUSY}") and "--loop-ms=500" in sys.argv:
    time.sleep(0.5)
"""


class Hardware(ProgramTest):
    def install_nvidia_smi(self, *gpus: str, then: str = "") -> None:
        report = "; ".join(f"echo '{index}, {figures}'" for index, figures in enumerate(gpus)) or ":"
        script = self.tools / "nvidia-smi"
        script.write_text(
            f"#!/bin/sh\nPATH='{os.environ['PATH']}'\necho $$ \"$@\" >> '{self.tools}/calls'\n{report}\n{then}\n"
            f'case "$*" in *--loop-ms*) while sleep 0.05; do {report}; done; esac\n'
        )
        script.chmod(0o755)

    def calls(self) -> list[str]:
        log = self.tools / "calls"
        return log.read_text().splitlines() if log.exists() else []

    def measure(self, flags: str = "", url: str = "") -> tuple[Any, Any]:
        """The result's hardware and its one cell."""
        self.page, self.log = self.call(
            f"speedmatrix run --url {url or self.serve().url} {QUICK} --concurrency 1 --duration 1 {flags} "
            "--output r.json --overwrite"
        )
        for call in self.calls():
            self.assertRaises(ProcessLookupError, os.kill, int(call.split()[0]), 0)
        return self.result()["hardware"], self.result()["decode"][0]

    def test_power_is_summed_over_the_gpus_that_hold_a_model(self) -> None:
        self.install_nvidia_smi(BUSY, IDLE, BUSY)
        hardware, cell = self.measure()
        self.assertEqual((hardware["gpu"], hardware["gpu_count"], hardware["gpu_memory_gib"]), ("Toy GPU", 2, 80))
        self.assertAlmostEqual(cell["gpu"]["mean_watts"], 401)
        self.assertAlmostEqual(cell["tokens_per_joule"], cell["total_tokens_per_second"] / 401, places=3)
        self.assertIn("idle GPUs, 1 of 3", self.log)

    def install_buffering_nvidia_smi(self) -> None:
        (self.tools / "nvidia-smi").write_text(BUFFERING_TOOL)
        (self.tools / "nvidia-smi").chmod(0o755)

    def test_readings_arrive_from_a_tool_that_would_buffer_a_pipe(self) -> None:
        self.install_buffering_nvidia_smi()
        self.assertEqual(self.measure("--duration 2")[1]["gpu"]["mean_watts"], 200.5)
        self.assertNotIn("nvidia-smi", self.page + self.log)

    @unittest.skipUnless(sys.platform == "linux", "reads /proc")
    def test_the_tool_does_not_outlive_a_killed_sweep(self) -> None:
        self.install_buffering_nvidia_smi()
        run = self.start(f"speedmatrix run --url {self.serve().url} {QUICK} --duration 600")
        self.wait_until(lambda: len(self.calls()) == 2)
        run.kill()

        def has_ended() -> bool:
            with contextlib.suppress(OSError):
                return ") Z " in Path("/proc", self.calls()[1].split()[0], "stat").read_text()
            return True

        self.wait_until(has_ended)

    def test_figures_that_are_missing_get_a_note(self) -> None:
        self.install_nvidia_smi(BUSY, then="exit")
        self.assertIsNone(self.measure("--concurrency 1,2")[1]["gpu"])
        notes = "\n".join(self.result()["run"]["notes"])
        for text in (self.page, self.log, notes):
            self.assertEqual(text.count("Some cells have no GPU figures"), 1)

    def test_a_gpu_without_a_power_reading_has_no_energy_figure(self) -> None:
        self.install_nvidia_smi("[N/A], [N/A], [N/A], 44, 2400, [N/A], Toy SoC")
        hardware, cell = self.measure()
        self.assertEqual((hardware["gpu"], cell["gpu"]["peak_temperature_celsius"]), ("Toy SoC", 44))
        self.assertIsNone(cell["gpu"].get("mean_watts"))
        self.assertIsNone(cell.get("tokens_per_joule"))
        self.assertIn("no power figures", self.page)

    def test_a_missing_failing_or_hanging_nvidia_smi_gives_no_figures(self) -> None:
        for behaviour in ("", "echo 'No devices were found'; exit 6", "sleep 600"):
            with self.subTest(behaviour):
                if behaviour:
                    self.install_nvidia_smi(then=behaviour)
                hardware, cell = self.measure("--duration 0.2")
                self.assertFalse(hardware.get("gpu") or cell.get("gpu"))
                self.assertEqual(hardware["os"], sys.platform)
                self.assertNotIn("nvidia", self.page + self.log)
                self.assertEqual("not listed within 3 s" in self.log, behaviour == "sleep 600")

    def test_flags_win_and_sampling_can_be_switched_off(self) -> None:
        self.install_nvidia_smi(BUSY)
        hardware, cell = self.measure("--no-hw-monitor --gpu Mine --duration 0.2")
        self.assertEqual((hardware["gpu"], hardware["gpu_count"], cell.get("gpu")), ("Mine", 1, None))
        self.assertEqual(len(self.calls()), 1)

    def test_this_host_says_nothing_about_a_remote_or_simulated_server(self) -> None:
        self.install_nvidia_smi(BUSY)
        self.assertFalse(any(self.measure("--server-location remote --duration 0.2")[0].values()))
        self.assertFalse(any(self.measure("--duration 0.2", url=self.simulate())[0].values()))
        self.assertEqual(self.calls(), [])

    @unittest.skipUnless(sys.platform == "linux", "reads /proc")
    def test_a_port_that_ssh_holds_leads_to_another_host(self) -> None:
        self.install_nvidia_smi(BUSY)
        server = self.serve()
        listener: socket.socket = server.socket
        (self.tools / "ssh").symlink_to(shutil.which("sleep") or "/bin/sleep")
        with subprocess.Popen(["sleep", "600"], executable=self.tools / "ssh", pass_fds=[listener.fileno()]) as ssh:
            try:
                hardware, _ = self.measure("--duration 0.2", url=server.url)
            finally:
                ssh.kill()
        self.assertFalse(any(hardware.values()))
        self.assertIn("ssh forwards that port", self.log)
