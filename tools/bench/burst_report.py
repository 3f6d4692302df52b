"""What a scenario's trials come to, as tables or JSON."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean, median

from command import print_table
from trials import SCENARIOS, Trial


@dataclass(frozen=True)
class Comparison:
    """TTFT for one group of calls. A ratio is the gate on ÷ the gate off, so lower is better."""

    off_s: float
    on_s: float
    ratio: float
    ratio_by_trial: list[float]
    ratio_of_means: float
    target: float
    met: bool


@dataclass(frozen=True)
class Result:
    scenario: str
    off: list[Trial]
    on: list[Trial]

    def comparisons(self) -> dict[str, Comparison]:
        return {group: self._compare(group) for group in self.on[0].calls}

    def met(self) -> bool:
        return all(comparison.met for comparison in self.comparisons().values())

    def as_json(self) -> dict[str, object]:
        return {
            "scenario": self.scenario,
            "ttft": {group: asdict(each) for group, each in self.comparisons().items()},
            "trials": {"off": list(map(asdict, self.off)), "on": list(map(asdict, self.on))},
        }

    def _compare(self, group: str) -> Comparison:
        def by_trial(trials: list[Trial], average: Callable[[list[float]], float]) -> list[float]:
            return [average([call.ttft_s for call in trial.calls[group]]) for trial in trials]

        off, on = by_trial(self.off, median), by_trial(self.on, median)
        ratio, target = median(on) / median(off), SCENARIOS[self.scenario].target
        return Comparison(
            off_s=median(off),
            on_s=median(on),
            ratio=ratio,
            ratio_by_trial=[after / before for before, after in zip(off, on, strict=True)],
            ratio_of_means=median(by_trial(self.on, fmean)) / median(by_trial(self.off, fmean)),
            target=target,
            met=ratio <= target,
        )


def _ttft_row(scenario: str, group: str, ttft: Comparison) -> list[str]:
    return [
        scenario if group == "all" else f"  {group}",
        f"{ttft.off_s * 1000:,.0f}",
        f"{ttft.on_s * 1000:,.0f}",
        f"{ttft.ratio:.3f}",
        f"{min(ttft.ratio_by_trial):.2f}-{max(ttft.ratio_by_trial):.2f}",
        f"{ttft.ratio_of_means:.2f}",
        f"{ttft.target:.3f}",
        "met" if ttft.met else "MISSED",
    ]


def _cost_row(result: Result) -> list[str]:
    waits_ms = [wait / 1000 for trial in result.on for wait in trial.copy_waits_us]
    files_mb = [size / 1e6 for trial in result.on for size in trial.slot_file_bytes]
    return [
        result.scenario,
        f"{median(trial.tokens_computed for trial in result.off):,.0f}",
        f"{median(trial.tokens_computed for trial in result.on):,.0f}",
        f"{median(waits_ms):,.1f} / {max(waits_ms):,.1f}" if waits_ms else "-",
        f"{median(files_mb):,.1f} / {max(files_mb):,.1f}" if files_mb else "-",
    ]


def print_tables(results: Sequence[Result]) -> None:
    print("Median time to first token, with the gate off and on\n")
    rows = [["scenario", "off, ms", "on, ms", "on/off", "by trial", "of means", "at most", ""]]
    for result in results:
        rows += [_ttft_row(result.scenario, *each) for each in result.comparisons().items()]
    print_table(rows)
    print("\nPrompt tokens that the engine counted in a trial, and slot copies (median / most)\n")
    heading = ["scenario", "tokens, off", "tokens, on", "held for a copy, ms", "slot file, MB"]
    print_table([heading, *map(_cost_row, results)])
