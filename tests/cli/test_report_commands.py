"""`speedmatrix report` and `speedmatrix compare`: files, formats and exit statuses."""

import json
from pathlib import Path

from harness import QUICK, ProgramTest

LFM = Path(__file__).resolve().parents[2] / "examples/published/lfm.json"


class ReportCommandsTest(ProgramTest):
    def save(self, name: str, speed: float = 1, simulated: bool = False) -> None:
        """The published LFM result, with its first cell's speed scaled."""
        run = json.loads(LFM.read_text(encoding="utf-8"))
        run["simulated"] = simulated
        run["decode"][0]["total_tokens_per_second"] *= speed
        (self.folder / name).write_text(json.dumps(run), encoding="utf-8")

    def test_report_reads_standard_input(self) -> None:
        with LFM.open("rb") as file:
            self.assertIn("1,103.2", self.call("speedmatrix report -", stdin=file)[0])

    def test_the_output_name_implies_the_format(self) -> None:
        self.save("a.json")
        self.assertEqual(self.call("speedmatrix report a.json --output page.html")[0], "")
        self.assertIn("<!doctype html>", (self.folder / "page.html").read_text(encoding="utf-8"))

    def test_a_name_of_a_format_that_we_lack_is_refused(self) -> None:
        self.save("a.json")
        self.assertIn('no format "pdf"', self.refusal("speedmatrix report a.json --output page.pdf"))
        self.assertFalse((self.folder / "page.pdf").exists())

    def test_no_result_is_overwritten(self) -> None:
        self.save("a.json")
        self.save("b.json", speed=0.5)
        (self.folder / "link").symlink_to("a.json")
        before = self.result("a.json")
        self.assertIn("being read", self.refusal("speedmatrix report a.json --output link"))
        self.assertIn("being read", self.refusal("speedmatrix compare b.json a.json --format text --output ./a.json"))
        self.assertIn("already holds a result", self.refusal("speedmatrix report b.json --output a.json"))
        self.assertEqual(self.result("a.json"), before)

    def test_a_bad_file_is_named_with_its_cause(self) -> None:
        (self.folder / "cut.json").write_bytes(LFM.read_bytes()[:3000])
        self.assertIn("cut.json: the file is cut short", self.refusal("speedmatrix report cut.json"))

    def test_only_a_gate_turns_a_slowdown_into_status_1(self) -> None:
        self.save("a.json")
        self.save("b.json", speed=0.9)
        self.assertIn("-10.0%", self.call("speedmatrix compare a.json b.json")[0])
        self.assertIn("PASSED", self.call("speedmatrix compare a.json b.json --max-regression 15%")[0])
        self.assertIn("REGRESSION", self.call("speedmatrix compare a.json b.json --max-regression 5", 1)[0])
        self.assertIn("--max-regression", self.refusal("speedmatrix compare a.json b.json --max-regression much"))

    def test_simulated_against_real_needs_its_flag(self) -> None:
        self.save("a.json")
        self.save("b.json", simulated=True)
        self.assertIn("--allow-simulated", self.refusal("speedmatrix compare a.json b.json"))
        self.assertIn("SIMULATED AGAINST REAL", self.call("speedmatrix compare a.json b.json --allow-simulated")[0])

    def test_request_records_are_told_from_a_result(self) -> None:
        self.call(f"speedmatrix run --simulate {QUICK} --output r.json --requests-output all")
        lines = (self.folder / "all").read_text(encoding="utf-8").splitlines()
        (self.folder / "one").write_text(lines[0], encoding="utf-8")
        (self.folder / "windows").write_text("\r\n".join(lines), encoding="utf-16")
        with (self.folder / "huge").open("wb") as file:
            file.write(f"{lines[0]}\n".encode())
            file.truncate(65 << 20)
        for name in ("all", "one", "windows", "huge"):
            for command in ("report", "compare r.json"):
                message = self.refusal(f"speedmatrix {command} {name}")
                self.assertIn(f"{name}: this is a file of request records, not a result", message)
