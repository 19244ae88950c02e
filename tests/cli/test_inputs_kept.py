"""No output replaces a file that the command reads."""

from pathlib import Path

from harness import QUICK, ProgramTest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
RUN = f"speedmatrix run --simulate {QUICK}"
PROMPTS = b'{"messages":[{"role":"user","content":"Hello"}]}\n'


class InputsKeptTest(ProgramTest):
    def test_no_output_of_a_run_is_one_of_its_inputs(self) -> None:
        config = (EXAMPLES / "configs/lfm.json").read_bytes()
        (self.folder / "main.json").write_bytes(config)
        sizes = "--gpu-memory 96GiB --weights 16GiB"
        for reader, content, others in (
            ("--prompts", PROMPTS, ""),
            ("--api-key-file", b"made-up-key\n", ""),
            ("--ca-file", b"certificates\n", ""),
            ("--config", config, sizes),
            ("--draft-config", config, f"--config main.json {sizes}"),
        ):
            (self.folder / "mine").write_bytes(content)
            for writer in ("--output", "--requests-output"):
                message = self.refusal(f"speedmatrix run --simulate {others} {reader} mine {writer} mine --overwrite")
                self.assertIn(f"{writer} and {reader} must name different files", message)
                self.assertEqual((self.folder / "mine").read_bytes(), content)
        self.assertEqual(self.files(), ["main.json", "mine"])

    def test_an_input_is_known_under_any_name(self) -> None:
        mine = self.folder / "mine"
        mine.write_bytes(PROMPTS)
        (self.folder / "soft").symlink_to("mine")
        (self.folder / "hard").hardlink_to(mine)
        run = "speedmatrix run --simulate --overwrite --prompts"
        for name in ("./mine", mine, "soft", "hard"):
            self.assertIn("different files", self.refusal(f"{run} mine --requests-output {name}"))
        with mine.open("rb") as file:
            self.assertIn("different files", self.refusal(f"{run} - --output mine", stdin=file))
        self.assertEqual(mine.read_bytes(), PROMPTS)

    def test_a_report_does_not_replace_what_it_reads(self) -> None:
        self.call(f"{RUN} --output r.json")
        before = self.result()
        for command in ("report r.json", "report -", "compare - r.json"):
            with (self.folder / "r.json").open("rb") as file:
                message = self.refusal(f"speedmatrix {command} --format text --output r.json", stdin=file)
            self.assertIn("being read", message)
        self.assertEqual(self.result(), before)
