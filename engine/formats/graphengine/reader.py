"""Reads a GraphEngine model: a compiled one, its JSON form, or either text form of a dump."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from engine.base.errors import InputError, UnusedSizeError
from engine.formats import text
from engine.formats.graphengine.attributes import make_plain
from engine.formats.graphengine.binary_form import decode
from engine.formats.graphengine.contradictions import oddities, require_sizes_to_agree
from engine.formats.graphengine.dump import (
    CALLER_CONSTANT,
    CONSTANT_TYPES,
    DATA_TYPES,
    PARTITION_INPUT,
    RESULT_TYPES,
    VARIABLE_TYPES,
    Dump,
    DumpOp,
)
from engine.formats.graphengine.kept import with_last_values_kept
from engine.formats.graphengine.links import LinkedGraph, LinkedOp, is_partitioned, link, walk_ops
from engine.formats.graphengine.nodes import NodeBuilder
from engine.formats.graphengine.onnx_form import CAVEAT, from_onnx_form
from engine.formats.graphengine.parts import joined
from engine.formats.graphengine.stored import planned_ops, stored_plan
from engine.formats.graphengine.tensors import tensors_of, with_bounds
from engine.formats.graphengine.text_form import parse
from engine.formats.graphengine.workspaces import atomic_sizes, lists_no_workspace
from engine.ir.graph import Graph, walk
from engine.ir.model import Reading, Sizes
from engine.ir.source import Source
from engine.program.values import has_unknown_size

_UNLISTED_WORKSPACES = (
    "The stored peak includes workspaces that the file does not list, so the gap is not all a saving."
)
_CUT_ANEW = "The model has dynamic parts, and is partitioned anew."


def read_binary(source: Source, sizes: Sizes) -> Reading:
    root, *parts = decode(source.content)
    make_plain(root, parts)
    dump = joined(root, parts)
    require_sizes_to_agree(dump.graph)
    reading = _reading(dump, sizes)
    if reading.stored and (signs := [*reading.stored.faults, *oddities(dump)]):
        return reading._replace(notes=(f"The file may be damaged, and this plan wrong: {signs[0]}.", *reading.notes))
    return reading


def read_json(source: Source, sizes: Sizes) -> Reading:
    try:
        dump = msgspec.json.decode(text.read_text(source), type=Dump)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"not a whole GraphEngine JSON dump: {error}") from error
    make_plain(dump)
    return _reading(dump, sizes, may_omit_workspaces=True)


def read_text(source: Source, sizes: Sizes) -> Reading:
    try:
        fields = parse(text.read_text(source))
        root = fields.get("graph", [{}])[0]
        dump = from_onnx_form(root) if "node" in root else msgspec.convert(fields, Dump)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"not a sound GraphEngine text dump: {error}") from error
    make_plain(dump)
    reading = _reading(dump, sizes)
    return reading._replace(not_counted=(*reading.not_counted, CAVEAT)) if "node" in root else reading


def _reading(dump: Dump, sizes: Sizes, *, may_omit_workspaces: bool = False) -> Reading:
    if not dump.graph or not dump.graph[0].op:
        raise InputError("not a GraphEngine dump: it has no graph with ops")
    if sizes.dims or sizes.shapes:
        raise UnusedSizeError(
            "does not apply: a dump names no dimensions, and its shapes are final", option=sizes.first_given
        )
    root = link(dump)
    ops = list(walk_ops(root))
    planned = planned_ops(dump, ops)
    graph = _graph(dump, root, ops, planned, sizes)
    plain = [linked.op for linked in ops]
    omits_workspaces = may_omit_workspaces and lists_no_workspace(plain)
    stored = stored_plan(dump, ops, planned, graph)
    stale_plan = _misfit(ops, planned, graph) if stored else ""
    if stored and planned and omits_workspaces:
        stored = replace(stored, notes=(_UNLISTED_WORKSPACES, *stored.notes), caveat=_UNLISTED_WORKSPACES)
    not_counted = tuple(_not_counted(plain, omits_workspaces, is_built=stored is not None))
    notes = [*_partition_notes(plain), *([_CUT_ANEW] if stale_plan or (is_partitioned(dump) and not stored) else [])]
    return Reading(graph, None if stale_plan else stored, not_counted, tuple(notes), stale_plan)


def _misfit(ops: Sequence[LinkedOp], planned: set[LinkedOp], graph: Graph) -> str:
    """Why the ops that have offsets are not just those that are planned here, if they are not."""
    unknown = {name for name, tensor in graph.tensors.items() if has_unknown_size(tensor)}
    marked = {node.name for node in walk(graph.nodes) if any(each.dynamic for each in walk([node]))}
    for linked in ops:
        if linked in planned and (linked.name in marked or not unknown.isdisjoint(linked.outputs)):
            return f"op {linked.name!r} has offsets, but the size of its output or workspace is not known"
        is_static = linked.name not in marked and unknown.isdisjoint(linked.inputs + linked.outputs)
        if linked not in planned and linked.is_node and not linked.is_source and is_static:
            return f"op {linked.name!r} is static, but lies in no part that has offsets"
    return ""


def _graph(dump: Dump, root: LinkedGraph, ops: Sequence[LinkedOp], planned: set[LinkedOp], sizes: Sizes) -> Graph:
    tensors = with_bounds(tensors_of(ops, planned), sizes.bounds)
    data = [linked for linked in root.ops if linked.op.type in DATA_TYPES]
    if all(linked.op.has("index") for linked in data):
        data.sort(key=lambda linked: linked.op.number("index") or 0)
    data += [linked for linked in ops if linked.op.type == CALLER_CONSTANT or _is_partition_input(linked.op)]
    outputs = [tensor for linked in root.ops if linked.op.type in RESULT_TYPES for tensor in linked.inputs]
    graph = Graph(
        name=dump.name or root.name,
        target="ascend",
        session=(dump.number("session_id") or 0) % 2**31,
        inputs=tuple(tensor for linked in data for tensor in linked.outputs if tensor),
        outputs=tuple(dict.fromkeys(filter(None, outputs))),
        tensors=tensors,
        nodes=NodeBuilder(ops, tensors, planned).nodes(root),
    )
    return with_last_values_kept(graph)


def _is_partition_input(op: DumpOp) -> bool:
    return op.type == PARTITION_INPUT and op.number("anchorIndex") != -1  # -1 stands for a control edge


def _partition_notes(ops: Sequence[DumpOp]) -> Iterator[str]:
    parents = [op.text("parentOpType") for op in ops if _is_partition_input(op)]
    if parents:
        note = "This is one partition of a model. Its PlaceHolder and End ops are planned as inputs and outputs."
        if lasting := sum(parent in CONSTANT_TYPES + VARIABLE_TYPES for parent in parents):
            note += f" Of those inputs, {lasting:,} are constants or variables, which the whole model holds elsewhere."
        yield note


def _not_counted(ops: Sequence[DumpOp], omits_workspaces: bool, *, is_built: bool) -> Iterator[str]:
    if omits_workspaces:
        sentence = "Workspaces are not in the file, although they take arena space."
        if traces := sum(op.has("tvm_workspace_type") or op.has("workspace_reuse_flag") for op in ops):
            sentence += f" Ops that show traces of one: {traces:,}."
        if any(map(atomic_sizes, ops)):
            sentence += " Only the atomic ones, whose sizes the file gives, are counted."
        yield sentence
    elif not is_built and lists_no_workspace(ops) and not any(op.output_i for op in ops):
        yield "The graph is from before memory was assigned, so its ops may yet get workspaces."
    if any(op.flag("is_fusion_node") and op.flag("is_atomic_node") and not atomic_sizes(op) for op in ops):
        yield "The atomic workspaces of fused ops are not in the file."
    if not any(descriptor.size for op in ops for descriptor in op.output_desc):
        yield "The file has no byte sizes. They come from shapes and types; an operator library may ask for more."
