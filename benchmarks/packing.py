"""The public buffer lists, beside MiniMalloc and OmniMalloc."""

import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.harness import DOCS, Detail, Finished, MissingInputError, Row, Solved, run_program, solve
from engine.packing.problem import Problem, plain_problem

CAPACITY = 1_048_576
SEEDS = range(10)
SCALE = 3
HARD_LISTS = "ABCDEFGHIJK"
LARGE_LISTS = ("G_1", "resnet50", "pangu_2.6B", "S_1", "Y_1")


def hard_lists(data: Path) -> Iterator[Row]:
    """Processor times. The variables MINIMALLOC and MEMPLAN give the paths of the two programs."""
    memplan, peer = os.environ.get("MEMPLAN", Path(sys.executable).with_name("memplan")), os.environ.get("MINIMALLOC")
    fits, totals = 0, {}
    for letter in HARD_LISTS:
        file = _hard_file(data, letter)
        problem = _read(file)
        given = [solve(problem, capacity=CAPACITY, seed=seed) for seed in SEEDS]
        disguised = [solve(_disguised(problem, seed), capacity=SCALE * CAPACITY, seed=seed) for seed in SEEDS]
        commands = [run_program(memplan, "plan", file, f"--capacity={CAPACITY}", f"--seed={n}") for n in SEEDS[:3]]
        runs = {"Solver": given, "Solver, disguised": disguised, "Whole command": commands}
        runs |= {"MiniMalloc": [_minimalloc(peer, file)]} if peer else {}
        seconds = {column: np.array([run.processor_seconds for run in each]) for column, each in runs.items()}
        totals = {column: totals.get(column, 0) + each for column, each in seconds.items()}
        fitting = sum(run.peak <= CAPACITY for run in given) + sum(run.peak <= SCALE * CAPACITY for run in disguised)
        fits += fitting
        medians = {column: f"{np.median(each):.3f}" for column, each in seconds.items()}
        yield Detail({"List": letter, "Runs that fit": f"{fitting} of {2 * len(SEEDS)}", **medians})
    total = {column: np.median(each) for column, each in totals.items()}
    all_fits = f"{fits} of {2 * len(SEEDS) * len(HARD_LISTS)}"
    yield {"List": "All", "Runs that fit": all_fits, **{column: f"{each:.2f}" for column, each in total.items()}}
    if not peer:
        raise MissingInputError("the variable MINIMALLOC must name that program")
    yield {"List": "Speed-up", **{column: f"{total['MiniMalloc'] / each:.1f}×" for column, each in total.items()}}


def lowest_peaks(data: Path) -> Iterator[Row]:
    """Also draws the page's plot. The manual gets the lists that miss their bound, and the sums."""
    runs, sums = {}, Counter[str]()
    for letter in HARD_LISTS:
        problem = _read(_hard_file(data, letter))
        run = runs[letter] = solve(problem, time_limit=10)
        peaks = {
            "Bound": run.bound,
            "In 10 s": run.peak,
            "Default effort": solve(problem).peak,
            "OmniMalloc": _omnimalloc(problem)[0],
            "Greedy": solve(problem, "greedy").peak,
        }
        sums.update(peaks)
        row = {"List": letter} | {column: f"{peak:,}" for column, peak in peaks.items()}
        yield Detail(row) if run.peak == peaks["Default effort"] == run.bound else row
    yield {"List": "All"} | {column: f"{total:,}" for column, total in sums.items()}
    _plot(runs)


