"""What the project aims for, beside what a run measured."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from . import rig


@dataclass(frozen=True)
class Target:
    name: str
    rounds: Sequence[float]  # Empty if it was not measured.
    least: float | None = None
    most: float | None = None
    within_ms: float | None = None

    def judge(self, figure: float) -> tuple[str, bool]:
        if self.least is not None:
            return f"at least {self.least:g}", figure >= self.least
        if self.most is not None:
            return f"at most {self.most:g}", figure <= self.most
        assert self.within_ms is not None
        return f"within {self.within_ms:g} ms", abs(figure) <= self.within_ms

    def row(self) -> list[str]:
        if not self.rounds:
            return [self.name, "not measured", self.judge(0)[0], ""]
        target, met = self.judge(statistics.median(self.rounds))
        measured = rig.range_text(self.rounds, "+.2f", " ms") if self.within_ms else rig.range_text(self.rounds)
        rounds_met = sum(self.judge(figure)[1] for figure in self.rounds)
        return [self.name, measured, target, f"{'yes' if met else '**no**'}, {rounds_met} of {len(self.rounds)}"]


def print_targets(targets: Sequence[Target]) -> None:
    if targets:
        rig.print_table("Targets", ["", "Median (range)", "Target", "Met, rounds"], map(Target.row, targets))
