"""What a model asks of the arena whatever its plan: a replay of each kernel's Init and Prepare."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from engine.base.units import align_up
from engine.formats.tflite.editor import COMPRESSION_METADATA
from engine.formats.tflite.file import ABSENT, FileOperator, FileTensor, ModelFile
from engine.formats.tflite.shapes import with_prepared_shapes
from engine.runtimes.tflm.kernel import KernelCall, KernelRefusalError, Loading, TypeRefusalError, require
from engine.runtimes.tflm.libraries.table import DEFAULT_LIBRARY, library_named
from engine.runtimes.tflm.library import Library
from engine.runtimes.tflm.obstacles import Refusal, obstacles_in, operator_name, without_kernel
from engine.runtimes.tflm.placement import Lives, lives_in
from engine.runtimes.tflm.records import (
    ALIGNMENT,
    ELEMENT_BYTES,
    NODE,
    SCRATCH_HANDLE,
    byte_count,
    is_constant,
)
from engine.runtimes.tflm.resolver import resolver_method
from engine.runtimes.tflm.stale_shapes import check_output_size

_SHARE_STATE = {"VAR_HANDLE", "ASSIGN_VARIABLE", "READ_VARIABLE"}  # none can be replayed without the others


class OperatorNeeds(NamedTuple):
    subgraph: int
    position: int
    op: str
    scratch: tuple[int, ...]  # each request, before alignment
    state: int  # what its Init keeps
    overrun: int  # what it uses beyond that
    kept: tuple[int, ...]  # what its Prepare keeps
    variables: int  # of that, the bytes of a resource variable
    opened: tuple[FileTensor, ...]  # the tensors whose full records its Prepare borrows
    options: int  # the bytes of its parsed options
    refusal: Refusal | None  # why its kernel cannot run it
    doubt: str  # this and the caveats continue a sentence that starts with the operator
    caveats: tuple[str, ...]

    @property
    def name(self) -> str:
        return operator_name(self.op, self.subgraph, self.position)

    @property
    def persistent(self) -> int:
        """Its share of the tail, without resource variables."""
        blocks = sum(align_up(size, ALIGNMENT) for size in (self.state, *self.kept))
        return NODE + self.options + blocks + SCRATCH_HANDLE * len(self.scratch) - self.variables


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
    supplied: Mapping[str, tuple[int, int]]
    unknown_custom_ops: tuple[str, ...]  # the custom operators without a known kernel, once and in order
    flaws: tuple[str, ...]  # sentences on what keeps the file from loading with any kernels

    @cached_property
    def unknown(self) -> tuple[str, ...]:
        """Sentences on memory of unknown size; with any, a total is only a least."""
        return tuple(_unknown(self))

    @cached_property
    def failure(self) -> str:
        """Why the runtime cannot load or run the model in any arena; empty if it can."""
        refusals = [needs.refusal for needs in self.operators if needs.refusal]
        obstacles = obstacles_in(self.file._replace(tensors=self.tensors), refusals, self._retry) if refusals else ()
        return " ".join([*obstacles, *self.flaws, *islice(_idle_scratch(self), 1)])

    def _retry(self, refusal: Refusal, tensors: tuple[FileTensor, ...]) -> Refusal | None:
        replay, place = _Replay(Loading(self.file, tensors), self.library, self.supplied), refusal[:2]
        return replay.operator(*place, self.file.subgraphs[refusal.subgraph].operators[refusal.position]).refusal


def prepare(
    file: ModelFile, kernels: str | Library = DEFAULT_LIBRARY, supplied: Mapping[str, tuple[int, int]] | None = None
) -> PreparedModel:
    """A library's name stands for its newest release.

    `supplied` gives the persistent and the scratch bytes of operators whose kernels are the user's own.
    """
    library = library_named(kernels) if isinstance(kernels, str) else kernels
    replay = _Replay(Loading(file, with_prepared_shapes(file).tensors), library, supplied or {})
    operators = tuple(
        replay.operator(index, position, operator)
        for index, subgraph in enumerate(file.subgraphs)
        for position, operator in enumerate(subgraph.operators)
    )
    tensors, handles = replay.loading.tensors, replay.loading.handles
    sizes = tuple(
        0 if index in handles or (is_constant(tensor) and not tensor.is_variable) else _aligned_size(tensor)
        for index, tensor in enumerate(tensors)
    )
    # Firmware usually counts the handles of the main subgraph, although several may name one variable.
    in_main = sum(operator.op == "VAR_HANDLE" for operator in file.subgraphs[0].operators)
    return PreparedModel(
        file=file,
        library=library,
        tensors=tensors,
        sizes=sizes,
        operators=operators,
        lives=lives_in(file),
        resource_variables=max(in_main, len(set(handles.values()))),
        supplied=replay.supplied,
        unknown_custom_ops=tuple(replay.unknown_custom_ops),
        flaws=(*islice(_outside_data(file), 1), *_sizeless_tensors(tensors)),
    )


def with_library(model: PreparedModel, library: Library) -> PreparedModel:
    """For another release. Only the kernels that differ are replayed; `operators` is kept if they ask the same."""
    old, ops = model.library, {needs.op for needs in model.operators}
    changed = {op for op in ops if library.kernels.get(op) != old.kernels.get(op)}
    if (library.enums, library.state_overruns) != (old.enums, old.state_overruns) or changed & _SHARE_STATE:
        return prepare(model.file, library, model.supplied)
    if not changed:
        return model
    replay, subgraphs = _Replay(Loading(model.file, model.tensors), library, model.supplied), model.file.subgraphs
    operators = tuple(
        replay.operator(needs.subgraph, needs.position, subgraphs[needs.subgraph].operators[needs.position])
        if needs.op in changed
        else replay.unchanged(needs)
        for needs in model.operators
    )
    return replace(model, library=library, operators=model.operators if operators == model.operators else operators)


def _aligned_size(tensor: FileTensor) -> int:
    return align_up(byte_count(tensor), ALIGNMENT)


class _Replay:
    """Goes on after a failure, so that the parts of such a model still say how large it is."""

    def __init__(self, loading: Loading, library: Library, supplied: Mapping[str, tuple[int, int]]) -> None:
        self.loading = loading
        self.library = library
        self.supplied = supplied
        self.unknown_custom_ops: dict[str, None] = {}

    def unchanged(self, needs: OperatorNeeds) -> OperatorNeeds:
        self.loading.scratch_requests += len(needs.scratch)
        return needs

    def operator(self, subgraph: int, position: int, operator: FileOperator) -> OperatorNeeds:
        op, call, refusal = operator.op, KernelCall(self.loading, operator), None
        is_known = op not in self.supplied and resolver_method(operator)
        kernel = self.library.kernels.get(op) if is_known else None
        try:
            if kernel:
                kernel.run(call)
                check_output_size(call)
            else:
                self.foreign(call)
            _check_any_operator(call)
        except KernelRefusalError as error:
            refusal = Refusal(subgraph, position, op, str(error), isinstance(error, TypeRefusalError))
        self.loading.scratch_requests += len(call.scratch)
        source = call.optional(0)
        return OperatorNeeds(
            subgraph,
            position,
            op,
            scratch=tuple(call.scratch),
            state=kernel.state if kernel else 0,
            overrun=self.library.state_overruns.get(op, 0) if source and source.dtype == "int8" else 0,
            kept=tuple(call.persistent),
            variables=call.variables,
            opened=tuple(call.opened),
            options=self.library.enums.options_of(op)[0],
            refusal=refusal,
            doubt=call.doubt,
            caveats=tuple(call.caveats),
        )

    def foreign(self, call: KernelCall) -> None:
        if call.operator.op in self.supplied:
            persistent, scratch = self.supplied[call.operator.op]
            call.persistent += [persistent] if persistent else []
            call.scratch += [scratch] if scratch else []
        else:
            require(call.operator.is_custom and not call.operator.is_flex, without_kernel(call.operator))
            self.unknown_custom_ops[call.operator.op] = None


def _unknown(model: PreparedModel) -> Iterator[str]:
    if model.unknown_custom_ops:
        names = (
            f"{'operators' if len(model.unknown_custom_ops) > 1 else 'operator'} {', '.join(model.unknown_custom_ops)}"
        )
        yield f"The persistent and scratch bytes of the custom {names} are not counted."
    yield from dict.fromkeys(f"{needs.op} {needs.doubt}." for needs in model.operators if needs.doubt)
    if COMPRESSION_METADATA in model.file.metadata:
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
    """The first of each kind."""
    for dtype in dict.fromkeys(tensor.dtype for tensor in tensors if tensor.dtype not in ELEMENT_BYTES):
        name = next(tensor.name for tensor in tensors if tensor.dtype == dtype)
        maker = " Such tensors come with Flex operators and tensor lists." if dtype == "variant" else ""
        yield f"Tensor {name!r} has the type {dtype}, which the runtime lacks.{maker}"
    if tensor := next((each for each in tensors if min(each.shape, default=0) < 0), None):
        yield f"Tensor {tensor.name!r} has the shape {list(tensor.shape)}, and the runtime needs fixed dimensions."


def _idle_scratch(model: PreparedModel) -> Iterator[str]:
    """The planner fills in a request's record only when it reaches the operator, and otherwise writes through junk."""
    for needs in model.operators:
        if needs.scratch and (needs.subgraph, needs.position) not in model.lives.operators:
            yield f"{needs.name} asks for scratch in a subgraph that nothing runs, which the runtime cannot plan."
