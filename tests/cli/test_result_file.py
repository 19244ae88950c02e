"""Nothing that was measured is lost, and nothing that was there is replaced unasked."""

from __future__ import annotations

import json
import os
import resource
import signal
import stat
import subprocess
import sys
import unittest

from harness import QUICK, ProgramTest
from scripted_server import ScriptedServer

SIMULATED = "speedmatrix run --simulate --contexts 8k --concurrency 1,2,4 --duration 2 --skip-prefill"


class Naming(ProgramTest):
    def test_each_real_run_gets_a_fresh_name(self) -> None:
        runs = [self.start(f"speedmatrix run --url {self.serve().url} {QUICK}") for _ in range(2)]
        logs = "".join(self.finish(run)[1] for run in runs)
        self.assertEqual(len(self.files()), 2)
        for name in self.files():
            self.assertRegex(name, r"^speedmatrix-\d{8}-\d{6}(-2)?\.json$")
            self.assertIn(f"Saved to {name}", logs)
            self.assertEqual(self.statuses(name), ["valid", "valid"])

    def test_simulated_and_dry_runs_leave_no_file(self) -> None:
        server = self.serve()
        self.call(SIMULATED)
        self.call(f"speedmatrix run --url {self.simulate('--speed 10')} {QUICK}")
        self.call(f"speedmatrix run --url {server.url} --dry-run --output r.json")
        self.assertEqual((self.files(), server.completions), ([], []))

    def test_a_run_that_measures_nothing_says_so(self) -> None:
        self.assertNotIn("Nothing was measured", self.call(SIMULATED)[1])
        page, log = self.call(f"{SIMULATED} --kv-budget 100 --output r.json")
        self.assertIn("NOTHING MEASURED", page)
        self.assertEqual(log.splitlines()[-1], "Nothing was measured; the report says why.")

    def test_strict_fails_a_run_with_a_warning_or_without_a_figure(self) -> None:
        self.call(f"{SIMULATED} --output r.json --strict")
        self.assertIn("no row has a figure", self.call(f"{SIMULATED} --kv-budget 100 --strict", 1)[1])
        doubted = self.result()
        doubted["decode"][0]["warnings"] = [{"code": "unsteady", "message": "It varied."}]
        (self.folder / "r.json").write_text(json.dumps(doubted))
        self.call(f"{SIMULATED} --output r.json --resume")
        self.assertIn("1 row with a warning", self.call(f"{SIMULATED} --output r.json --resume --strict", 1)[1])

    def test_an_existing_file_is_replaced_only_on_request(self) -> None:
        (self.folder / "r.json").write_text("precious")
        self.assertIn("--overwrite", self.refusal(f"{SIMULATED} --output r.json"))
        self.assertIn("not a result", self.refusal(f"{SIMULATED} --output r.json --resume"))
        self.assertEqual((self.folder / "r.json").read_text(), "precious")
        (self.folder / "r.json").chmod(0o600)
        self.call(f"{SIMULATED} --output r.json --overwrite")
        self.assertTrue(self.result()["simulated"])
        self.assertEqual(stat.S_IMODE((self.folder / "r.json").stat().st_mode), 0o600)

    def test_an_unwritable_output_is_found_before_any_load(self) -> None:
        server = self.serve()
        (self.folder / "dangling").symlink_to("missing/r.json")
        for output in ("missing/r.json", ".", "-", "dangling"):
            with self.subTest(output):
                self.assertIn("can't", self.refusal(f"speedmatrix run --url {server.url} {QUICK} --output {output}"))
        self.assertEqual(server.completions, [])

    def test_a_link_is_followed(self) -> None:
        (self.folder / "link.json").symlink_to("r.json")
        self.call(f"{SIMULATED} --output link.json")
        self.assertTrue((self.folder / "link.json").is_symlink())
        self.assertEqual(self.statuses(), ["valid"] * 3)

    def test_a_device_is_not_replaced(self) -> None:
        controller, device = os.openpty()  # A device of our own, in case this goes wrong.
        self.addCleanup(os.close, controller)
        self.addCleanup(os.close, device)
        path = os.ttyname(device)
        run = self.start(f"{SIMULATED} --output {path}")
        text = b""
        while not text.endswith(b"\n}\r\n"):
            text += os.read(controller, 65536)
        self.finish(run)
        self.assertEqual(json.loads(text)["run"]["outcome"], "finished")
        self.assertTrue(stat.S_ISCHR(os.stat(path).st_mode))

    def test_a_pipe_gets_one_result(self) -> None:
        os.mkfifo(self.folder / "r.json")
        run = self.start(f"{SIMULATED} --output r.json")
        self.assertEqual(self.statuses(), ["valid"] * 3)
        self.finish(run)


