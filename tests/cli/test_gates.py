"""What a script can rely on: the exit statuses and the data of `compare` and `--require-slo`."""

import csv
import json

from harness import QUICK, ProgramTest


class GatesTest(ProgramTest):
    def save(self, name: str, total: float, label: str = "", ttft: float = 100) -> None:
        cell = {"context": 8192, "concurrency": 4, "status": "valid", "total_tokens_per_second": total, "ttft_ms": ttft}
        cell["total_tokens_per_second_interval"] = {"low": total - 5, "high": total + 5}
        run = {"format_version": 1, "run": {"label": label}, "decode": [cell]}
        (self.folder / name).write_text(json.dumps(run), encoding="utf-8")

    def test_each_verdict_has_its_status(self) -> None:
        for name, total in {"a": 100, "pass": 96, "inconclusive": 92, "regression": 80}.items():
            self.save(name, total)
        for files, status, strict in [("pass", 0, 0), ("pass inconclusive", 0, 3), ("inconclusive regression", 1, 1)]:
            line = f"speedmatrix compare a {files} --max-regression 5 --format json"
            self.assertEqual(json.loads(self.call(line, status)[0])["verdict"], files.split()[-1])
            self.call(f"{line} --strict", strict)
        self.assertIn("--strict needs", self.refusal("speedmatrix compare a pass --strict"))

    def test_latency_has_its_own_threshold(self) -> None:
        self.save("a", 100)
        self.save("b", 100, ttft=350)
        self.call("speedmatrix compare a b --max-regression 5")
        self.call("speedmatrix compare a b --max-latency-regression 300%")
        self.call("speedmatrix compare a b --max-latency-regression 200%", 1)

    def test_files_are_pooled_by_label_wherever_they_stand(self) -> None:
        for name, total, label in [("a1", 99, "old"), ("a2", 101, "old"), ("b", 150, "new, fast")]:
            self.save(name, total, label)
        self.call("speedmatrix compare a1 b --output rows.csv a2")
        (row,) = csv.DictReader((self.folder / "rows.csv").read_text(encoding="utf-8").splitlines())
        self.assertEqual((row["label"], row["change"], row["baseline_repeats"]), ("new, fast", "0.5", "2"))

    def test_a_required_target_decides_the_status(self) -> None:
        run = f"speedmatrix run --simulate {QUICK} --output r.json --overwrite --label tuned"
        self.call(f"{run} --slo ttft=10s --require-slo")
        self.assertEqual((self.result()["run"]["slo_met"], self.result()["run"]["label"]), (True, "tuned"))
        self.call(f"{run} --slo tpot=1ms")
        self.assertEqual([cell["slo_met"] for cell in self.result()["decode"]], [False, False])
        self.assertIn("not met at 256 × 1 (0.0% of", self.call(f"{run} --slo tpot=1ms --require-slo", 1)[1])
        self.assertIn("found no load", self.call(f"{run} --slo tpot=1ms --search --require-slo", 1)[1])
        self.assertIn("256 × 2 (not run)", self.call(f"{run} --slo ttft=10s --running-limit 1 --require-slo", 1)[1])
        self.assertIn("--slo", self.refusal(f"{run} --require-slo"))
