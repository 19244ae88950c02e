"""--requests-output: its lines, its rules on existing files, and what a full disk costs."""

from __future__ import annotations

import json
import resource
import shutil
import signal
import subprocess
from collections import Counter
from typing import Any

from harness import BIN, QUICK, ProgramTest

KEYS = """mode context concurrency request_rate speed_up injected_tokens stream conversation turn round replica warmup
injected due_s sent_s first_token_s last_token_s ttft_ms longest_gap_ms prompt_tokens cached_tokens max_tokens
output_tokens window_tokens outcome finish_reason error simulated"""
SIMULATED = "speedmatrix run --simulate --contexts 1k --concurrency 1,4 --duration 2 --warmup 0.5 --max-tokens 100"
FILES = "--output r.json --requests-output q.jsonl"


def row_of(record: Any) -> tuple[Any, ...]:
    return tuple(record[key] for key in ("mode", "context", "concurrency", "request_rate"))


class RequestsOutputTest(ProgramTest):
    def text(self) -> str:
        return (self.folder / "q.jsonl").read_text(encoding="utf-8")

    def records(self) -> list[Any]:
        return [json.loads(line) for line in self.text().splitlines()]

    def assert_cells_add_up(self, cells: list[Any]) -> None:
        tokens: Counter[tuple[Any, ...]] = Counter()
        for record in self.records():
            if record["mode"] != "prefill":
                tokens[row_of(record)] += record["window_tokens"]
        self.assertEqual(tokens, {row_of(cell): cell["output_tokens"] for cell in cells})

    def test_every_mode_has_lines_with_every_key_that_add_up_to_its_cells(self) -> None:
        simulated = SIMULATED.replace("--concurrency 1,4", "")
        for flags in ("--concurrency 1,4 --run-burst", "--rate 2.5,0.3333333333333333 --duration 7"):
            self.call(f"{simulated} {flags} {FILES} --overwrite")
            result = self.result()
            self.assert_cells_add_up(result["decode"])
            records = self.records()
            self.assertEqual({tuple(record) for record in records}, {tuple(KEYS.split())})
            self.assertTrue(all(record["simulated"] for record in records))
            points = [(r["context"], r["sent_s"], r["ttft_ms"]) for r in records if r["mode"] == "prefill"]
            self.assertEqual(points, [(point["context"], 0, point["ttft_ms"]) for point in result["prefill"]])
            self.assertLess(records[1]["due_s"], 0)

    def test_an_existing_file_is_kept_unless_it_is_to_be_replaced(self) -> None:
        (self.folder / "q.jsonl").write_text("mine\n")
        self.assertIn("'q.jsonl' already exists; add --resume", self.refusal(f"{SIMULATED} {FILES}"))
        self.assertIn("the result that it belongs to does not", self.refusal(f"{SIMULATED} {FILES} --resume"))
        self.call(f"{SIMULATED} {FILES} --dry-run --overwrite")
        self.assertEqual((self.files(), self.text()), (["q.jsonl"], "mine\n"))
        self.call(f"{SIMULATED} --output r.json")
        self.assertIn("line 1 is no request of this run", self.refusal(f"{SIMULATED} {FILES} --resume"))
        self.assertEqual(self.text(), "mine\n")
        self.call(f"{SIMULATED} {FILES} --overwrite")
        self.assert_cells_add_up(self.result()["decode"])

    def test_a_name_that_cannot_be_used_is_refused_before_any_load(self) -> None:
        (self.folder / "link").symlink_to("r.json")
        causes = {"no/q": "No such file", ".": "Is a directory", "-": "standard output", "./r.json": "different files"}
        for name, cause in {**causes, "link": "different files"}.items():
            self.assertIn(cause, self.refusal(f"{SIMULATED} --output r.json --requests-output {name}"))
        self.assertEqual(self.files(), ["link"])

    def test_standard_output_is_refused_as_a_pipe_too(self) -> None:
        for name in ("/dev/stdout", "/dev/fd/1"):
            self.assertIn("can't be standard output", self.refusal(f"{SIMULATED} --requests-output {name}"))
        self.call(f"{SIMULATED} --requests-output /dev/null", stdout=subprocess.DEVNULL)

    def test_resuming_gives_the_file_of_an_unbroken_run(self) -> None:
        self.call(f"{SIMULATED} {FILES}")
        whole = self.text()
        killed = self.result()
        for unmeasured in (killed["decode"][1], killed["prefill"][-1]):
            unmeasured.update(status="not_run", pending=True)
        killed["decode"][0].update(status="failed")
        # As a kill leaves it, and then as an editor saves it.
        for text in (whole[:-100], "\ufeff" + whole.replace("\n", "\r\n").rstrip()):
            (self.folder / "r.json").write_text(json.dumps(killed))
            (self.folder / "q.jsonl").write_text(text, encoding="utf-8", newline="")
            self.call(f"{SIMULATED} {FILES} --resume")
            self.assertCountEqual(self.text().lstrip("\ufeff").splitlines(), whole.splitlines())

    def test_resuming_rounds_keeps_the_finished_ones_and_writes_no_line_twice(self) -> None:
        run = f"speedmatrix run --simulate {QUICK} {FILES}"
        self.call(f"{run} --repeat 2")
        killed = self.result()
        self.assertIn("[6/6] after round 3", self.call(f"{run} --repeat 3 --overwrite")[1])
        whole = [(record["concurrency"], record["round"]) for record in self.records()]
        # The lines of the third round are on the disk, and its rows are not.
        (self.folder / "r.json").write_text(json.dumps(killed))
        self.assertIn("[2/2] after round 3", self.call(f"{run} --repeat 3 --resume")[1])
        self.assertEqual([(record["concurrency"], record["round"]) for record in self.records()], whole)
        tokens = [0, 0, 0]
        for record in self.records():
            tokens[record["round"]] += record["window_tokens"] if record["concurrency"] == 1 else 0
        self.assertEqual(tokens, [each["output_tokens"] for each in self.result()["decode"][0]["rounds"]])
        self.assertIn("number of repeats was", self.refusal(f"{run} --resume"))

    def test_resuming_a_search_of_any_load_drops_the_lines_of_the_cell_under_way(self) -> None:
        for load in ("--rate 4", "--turns 2 --turn-tokens 16 --concurrency 1"):
            run = f"speedmatrix run --simulate --contexts 256 --skip-prefill --duration 2 --max-tokens 20 {load}"
            run += f" --slo ttft=5s --search {FILES}"
            self.call(f"{run} --overwrite")
            count = len(self.records())
            (self.folder / "r.json").write_text(json.dumps({**self.result(), "decode": []}))
            self.call(f"{run} --resume")
            self.assertEqual(len(self.records()), count)

    def test_resuming_never_drops_or_adopts_the_lines_of_another_run(self) -> None:
        search = f"{SIMULATED} --slo ttft=1s --search {FILES}"
        self.call(search)
        ours = self.text()
        last = self.records()[-1]
        others = {
            '{"my":"precious"}': "is no request of this run",
            ours.replace("\n", "\r"): "is no request of this run",
            json.dumps({**last, "context": 77}): "is no request of this run",
            json.dumps({**next(r for r in self.records() if r["concurrency"] == 2), "window_tokens": 5}): "another run",
        }
        for line, cause in others.items():
            (self.folder / "q.jsonl").write_bytes((ours + line).encode())
            self.assertIn(cause, self.refusal(f"{search} --resume"))
            self.assertEqual((self.folder / "q.jsonl").read_bytes().decode(), ours + line)

    def test_an_interrupted_cell_keeps_its_lines(self) -> None:
        server = self.serve()
        run = self.start(f"speedmatrix run --url {server.url} {QUICK} --duration 600 {FILES}")
        self.wait_until(lambda: sum(body["max_tokens"] == 50 for body in server.completions) >= 3)
        run.send_signal(signal.SIGINT)
        self.finish(run, 130)
        self.assertEqual(self.statuses(), ["not_run", "not_run"])
        self.assertEqual([record["outcome"] for record in self.records()][:2], ["finished", "finished"])

    def test_a_full_disk_costs_no_result(self) -> None:
        out, err = self.call(f"{SIMULATED} --output r.json --requests-output /dev/full", 1)
        self.assertIn("The requests of 4 rows are missing: can't write '/dev/full': No space left on device.", err)
        self.assertEqual(err.count("warning: can't write"), 1)
        self.assertIn("Sustained decode", out)
        self.assertEqual((self.statuses(), self.result()["run"]["outcome"]), (["valid", "valid"], "finished"))

    def test_lines_give_way_to_the_result_on_a_small_disk(self) -> None:
        def on_disk_of(kib: int, line: str) -> subprocess.CompletedProcess[str]:
            """In a mount namespace of its own, which ends with it."""
            script = f"mount -t tmpfs -o size={kib}k none disk && cd disk && {line}"
            return subprocess.run(
                ["unshare", "-rm", "sh", "-c", script], cwd=self.folder, capture_output=True, text=True
            )

        (self.folder / "disk").mkdir()
        if not shutil.which("unshare") or on_disk_of(4, "true").returncode != 0:
            self.skipTest("needs to mount a small file system")
        sweep = f"{SIMULATED} --concurrency 1,2,3,4 --skip-prefill {FILES}"
        self.call(sweep)
        result_kib, lines_kib = (-(-(self.folder / name).stat().st_size // 4096) * 4 for name in ("r.json", "q.jsonl"))
        # Room for both files, but not for the result's next version beside them.
        run = on_disk_of(result_kib + max(lines_kib, result_kib) + 4, f"{BIN}/{sweep}; cp r.json q.jsonl ..")
        self.assertIn("the result file needed their room", run.stderr)
        self.assertNotIn("not up to date", run.stderr)
        self.assertEqual((self.statuses(), self.result()["run"]["outcome"]), (["valid"] * 4, "finished"))
        kept = {row_of(record) for record in self.records()}
        self.assert_cells_add_up([cell for cell in self.result()["decode"] if row_of(cell) in kept])

    def test_a_row_that_does_not_fit_is_left_out_whole(self) -> None:
        def limit_files() -> None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

        _, err = self.call(f"{SIMULATED} --concurrency 1,32 {FILES}", 1, preexec_fn=limit_files)
        self.assertIn("The requests of 1 row are missing: can't write 'q.jsonl': File too large.", err)
        self.assertEqual(self.statuses(), ["valid", "valid"])
        self.assert_cells_add_up(self.result()["decode"][:1])
