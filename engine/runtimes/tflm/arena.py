"""The smallest arena in which TFLite Micro loads and runs: a replay of MicroAllocator.

The head grows from the bottom and holds tensors and scratch. The tail grows from the top and holds all that lasts.
While a model loads, the bottom holds temporary records instead, and for a small model those decide the size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from engine.base.units import align_up
from engine.formats.tflite.file import ONLINE
from engine.runtimes.tflm import records
from engine.runtimes.tflm.placement import NEVER, fill_gaps, variable_lookups
from engine.runtimes.tflm.preparation import OperatorNeeds, PreparedModel
from engine.runtimes.tflm.records import ALIGNMENT, WIDE_ENUMS, WORD, EnumWidth

_LARGEST_ARENA = 2**31 - 1  # the planner's offsets are ints


class ScratchBuffer(NamedTuple):
    subgraph: int
    position: int
    offset: int
    size: int  # aligned


class HeadLayout:
    """Where one model's tensors and scratch buffers end up."""

    def __init__(self, model: PreparedModel, stored: Sequence[int] | None) -> None:
        self.model = model
        self.stored = [ONLINE] * len(model.sizes) if stored is None else list(stored)
        self.sizes = [  # by tensor, its share of the head, which a variable joins only with a stored offset
            0 if tensor.is_variable and offset == ONLINE else size
            for tensor, size, offset in zip(model.tensors, model.sizes, self.stored, strict=True)
        ]
        owners = [(needs.subgraph, needs.position) for needs in model.operators for _ in needs.scratch]
        requests = [align_up(size, ALIGNMENT) for needs in model.operators for size in needs.scratch]
        lives = model.lives.tensors + [model.lives.operators.get(owner, (NEVER, NEVER)) for owner in owners]
        offsets = fill_gaps(self.sizes + requests, lives, self.stored + [ONLINE] * len(requests))
        self.size = _top(offsets, self.sizes + requests)
        self.offsets = offsets[: len(self.sizes)]  # by tensor; ONLINE for one that is not in the head
        self.scratch = tuple(
            ScratchBuffer(*owner, offset, size)
            for owner, offset, size in zip(owners, offsets[len(self.sizes) :], requests, strict=True)
            if size
        )

    @cached_property
    def size_without_scratch(self) -> int:
        """Scratch may push tensors up, so their share of the head is what they would take alone."""
        alone = fill_gaps(self.sizes, self.model.lives.tensors, self.stored) if self.scratch else self.offsets
        return min(_top(alone, self.sizes), self.size)


def _top(offsets: Sequence[int], sizes: Sequence[int]) -> int:
    return max((offset + size for offset, size in zip(offsets, sizes, strict=True) if size), default=0)


@dataclass(frozen=True)
class Arena:
    total: int  # the smallest multiple of 16 that is enough, for an arena that starts at such an address
    head: int
    tail: int
    variables: int  # of the tail, the bytes of variable tensors and resource variables
    layouts: tuple[HeadLayout, ...]  # by model
    unknown: tuple[str, ...]  # sentences on memory of unknown size; with any, `total` is only a least
    failure: str  # why the runtime cannot load or run this in any arena; empty if it can

    @property
    def parts(self) -> dict[str, int]:
        """They add up to `total`."""
        tensors = max(layout.size_without_scratch for layout in self.layouts)
        return {
            "tensors": tensors,
            "scratch": self.head - tensors,
            "persistent": self.tail - self.variables,
            "variables": self.variables,
            "start-up": self.total - self.head - self.tail,
        }

    @property
    def resource_variables(self) -> int:
        """The count to give MicroResourceVariables::Create."""
        return sum(layout.model.resource_variables for layout in self.layouts)

    @property
    def overruns(self) -> list[OperatorNeeds]:
        """The operators that write into the record next to their own."""
        return _Allocator(self.layouts, self.layouts[0].model.library.enums).overruns

    @property
    def total_with_wide_enums(self) -> int:
        """For a compiler that gives an enum four bytes, where GCC for Arm gives it one."""
        return _Allocator(self.layouts, WIDE_ENUMS).total

    @property
    def notes(self) -> tuple[str, ...]:
        """What else a reader of the figure should know."""
        operators = (needs for layout in self.layouts for needs in layout.model.operators)
        notes = list(dict.fromkeys(f"{needs.op} {caveat}." for needs in operators for caveat in needs.caveats))
        if chip := self.layouts[0].model.library.emulated_chip:
            notes.append(f"The figure was checked with this chip's kernels compiled for Arm, not on a real {chip}.")
        return tuple(notes)


def arena_for(model: PreparedModel, offsets: Sequence[int] | None) -> Arena:
    """`offsets` is a plan as a file stores it, such as `model.file.offsets`. None leaves all to the runtime."""
    return shared_arena([(model, offsets)])


