"""What a scenario's trials come to, as tables or JSON."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean, median

from lib.command import print_table
from suites.burst.trials import Trial


@dataclass(frozen=True)
class Comparison:
    """TTFT for one group of calls. A ratio is one side ÷ the gate off, so lower is better."""

    off_s: float
    on_s: float
    off_by_trial_s: list[float]
    on_by_trial_s: list[float]
    ratio: float
    ratio_by_trial: list[float]
    ratio_of_means: float


@dataclass(frozen=True)
class Result:
    scenario: str
    target: float  # For the side "on" alone.
    trials: dict[str, list[Trial]]

    def gated_sides(self) -> list[str]:
        return [side for side in self.trials if side != "off"]

    def comparisons(self, side: str) -> dict[str, Comparison]:
        return {group: self._compare(side, group) for group in self.trials[side][0].calls}

    def met(self) -> bool:
        return all(each.ratio <= self.target for each in self.comparisons("on").values())

    def as_json(self) -> dict[str, object]:
        return {
            "scenario": self.scenario,
            "target": self.target,
            "met": self.met(),
            "ttft": {
                side: {group: asdict(each) for group, each in self.comparisons(side).items()}
                for side in self.gated_sides()
            },
            "trials": {side: list(map(asdict, trials)) for side, trials in self.trials.items()},
        }

    def _compare(self, side: str, group: str) -> Comparison:
        def by_trial(name: str, average: Callable[[list[float]], float]) -> list[float]:
            groups = (trial.calls[group] for trial in self.trials[name])
            return [average([call.ttft_s for call in calls]) for calls in groups]

        off, on = by_trial("off", median), by_trial(side, median)
        return Comparison(
            off_s=median(off),
            on_s=median(on),
            off_by_trial_s=off,
            on_by_trial_s=on,
            ratio=median(on) / median(off),
            ratio_by_trial=[after / before for before, after in zip(off, on, strict=True)],
            ratio_of_means=median(by_trial(side, fmean)) / median(by_trial("off", fmean)),
        )


def _ms_with_range(by_trial_s: list[float]) -> str:
    times_ms = [seconds * 1000 for seconds in by_trial_s]
    return f"{median(times_ms):,.0f} ({min(times_ms):,.0f}-{max(times_ms):,.0f})"


def _ttft_row(result: Result, side: str, group: str, ttft: Comparison) -> list[str]:
    row = [
        result.scenario if group == "all" else f"  {group}",
        _ms_with_range(ttft.off_by_trial_s),
        _ms_with_range(ttft.on_by_trial_s),
        f"{ttft.ratio:.3f}",
        f"{min(ttft.ratio_by_trial):.2f}-{max(ttft.ratio_by_trial):.2f}",
        f"{ttft.ratio_of_means:.2f}",
    ]
    if side == "on":
        row += [f"{result.target:.3f}", "met" if ttft.ratio <= result.target else "MISSED"]
    return row


def _print_ttft(results: Sequence[Result], side: str) -> None:
    print(f"Median time to first token (and its range over trials), with the gate off and {side}\n")
    heading = ["scenario", "off, ms", f"{side}, ms", f"{side}/off", "by trial", "of means"]
    rows = [[*heading, "at most", ""] if side == "on" else heading]
    for result in results:
        rows += [_ttft_row(result, side, *each) for each in result.comparisons(side).items()]
    print_table(rows)
    print()


def _cost_row(result: Result) -> list[str]:
    waits_ms = [wait / 1000 for trial in result.trials["on"] for wait in trial.copy_waits_us]
    files_mb = [size / 1e6 for trial in result.trials["on"] for size in trial.slot_file_bytes]
    tokens = (median(each.tokens_computed for each in side) for side in result.trials.values())
    return [
        result.scenario,
        *(f"{count:,.0f}" for count in tokens),
        f"{median(waits_ms):,.1f} / {max(waits_ms):,.1f}" if waits_ms else "-",
        f"{median(files_mb):,.1f} / {max(files_mb):,.1f}" if files_mb else "-",
    ]


def print_tables(results: Sequence[Result]) -> None:
    for side in results[0].gated_sides():
        _print_ttft(results, side)
    print("Prompt tokens that the engines counted in a trial, and slot copies (median / most)\n")
    tokens = (f"tokens, {side}" for side in results[0].trials)
    heading = ["scenario", *tokens, "held for a copy, ms", "slot file, MB"]
    print_table([heading, *map(_cost_row, results)])
