"""The plan that a model carries, completed as the runtime completes it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from engine.formats.tflite.file import ONLINE, ModelFile
from engine.formats.tflite.graph import Translation
from engine.ir.fault import MAX_FAULTS, Fault
from engine.ir.graph import MAIN
from engine.ir.model import Address, StoredPlan
from engine.runtimes.tflm.arena import HeadLayout
from engine.runtimes.tflm.placement import variable_lookups
from engine.runtimes.tflm.records import byte_count

_VELA_NOTE = (
    "This plan is Vela's, and its overlaps are deliberate: the scratch tensors of an ethos-u operator describe the "
    "memory in which the NPU works, and Vela lays the other tensors out inside that memory. Only the NPU's command "
    "stream knows when each byte is used, so the overlaps cannot be verified, and the plan may lie below the bound."
)


def has_vela_plan(file: ModelFile) -> bool:
    operators = (operator for subgraph in file.subgraphs for operator in subgraph.operators)
    return file.offsets is not None and any(operator.op == "ethos-u" for operator in operators)


def addresses_in(layout: HeadLayout, translation: Translation) -> dict[str, Address]:
    """By name, for every activation. An empty one has no place in the head, and is given 0."""
    return {
        name: Address(MAIN, max(layout.offsets[index], 0))
        for name, index in translation.tensor_index.items()
        if translation.graph.tensors[name].kind == "activation"
    }


def stored_plan(layout: HeadLayout, translation: Translation) -> StoredPlan:
    file, addresses = layout.model.file, addresses_in(layout, translation)
    placed = [index for index, offset in enumerate(layout.offsets) if offset != ONLINE]
    peak = max((layout.offsets[index] + layout.sizes[index] for index in placed), default=0)
    notes = []
    if online := sum(layout.stored[index] == ONLINE for index in placed):
        notes.append(
            f"The stored plan leaves {online:,} tensors to the runtime. They are shown where TFLite Micro puts them "
            "with its reference kernels."
        )
    stored = StoredPlan(addresses, peak, tuple(notes), is_peak_declared=False)
    if has_vela_plan(file):
        return replace(stored, notes=(_VELA_NOTE, *notes), deliberate_overlaps=frozenset(addresses))
    names = {index: name for name, index in reversed(translation.tensor_index.items())}
    faults = chain(
        _lost_variables(layout, names),
        _overwritten_variables(layout, placed, names),
        _variables_under_scratch(layout, placed, names),
    )
    return replace(stored, faults=tuple(islice(faults, MAX_FAULTS)))


def _lost_variables(layout: HeadLayout, names: dict[int, str]) -> Iterator[Fault]:
    for variable, entry in variable_lookups(layout.model.file):
        if variable in names and layout.stored[variable] == ONLINE != layout.stored[entry]:
            message = (
                f"the variable {names[variable]!r} gets no memory: TFLite Micro takes the offset of tensor {entry} "
                "for its own"
            )
            yield Fault("missing", message, (names[variable],))


def _variables_under_scratch(layout: HeadLayout, placed: Sequence[int], names: dict[int, str]) -> Iterator[Fault]:
    """The runtime takes a variable's place in the head for free after its last use in a run."""
    for index in (index for index in placed if index in names and layout.model.tensors[index].is_variable):
        start, stop = layout.offsets[index], layout.offsets[index] + layout.sizes[index]
        if any(buffer.offset < stop and start < buffer.offset + buffer.size for buffer in layout.scratch):
            message = f"kernel scratch is put on the variable {names[index]!r}, which must keep its value"
            yield Fault("overlap", message, (names[index],), MAIN, start, stop)


def _overwritten_variables(layout: HeadLayout, placed: Sequence[int], names: dict[int, str]) -> Iterator[Fault]:
    """A stored plan may put variable tensors in the head. They carry state between runs, so may share no byte."""
    tensors, starts = layout.model.tensors, layout.offsets

    def end(index: int | None) -> int:
        return 0 if index is None else starts[index] + byte_count(tensors[index])

    furthest: int | None = None  # of those so far, the one that ends last
    furthest_variable: int | None = None
    for index in sorted(filter(names.__contains__, placed), key=starts.__getitem__):
        rival = furthest if tensors[index].is_variable else furthest_variable
        if rival is not None and starts[index] < end(rival):
            start, stop, pair = starts[index], min(end(index), end(rival)), (names[rival], names[index])
            message = (
                f"{pair[0]!r} and {pair[1]!r} share bytes [{start:,}, {stop:,}), but a variable must keep its value"
            )
            yield Fault("overlap", message, pair, MAIN, start, stop)
        furthest = max(furthest, index, key=end)
        if tensors[index].is_variable:
            furthest_variable = max(furthest_variable, index, key=end)
