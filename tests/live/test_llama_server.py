"""Discovery, counts, keys and faults on a real llama-server."""

from __future__ import annotations

import os
import signal
import subprocess

from servers import LiveTest, warnings

BURST = "--contexts 128 --skip-prefill --concurrency 2 --request-count 2 --max-tokens 6"


class LlamaServerTest(LiveTest):
    def test_a_sweep_holds_valid_and_skipped_cells(self) -> None:
        flags = "--contexts 128,640,2k --concurrency 1,4,8 --max-tokens 128 --duration 2 --warmup 0.1"
        result = self.clean_sweep(self.llama(), flags)
        found = [result["engine"][key] for key in ("name", "model_length", "kv_budget", "running_limit", "speculation")]
        self.assertEqual(found, ["llama.cpp", 1024, 4096, 4, "off"])
        rows = ["valid valid not_run", "valid valid over_capacity", "not_run over_capacity over_capacity"]
        self.assertEqual(self.statuses(), " ".join(rows).split())

        points = [point for point in result["prefill"] if point["status"] == "valid"]
        self.assertEqual([point["context"] for point in points], [128, 640, 960])
        self.assertEqual(points[-1]["prompt_tokens"], self.counter("n_tokens_max"))
        cells = [cell for cell in result["decode"] if cell["status"] == "valid"]
        for row in points + cells:
            self.assertAlmostEqual(row["prompt_tokens"], row["context"], delta=8)
            self.assertNotIn("estimated_tokens", warnings(row))
        for cell in cells:
            self.assertEqual(cell["total_tokens_per_second"], cell["output_tokens"] / 2)
            self.assertGreater(cell["cache_hit_share"], 0.9)  # Every slot was warmed.
        self.assertEqual(self.counter("requests_processing"), 0)

    def test_counts_agree_with_the_servers_counters(self) -> None:
        url = self.llama()
        flags = (
            """--contexts 200 --skip-prefill --concurrency 2 --max-tokens 40 --extra-body '{"cache_prompt":false}'"""
        )
        totals = []
        for requests in (2, 7):
            cell = self.sweep(url, f"{flags} --request-count {requests}")["decode"][0]
            self.assertEqual((cell["completed_requests"], cell["output_tokens"]), (requests, requests * 40))
            totals.append((self.counter("tokens_predicted_total"), self.counter("prompt_tokens_total")))
        # Both runs send the same probes, so the second differs from the first by five requests.
        extra = [both - 2 * first for first, both in zip(*totals, strict=True)]
        self.assertEqual(extra, [5 * 40, 5 * cell["prompt_tokens"]])

    def test_a_wrong_key_is_one_message_and_the_right_one_is_never_shown(self) -> None:
        url = self.llama("-c 4096 -np 4 --api-key sk-right-key")
        for flags in ("", "--api-key sk-wrong-key", "--api-key sk-wrong-key --dry-run"):
            message = self.refusal(f"speedmatrix run --url {url} {BURST} {flags}", 1)
            self.assertIn("API key", message)
            self.assertNotIn("sk-wrong-key", message)
        self.assertEqual(self.files(), [])

        self.environment["OPENAI_API_KEY"] = "sk-right-key"
        out, err = self.call(f"speedmatrix run --url {url} {BURST} --output r.json")
        self.assertEqual(self.statuses(), ["valid"])
        self.assertNotIn("sk-right-key", out + err + str(self.result()))

    def test_a_unified_pool_that_fills_is_over_capacity(self) -> None:
        url = self.llama("-c 1024 -np 4 --kv-unified")
        flags = "--contexts 400,512 --skip-prefill --concurrency 1,4 --max-tokens 300 --request-count 4"
        result = self.sweep(url, flags)
        self.assertEqual(result["engine"]["kv_budget"], 4096)  # It doesn't say that its slots share 1,024.
        self.assertEqual(result["engine"]["kv_budget_source"], "estimate")
        self.assertEqual(self.statuses(), ["valid", "over_capacity"] * 2)
        self.assertIn("The KV cache was full", result["decode"][1]["reason"])
        self.assertIn("Not tried", result["decode"][3]["reason"])
        self.assertIsNone(result["decode"][1]["total_tokens_per_second"])

    def test_speculation_is_seen_and_its_tokens_are_counted_once(self) -> None:
        draft = f"-md {os.environ['TINY_GGUF']} --spec-type draft-simple --spec-draft-p-min 0 -td 1 -tbd 1"
        flags = "--contexts 128 --skip-prefill --concurrency 1 --request-count 2 --max-tokens 200 --temperature 0"
        result = self.clean_sweep(self.llama(f"-c 1024 -np 1 {draft}"), flags)
        self.assertEqual(result["engine"]["speculation"], "on")
        self.assertEqual(result["decode"][0]["output_tokens"], 400)
        self.assertIsNone(result["decode"][0]["server_tokens_per_second"])  # It counts steps, which are not tokens.

    def start_endless_cell(self) -> subprocess.Popen[str]:
        flags = "--contexts 128 --skip-prefill --concurrency 2,4 --max-tokens 50 --duration 600 --output r.json"
        run = self.start(f"speedmatrix run --url {self.llama()} {flags}")
        self.wait_until(lambda: self.counter("tokens_predicted_total") > 100)
        return run

    def test_ctrl_c_leaves_the_server_idle(self) -> None:
        run = self.start_endless_cell()
        run.send_signal(signal.SIGINT)
        self.finish(run, 130)
        self.assertEqual(self.statuses(), ["not_run", "not_run"])
        self.wait_until(lambda: self.counter("requests_processing") == 0)

    def test_a_killed_server_fails_its_cell_and_ends_the_sweep(self) -> None:
        run = self.start_endless_cell()
        self.server.kill()
        self.finish(run, 1)
        self.assertEqual(self.statuses(), ["failed", "not_run"])
        self.assertEqual(self.result()["run"]["outcome"], "server_lost")
