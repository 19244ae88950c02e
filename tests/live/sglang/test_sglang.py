"""The two published sweeps and the composed one on a real SGLang, set against what the server itself counted."""

from __future__ import annotations

import re
from typing import Any

from sglang_server import BusyPeriod, SglangTest, clean_run

WARMUP, DURATION, MAX_TOKENS = 1, 5, 4096  # As in composed_sweep.cpp. No reply ends within a cell.
LONGEST_PROBE = 16
# Client and server see a window's edges at slightly different moments, and a busy machine moves them further apart.
TOLERANCE = 0.15


class SweepsTest(SglangTest):
    def decode_counter(self) -> int:
        return self.server.counter("realtime_tokens_total", 'mode="decode"')

    def watch(self, line: str) -> tuple[str, list[BusyPeriod]]:
        """A program's output, and the periods in which the server decoded more than a probe for it."""
        self.wait_until(self.server.is_idle)
        earlier, counted = len(self.server.busy_periods()), self.decode_counter()
        out, _ = self.call(line)
        self.wait_until(self.server.is_idle)
        periods = self.server.busy_periods()[earlier:]
        # So the log is the server's token counter, with a time for each step.
        logged = sum(tokens for period in periods for _, tokens in period.steps)
        self.assertEqual(logged, self.decode_counter() - counted)
        return out, [period for period in periods if period.decoded() > LONGEST_PROBE]

    def check_cells(self, program: str, cells: list[tuple[int, int, float]], periods: list[BusyPeriod]) -> None:
        """Each cell is its context, its concurrency and its total tok/s."""
        # Had a cell's requests still been running when any later one came, both would be in one period.
        self.assertEqual([period.requests for period in periods], [concurrency for _, concurrency, _ in cells])
        for (context, concurrency, rate), period in zip(cells, periods, strict=True):
            self.assertLess(len(period.steps), MAX_TOKENS - 1)  # They were stopped, and did not run out.
            ours, theirs = round(rate * DURATION), period.decoded(WARMUP, WARMUP + DURATION)
            print(f"\n{program} {context} x {concurrency}: {ours} tokens, server {theirs}", end="")
            print(f" ({ours / theirs - 1:+.2%})", end=" ", flush=True)
            self.assertAlmostEqual(ours, theirs, delta=TOLERANCE * theirs)

    def check_published_sweep(self, program: str) -> None:
        axes = f"--contexts 1k,8k --concurrency 1,8,12 --prefill-contexts max --warmup {WARMUP} --duration {DURATION}"
        line = f"{program} --url {self.server.url} {axes} --output r.json --overwrite"
        page, periods = clean_run(lambda: self.watch(line), self.result)
        result = self.result()
        keys = ("name", "version", "served_model", "model_length", "kv_budget", "running_limit", "prompt_cache")
        self.assertEqual([result["engine"][key] for key in keys], ["sglang", "1.0.1", "tiny", 32768, 65536, 8, True])
        self.assertIn("This server differs from the published set-up", page)
        self.assertEqual(self.statuses(), ["valid", "valid", "not_run", "valid", "over_capacity", "over_capacity"])

        points = [(point["context"], point["status"]) for point in result["prefill"]]
        self.assertEqual(points, [(1024, "valid"), (8192, "valid"), (32768 - 64, "valid")])
        cells = [cell for cell in result["decode"] if cell["status"] == "valid"]
        self.check_cells(
            program, [(x["context"], x["concurrency"], x["total_tokens_per_second"]) for x in cells], periods
        )
        for cell, period in zip(cells, periods, strict=True):
            self.assertEqual(cell["prompt_tokens"] * cell["concurrency"], period.prompt_tokens)
            self.assertAlmostEqual(cell["prompt_tokens"], cell["context"], delta=16)

    def test_lfm_sweep(self) -> None:
        self.check_published_sweep("lfm_sweep")

    def test_ministral_sweep(self) -> None:
        self.check_published_sweep("ministral_sweep")

    def test_composed_sweep(self) -> None:
        table, periods = self.watch(f"example_composed_sweep {self.server.url} tiny 65536")
        self.assertRegex(table, r"\n16,384 .* tok/s +Over capacity\n")
        rates = [float(rate.replace(",", "")) for rate in re.findall(r"([\d,.]+) tok/s", table)]
        cells = [(*cell, rate) for cell, rate in zip([(1024, 1), (1024, 4), (16384, 1)], rates, strict=True)]
        self.check_cells("composed_sweep", cells, periods)

    def burst(self, program: str, requests: int) -> tuple[Any, int]:
        """The cell of a run, and all that the server generated in that run."""
        before = self.server.counter("generation_tokens_total")
        flags = f"--contexts 256 --skip-prefill --concurrency 2 --max-tokens 40 --request-count {requests}"
        self.call(f"{program} --url {self.server.url} {flags} --output r.json --overwrite")
        return self.result()["decode"][0], self.server.counter("generation_tokens_total") - before

    def test_a_burst_counts_exactly_what_the_server_counts(self) -> None:
        for program in ("lfm_sweep", "ministral_sweep"):
            (small, few), (large, many) = self.burst(program, 2), self.burst(program, 7)
            self.assertEqual((small["output_tokens"], large["output_tokens"]), (2 * 40, 7 * 40))
            self.assertEqual(many - few, 5 * 40)  # Both runs send the same probes.

    def test_the_servers_rate_in_a_short_burst_is_ours_or_null(self) -> None:
        for max_tokens in (4, 100):
            flags = f"--contexts 1k --skip-prefill --concurrency 2 --request-count 6 --max-tokens {max_tokens}"
            (cell,) = self.clean_sweep(f"speedmatrix run --url {self.server.url} {flags}")["decode"]
            ours, theirs = cell["total_tokens_per_second"], cell["server_tokens_per_second"]
            print(f"\nburst of {max_tokens} tokens: {ours} tok/s, server {theirs}", end=" ", flush=True)
            self.assertAlmostEqual(ours if theirs is None else theirs, ours, delta=TOLERANCE * ours)

    def test_the_longest_prefill_alone_is_one_point(self) -> None:
        result = self.clean_sweep(f"speedmatrix run --url {self.server.url} --prefill-only --prefill-contexts max")
        self.assertEqual([(point["context"], point["status"]) for point in result["prefill"]], [(32768 - 64, "valid")])

    def test_a_cancelled_prefill_has_ended_when_the_sweep_goes_on(self) -> None:
        flags = "--prefill-only --prefill-contexts 32000 --prefill-timeout 0.1 --output r.json"
        self.call(f"speedmatrix run --url {self.server.url} {flags}", 1)
        self.assertEqual(self.result()["prefill"][0]["status"], "failed")
        # The server prefills in turn, so the answer to a later probe shows that it has got past the long prompt.
        log = self.server.log.read_text(errors="replace")
        self.assertRegex(log[log.rindex("POST /abort_request") :], "POST /v1/chat/completions")
        self.wait_until(lambda: self.server.busy_periods()[-1].prompt_tokens < 1000)

    def test_behind_the_router_a_cell_begins_on_an_idle_server(self) -> None:
        flags = "--contexts 256,300 --skip-prefill --concurrency 4 --warmup 0 --duration 2"
        line = f"speedmatrix run --url {self.router()} {flags} --output r.json --overwrite"
        _, periods = clean_run(lambda: self.watch(line), self.result)
        self.assertEqual(self.result()["engine"]["name"], "sglang-router")
        self.assertEqual(self.statuses(), ["valid", "valid"])
        # This router shows no load of this SGLang, so short replies are timed, and may join the end of a period.
        self.assertIn("no request counts", str(self.result()["run"]["notes"]))
        self.assertEqual(len([period for period in periods if period.requests >= 4]), 2)
