"""Compiled models on the emulated board, with what they take."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from engine.base.processes import temporary_folder
from engine.deploy.compiled import board
from engine.deploy.compiled.agreement import agreement
from engine.deploy.compiled.executable import Executable, Trace, UnbuiltError
from engine.deploy.compiled.inputs import Run, seeded_runs
from engine.deploy.compiled.references import Reference
from tests.codegen.running import STRICT, code_of, noise, plan_of
from tests.codegen.toolchains import library_headers

needs_board = pytest.mark.skipif(bool(board.missing_programs()), reason=f"it needs `{board.INSTALL_HINT}`")
_HERE = Path(__file__).parent
_NS_PER_TICK = 50
_FINE_SHIFT = 6  # an instruction is then longer than a tick, but the counter wraps after 3 billion


class BoardRun(NamedTuple):
    trace: Trace
    instructions: int  # to within 50
    stack: int  # the most bytes below the caller's frame, and at least 64


def run_on_board(plan, runs, core=None, flags=("-O2",), due=(), code=None, compiler="GCC"):
    """With guards around the arena and the state. Touching one, like a fault of the processor, is a `CrashedError`.

    The core is that of the plan's kernels, unless one is named. `compiler` builds the model's source: GCC or Clang.
    With the interpreter's tensors in `due`, inner tensors are traced, which adds to the instructions and the stack.
    `code` stands in for the generated name, source and header.
    """
    with temporary_folder() as folder:
        executable = Executable(plan, *(code or code_of(plan)), folder, is_traced=bool(due))
        _build(executable, core or plan.runtime.kernel_set.core, flags, compiler)
        traces = executable.run(runs, due, command=_emulator(0))
        reports = [map(int, each) for each in re.findall(r"measured (\d+) (\d+)", executable.log)]
    return [BoardRun(trace, ticks * _NS_PER_TICK, stack) for trace, (ticks, stack) in zip(traces, reports, strict=True)]


def _emulator(shift):
    """On its clock, each instruction takes 2 ** `shift` ns."""
    return [*board.emulator(), "-icount", f"shift={shift}"]


def _build(executable, core, flags, compiler="GCC"):
    flags = ["-include", f"{_HERE}/measured.h", *flags]
    if compiler == "Clang":
        target = ["--target=arm-none-eabi", *board.core_flags(core), "-isystem", library_headers("Cortex-M0")]
        command = ["clang", *target, "-fshort-enums", *STRICT, *flags, "-c", executable.sources.pop(), "-o", "model.o"]
        done = subprocess.run(command, cwd=executable.folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise UnbuiltError(done.stderr)
        executable.sources.append("model.o")
    executable.build([*board.compiler(core), *STRICT, *flags, f"{_HERE}/measured.c"])


def assert_exact_on_board(file, kernels, compiler="GCC", feeds=None, flags=("-O2",), runs=2, **options):
    """Every tensor equals the interpreter's, bit for bit unless it is of floats. Gives the plan.

    `feeds` has a list of inputs for each run; without it they are noise.
    """
    plan, random = plan_of(file, kernels=kernels, **options), np.random.default_rng(1)
    code, reference = code_of(plan), Reference(plan)
    feeds = feeds or [[noise(random, each) for each in plan.runtime.networks[0].inputs] for _ in range(runs)]
    runs, interpreter = [Run(feed, not run) for run, feed in enumerate(feeds)], reference.interpreters[0]
    due = reference.named(interpreter.execute(*reference.arguments(interpreter, runs)))
    results = run_on_board(plan, runs, flags=flags, due=due, code=code, compiler=compiler)
    assert agreement(plan, runs, [each.trace for each in results], due, interpreter).tensors
    return plan


def instructions_by_step(plan, compiler="GCC"):
    """Of one run at -O2, each step with its share of the schedule's own. The counting takes none."""
    runs = seeded_runs(plan.runtime.networks[0].inputs, [1], 0)
    with temporary_folder() as folder:
        executable = Executable(plan, *code_of(plan), folder, is_traced=False)
        executable.sources.insert(0, f"{_HERE}/profile.c")
        _build(executable, plan.runtime.kernel_set.core, ["-O2", "-include", f"{_HERE}/profile.h"], compiler)
        executable.run(runs, command=_emulator(_FINE_SHIFT))
    found = re.findall(r"step (\d+) (-?\d+)", executable.log)
    return {int(step): round(int(ticks) * _NS_PER_TICK / 2**_FINE_SHIFT) for step, ticks in found}
