"""Conversations on a real llama-server, whose slots each keep one history."""

from __future__ import annotations

from servers import LiveTest, warnings
from traffic import CONVERSATIONS, later_turns


class Conversations(LiveTest):
    def test_later_turns_carry_the_reply_and_find_the_history_cached(self) -> None:
        (cell,) = self.sweep(self.llama(), f"{CONVERSATIONS} --skip-prefill --requests-output r.jsonl")["decode"]
        self.assertEqual((cell["mode"], cell["status"]), ("conversation", "valid"))
        self.assertNotIn("cache_misses", warnings(cell))
        print(f"\nconversations: hit {cell['cache_hit_share']}, ideal {cell['ideal_cache_hit_share']}", end=" ")

        turns = later_turns(self.folder / "r.jsonl")
        self.assertTrue(turns)
        for before, turn in turns:
            self.assertGreater(turn["prompt_tokens"], before["prompt_tokens"] + 40)
            self.assertGreaterEqual(turn["cached_tokens"], before["prompt_tokens"] - 2)
