"""Traces, shared prefixes and conversations on a real SGLang: its cache, and its tokenizer's counts."""

from __future__ import annotations

import random
from typing import Any

from sglang_server import SglangTest, traffic, warnings


class TrafficCase(SglangTest):
    def cell(self, flags: str) -> Any:
        files = "--output r.json --requests-output r.jsonl --overwrite"
        self.call(f"speedmatrix run --url {self.server.url} --skip-prefill {flags} {files}")
        (cell,) = self.result()["decode"]
        self.assertEqual(cell["status"], "valid", cell["reason"])
        self.assertNotIn("prompt_length", warnings(cell))
        print(f"\n{flags}: hit {cell['cache_hit_share']}, ideal {cell['ideal_cache_hit_share']}", end=" ", flush=True)
        return cell

    def replay_blocks(self) -> Any:
        ideal = traffic.write_block_trace(self.folder / "blocks.json")
        cell = self.cell("--trace blocks.json")
        self.assertAlmostEqual(cell["ideal_cache_hit_share"], ideal, places=3)
        return cell


class TrafficTest(TrafficCase):
    def assert_reaches_the_ideal(self, cell: Any) -> None:
        self.assertAlmostEqual(cell["cache_hit_share"], cell["ideal_cache_hit_share"], delta=0.05)
        self.assertNotIn("cache_misses", warnings(cell))

    def test_a_block_trace_reaches_the_ideal(self) -> None:
        self.assert_reaches_the_ideal(self.replay_blocks())

    def test_shared_prefixes_reach_the_ideal(self) -> None:
        prompts = "--prompt-lengths 1000..2000 --shared-prefix 768 --prefix-groups 3"
        cell = self.cell(f"{prompts} --concurrency 4 --request-count 16 --max-tokens 4")
        self.assertGreater(cell["ideal_cache_hit_share"], 0.38)
        self.assert_reaches_the_ideal(cell)

    def test_later_turns_find_the_history_cached(self) -> None:
        """A random model's reply seldom tokenizes back to the ids that it made, so only the prompt is sure to hit."""
        self.assertNotIn("cache_misses", warnings(self.cell(traffic.CONVERSATIONS)))
        turns = traffic.later_turns(self.folder / "r.jsonl")
        self.assertTrue(turns)
        for before, turn in turns:
            self.assertGreaterEqual(turn["cached_tokens"], before["prompt_tokens"] - 2)

    def test_drawn_lengths_are_met(self) -> None:
        draws = random.Random(1)
        lengths = [round(50 * 80 ** draws.random()) for _ in range(99)] + [16_000]
        rows = [f"{number / 50},{length},1" for number, length in enumerate(lengths)]
        (self.folder / "t.csv").write_text("\n".join(["time_s,input_tokens,output_tokens", *rows]))
        self.cell("--trace t.csv")
        counts = [record["prompt_tokens"] for record in traffic.read_records(self.folder / "r.jsonl", "trace")]
        errors = [(abs(count - length), length) for count, length in zip(counts, lengths, strict=True)]
        print(f"worst length: off by {max(errors)[0]} in {max(errors)[1]}", end=" ", flush=True)
        self.assertLessEqual(sum(error > max(16, 0.02 * length) for error, length in errors), 1)


class WithoutCacheTest(TrafficCase):
    server_flags = "--enable-cache-report --disable-radix-cache"

    def test_a_block_trace_gets_cache_misses(self) -> None:
        cell = self.replay_blocks()
        self.assertEqual(cell["cache_hit_share"], 0)
        self.assertIn("cache is off", {each["code"]: each["message"] for each in cell["warnings"]}["cache_misses"])