def large_lists(data: Path) -> Iterator[Row]:
    missing = []
    for name in LARGE_LISTS:
        if not (file := data / "buffers" / f"{name}.csv").exists():
            missing.append(str(file))
            continue
        problem = _read(file)
        given = [solve(problem, seed=seed) for seed in SEEDS[:5]]
        runs = given + [solve(_disguised(problem, seed), seed=seed) for seed in SEEDS[5:]]
        peer_peak, peer_seconds = _omnimalloc(problem)
        seconds = median(run.processor_seconds for run in runs)
        yield {
            "List": name,
            "Buffers": f"{len(problem):,}",
            "Runs at the bound": f"{sum(run.peak == run.bound for run in runs)} of {len(runs)}",
            "Worst peak / bound": f"{max(run.peak / run.bound for run in runs):.4f}",
            "Solver": f"{seconds:.3f} s",
            "OmniMalloc": f"{peer_seconds:.3f} s",
            "Its peak / bound": f"{peer_peak / given[0].bound:.4f}",
        }
    if missing:
        raise MissingInputError(f"it lacks {', '.join(missing)}")


def _hard_file(data: Path, letter: str) -> Path:
    return data / "buffers" / f"{letter}.{CAPACITY}.csv"


def own_priority(data: Path) -> Iterator[Row]:
    for name in LARGE_LISTS:
        if (file := data / "buffers" / f"{name}.csv").exists():
            problem = _read(file)
            runs = [solve(problem, "size * life") for _ in range(3)]
            seconds = median(run.processor_seconds for run in runs)
            peer_peak, peer_seconds = min(_omnimalloc(problem, "greedy_by_area") for _ in range(3))
            yield {
                "List": name,
                "Solver": f"{seconds:.3f} s",
                "OmniMalloc": f"{peer_seconds:.3f} s",
                "Speed-up": f"{peer_seconds / seconds:.1f}×",
                "Peak / its peak": f"{runs[0].peak / peer_peak:.4f}",
            }


def _read(file: Path) -> Problem:
    return plain_problem(*np.loadtxt(file, delimiter=",", skiprows=1, usecols=(1, 2, 3), dtype=np.int64).T.copy())


def _disguised(problem: Problem, seed: int) -> Problem:
    """Shuffled and rescaled, and for odd seeds reversed in time."""
    order = np.random.default_rng(seed).permutation(len(problem))
    lower, upper = (-problem.upper, -problem.lower) if seed % 2 else (problem.lower, problem.upper)
    return plain_problem(7 * lower[order], 7 * upper[order], SCALE * problem.size[order])


def _minimalloc(program: str, file: Path) -> Finished:
    with tempfile.TemporaryDirectory() as folder:
        return run_program(program, f"--capacity={CAPACITY}", f"--input={file}", f"--output={folder}/plan.csv")


def _omnimalloc(problem: Problem, *allocator: str) -> tuple[int, float]:
    """The peak and the processor seconds of one of its allocators, or of its default."""
    import omnimalloc

    rows = np.column_stack([problem.size, problem.lower, problem.upper]).tolist()
    pool = omnimalloc.Pool.from_allocations([omnimalloc.Allocation(index, *row) for index, row in enumerate(rows)])
    started = time.process_time()
    placed = omnimalloc.allocate(pool, *allocator)
    seconds = time.process_time() - started
    return placed.size, seconds


def _plot(runs: dict[str, Solved]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for letter, run in runs.items():
        seconds, peaks = np.array([*run.history, (run.seconds, run.peak)]).T
        colour = "#2a78d6" if run.peak == run.bound else "#d9730d"
        axes.step(seconds, 100 * (peaks / run.bound - 1), where="post", color=colour, linewidth=1.2)
        if run.peak > run.bound:
            end = (seconds[-1], 100 * (run.peak / run.bound - 1))
            axes.annotate(letter, end, (5 + 9 * len(axes.texts), 0), textcoords="offset points", color=colour)
    axes.set(xscale="log", xlabel="Solver time in seconds", ylabel="Peak above the bound, %", ylim=(0, None))
    axes.set_title("The eleven hard lists without a capacity; the blue ones reach their bound", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "packing.png", dpi=110)


PARTS = {"hard": hard_lists, "lowest": lowest_peaks, "large": large_lists, "priority": own_priority}
