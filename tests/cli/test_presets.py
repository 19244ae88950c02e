"""Flags that stand for others: --workload, and llm-inference-bench's --mixed-*."""

from __future__ import annotations

import json
import re
from typing import Any

from harness import ProgramTest

RUN = "speedmatrix run --simulate --profile ministral"


class Presets(ProgramTest):
    def plan(self, flags: str) -> str:
        return "".join(self.call(f"{RUN} --dry-run {flags}"))

    def test_the_printed_flags_give_the_same_plan(self) -> None:
        for name, own in (("chat", "--think-time 0"), ("rag", "--rate 1"), ("agent", "--shared-prefix 0")):
            plan = self.plan(f"--workload {name} {own}")
            entry = re.search(rf"  Workload +{name}, which stands for\n((?:.*\\\n)*.*\n)", plan)
            assert entry is not None
            self.assertNotIn(own.split()[0], entry[1])
            pasted = " ".join(entry[1].replace("\\\n", "").split())
            self.assertEqual(self.plan(f"{pasted} {own}"), plan.replace(entry[0], ""))

    def test_an_unknown_workload_is_refused_with_the_known_ones(self) -> None:
        self.assertIn("chat, rag, agent", self.refusal(f"{RUN} --workload code"))


class MixedFlags(ProgramTest):
    MIXED = (
        "--mixed-prefill-contexts 4k --mixed-decode-streams 2 --mixed-decode-prompt-tokens 256 "
        "--mixed-decode-max-tokens 400 --mixed-warmup-seconds 3 --mixed-window-seconds 1"
    )

    def converted(self, flags: str) -> Any:
        self.call(f"{RUN} {self.MIXED} {flags} --output r.json")
        return json.loads(self.call("speedmatrix report r.json --format llm-inference-bench")[0])

    def test_the_mixed_test_runs_beside_the_matrix(self) -> None:
        file = self.converted("--contexts 1k --concurrency 1 --duration 2 --skip-prefill")
        self.assertEqual([(row["context_tokens"], row["concurrency"]) for row in file["results"]], [(1024, 1)])
        self.assertEqual(file["metadata"]["mixed_prefill"]["warmup_seconds"], 3)
        row = file["mixed_prefill"]["4096"]
        self.assertEqual((row["status"], row["background"]["streams"]), ("ok", 2))
        self.assertLess(row["bg_tok_s_during"], row["bg_tok_s_before"])

    def test_mixed_only_measures_nothing_else(self) -> None:
        self.assertTrue(self.converted("--mixed-only")["metadata"]["mixed_only"])
        self.assertEqual([cell["mode"] for cell in self.result()["decode"]], ["interference"])

    def test_the_scheduler_flags_are_refused_with_our_equivalent(self) -> None:
        for flags in ("--scheduler arrivals", "--scheduler arrivals --sched-arrival-period 20"):
            self.assertIn("use --interference", self.refusal(f"{RUN} {flags}"))
