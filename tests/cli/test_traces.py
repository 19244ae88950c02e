"""--trace: its file, folder or pipe, and the flags that go with it."""

from __future__ import annotations

import json
import subprocess

from harness import ProgramTest

RUN = "speedmatrix run --simulate"
TABLE = "time_s,input_tokens,output_tokens\n100,50,5\n110,60,6\n111,0,0\n120,70,7\n150,80,8\n"


class TraceTest(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        (self.folder / "calls").mkdir()
        (self.folder / "calls/a.csv").write_text(TABLE)

    def test_a_part_is_replayed_and_its_records_are_a_trace_too(self) -> None:
        part = "--trace-start 10 --duration 30 --max-in-flight 7"
        self.call(f"lfm_sweep --trace calls/a.csv {part} --output r.json --requests-output q.jsonl")
        self.assertEqual([cell["mode"] for cell in self.result()["decode"]], ["trace"])
        self.assertEqual(self.result()["run"]["settings"]["trace"]["max_in_flight"], 7)
        again = json.loads(self.call(f"{RUN} --trace q.jsonl --dry-run --format json")[0])
        for described in self.result()["run"]["trace"], again["run"]["trace"]:
            figures = [described[key] for key in ("requests", "span_seconds", "without_tokens", "output_tokens_p99")]
            self.assertEqual(figures, [3, 10, 1, 7])

    def test_a_trace_without_prefixes_says_why_its_ideal_hit_rate_is_zero(self) -> None:
        self.call(f"{RUN} --trace calls/a.csv --output r.json")
        self.assertEqual(self.result()["decode"][0]["ideal_cache_hit_share"], 0)
        self.assertIn("ideal cache hit rate is 0%", str(self.result()["run"]["notes"]))
        self.assertNotRegex(self.call("speedmatrix report r.json")[0], "Ideal hits +not known")

    def test_a_folder_and_a_pipe_are_read(self) -> None:
        (self.folder / "calls/b.csv").write_text(TABLE)
        (self.folder / "calls/README.md").write_text("Last week's calls.")
        out, _ = self.call(f"{RUN} --trace calls/ --dry-run --format json")
        self.assertEqual(json.loads(out)["run"]["trace"]["requests"], 10)
        piped = self.start(f"{RUN} --trace - --dry-run --format json", stdin=subprocess.PIPE)
        self.assertEqual(json.loads(piped.communicate(TABLE)[0])["run"]["trace"]["requests"], 5)

    def test_no_output_replaces_the_trace(self) -> None:
        (self.folder / "link").symlink_to("calls/a.csv")
        for trace in "calls", "calls/a.csv":
            for flag in "--output", "--requests-output":
                self.assertIn("--trace", self.refusal(f"{RUN} --trace {trace} {flag} link --overwrite"))
        self.assertEqual((self.folder / "calls/a.csv").read_text(), TABLE)

    def test_refusals_name_the_remedy(self) -> None:
        self.assertIn("No such file", self.refusal(f"{RUN} --trace nothing.csv"))
        self.assertIn("Replay it with --trace", self.refusal(f"{RUN} --prompts calls/a.csv"))
        self.assertIn("requires --rate or --trace", self.refusal(f"{RUN} --max-in-flight 3"))
