"""The plan that GraphEngine left in a dump."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from engine.base.units import align_up
from engine.formats.graphengine.dump import Dump
from engine.formats.graphengine.links import LinkedOp
from engine.formats.graphengine.nodes import stored_inputs
from engine.formats.graphengine.parts import MEMORY_SIZE, is_dynamic
from engine.formats.graphengine.tensors import ASCEND, output_offsets, stored_size
from engine.formats.graphengine.workspaces import (
    DumpWorkspace,
    clean_ranges,
    cleaner_of,
    workspaces_of,
)
from engine.ir.fault import Fault
from engine.ir.graph import MAIN, VARIABLES, Graph, Node, is_resident, walk
from engine.ir.model import Address, StoredPlan
from engine.ir.target import GIB

_INFERRED_NOTE = (
    "The dump gives the sizes of its atomic workspaces, but no offsets. They are shown in order, in the part of their "
    "clean op's range that no output takes."
)


def planned_ops(dump: Dump, ops: Sequence[LinkedOp]) -> set[LinkedOp]:
    """Those whose memory has been assigned. Before that, only a few fused ops have offsets, as presets."""
    if is_dynamic(dump.graph[0]):
        return {linked for linked in ops if linked.part}
    writers = [linked.op for linked in ops if any(linked.outputs) and not linked.is_source]
    offsets = [offset for linked in ops for offset in linked.op.output_i]
    if any(each.shape and min(each.shape.dim, default=0) < 0 for op in writers for each in op.output_desc):
        # Constants and variables have offsets in a dynamic graph too.
        offsets = [offset for op in writers for offset in op.output_i if offset < ASCEND.variable_base]
    has_offsets = all(op.output_i for op in writers) and max(offsets, default=0) > 0
    return set(ops) if has_offsets or (dump.number(MEMORY_SIZE) and any(op.output_i for op in writers)) else set()


def stored_plan(dump: Dump, ops: Sequence[LinkedOp], planned: set[LinkedOp], graph: Graph) -> StoredPlan | None:
    variables = _variable_addresses(ops, graph)
    if not planned and not (variables and is_dynamic(dump.graph[0])):
        return None
    part_peaks = {body.end: body.memory_size for each in ops for body in each.bodies if body.end and body.memory_size}
    ops = [linked for linked in ops if linked in planned]
    nodes = {node.name: node for node in walk(graph.nodes)}
    offsets = _arena_offsets(ops, graph, nodes)
    addresses = {name: Address(graph.tensors[name].space or MAIN, offset) for name, offset in offsets.items()}
    sizes = {name: stored_size(graph.tensors[name]) for name in offsets}
    for name, (workspace, offset, _) in (entry for linked in ops for entry in _workspaces(linked).items()):
        if offset is not None:
            addresses[name], sizes[name] = Address(workspace.space or MAIN, offset), workspace.size
    inferred: dict[str, Address] = {}
    faults = list(_stale_inputs(ops, nodes, offsets))
    for cleaner, buffers in _atomic_buffers(ops, graph, nodes).items():
        ranges = clean_ranges(cleaner.op)
        inferred |= _fill(ranges, buffers, addresses)
        faults += _uncleaned(cleaner.name, ranges, buffers, addresses)
    declared = None if is_dynamic(dump.graph[0]) else dump.number(MEMORY_SIZE)
    ends = (at + align_up(sizes[name], ASCEND.alignment) for name, (space, at) in addresses.items() if space == MAIN)
    return StoredPlan(
        addresses | inferred | variables,
        declared or max((0, *ends, *part_peaks.values())),
        (_INFERRED_NOTE,) if inferred else (),
        faults=tuple(faults),
        is_peak_declared=bool(declared),
        part_peaks=part_peaks,
    )


def _variable_addresses(ops: Sequence[LinkedOp], graph: Graph) -> dict[str, Address]:
    """Empty unless each has an address. Newer releases let equal constants share one, which a graph cannot say."""
    offsets = output_offsets(ops)
    kept = {name: each for name, each in graph.tensors.items() if each.kind == "variable" or each.space == VARIABLES}
    constants = [offsets.get(name) for name, tensor in kept.items() if tensor.kind == "constant"]
    lowest = min((offsets.get(name, 0) for name in kept), default=0)
    if lowest < ASCEND.variable_base or len(set(constants)) < len(constants):
        return {}
    base = lowest - lowest % GIB  # it differs between releases and devices, and no dump states it
    return {name: Address(VARIABLES, offsets[name] - base) for name in kept}


def _workspaces(linked: LinkedOp) -> dict[str, DumpWorkspace]:
    """By the names that they get when the graph is prepared."""
    scratch = workspaces_of(linked) if linked.is_node and not linked.is_source else []
    return {f"{linked.name}:workspace{index}": each for index, each in enumerate(scratch)}


def _atomic_buffers(ops: Sequence[LinkedOp], graph: Graph, nodes: dict[str, Node]) -> dict[LinkedOp, dict[str, int]]:
    """For each clean op, the name and size of all that it must zero."""
    buffers: dict[LinkedOp, dict[str, int]] = defaultdict(dict)
    for linked in ops:
        if linked.is_node and (cleaner := cleaner_of(linked)):
            node = nodes[linked.name]
            tensors = node.zeroing.atomic_outputs + (node.inputs if node.zeroing.atomic_inputs else ())
            buffers[cleaner] |= {name: stored_size(graph.tensors[name]) for name in tensors if name}
            buffers[cleaner] |= {
                name: each.workspace.size for name, each in _workspaces(linked).items() if each.is_atomic
            }
    return buffers


def _arena_offsets(ops: Sequence[LinkedOp], graph: Graph, nodes: dict[str, Node]) -> dict[str, int]:
    """The stored offsets, less those that point into the weights or the variable store."""
    resident = {
        name for name, tensor in graph.tensors.items() if is_resident(tensor) or tensor.variable or tensor.external
    }
    for node in nodes.values():
        ties = [(source, output) for output, source in node.alias.items()]
        for body in node.flow.loop:
            ties += [*zip(node.inputs, body.inputs, strict=False), *zip(node.inputs, node.outputs, strict=False)]
        resident.update([tied for source, tied in ties if source in resident])
    offsets = output_offsets(ops).items()
    return {name: offset for name, offset in offsets if name not in resident and offset < ASCEND.variable_base}


def _fill(ranges: list[range], buffers: dict[str, int], known: dict[str, Address]) -> dict[str, Address]:
    """Offsets for the atomic buffers that have none, as far as the ranges have room for them."""
    taken = {known[name].offset: size for name, size in buffers.items() if name in known}
    waiting = [buffer for buffer in reversed(buffers.items()) if buffer[0] not in known]
    inferred = {}
    for cleaned in ranges:
        cursor = cleaned.start
        while waiting and cursor + waiting[-1][1] <= cleaned.stop:
            if cursor in taken:
                size = taken.pop(cursor)
            else:
                name, size = waiting.pop()
                inferred[name] = Address(MAIN, cursor)
            cursor += align_up(size, ASCEND.alignment)
    return inferred


def _uncleaned(
    cleaner: str, ranges: list[range], buffers: dict[str, int], addresses: dict[str, Address]
) -> Iterator[Fault]:
    for name, size in buffers.items():
        if ranges and size and name in addresses:
            space, start = addresses[name]
            if not any(cleaned.start <= start and start + size <= cleaned.stop for cleaned in ranges):
                message = f"atomic {name!r} at {start:,} lies in no range that {cleaner!r} zeroes"
                yield Fault("clean", message, (name,), space, start, start + size)


def _stale_inputs(ops: Sequence[LinkedOp], nodes: dict[str, Node], offsets: dict[str, int]) -> Iterator[Fault]:
    """A kernel is given its own op's `input_i`, whatever the producer's `output_i` says."""
    for linked in ops:
        if linked.is_source or linked.is_inlined:
            continue
        inside = nodes[linked.name].arrangement.input_offsets if linked.name in nodes else ()
        for index, found in stored_inputs(linked).items():
            name = linked.inputs[index]
            if name in offsets and found != offsets[name] + (inside[index] if inside else 0):
                message = f"op {linked.name!r} reads input {index} at {found:,}, but {name!r} lies at {offsets[name]:,}"
                yield Fault("alias", message, (name,))
