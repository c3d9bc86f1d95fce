"""Compiled models on the emulated board, with what they take."""

import re
import subprocess
from contextlib import contextmanager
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
    flash: int  # of the model's object file


class Profile(NamedTuple):
    instructions: dict[int, int]  # by step
    sizes: dict[str, int]  # by symbol


def run_on_board(plan, runs, core=None, flags=("-O2",), due=(), code=None, compiler="GCC"):
    """With guards around the arena and the state. Touching one, like a fault of the processor, is a `CrashedError`.

    The core is that of the plan's kernels, unless one is named. `compiler` builds the model's source: GCC or Clang.
    With the interpreter's tensors in `due`, inner tensors are traced, which adds to the instructions and the stack.
    `code` stands in for the generated name, source and header.
    """
    with built_for_board(plan, core, flags, code, compiler, is_traced=bool(due)) as run:
        return run(runs, due)


@contextmanager
def built_for_board(plan, core=None, flags=("-O2",), code=None, compiler="GCC", is_traced=False):
    """Gives a function of `runs` and `due`."""

    def run(runs, due=()):
        traces = executable.run(runs, due, command=_emulator(0))
        reports = zip(traces, re.findall(r"measured (\d+) (\d+)", executable.log), strict=True)
        return [BoardRun(trace, int(ticks) * _NS_PER_TICK, int(stack), flash) for trace, (ticks, stack) in reports]

    with temporary_folder() as folder:
        executable = Executable(plan, *(code or code_of(plan)), folder, is_traced)
        flash = _build(executable, core or plan.runtime.kernel_set.core, flags, compiler)
        yield run


def _emulator(shift):
    """On its clock, each instruction takes 2 ** `shift` ns."""
    return [*board.emulator(), "-icount", f"shift={shift}"]


def _build(executable, core, flags, compiler="GCC"):
    """Gives the bytes of flash in the model's object file."""
    flags = [*STRICT, "-include", f"{_HERE}/measured.h", *flags]
    clang = ["clang", "--target=arm-none-eabi", "-fshort-enums", "-isystem", library_headers("Cortex-M0")]
    own = [*(clang if compiler == "Clang" else [board.COMPILER]), *board.core_flags(core), *flags]
    _output_of([*own, "-c", executable.sources.pop(), "-o", "model.o"], executable.folder)
    executable.build([*board.compiler(core), *flags, f"{_HERE}/measured.c", "model.o"])
    return int(_output_of(["arm-none-eabi-size", "model.o"], executable.folder).splitlines()[1].split()[0])


def _output_of(command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UnbuiltError(done.stderr)
    return done.stdout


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


def instructions_by_step(plan, compiler="GCC", code=None):
    """Of one run at -O2, each step with its share of the schedule's own. The counting takes none."""
    return profile(plan, compiler, code).instructions


def profile(plan, compiler="GCC", code=None):
    runs = seeded_runs(plan.runtime.networks[0].inputs, [1], 0)
    with temporary_folder() as folder:
        executable = Executable(plan, *(code or code_of(plan)), folder, is_traced=False)
        executable.sources.insert(0, f"{_HERE}/profile.c")
        _build(executable, plan.runtime.kernel_set.core, ["-O2", "-include", f"{_HERE}/profile.h"], compiler)
        executable.run(runs, command=_emulator(_FINE_SHIFT))
        symbols = re.findall(r"^\d+ (\d+) \w (\S+)$", _output_of(["arm-none-eabi-nm", "-Std", "model.o"], folder), re.M)
    found = re.findall(r"step (\d+) (-?\d+)", executable.log)
    instructions = {int(step): round(int(ticks) * _NS_PER_TICK / 2**_FINE_SHIFT) for step, ticks in found}
    return Profile(instructions, {name: int(size) for size, name in symbols})
