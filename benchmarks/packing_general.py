"""Generated problems with every kind of constraint, against the bounds and against `greedy`."""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from benchmarks.generate import FAMILIES
from benchmarks.harness import Detail, Row, solve

SIZES = {"40 to 250": (40, 100, 250) * 4, "2,000": (2000,) * 3}
FIRST_SEED = 1000  # apart from those of the tests


def families(data: Path) -> Iterator[Row]:
    """The manual gets the families in which some plan is more than 1% above its bound."""
    for label, counts in SIZES.items():
        for name, make in FAMILIES.items():
            problems = [make(seed, count) for seed, count in enumerate(counts, FIRST_SEED)]
            runs = [solve(problem) for problem in problems]
            greedy = [solve(problem, "greedy").peak / run.bound for problem, run in zip(problems, runs, strict=True)]
            row = {
                "Family": name,
                "Size": label,
                "Greedy": f"{mean(greedy) - 1:.2%}",
                "Best": f"{mean(run.peak / run.bound for run in runs) - 1:.2%}",
                "Best, worst case": f"{max(run.peak / run.bound for run in runs) - 1:.2%}",
                "Proved optimal": f"{sum(run.peak == run.bound for run in runs)} of {len(runs)}",
                "Slowest": f"{max(run.processor_seconds for run in runs):.2f} s",
            }
            yield Detail(row) if all(run.peak <= 1.01 * run.bound for run in runs) else row


PARTS = {"general": families}
