"""The first call of `pack` in a new process."""

import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import generate
from benchmarks.harness import Row, run_program
from engine.packing.problem import Problem

BUFFERS = 200
SEEDS = range(2000, 2020)  # apart from those of the tests
FIRST_CALL = """
import json, sys, time
import memplan
columns = json.loads(sys.argv[1])
times = [time.process_time()]
for _ in range(2):
    packed = memplan.pack(*columns)
    times.append(time.process_time())
print(json.dumps([times[1] - times[0], times[2] - times[1], packed.peak / packed.lower_bound - 1]))
"""


def _aligned_to_16(problem: Problem) -> Problem:
    return replace(problem, alignment=np.full(len(problem), 16))


KINDS: dict[str, Callable[[int], Problem]] = {
    "Network": lambda seed: _aligned_to_16(generate.network(seed, BUFFERS)),
    "Training": lambda seed: _aligned_to_16(generate.training(seed, BUFFERS)),
    "Scattered": lambda seed: _aligned_to_16(generate.scattered(seed, BUFFERS)),
    "Mixed alignments": lambda seed: generate.FAMILIES["alignments"](seed, BUFFERS),
}


def first_calls(data: Path) -> Iterator[Row]:
    for kind, make in KINDS.items():
        first, again, excess = zip(*(_call(make(seed)) for seed in SEEDS), strict=True)
        yield {
            "Lists": kind,
            "Worst peak over the bound": f"{max(excess):.2%}",
            "First call": f"{1000 * median(first):.1f} ms",
            "Slowest first call": f"{1000 * max(first):.0f} ms",
            "Second call": f"{1000 * median(again):.1f} ms",
        }


def _call(problem: Problem) -> list[float]:
    columns = [column.tolist() for column in (problem.lower, problem.upper, problem.size, problem.alignment)]
    return json.loads(run_program(sys.executable, "-c", FIRST_CALL, json.dumps(columns)).output)


PARTS = {"pack": first_calls}
