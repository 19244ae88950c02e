"""The summary: the default on a terminal, and the way from it to the full page."""

import contextlib
import os
import shlex

from harness import ProgramTest

RUN = "speedmatrix run --simulate --contexts 1k --concurrency 1,2 --duration 2 --skip-prefill"


class SummaryTest(ProgramTest):
    def on_terminal(self, line: str) -> str:
        """What a command shows where only its standard output is a terminal."""
        controller, terminal = os.openpty()
        self.addCleanup(os.close, controller)
        run = self.start(line, stdout=terminal)
        os.close(terminal)
        text = b""
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO.
            while block := os.read(controller, 65536):
                text += block
        self.finish(run)
        return text.decode().replace("\r\n", "\n")

    def test_a_terminal_gets_the_summary_and_a_pipe_the_text(self) -> None:
        summary = self.on_terminal(f"{RUN} --output r.json")
        self.assertTrue(summary.startswith("SIMULATED"))
        self.assertIn("The server peaks at", summary)
        self.assertNotIn("All measurements", summary)
        self.assertEqual(self.on_terminal("speedmatrix report r.json"), summary)
        self.assertEqual(self.call("speedmatrix report r.json --format summary")[0], summary)
        self.assertIn("All measurements", self.call("speedmatrix report r.json")[0])
        self.assertIn("All measurements", self.on_terminal("speedmatrix report r.json --format text"))

    def test_a_file_gets_the_text_even_from_a_terminal(self) -> None:
        self.call(f"{RUN} --output r.json")
        self.on_terminal("speedmatrix report r.json --output page.txt")
        self.assertIn("All measurements", (self.folder / "page.txt").read_text(encoding="utf-8"))

    def test_a_dry_run_on_a_terminal_shows_the_plan(self) -> None:
        self.assertTrue(self.on_terminal(f"{RUN} --dry-run").startswith("Plan"))

    def test_its_last_line_draws_the_page(self) -> None:
        name = "my run's $HOME; (1).json"
        summary = self.call(f"{RUN} --format summary --output {shlex.quote(name)}")[0]
        self.call(summary.splitlines()[-1].strip())
        self.assertIn("<!doctype html>", (self.folder / "page.html").read_text(encoding="utf-8"))

    def test_it_names_no_file_where_none_was_kept(self) -> None:
        self.assertNotIn("speedmatrix report", self.call(f"{RUN} --format summary")[0])
