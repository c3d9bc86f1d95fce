"""What the parts share: their rows, and timing a strategy or a whole command."""

import json
import os
import resource
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine.packing.bounds import lower_bound
from engine.packing.problem import Problem, SearchLimits, Solution
from engine.packing.table import load_strategy

Row = dict[str, str]

DOCS = Path(__file__).parents[1] / "docs"
# The command, and then its own peak memory: the figure that a parent gets from wait4 starts at the parent's.
MEMPLAN = "import sys, workbench.cli; workbench.cli.main(); print(open('/proc/self/status').read(), file=sys.stderr)"


class Detail(Row):
    """A row that is printed, and left out of the manual."""


class MissingInputError(Exception):
    """A part lacks a model or a program. The rows that it has given are printed, and its page stays as it is."""


class Solved(NamedTuple):
    peak: int
    bound: int  # with the strategy's proofs
    seconds: float
    history: list[tuple[float, int]]  # when each better peak was found
    processor_seconds: float  # of all threads


class Command(NamedTuple):
    summary: dict[str, Any]
    seconds: float
    peak_memory: int
    processor_seconds: float


class Finished(NamedTuple):
    output: str
    errors: str
    seconds: float
    processor_seconds: float


def solve(problem: Problem, strategy: str = "best", time_limit: float | None = None, **asked: Any) -> Solved:
    """The time includes the lower bound, and leaves out importing the strategy."""
    solver = load_strategy(strategy)
    history = []
    started, used = time.monotonic(), time.process_time()

    def note(solution: Solution) -> None:
        history.append((time.monotonic() - started, problem.peak(solution.offsets)))

    limits = SearchLimits(lower_bound=lower_bound(problem), on_improved=note, **asked)
    solution = solver(problem, replace(limits, deadline=started + time_limit) if time_limit else limits)
    seconds, used = time.monotonic() - started, time.process_time() - used
    bound = max(limits.lower_bound, solution.lower_bound)
    return Solved(problem.peak(solution.offsets), bound, seconds, history, used)


def run_program(*command: str | Path) -> Finished:
    # An installation has its modules in bytecode, whatever the caller's environment prefers.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    started, used = time.monotonic(), _used_by_children()
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=True)
    return Finished(done.stdout, done.stderr, time.monotonic() - started, _used_by_children() - used)


def _used_by_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def plan_command(file: Path, *options: str) -> Command:
    return run_command("plan", file, *options)


def run_command(name: str, file: Path, *options: str) -> Command:
    """A command, from the start of its process to the end. Reading the file and checking the plan are included."""
    done = run_program(sys.executable, "-c", MEMPLAN, name, file, *options, "--json")
    kibibytes = int(done.errors.partition("VmHWM:")[2].split()[0])
    return Command(json.loads(done.output), done.seconds, 1024 * kibibytes, done.processor_seconds)


def write_list(problem: Problem, file: Path) -> Path:
    rows = np.column_stack([np.arange(len(problem)), problem.lower, problem.upper, problem.size])
    np.savetxt(file, rows, fmt="%d", delimiter=",", header="id,lower,upper,size", comments="")
    return file
