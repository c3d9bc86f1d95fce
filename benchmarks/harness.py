"""Timing a strategy by itself, and the whole command."""

import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine.problem import Budget, Problem, Solution
from engine.strategies.bounds import lower_bound
from engine.strategies.table import load_strategy

Row = dict[str, str]

DOCS = Path(__file__).parents[1] / "docs"
MEMPLAN = Path(sys.executable).with_name("memplan")


class Solved(NamedTuple):
    peak: int
    first_bound: int  # known before any strategy runs
    bound: int  # with the strategy's proofs
    seconds: float
    history: list[tuple[float, int]]  # when each better peak was found


class Command(NamedTuple):
    summary: dict[str, Any]
    seconds: float
    peak_memory: int


def solve(problem: Problem, strategy: str = "best", time_limit: float | None = None, **wishes: Any) -> Solved:
    """The time includes the lower bound, and leaves out loading the kernels."""
    solver = load_strategy(strategy, problem)
    history = []
    started = time.monotonic()

    def note(solution: Solution) -> None:
        history.append((time.monotonic() - started, problem.peak(solution.offsets)))

    budget = Budget(lower_bound=lower_bound(problem), on_improved=note, **wishes)
    solution = solver(problem, replace(budget, deadline=started + time_limit) if time_limit else budget)
    seconds = time.monotonic() - started
    bound = max(budget.lower_bound, solution.lower_bound)
    return Solved(problem.peak(solution.offsets), budget.lower_bound, bound, seconds, history)


def plan_command(file: Path, *options: str, cache: Path | None = None) -> Command:
    """`memplan plan`, from the start of its process to the end. Reading the file and checking the plan are included."""
    # An installation has its modules in bytecode, whatever the caller's environment prefers.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    if cache:
        environment["NUMBA_CACHE_DIR"] = str(cache)
    started = time.monotonic()
    with subprocess.Popen(
        [MEMPLAN, "plan", file, "--json", *options], stdout=subprocess.PIPE, env=environment
    ) as child:
        assert child.stdout is not None
        summary = json.load(child.stdout)
        usage = os.wait4(child.pid, 0)[2]
    return Command(summary, time.monotonic() - started, usage.ru_maxrss * 1024)


def write_list(problem: Problem, file: Path) -> Path:
    rows = np.column_stack([np.arange(len(problem)), problem.lower, problem.upper, problem.size])
    np.savetxt(file, rows, fmt="%d", delimiter=",", header="id,lower,upper,size", comments="")
    return file
