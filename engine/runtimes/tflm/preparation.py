"""What a model asks of the arena whatever its plan: a replay of each kernel's Init and Prepare."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from engine.base.units import align_up
from engine.formats.tflite.editor import COMPRESSION_METADATA
from engine.formats.tflite.file import ABSENT, FileOperator, FileTensor, ModelFile
from engine.formats.tflite.shapes import with_prepared_shapes
from engine.runtimes.tflm.kernel import KernelCall, KernelRefusalError, Library, Loading, require
from engine.runtimes.tflm.libraries.table import DEFAULT_LIBRARY, library_named
from engine.runtimes.tflm.placement import Lives, lives_in
from engine.runtimes.tflm.records import (
    ALIGNMENT,
    ELEMENT_BYTES,
    NODE,
    SCRATCH_HANDLE,
    SHORT_ENUMS,
    byte_count,
    is_constant,
)
from engine.runtimes.tflm.resolver import resolver_method
from engine.runtimes.tflm.stale_shapes import check_output_size


class OperatorNeeds(NamedTuple):
    subgraph: int
    position: int
    op: str
    scratch: tuple[int, ...]  # each request, before alignment
    state: int  # what its Init keeps
    kept: tuple[int, ...]  # what its Prepare keeps
    variables: int  # of that, the bytes of a resource variable
    opened: tuple[FileTensor, ...]  # the tensors whose full records its Prepare borrows

    @property
    def persistent(self) -> int:
        """Its share of the tail, without resource variables."""
        blocks = sum(align_up(size, ALIGNMENT) for size in (self.state, *self.kept))
        options = SHORT_ENUMS.options_of(self.op)[0]
        return NODE + options + blocks + SCRATCH_HANDLE * len(self.scratch) - self.variables


@dataclass(frozen=True)
class PreparedModel:
    """It holds for any offsets, but only for this order of operators."""

    file: ModelFile
    library: Library
    tensors: tuple[FileTensor, ...]  # with the shapes that kernels set
    sizes: tuple[int, ...]  # by tensor, the aligned bytes that it takes in the arena; 0 for constants and handles
    operators: tuple[OperatorNeeds, ...]  # subgraph after subgraph
    lives: Lives
    resource_variables: int  # the count to give MicroResourceVariables::Create
    unknown: tuple[str, ...]  # sentences on memory of unknown size; with any, a total is only a floor
    failure: str  # why the runtime cannot load or run the model in any arena; empty if it can


def prepare(
    file: ModelFile, kernels: str = DEFAULT_LIBRARY, supplied: Mapping[str, tuple[int, int]] | None = None
) -> PreparedModel:
    """`supplied` gives the persistent and the scratch bytes of operators whose kernels are the user's own."""
    replay = _Replay(file, library_named(kernels), supplied or {})
    operators = tuple(
        replay.operator(index, position, operator)
        for index, subgraph in enumerate(file.subgraphs)
        for position, operator in enumerate(subgraph.operators)
    )
    tensors, handles, lives = replay.loading.tensors, replay.loading.handles, lives_in(file)
    sizes = tuple(
        0 if index in handles or (is_constant(tensor) and not tensor.is_variable) else _aligned_size(tensor)
        for index, tensor in enumerate(tensors)
    )
    failures = [*_outside_data(file), *replay.failures, *_sizeless_tensors(tensors), *_idle_scratch(operators, lives)]
    # Firmware usually counts the handles of the main subgraph, although several may name one variable.
    in_main = sum(operator.op == "VAR_HANDLE" for operator in file.subgraphs[0].operators)
    return PreparedModel(
        file=file,
        library=replay.library,
        tensors=tensors,
        sizes=sizes,
        operators=operators,
        lives=lives,
        resource_variables=max(in_main, len(set(handles.values()))),
        unknown=tuple(replay.unknown()),
        failure=failures[0] if failures else "",
    )


def _aligned_size(tensor: FileTensor) -> int:
    return align_up(byte_count(tensor), ALIGNMENT)


def _operator_name(subgraph: int, position: int, op: str) -> str:
    return f"{op} (operator {position}{f' of subgraph {subgraph}' if subgraph else ''})"


