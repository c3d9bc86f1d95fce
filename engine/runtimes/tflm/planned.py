"""A plan in the file's own terms: an offset for each tensor and an order for each subgraph.

The stated arena and the embedded file both come from here, so the one is always that of the other.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from engine.formats.tflite.file import ONLINE, ModelFile
from engine.formats.tflite.graph import Translation
from engine.ir.graph import MAIN
from engine.ir.program import Program
from engine.runtimes.runtime import Placed
from engine.runtimes.tflm.placement import variable_lookups
from engine.runtimes.tflm.records import ALIGNMENT

_LARGEST_OFFSET = 2**31 - 1


class PlannedFile(NamedTuple):
    file: ModelFile  # with the plan as its offsets, and its operators in the plan's order
    orders: dict[int, list[int]]  # for each subgraph whose order changes, the former position of each operator


def planned_file(file: ModelFile, translation: Translation, placed: Placed) -> PlannedFile:
    """The model with the plan in it, whether or not the plan is sound."""
    assert placed.program is not None
    orders, subgraphs = _changed_orders(translation, placed.program), list(file.subgraphs)
    for index, order in orders.items():
        operators = subgraphs[index].operators
        subgraphs[index] = subgraphs[index]._replace(operators=tuple(operators[position] for position in order))
    offsets = _offsets(file, translation, placed)
    return PlannedFile(with_weights_inside(file)._replace(subgraphs=tuple(subgraphs), offsets=offsets), orders)


def with_weights_inside(file: ModelFile) -> ModelFile:
    """The runtime looks for weights only inside the flatbuffer, so that is where they are written."""
    tensors = (each._replace(is_outside=False) if each.is_outside and each.data else each for each in file.tensors)
    return file._replace(tensors=tuple(tensors))


def obstacles(translation: Translation, placed: Placed) -> Iterator[str]:
    """What keeps the runtime from following these addresses."""
    program = placed.program
    assert program is not None
    if program.target.name != "tflm":
        yield f"TFLite Micro follows only plans for the target tflm, not {program.target.name}"
    if program.target.alignment % ALIGNMENT:
        yield f"TFLite Micro needs an alignment that is a multiple of {ALIGNMENT}, not {program.target.alignment}"
    for name in _activations(translation):
        address, size = placed.addresses.get(name), program.values[name].size
        if size and (address is None or address.space != MAIN):
            where = "outside the plan" if address is None else f"in {address.space!r}"
            yield f"tensor {name!r} lies {where}, but TFLite Micro keeps every tensor in its one arena"
        elif size and address and not 0 <= address.offset <= _LARGEST_OFFSET - size:
            yield f"tensor {name!r} lies at {address.offset:,}, beyond TFLite Micro's 32-bit offsets"


def _activations(translation: Translation) -> Iterator[str]:
    return (name for name, tensor in translation.graph.tensors.items() if tensor.kind == "activation")


def _offsets(file: ModelFile, translation: Translation, placed: Placed) -> tuple[int, ...]:
    assert placed.program is not None
    used = [subgraph.used_tensors for subgraph in file.subgraphs]
    touched = set().union(*used)
    # The runtime would stack up the tensors that nothing touches; at offset 0 they disturb nothing.
    offsets = [0 if each.data is None and number not in touched else ONLINE for number, each in enumerate(file.tensors)]
    # One offset cannot serve two calls that were planned apart, so the runtime places a shared subgraph's tensors.
    ours = set().union(*(tensors for index, tensors in enumerate(used) if translation.callers[index] == 1))
    for name in _activations(translation):
        number = translation.tensor_index[name]
        if number in ours and file.tensors[number].data is None and placed.program.values[name].size:
            offsets[number] = placed.addresses[name].offset
    for variable, entry in variable_lookups(file):
        offsets[variable] = offsets[entry] = ONLINE
    return tuple(offsets)


def _changed_orders(translation: Translation, program: Program) -> dict[int, list[int]]:
    orders = defaultdict(list)
    for step in program.steps:
        if step.role in ("kernel", "enter"):
            subgraph, position = translation.operator_index[step.node.name]
            orders[subgraph].append(position)
    callers = translation.callers
    return {index: order for index, order in orders.items() if callers[index] == 1 and order != sorted(order)}
