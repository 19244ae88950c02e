"""`--workers`, as a user runs it."""

from __future__ import annotations

import resource
import signal

from harness import QUICK, ProgramTest


class WorkersTest(ProgramTest):
    def test_simulated_figures_are_those_of_one_worker(self) -> None:
        line = "speedmatrix run --simulate --contexts 1k --concurrency 5 --duration 1 --warmup 0 --max-tokens 64"
        self.call(f"{line} --output one.json")
        out, _ = self.call(f"{line} --output three.json --workers 3")
        self.assertEqual(self.result("three.json")["decode"], self.result("one.json")["decode"])
        self.assertEqual(self.result("three.json")["run"]["workers"], 3)
        self.assertRegex(out, r"Workers +3")

    def test_ctrl_c_keeps_the_finished_row_and_any_number_of_workers_resumes(self) -> None:
        server = self.serve()
        server.held_prompts = range(900, 1100)
        line = f"speedmatrix run --url {server.url} {QUICK} --contexts 256,1k --concurrency 4 --request-count 8"
        run = self.start(f"{line} --output r.json --workers 3")
        self.wait_until(lambda: server.held)
        run.send_signal(signal.SIGINT)
        self.finish(run, 130)
        self.assertEqual(self.statuses(), ["valid", "not_run"])

        server.held_prompts = range(0)
        self.call(f"{line} --output r.json --workers 2 --resume")
        self.assertEqual([cell["output_tokens"] for cell in self.result()["decode"]], [8 * 50, 8 * 50])

    def test_too_few_open_files_for_the_workers_is_a_plain_refusal(self) -> None:
        def lower_limit() -> None:
            resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

        line = f"speedmatrix run --url {self.serve().url} {QUICK} --workers 30"
        self.assertIn("lower --workers", self.refusal(line, preexec_fn=lower_limit))

    def test_a_bad_number_is_refused(self) -> None:
        for number in ("0", "257", "two"):
            self.assertIn("from 1 to 256", self.refusal(f"speedmatrix run --simulate --workers {number}"))
