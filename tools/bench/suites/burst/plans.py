"""What is measured on each choice of engines, and the targets."""

from dataclasses import dataclass

from suites.burst import testbeds, workloads

NO_WORSE = 1.05


@dataclass(frozen=True)
class Scenario:
    workload: workloads.Workload
    # The highest median TTFT with the gate on, as a multiple of that with it off.
    target: float = NO_WORSE
    can_copy: bool = True
    by_default: bool = True


@dataclass(frozen=True)
class Plan:
    testbed: testbeds.Testbed
    scenarios: dict[str, Scenario]
    trials: int
    sides: tuple[str, ...] = ("off", "on")


PLANS = {
    "llama": Plan(
        testbeds.llamas(1),
        {
            "burst": Scenario(workloads.burst, target=1 / 3),
            "lone": Scenario(workloads.lone),
            "default-flags": Scenario(workloads.burst, can_copy=False),
            "mixed": Scenario(workloads.mixed),
        },
        trials=5,
    ),
    "two-llamas": Plan(
        testbeds.llamas(2),
        {
            "burst": Scenario(workloads.burst),
            "lone": Scenario(workloads.lone),
            "default-flags": Scenario(workloads.burst, can_copy=False, by_default=False),
            "mixed": Scenario(workloads.mixed),
        },
        trials=3,
    ),
    "vllm": Plan(
        testbeds.vllm,
        {
            "burst": Scenario(workloads.burst),
            "lone": Scenario(workloads.lone),
            "mixed": Scenario(workloads.mixed, by_default=False),
        },
        trials=3,
        sides=("off", "on", "always"),
    ),
}
