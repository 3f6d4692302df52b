"""What the cost benchmark measures, and the limits that Warmgate is held to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from lib import command

Runs = dict[str, list[float]]


@dataclass(frozen=True)
class Target:
    limit: float
    # The limit is on the ratio to the best of these sides. With none, it is on the value itself.
    against: Sequence[str] = ()
    side: str = "warmgate"


@dataclass(frozen=True)
class Verdict:
    value: float
    limit: float
    against: str | None

    @property
    def met(self) -> bool:
        return self.value <= self.limit

    def __str__(self) -> str:
        what = f"{self.value:.2f} times {self.against}" if self.against else f"{self.value:.1f}"
        return f"{what}, at most {self.limit:.3g}: {'met' if self.met else 'MISSED'}"


@dataclass(frozen=True)
class Figure:
    title: str
    runs: Runs
    targets: Sequence[Target] = ()

    def verdicts(self) -> list[Verdict]:
        """Of the targets whose sides were measured."""
        medians = {side: median(values) for side, values in self.runs.items()}
        verdicts = []
        for target in self.targets:
            peers = [peer for peer in target.against if peer in medians]
            if target.side not in medians or (target.against and not peers):
                continue
            best = min(peers, key=medians.__getitem__, default=None)
            base = 1 if best is None else medians[best]
            # Noise can make a peer's added latency nil, and then nothing is shown to be near it.
            value = medians[target.side] / base if base > 0 else float("inf")
            verdicts.append(Verdict(value, target.limit, best))
        return verdicts

    def as_json(self) -> dict[str, object]:
        verdicts = [{**vars(verdict), "met": verdict.met} for verdict in self.verdicts()]
        return {"title": self.title, "runs": self.runs, "targets": verdicts}

    def show(self) -> None:
        print(f"\n{self.title}")
        command.print_table(
            [
                [f"  {side}", f"{median(values):,.2f}", f"({min(values):,.2f}-{max(values):,.2f})"]
                for side, values in self.runs.items()
            ]
        )
        for verdict in self.verdicts():
            print(f"  -> {verdict}", flush=True)


def take_turns(
    sides: Mapping[str, Callable[[], float]], runs: int, seldom: Sequence[str] = ()
) -> Runs:
    """The order alternates, so that a drift in the machine's speed favours no side. The `seldom`
    sides have only every third turn.
    """
    values: Runs = {side: [] for side in sides}
    for run in range(runs):
        for side in reversed(list(sides)) if run % 2 else sides:
            if side not in seldom or run % 3 == 0:
                values[side].append(sides[side]())
    return values
