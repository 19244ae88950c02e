"""The user's own prompts, from the file to the plan and the result."""

from __future__ import annotations

import json

from harness import ProgramTest

RUN = (
    "speedmatrix run --simulate --profile ministral --concurrency 1,2 --request-count 4 --max-tokens 20 --skip-prefill"
)


class Prompts(ProgramTest):
    def plan(self, flags: str) -> str:
        return " ".join("".join(self.call(f"{RUN} --dry-run {flags}")).split())

    def write_chats(self, prompts: list[str]) -> None:
        lines = [json.dumps({"id": number, "prompt": prompt}) for number, prompt in enumerate(prompts)]
        (self.folder / "chats.jsonl").write_text("\n".join(lines), encoding="utf-8")

    def test_the_plan_says_what_is_sent(self) -> None:
        self.write_chats(["One", "Two"])
        plan = self.plan("--prompts chats.jsonl")
        self.assertIn("each with the next conversation of chats.jsonl", plan)
        self.assertIn('not sent: "id"', plan)
        self.assertNotIn("shared prompt", plan)
        (self.folder / "book.txt").write_text("Some words.", encoding="utf-8")
        self.assertIn("one shared prompt per context, cut from the text of book.txt", self.plan("--prompts book.txt"))

    def test_cells_find_their_lines_cold(self) -> None:
        self.write_chats([f"Question {number}: " + "why is that so? " * 100 for number in range(50)])
        self.call(f"{RUN} --prompts chats.jsonl --output r.json")
        result = self.result()
        self.assertEqual(result["run"]["conversations_sent"], 8)
        self.assertFalse(result["run"]["ttft_cached"])
        for cell in result["decode"]:
            self.assertEqual((cell["status"], cell["warnings"]), ("valid", []))
            self.assertLess(cell["cache_hit_share"] or 0, 0.05)

    def test_a_trace_is_refused(self) -> None:
        (self.folder / "t.csv").write_text("TIMESTAMP,ContextTokens,GeneratedTokens\n0.5,480,10\n", encoding="utf-8")
        self.assertIn("looks like a trace", self.refusal(f"{RUN} --prompts t.csv"))
