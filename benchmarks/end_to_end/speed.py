"""Sets `speedmatrix run` beside a reader that parses nothing and the compiled peers, in bulk and paced."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from peers.compiled import Peer

from . import rig
from .clients import Cost, Load, Run, run_bare_reader, run_peer, run_speedmatrix
from .targets import Target

BARE, OURS = "Bare reader", "speedmatrix"
BARE_BUFFERS = (64 << 10, 256 << 10)  # The second is the size of ours. A paced event fills neither.
Figure = Callable[[Cost], float]


def rate(cost: Cost) -> float:
    return cost.events_a_second


def cpu(cost: Cost) -> float:
    return cost.nanoseconds


class Contest:
    """The clients in turn, under one load."""

    def __init__(self, programs: Path, peers: Sequence[Peer], load: Load, rounds: int) -> None:
        rig.progress(f"{'Paced' if load.paced else 'Bulk'}, {load.name}")
        self.load = load
        self.peers = [peer for peer in peers if peer.takes_our_certificate or not load.tls]
        self.runs: list[Run] = []
        self.costs: dict[str, list[Cost]] = {name: [] for name in (OURS, BARE, *(peer.name for peer in self.peers))}
        bare: dict[int, list[Cost]] = {size: [] for size in (BARE_BUFFERS[:1] if load.paced else BARE_BUFFERS)}
        for _ in range(rounds):
            for size, costs in bare.items():
                costs.append(run_bare_reader(programs, load, size))
            self.runs.append(run_speedmatrix(programs, load))
            self.costs[OURS].append(self.runs[-1].cost)
            for peer in self.peers:
                self.costs[peer.name].append(run_peer(programs, load, peer))
        self.costs[BARE] = max(bare.values(), key=lambda costs: statistics.median(map(rate, costs)))

    def ours_over(self, name: str, figure: Figure) -> list[float]:
        return [figure(ours) / figure(theirs) for ours, theirs in zip(self.costs[OURS], self.costs[name], strict=True)]

    def ours_over_best_peer(self, figure: Figure, strictest: Callable[[Iterable[float]], float]) -> list[float]:
        """Each round is judged against its own best peer."""
        return list(map(strictest, zip(*(self.ours_over(peer.name, figure) for peer in self.peers), strict=True)))

    def rows(self, compared: Figure) -> Iterator[list[str]]:
        for name, costs in self.costs.items():
            yield [
                self.load.name if name == OURS else "",
                name,
                f"{round(statistics.median(map(rate, costs)), -2):,.0f}",
                f"{statistics.median(map(cpu, costs)):,.0f} ns",
                "" if name == OURS else rig.range_text(self.ours_over(name, compared)),
                f"{statistics.median(cost.client_share for cost in costs):.0%}",
                f"{statistics.median(cost.server_share for cost in costs):.0%}",
                f"{statistics.median(cost.megabytes for cost in costs):.0f} MB",
            ]


def print_contests(title: str, contests: Sequence[Contest], compared: Figure, ratio: str) -> None:
    head = ["Load", "Client", "Events a second", "CPU an event", ratio, "Client busy", "Server busy", "Memory"]
    rig.print_table(title, head, (row for contest in contests for row in contest.rows(compared)))


def measure_bulk(programs: Path, peers: Sequence[Peer], quick: bool) -> list[Target]:
    seconds, warmup = (0.5, 0.1) if quick else (1.5, 0.3)
    plain, secure = (
        Contest(programs, peers, Load(16, False, seconds, warmup=warmup, tls=tls), 1 if quick else rounds)
        for tls, rounds in ((False, 5), (True, 3))
    )
    print_contests("Bulk", [plain, secure], rate, "Our rate over theirs")
    return [
        Target("Bulk: events a second over the fastest peer's", plain.ours_over_best_peer(rate, min), least=15),
        Target("Bulk: events a second over the bare reader's", plain.ours_over(BARE, rate), least=0.5),
    ]


def print_rate_errors(contests: Sequence[Contest]) -> None:
    def row(contest: Contest) -> list[str]:
        runs = contest.runs
        return [
            contest.load.name,
            f"{statistics.median(run.true_rate for run in runs):,.0f}",
            f"{statistics.median(run.cell['total_tokens_per_second'] for run in runs):,.0f}",
            rig.range_text([run.rate_error for run in runs], "+.2%"),
            f"{sum(run.client_limited for run in runs)} of {len(runs)}",
        ]

    head = ["Load", "Sent tok/s", "Reported", "Error", "`client_limited`"]
    rig.print_table("Paced: the rate against the truth", head, map(row, contests))


def measure_paced(programs: Path, peers: Sequence[Peer], quick: bool) -> list[Target]:
    plan = [(Load(256, True, 1.5), 7), (Load(1024, True, 1.5), 7), (Load(256, True, 1.5, tls=True), 3)]
    if quick:
        plan = [(Load(256, True, 0.5, warmup=0.1), 1)]
    contests = [Contest(programs, peers, load, rounds) for load, rounds in plan]
    print_contests("Paced", contests, cpu, "Our CPU over theirs")
    print_rate_errors(contests)
    targets = []
    for contest in (each for each in contests if not each.load.tls):
        subject = f"Paced, {contest.load.name}: CPU an event over the"
        targets.append(Target(f"{subject} bare reader's", contest.ours_over(BARE, cpu), most=1.15))
        targets.append(Target(f"{subject} best peer's", contest.ours_over_best_peer(cpu, max), most=0.7))
    return targets
