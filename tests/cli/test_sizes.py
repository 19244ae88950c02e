"""Input past a limit is refused by that limit, and whatever is written can be read."""

from __future__ import annotations

import os

from harness import ProgramTest

AXIS = ", ".join(str(number) for number in range(1, 257))
READERS = {
    "report big": "64 MiB",
    "compare big big": "64 MiB",
    "run --simulate --output big --resume": "64 MiB",
    "run --simulate --prompts big": "1024 MiB",
    "run --simulate --api-key-file big": "1 MiB",
    "capacity --gpu-memory 80GiB --weights 1GiB --config big": "16 MiB",
}


class Sizes(ProgramTest):
    def test_a_file_past_its_limit_is_not_read(self) -> None:
        (self.folder / "big").touch()
        os.truncate(self.folder / "big", 2**32)  # Sparse, so it takes no room.
        for command, limit in READERS.items():
            self.assertIn(f"larger than {limit}", self.refusal(f"speedmatrix {command}"))

    def test_old_request_lines_have_a_limit_too(self) -> None:
        run = "speedmatrix run --simulate --contexts 64 --concurrency 1 --duration 1 --skip-prefill --output r.json"
        self.call(run)
        (self.folder / "big").touch()
        os.truncate(self.folder / "big", 2**32)
        self.assertIn("line 1 is longer than 1 MiB", self.refusal(f"{run} --resume --requests-output big"))

    def test_an_endless_file_is_read_no_further_than_its_limit(self) -> None:
        (self.folder / "big").symlink_to("/dev/zero")
        for command, limit in READERS.items():
            if "--resume" not in command:
                self.assertIn(f"larger than {limit}", self.refusal(f"speedmatrix {command}"))

    def test_a_plan_whose_result_could_not_be_read_is_refused(self) -> None:
        contexts = ", ".join(str(number) for number in range(1, 104))
        plan = f"--contexts '{contexts}' --concurrency '{AXIS}' --max-tokens 8 --running-limit 256"
        message = self.refusal(f"speedmatrix run --simulate {plan} --output r.json")
        self.assertIn("26,368 cells to measure, and a result file of 64 MiB has room for 26,214", message)
        self.assertEqual(self.files(), [])
