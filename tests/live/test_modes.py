"""Every kind of load on a real llama-server, each then reported, compared and resumed."""

from __future__ import annotations

import json
from typing import Any

from servers import LiveTest, clean_run

# Replies this short are never taken for buffered ones, however late a busy machine reads them.
SHORT = "--skip-prefill --max-tokens 6"
FORMATS = ("text", "markdown", "csv", "html", "json")


class ModesTest(LiveTest):
    def measure(self, flags: str) -> list[Any]:
        """The cells of a run, once its file has passed through every other command."""
        run = f"speedmatrix run --url {self.llama()} {SHORT} {flags}"
        page, _ = clean_run(lambda: self.call(f"{run} --output r.json --overwrite"), self.result)
        result = self.result()
        reports = {name: self.call(f"speedmatrix report r.json --format {name}")[0] for name in FORMATS}
        self.assertEqual(reports["text"], page)
        self.assertEqual(json.loads(reports["json"]), result)
        self.assertEqual(len(reports["csv"].splitlines()), 1 + len(result["decode"]))
        self.check_resume(run)
        self.call("speedmatrix compare r.json r.json --max-regression 1%")
        self.assertIn("%", self.call("speedmatrix compare r.json resumed.json")[0])
        return list(result["decode"])

    def check_resume(self, run: str) -> None:
        """Takes the last figure out of the file, as if the run had been killed before it."""
        cut = self.result()
        last = max(index for index, cell in enumerate(cut["decode"]) if cell["status"] == "valid")
        name = {key: cut["decode"][last][key] for key in ("context", "concurrency", "mode", "request_rate")}
        cut["decode"][last] = {**name, "status": "not_run", "reason": "Killed.", "pending": True}
        cut["run"]["outcome"] = "unfinished"
        (self.folder / "resumed.json").write_text(json.dumps(cut))
        self.call(f"{run} --output resumed.json --resume")
        self.assertEqual(self.statuses("resumed.json"), self.statuses())
        self.assertEqual(self.result("resumed.json")["decode"][:last], self.result()["decode"][:last])

    def test_distinct_prompts_are_each_warmed(self) -> None:
        for cell in self.measure("--contexts 300 --concurrency 1,4 --prefix distinct --request-count 4"):
            self.assertAlmostEqual(cell["prompt_tokens"], 300, delta=8)
            self.assertGreater(cell["cache_hit_share"], 0.9)

    def test_own_text_is_cut_to_each_context(self) -> None:
        text = "".join(f"Line {number} of the story, in the café.\r\n" for number in range(40))
        (self.folder / "story.txt").write_text(text, encoding="utf-8-sig", newline="")
        short, longer, too_long = self.measure(
            "--prompts story.txt --contexts 100,300,1000 --concurrency 2 --request-count 2"
        )
        self.assertAlmostEqual(short["prompt_tokens"], 100, delta=8)
        self.assertAlmostEqual(longer["prompt_tokens"], 300, delta=8)
        self.assertIn("The prompt file has", too_long["reason"])

    def test_conversations_go_as_they_are(self) -> None:
        texts = (f"{number:02} " + "Why? " * times for number, times in enumerate((1, 30, 90) * 11))
        chats = [{"messages": [{"role": "user", "content": text}]} for text in texts]
        (self.folder / "chats.jsonl").write_text("\n".join(map(json.dumps, chats)))
        for cell in self.measure("--prompts chats.jsonl --concurrency 1,3 --request-count 3"):
            self.assertEqual(cell["prompt_tokens"], cell["context"])  # The median, from usage and from /tokenize.
            self.assertEqual(cell["output_tokens"], 3 * 6)

    def test_a_burst_leaves_its_warm_up_out(self) -> None:
        for cell in self.measure("--contexts 128 --concurrency 1,4 --request-count 9 --warmup-request-count 4"):
            self.assertEqual((cell["mode"], cell["completed_requests"], cell["output_tokens"]), ("burst", 9, 9 * 6))

    def test_an_open_loop_never_passes_its_rate(self) -> None:
        cells = self.measure("--contexts 128 --rate 2,5 --arrival constant --warmup 0 --duration 2")
        self.assertEqual([(cell["mode"], cell["request_rate"]) for cell in cells], [("open_loop", 2), ("open_loop", 5)])
        for cell in cells:
            self.assertGreater(cell["output_tokens"], 0)
            self.assertLessEqual(cell["output_tokens"], cell["request_rate"] * 2 * 6)

    def test_a_search_ends_at_the_running_limit(self) -> None:
        cells = self.measure("--contexts 128 --concurrency 16 --warmup 0 --duration 2 --slo ttft=5m --search")
        self.assertEqual(
            [(cell["concurrency"], cell["slo_share"]) for cell in cells], [(2, 1), (3, 1), (4, 1), (5, None)]
        )
        self.assertAlmostEqual(cells[2]["goodput_tokens_per_second"], cells[2]["total_tokens_per_second"])

    def test_a_target_that_nothing_meets_has_no_goodput(self) -> None:
        cells = self.measure("--contexts 128 --concurrency 4 --warmup 0 --duration 2 --slo ttft=0.001ms --search")
        figures = [(cell["concurrency"], cell["slo_share"], cell["goodput_tokens_per_second"]) for cell in cells]
        self.assertEqual(figures, [(1, 0, 0), (2, 0, 0)])

    def test_precision_records_the_window_that_it_used(self) -> None:
        (cell,) = self.measure("--contexts 128 --concurrency 2 --warmup 0 --duration 9 --precision 50%")
        rate, seconds = cell["total_tokens_per_second"], cell["measured_seconds"]
        self.assertAlmostEqual(rate * seconds, cell["output_tokens"])
        self.assertGreaterEqual(seconds, 3)
        if seconds < 9:  # On a busy machine the rate may never settle.
            self.assertLess(cell["total_tokens_per_second_interval"]["high"], 1.5 * rate)
