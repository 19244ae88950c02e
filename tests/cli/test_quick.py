"""--quick, and the plan's pointer to it."""

from harness import ProgramTest


class Quick(ProgramTest):
    def test_it_ends_within_three_minutes_on_either_profile(self) -> None:
        for profile in ("lfm", "ministral"):
            _, plan = self.call(f"speedmatrix run --simulate --profile {profile} --quick --output r.json --overwrite")
            self.assertLess(self.result()["run"]["elapsed_seconds"], 180)
            self.assertGreaterEqual(self.statuses().count("valid"), 8)
            self.assertNotIn("--quick", plan)

    def test_the_plan_of_a_long_run_mentions_it(self) -> None:
        self.assertIn("--quick", "".join(self.call("speedmatrix run --simulate --dry-run")))