class Mishaps(ProgramTest):
    def start_held_run(self, flags: str = "") -> tuple[ScriptedServer, str, subprocess.Popen[str]]:
        """A run that has saved the first of its two rows, and waits in the second."""
        server = self.serve()
        server.held_prompts = range(900, 1100)
        line = f"speedmatrix run --url {server.url} {QUICK} --contexts 256,1k --concurrency 1 --output r.json"
        run = self.start(f"{line} {flags}")
        self.wait_until(lambda: server.held)
        self.assertEqual(self.statuses(), ["valid", "not_run"])
        return server, line, run

    def test_resume_after_kill_9(self) -> None:
        server, line, run = self.start_held_run()
        run.kill()
        run.wait()
        before = self.result()
        self.assertIn("duration", self.refusal(f"{line} --resume --duration 9"))
        self.assertEqual(self.result(), before)
        server.held_prompts = range(0)
        self.call(f"{line} --resume")
        self.assertEqual(self.statuses(), ["valid", "valid"])
        self.assertEqual(self.result()["decode"][0], before["decode"][0])
        self.assertEqual(self.files(), ["r.json"])

    def test_the_files_of_a_running_sweep_are_refused(self) -> None:
        server, _, run = self.start_held_run("--requests-output q.jsonl")
        before = (self.result(), (self.folder / "q.jsonl").read_text())
        (self.folder / "link.json").symlink_to("r.json")
        for flags in (
            "--output r.json --overwrite",
            "--output link.json --resume",
            "--output q.jsonl --overwrite",
            "--requests-output q.jsonl --overwrite",
            "--requests-output r.json --overwrite",
        ):
            self.assertIn("in use by a running sweep", self.refusal(f"{SIMULATED} {flags}"))
        self.assertEqual((self.result(), (self.folder / "q.jsonl").read_text()), before)
        server.held_prompts = range(0)
        self.finish(run)
        self.call(f"{SIMULATED} --output r.json --overwrite")

    def test_of_sweeps_that_start_together_one_gets_the_file(self) -> None:
        line = f"speedmatrix run --url {self.serve().url} {QUICK} --duration 600 --output r.json --overwrite"
        runs = [self.start(line) for _ in range(4)]
        self.wait_until(lambda: [run.poll() for run in runs].count(2) >= 3)
        self.assertCountEqual([run.poll() for run in runs], [None, 2, 2, 2])

    def test_a_signal_prints_what_was_measured(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            with self.subTest(number):
                _, _, run = self.start_held_run()
                run.send_signal(number)
                out, err = self.finish(run, 130)
                self.assertIn(f"{self.result()['decode'][0]['total_tokens_per_second']:.1f}", out)
                self.assertIn("--resume", err)
                self.assertEqual(self.result()["run"]["outcome"], "interrupted")
                (self.folder / "r.json").unlink()

    def test_a_second_ctrl_c_exits_at_once(self) -> None:
        os.mkfifo(self.folder / "unread")  # Saving to it blocks for ever.
        server = self.serve()
        run = self.start(f"speedmatrix run --url {server.url} {QUICK} --output unread")
        self.wait_until(lambda: server.completions)

        def gone_after_ctrl_c() -> bool:
            run.send_signal(signal.SIGINT)
            return run.poll() is not None

        self.wait_until(gone_after_ctrl_c)
        self.assertEqual(self.finish(run, 130)[0], "")

    def test_a_lost_server_exits_1(self) -> None:
        server, _, run = self.start_held_run()
        server.close()
        self.finish(run, 1)
        self.assertEqual(self.statuses()[0], "valid")
        self.assertNotEqual(self.statuses()[1], "valid")

    def test_a_failed_row_exits_1_and_the_sweep_goes_on(self) -> None:
        server = self.serve()
        server.failing_prompts = range(200, 300)
        _, err = self.call(
            f"speedmatrix run --url {server.url} {QUICK} --contexts 256,1k --concurrency 1 --output r.json", status=1
        )
        self.assertEqual(self.statuses(), ["failed", "valid"])
        self.assertIn("1 row failed", err)

    @unittest.skipUnless(sys.platform == "linux", "needs prlimit")
    def test_a_full_disk_keeps_the_last_save_and_the_page(self) -> None:
        server, _, run = self.start_held_run()
        before = self.result()
        resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (100, 100))
        server.held_prompts = range(0)
        out, err = self.finish(run, 1)
        self.assertEqual((self.result(), self.files()), (before, ["r.json"]))
        self.assertIn("can't write 'r.json'", err)
        self.assertIn("1K", out)
        self.assertNotIn("Not run", out)

    def test_the_open_file_limit_is_raised_or_named(self) -> None:
        line = f"speedmatrix run --url {self.simulate('--profile ministral --speed 10')} {QUICK} --concurrency 100"
        self.call(f"{line} --output r.json", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 512)))
        self.assertEqual(self.statuses(), ["valid"])
        message = self.refusal(line, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
        self.assertIn("ulimit", message)
