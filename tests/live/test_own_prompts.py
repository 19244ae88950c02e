"""The user's conversations on a real llama-server, which reports what it had cached."""

from __future__ import annotations

import json

from servers import LiveTest, warnings


class OwnPrompts(LiveTest):
    def test_lines_are_cold_and_one_that_is_too_long_is_skipped(self) -> None:
        prompts = [
            f"{number} is the number. " + "Tell me more. " * (400 if number == 2 else 20) for number in range(40)
        ]
        lines = [json.dumps({"system": "Be brief.", "prompt": prompt, "max_tokens": 8}) for prompt in prompts]
        (self.folder / "chats.jsonl").write_text("\n".join(lines), encoding="utf-8")
        result = self.sweep(self.llama(), "--prompts chats.jsonl --concurrency 1,2 --request-count 4")

        self.assertEqual(result["prefill"][0]["status"], "valid")
        self.assertEqual([cell["skipped_requests"] for cell in result["decode"]], [1, 0])
        self.assertEqual([cell["output_tokens"] for cell in result["decode"]], [3 * 8, 4 * 8])
        self.assertIn("line 3 of chats.jsonl", " ".join(result["run"]["notes"]))
        for cell in result["decode"]:
            self.assertFalse({"reused_prompts", "prompt_length"} & set(warnings(cell)))
            self.assertAlmostEqual(cell["prompt_tokens"], cell["context"], delta=2)
            self.assertLess(cell["cache_hit_share"], 0.5)
