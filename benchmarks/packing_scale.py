"""A million buffers: how the time grows, and how promptly a limit is obeyed."""

import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import generate
from benchmarks.harness import Detail, Row, plan_command, write_list
from engine.packing.problem import Problem, SearchLimits
from engine.packing.table import load_strategy

COUNTS = (100_000, 1_000_000)


def _tiling(seed: int, count: int) -> Problem:
    return generate.repeated(generate.tiling(seed, 2000), count)


def growth(data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for name, make in {"network": generate.network, "training": generate.training, "tilings": _tiling}.items():
            small, large = (plan_command(write_list(make(0, count), Path(folder, "list.csv"))) for count in COUNTS)
            for count, run in zip(COUNTS, (small, large), strict=True):
                row = {
                    "List": name,
                    "Buffers": f"{count:,}",
                    "Over the bound": f"{run.summary['peak'] / run.summary['lower_bound'] - 1:.2%}",
                    "Whole command": f"{run.processor_seconds:.2f} s",
                    "Growth": f"{run.processor_seconds / small.processor_seconds:.1f}×",
                    "Memory": f"{run.peak_memory / 2**20:,.0f} MiB",
                }
                yield row if run is large else Detail(row)


def control(data: Path) -> Iterator[Row]:
    """On lists that never reach their bound, so that only the limit ends the work."""
    for count, moments in ((1000, (0.2, 0.5, 1)), (COUNTS[-1], (0.2, 5))):
        problem = _tiling(0, count)
        late = [_work_after(problem, limit, is_limit=True) for limit in (1, 5)]
        slow = [_work_after(problem, moment, is_limit=False) for moment in moments]
        yield {
            "Buffers": f"{count:,}",
            "Longest overrun of a time limit": f"{max(late):.3f} s",
            "Longest wait after a stop": f"{max(slow):.3f} s",
        }


def _work_after(problem: Problem, seconds: float, is_limit: bool) -> float:
    """The processor time that `best` uses after a time limit, or else a stop, that comes after so many seconds."""
    solver, used = load_strategy("best"), []
    limits = SearchLimits(deadline=time.monotonic() + seconds if is_limit else None)

    def ring() -> None:
        used.append(time.process_time())
        if not is_limit:
            limits.stop.set()

    timer = threading.Timer(seconds, ring)
    timer.start()
    solver(problem, limits)
    timer.cancel()
    return time.process_time() - used[0] if used else 0


PARTS = {"scale": growth, "control": control}