def shared_arena(models: Sequence[tuple[PreparedModel, Sequence[int] | None]]) -> Arena:
    """For models that are loaded in this order with one MicroAllocator. They share the head; their tails add up."""
    layouts = tuple(HeadLayout(model, offsets) for model, offsets in models)
    allocator = _Allocator(layouts, layouts[0].model.library.enums)
    total, head, tail = allocator.total, allocator.head, align_up(allocator.tail, ALIGNMENT)
    failures = [failure for each in layouts for failure in (each.model.failure, next(_lost_variables(each), ""))]
    for needs in allocator.overruns[:1]:
        failures.append(f"{needs.name} writes past its own record, into another's; use a later release.")
    if total > _LARGEST_ARENA:
        failures.append("The arena would exceed the 2 GiB that the runtime can address.")
    unknown = dict.fromkeys(sentence for model, _ in models for sentence in model.unknown)
    tail = min(tail, total - head)  # after an offset that is not aligned, head and tail share 16 bytes
    return Arena(
        total, head, tail, allocator.variables, layouts, tuple(unknown), " ".join(filter(None, dict.fromkeys(failures)))
    )


def _lost_variables(layout: HeadLayout) -> Iterator[str]:
    for index, entry in variable_lookups(layout.model.file):
        if layout.stored[entry] != ONLINE and layout.stored[index] == ONLINE:
            yield (
                f"The variable {layout.model.tensors[index].name!r} gets no memory: the runtime mistakes the stored "
                "offset of a tensor in the first subgraph for its own."
            )


class _Allocator:
    """Loads models, and follows the tail's size and the most that was ever needed on the way."""

    def __init__(self, layouts: Sequence[HeadLayout], enums: EnumWidth) -> None:
        self.enums = enums
        self.tail = records.ALLOCATOR
        self.variables = 0
        self.most = 0
        self.overruns: list[OperatorNeeds] = []
        for layout in layouts:
            self.load(layout)
        self.head = max(layout.size for layout in layouts)
        self.total = align_up(max(self.most, self.head + self.tail), ALIGNMENT)

    def keep(self, size: int, alignment: int = ALIGNMENT) -> None:
        self.tail = align_up(self.tail + size, alignment)

    def load(self, layout: HeadLayout) -> None:
        """MicroInterpreter::AllocateTensors. The order matters, because each block is aligned."""
        model = layout.model
        if model.resource_variables:
            self.keep(records.RESOURCE_TABLE)
            self.keep(records.RESOURCE * model.resource_variables)
        self.keep(records.OPTIONS_ALLOCATOR + records.SUBGRAPH * len(model.file.subgraphs), WORD)
        self.keep(records.EVAL_TENSOR * len(model.tensors) + records.NODE * len(model.operators), WORD)
        for needs in model.operators:
            self.keep(*self.enums.options_of(needs.op))
        for needs in model.operators:
            if needs.overrun > -(self.tail + needs.state) % ALIGNMENT:  # harmless where alignment leaves a gap
                self.overruns.append(needs)
            if needs.state:
                self.keep(needs.state)
        requests = self.prepare(model.operators)
        if requests:
            self.keep(records.SCRATCH_HANDLE * requests, WORD)
        for index, entry in variable_lookups(model.file):
            if layout.stored[entry] == ONLINE:
                self.keep(records.byte_count(model.tensors[index]))
                self.variables += model.sizes[index]
        self.plan(layout, requests)
        main = model.file.subgraphs[0]
        for ends in (main.inputs, main.outputs):
            self.keep(WORD * len(ends))
            self.keep(sum(self.enums.full_tensor(model.tensors[index]) for index in ends), WORD)

    def prepare(self, operators: Sequence[OperatorNeeds]) -> int:
        """Gives the number of scratch requests."""
        requests = 0
        for needs in operators:
            for size in needs.kept:
                self.keep(size)
            borrowed = sum(map(self.enums.full_tensor, needs.opened))
            self.most = max(self.most, _request_list(requests) + borrowed + self.tail)
            self.variables += needs.variables
            requests += len(needs.scratch)
        return requests

    def plan(self, layout: HeadLayout, requests: int) -> None:
        """CommitStaticMemoryPlan: the planner's lists need aligned room between the temporary records and the tail."""
        tensors, subgraphs = len(layout.sizes), len(layout.model.file.subgraphs)
        temporary = _request_list(requests) + WORD * subgraphs + records.ALLOCATION_INFO * (tensors + requests)
        lists = records.PLANNER_ENTRY * (tensors - layout.sizes.count(0) + requests)
        self.most = max(self.most, sum(align_up(size, ALIGNMENT) for size in (temporary, lists, self.tail)))


def _request_list(requests: int) -> int:
    return records.SCRATCH_REQUEST * (requests + records.SPARE_REQUESTS)
