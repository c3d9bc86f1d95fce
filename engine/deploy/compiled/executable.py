"""Generated code with `driver.c`, as a program in a folder of its own."""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.base.processes import MOST_SECONDS, CrashedError, UnfinishedError
from engine.deploy.compiled.commands import started
from engine.deploy.compiled.inputs import Run
from engine.ops.operator import Operand
from engine.planning.result import Plan
from engine.runtimes.compiled.chain import FIRST_STEP
from engine.runtimes.compiled.layer import Layer
from engine.runtimes.compiled.runtime import CompiledRuntime

Tensors = Mapping[str, NDArray[Any]]  # flat, by name

PROGRAM = "./program"
_FAULT_OF_COMPUTER = 4  # as in driver.c


class UnbuiltError(Exception):
    """The compiler failed, or what it built does not start on this computer. The message is its whole log."""


class Trace(NamedTuple):
    """What one run computed."""

    made: Tensors  # by the layers, as each row was made
    outputs: list[NDArray[Any]]  # as they lie in the arena afterwards


def runtime_of(plan: Plan) -> CompiledRuntime:
    assert isinstance(plan.runtime, CompiledRuntime)
    return plan.runtime


def traced_layers(plan: Plan) -> dict[int, Layer]:
    """By step. A variable shows in the layers that read it."""
    steps = enumerate(runtime_of(plan).chain.layers, FIRST_STEP)
    return {step: layer for step, layer in steps if not layer.output.is_variable}


class Executable:
    def __init__(self, plan: Plan, name: str, source: str, header: str, folder: Path, is_traced: bool = True) -> None:
        """Unless it is traced, the source is built as firmware builds it, and only the outputs are seen."""
        self.folder = folder
        self.log = ""  # what the latest run printed
        self.outputs = runtime_of(plan).chain.outputs
        self.traced = {step: layer.output for step, layer in traced_layers(plan).items()} if is_traced else {}
        self.step_count = len(plan.program.steps) if plan.program else 0
        self.sources = ["driver.c", "hooked.c" if is_traced else "model/model.c"]
        macro = re.findall(r"^#define (\w+)_ARENA_BYTES ", header, re.MULTILINE)[0]
        binding = [
            f'#include "model/{name}.h"',
            f"#define MEMPLAN_MACRO(name) {macro}_##name",
            f"#define MEMPLAN_FUNCTION(name) {macro.lower()}_##name",
            f"#define MEMPLAN_BY_ROWS {int(plan.runtime.setup.input_by_rows)}\n",
        ]
        texts = {own: files(__package__).joinpath(own).read_text(encoding="utf-8") for own in ("driver.c", "hooked.c")}
        texts |= {"binding.h": "\n".join(binding), "model/model.c": source, f"model/{name}.h": header}
        (folder / "model").mkdir()
        for path, text in texts.items():
            (folder / path).write_text(text, encoding="utf-8")

    @contextmanager
    def building(self, compiler: Sequence[str], stop: Event | None = None) -> Iterator[None]:
        """The compiler works while the block runs, and has finished after it."""
        with started([*compiler, *self.sources, "-o", PROGRAM, "-lm"], self.folder, MOST_SECONDS, stop) as wait:
            yield
            status, log = wait()
        if status:
            raise UnbuiltError(log)

    def build(self, compiler: Sequence[str]) -> None:
        with self.building(compiler):
            pass

    def run(
        self,
        runs: Sequence[Run],
        due: Sequence[Tensors] = (),
        seconds: float = MOST_SECONDS,
        stop: Event | None = None,
        command: Sequence[str] = (PROGRAM,),
    ) -> list[Trace]:
        """A tensor in `due` is replaced by that value, each row once it is traced. It fails as `call` does."""
        trace = self.folder / "trace"
        with (self.folder / "script").open("wb") as script:
            script.writelines(self._script(runs, due or [{}] * len(runs)))
        with started(command, self.folder, seconds, stop) as wait:
            status, self.log = wait()
        if not trace.exists():
            raise UnbuiltError("what it builds does not run on this computer, or not from the temporary folder")
        if status == _FAULT_OF_COMPUTER:
            raise UnfinishedError(self.log.strip())
        if status:
            raise CrashedError(self.log.strip() or f"it crashed with signal {-status}")
        with trace.open("rb") as file:

            def take(tensor: Operand) -> NDArray[Any]:
                return np.frombuffer(file.read(tensor.size), tensor.dtype, tensor.count)

            return [
                Trace({each.name: take(each) for each in self.traced.values()}, list(map(take, self.outputs)))
                for _ in runs
            ]

    def _script(self, runs: Sequence[Run], due: Sequence[Tensors]) -> Iterator[bytes]:
        """In the order in which the driver takes it."""
        yield _numbers(self.step_count)
        for tensor in map(self.traced.get, range(self.step_count)):
            yield _numbers(tensor.size, tensor.name in due[0]) if tensor else _numbers(0, 0)
        yield _numbers(len(runs))
        for run, values in zip(runs, due, strict=True):
            yield _numbers(run.is_first)
            yield from (values[each.name].tobytes() for each in self.traced.values() if each.name in values)
            yield from (_numbers(each.nbytes) + each.tobytes() for each in run.inputs)
            yield _numbers(*(each.size for each in self.outputs))


def _numbers(*numbers: int) -> bytes:
    return struct.pack(f"={len(numbers)}I", *numbers)
