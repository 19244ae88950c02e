"""Help, versions, and the one line that a mistake gets."""

from __future__ import annotations

import json
import socket

from harness import QUICK, ProgramTest

COMMANDS = [f"speedmatrix {name}" for name in ("", "run", "report", "compare", "capacity", "simulate", "completion")]
PROGRAMS = [*COMMANDS, "lfm_sweep", "ministral_sweep"]
SMALL = "--simulate --contexts 8k --duration 2 --warmup 0 --max-tokens 64"


class Help(ProgramTest):
    def test_is_short_and_opens_with_examples(self) -> None:
        for program in PROGRAMS:
            with self.subTest(program):
                lines = self.call(f"{program} --help")[0].splitlines()
                self.assertIn("Examples:", lines[:5])
                self.assertLess(len(lines), 40)

    def test_fits_80_columns(self) -> None:
        for program in PROGRAMS:
            for line in self.call(f"{program} --help-all")[0].splitlines():
                self.assertLess(len(line), 80, line)

    def test_version(self) -> None:
        for program in PROGRAMS:
            self.assertRegex(self.call(f"{program} --version")[0], r"^speedmatrix \d+\.\d+\.\d+\n$")


class Mistakes(ProgramTest):
    def test_bad_usage_exits_2(self) -> None:
        for line, message in {
            "speedmatrix": "start with a command",
            "speedmatrix measure": "start with a command",
            "speedmatrix run": "--url",
            "speedmatrix run --simulate --duration 0": "duration",
            "speedmatrix run --simulate --extra-body [1]": "JSON object",
            "speedmatrix run --simulate --profile gpt": "--profile",
            "speedmatrix run --simulate --prompts missing.txt": "missing.txt",
            "speedmatrix run --url ftp://127.0.0.1": "http",
            "speedmatrix report": "FILE is required",
            "speedmatrix report missing.json": "No such file",
            "speedmatrix report /dev/zero": "larger than",
            "speedmatrix compare a.json": "CANDIDATE is required",
            "speedmatrix capacity": "--config",
            "lfm_sweep --bogus": "unknown flag --bogus",
        }.items():
            with self.subTest(line):
                self.assertIn(message, self.refusal(line))
        self.assertEqual(self.files(), [])

    def test_an_unreachable_server_exits_1(self) -> None:
        with socket.socket() as ours:  # Bound, so that the port is nobody else's, but not listening.
            ours.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{ours.getsockname()[1]}"
            self.assertIn(address, self.refusal(f"speedmatrix run --url {address}", 1))
        self.assertEqual(self.files(), [])


class Commands(ProgramTest):
    def test_llm_inference_benchs_habits_work(self) -> None:
        server = self.serve()
        _, err = self.call(
            f"speedmatrix run --host 127.0.0.1 --port {server.server_port} {QUICK} --display-mode plain "
            "--no-hw-monitor --no-resume --prefill-duration 5 --output r.json"
        )
        self.assertIn("--prefill-duration of llm-inference-bench has no effect", err)
        self.assertEqual(self.statuses(), ["valid", "valid"])

    def test_each_load_runs_and_can_be_reported_compared_and_resumed(self) -> None:
        for flags, modes in {
            "--concurrency 2 --prefix distinct": {"sustained"},
            "--concurrency 2 --request-count 4": {"burst"},
            "--concurrency 2 --run-burst": {"sustained", "burst"},
            "--rate 2,4": {"open_loop"},
            "--concurrency 8 --slo tps=100 --search": {"sustained"},
            "--prefill-only": set(),
        }.items():
            with self.subTest(flags):
                run = f"speedmatrix run {SMALL} {flags} --output r.json"
                page, _ = self.call(f"{run} --overwrite")
                cells = self.result()["decode"]
                self.assertEqual({cell["mode"] for cell in cells}, modes)
                self.assertEqual(self.call("speedmatrix report r.json")[0], page)
                self.call("speedmatrix compare r.json r.json --max-regression 1%")
                self.call(f"{run} --resume")
                self.assertEqual(self.result()["decode"], cells)

    def test_the_users_prompts_and_fields_reach_the_server(self) -> None:
        server = self.serve()
        (self.folder / "p.jsonl").write_bytes(b'\xef\xbb\xbf{"messages":[{"role":"user","content":"Tell me"}]}\r\n')
        self.call(
            f"speedmatrix run --url {server.url} --concurrency 1 --request-count 1 --max-tokens 20 --skip-prefill "
            """--prompts p.jsonl --temperature 0.5 --extra-body '{"top_k":3}' --header 'X-Team: blue'"""
        )
        last = server.completions[-1]
        self.assertIn("Tell me", last["messages"][0]["content"])
        self.assertEqual((last["temperature"], last["top_k"]), (0.5, 3))
        self.assertEqual(server.headers_seen[-1]["X-Team"], "blue")

    def test_geometry_gives_a_budget_where_the_server_has_none(self) -> None:
        config = {"num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8, "hidden_size": 4096}
        (self.folder / "config.json").write_text(json.dumps({**config, "model_type": "llama"}))
        out, _ = self.call(
            f"speedmatrix run --url {self.serve().url} --dry-run --config config.json --gpu-memory 20GiB "
            "--memory-fraction 1 --weights 16GiB"
        )
        self.assertIn("KV budget 32,768 (geometry)", out)  # 4 GiB at 128 KiB a token.

    def test_wait_outlasts_a_loading_server(self) -> None:
        server = self.serve(loading=True)
        self.assertIn("Loading model", self.refusal(f"speedmatrix run --url {server.url}", 1))
        server.headers_seen.clear()
        run = self.start(f"speedmatrix run --url {server.url} --wait --dry-run")
        self.wait_until(lambda: server.headers_seen)
        server.loading = False
        self.assertIn("toy", self.finish(run)[0])
