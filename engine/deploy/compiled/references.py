"""The interpreters that generated code is held against, and the tensors that they are asked for."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from threading import Event
from typing import Any, NamedTuple

from numpy.typing import NDArray

from engine.base.processes import CrashedError, RunSize, call
from engine.deploy.compiled.executable import Tensors, runtime_of, traced_layers
from engine.deploy.compiled.inputs import Run
from engine.deploy.compiled.reference_process import Results, in_litert, in_micro
from engine.deploy.tflite.interpreter import INSTALL_HINT
from engine.formats.tflite.editor import write_file
from engine.formats.tflite.mediapipe import TRANSPOSED_CONVOLUTION
from engine.formats.tflite.reader import parsed
from engine.formats.tflite.shapes import with_prepared_shapes
from engine.formats.tflite.writer import with_outputs
from engine.ops.operator import Operand
from engine.planning.result import Plan
from engine.runtimes.tflm.planned import with_weights_inside
from engine.runtimes.tflm.preparation import PreparedModel, prepare

_SPARE_ARENA = 2**26  # for the interpreter's records; pages that nothing touches cost nothing
_FIRST_ALIKE = "20261023"  # earlier packages work out some factors in float32, which moves a rare value by one
_COPIES = 3  # of a result or a file: in the interpreter, pickled, and here


class Interpreter(NamedTuple):
    title: str
    module: str
    install: str
    execute: Callable[..., Results]
    rounds_alike: bool  # its integers are those that compiled code promises
    defects: Sequence[
        tuple[str, int, str]
    ] = ()  # an operator, and the position and type of an input that it mishandles

    @property
    def is_installed(self) -> bool:
        return find_spec(self.module) is not None


MICRO = Interpreter("TFLite Micro", "tflite_micro", INSTALL_HINT, in_micro, rounds_alike=True)
OLD_MICRO = MICRO._replace(
    title="an old TFLite Micro (upgrade tflite-micro for an exact comparison)", rounds_alike=False
)
LITERT = Interpreter(
    "LiteRT's reference kernels",
    "ai_edge_litert",
    "pip install ai-edge-litert",
    in_litert,
    rounds_alike=False,
    defects=(("SVDF", 4, "int8"), ("BATCH_MATMUL", 0, "int16")),  # it assumes an int16 state; its sums overflow
)
XNNPACK = LITERT._replace(title="LiteRT with XNNPACK", execute=partial(in_litert, kernels="BUILTIN"))


def _micro() -> Interpreter:
    """The package's versions are dates."""
    with suppress(PackageNotFoundError):
        if (date := re.match(r"0\.dev(\d{8})", version("tflite-micro"))) and date[1] < _FIRST_ALIKE:
            return OLD_MICRO
    return MICRO


class Reference:
    """The model's own file, with every tensor that compiled code also makes as an output."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.file, self.translation = parsed(plan.model.source)

    @cached_property
    def watched(self) -> dict[str, int]:
        """Their numbers in the file, by name."""
        main, numbers = self.file.subgraphs[0], self.translation.tensor_index
        written = {tensor for operator in main.operators for tensor in operator.outputs}
        outputs = zip(runtime_of(self.plan).networks[0].outputs, main.outputs, strict=True)
        inner = {name: numbers[name] for name in self._made if numbers.get(name) in written}
        return inner | {each.name: number for each, number in outputs}

    @cached_property
    def interpreters(self) -> list[Interpreter]:
        """Those whose results can be trusted for this model, the better first."""
        if any(each.op == TRANSPOSED_CONVOLUTION for each in self.file.subgraphs[0].operators):
            return [XNNPACK]  # no other has that operator
        return [LITERT] if self._prepared.failure else [_micro(), LITERT]

    @cached_property
    def tensor_bytes(self) -> int:
        return max(sum(self._prepared.sizes), sum(each.size for each in self._made.values()))

    def results(self, interpreter: Interpreter, runs: Sequence[Run], stop: Event | None = None) -> list[Tensors]:
        """It fails as `processes.call` does."""
        arguments = self.arguments(interpreter, runs)
        size = RunSize((1 + _COPIES * len(runs)) * self.tensor_bytes, _COPIES * len(arguments[0]))
        return self.named(call(interpreter.execute, *arguments, size=size, stop=stop))

    def arguments(self, interpreter: Interpreter, runs: Sequence[Run]) -> tuple[Any, ...]:
        """For `interpreter.execute`."""
        content = self._for_micro() if interpreter.execute is in_micro else bytes(self.plan.model.source.content)
        scratch = max((sum(each.scratch) for each in self._prepared.operators), default=0)
        arena = 2 * (self.tensor_bytes + scratch) + _SPARE_ARENA
        return with_outputs(content, list(self.watched.values())), runs, len(self.watched), arena

    def named(self, results: Results) -> list[Tensors]:
        """With only the channels that compiled code keeps."""
        return [{name: self._kept(name, each) for name, each in zip(self.watched, run, strict=True)} for run in results]

    def _kept(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        kept, count = runtime_of(self.plan).narrowing.kept.get(name), self._made[name].count
        count = count // kept.indices.size * kept.is_needed.size if kept else count
        if values.size != count:  # as where the file has only a placeholder
            raise CrashedError(f"it gives {name!r} {values.size:,} elements and not {count:,}")
        return kept.of(values) if kept else values

    @cached_property
    def _made(self) -> dict[str, Operand]:
        """An output of the model may be a view, which compiled code knows under another name."""
        runtime = runtime_of(self.plan)
        outputs = zip(runtime.networks[0].outputs, runtime.chain.outputs, strict=True)
        made = {layer.output.name: layer.output for layer in traced_layers(self.plan).values()}
        return made | {stored.name: true for stored, true in outputs}

    @cached_property
    def _prepared(self) -> PreparedModel:
        return prepare(with_weights_inside(self.file))

    def _for_micro(self) -> bytes:
        """The very file where that will do. A stored plan would overwrite inner tensors, and the interpreter hands out
        as many bytes of an output as its stored shape says."""
        file = with_prepared_shapes(with_weights_inside(self.file))._replace(offsets=None)
        is_same = self.file.offsets is None and all(
            (new.shape, new.is_outside) == (old.shape, old.is_outside)
            for new, old in zip(file.tensors, self.file.tensors, strict=True)
        )
        return bytes(self.plan.model.source.content) if is_same else write_file(file)