class _Replay:
    """Goes on after a failure, so that the parts of such a model still say how large it is."""

    def __init__(self, file: ModelFile, library: Library, supplied: Mapping[str, tuple[int, int]]) -> None:
        self.loading = Loading(file, with_prepared_shapes(file).tensors)
        self.library = library
        self.supplied = supplied
        self.failures: list[str] = []
        self.strangers: dict[str, None] = {}  # the custom operators without a known kernel, once and in order
        self.doubts: dict[tuple[str, str], None] = {}  # each operator with its doubt, once and in order

    def operator(self, subgraph: int, position: int, operator: FileOperator) -> OperatorNeeds:
        op, call = operator.op, KernelCall(self.loading, operator)
        is_known = op not in self.supplied and resolver_method(operator)
        kernel = self.library.kernels.get(op) if is_known else None
        try:
            if kernel:
                kernel.run(call)
                check_output_size(call)
            else:
                self.foreign(call)
            _check_any_operator(call)
        except KernelRefusalError as refusal:
            self.failures.append(f"{_operator_name(subgraph, position, op)} {refusal}.")
        if call.doubt:
            self.doubts[op, call.doubt] = None
        state, scratch, kept = kernel.state if kernel else 0, tuple(call.scratch), tuple(call.persistent)
        return OperatorNeeds(subgraph, position, op, scratch, state, kept, call.variables, tuple(call.opened))

    def foreign(self, call: KernelCall) -> None:
        if call.operator.op in self.supplied:
            persistent, scratch = self.supplied[call.operator.op]
            call.persistent += [persistent] if persistent else []
            call.scratch += [scratch] if scratch else []
        else:
            require(call.operator.is_custom, "has no kernel in TFLite Micro")
            self.strangers[call.operator.op] = None

    def unknown(self) -> Iterator[str]:
        if self.strangers:
            names = f"operator{'s' * (len(self.strangers) > 1)} {', '.join(self.strangers)}"
            yield f"The persistent and scratch bytes of the custom {names} are not counted."
        yield from (f"{op} {doubt}." for op, doubt in self.doubts)
        if COMPRESSION_METADATA in self.loading.file.metadata:
            yield (
                "The weights are compressed for a runtime built with USE_TFLM_COMPRESSION, whose larger records and "
                "scratch for unpacking them are not counted."
            )


def _check_any_operator(call: KernelCall) -> None:
    """The interpreter's own checks."""
    operator, tensors = call.operator, call.loading.tensors
    require(operator.is_custom or operator.custom_options is None, "is built in, but has custom options")
    for index in operator.outputs:
        shape = () if index == ABSENT else tensors[index].shape
        if min(shape, default=1) < 1 and shape != (0,):
            raise KernelRefusalError(f"has the output shape {list(shape)}, and the runtime needs positive dimensions")
    for index in operator.intermediates:
        require(index == ABSENT or not byte_count(tensors[index]), "has intermediate tensors that are not empty")


def _outside_data(file: ModelFile) -> Iterator[str]:
    for tensor in file.tensors:
        if tensor.is_outside:
            yield f"The data of tensor {tensor.name!r} lies outside the flatbuffer, where the runtime does not look."


def _sizeless_tensors(tensors: tuple[FileTensor, ...]) -> Iterator[str]:
    for tensor in tensors:
        if tensor.dtype not in ELEMENT_BYTES:
            yield f"Tensor {tensor.name!r} has the type {tensor.dtype}, which the runtime lacks."
        elif min(tensor.shape, default=0) < 0:
            yield f"Tensor {tensor.name!r} has the shape {list(tensor.shape)}, and the runtime needs fixed dimensions."


def _idle_scratch(operators: tuple[OperatorNeeds, ...], lives: Lives) -> Iterator[str]:
    """The planner fills in a request's record only when it reaches the operator, and otherwise writes through junk."""
    for needs in operators:
        if needs.scratch and (needs.subgraph, needs.position) not in lives.operators:
            name = _operator_name(needs.subgraph, needs.position, needs.op)
            yield f"{name} asks for scratch in a subgraph that nothing runs, which the runtime cannot plan."
