"""Reads a GraphEngine dump: the JSON form of a compiled model, or either text form."""

from collections.abc import Iterator, Sequence

import msgspec

from engine.base.errors import InputError, UnusedSizeError
from engine.formats import text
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
from engine.formats.graphengine.stored import is_assigned, stored_plan
from engine.formats.graphengine.tensors import tensors_of, with_bounds
from engine.formats.graphengine.text_form import parse
from engine.formats.graphengine.workspaces import atomic_sizes, lacks_workspaces
from engine.ir.graph import Graph, walk
from engine.ir.model import Reading, Sizes
from engine.ir.source import Source
from engine.program.values import has_unknown_size


def read_json(source: Source, sizes: Sizes) -> Reading:
    try:
        dump = msgspec.json.decode(text.read_text(source), type=Dump)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"not a whole GraphEngine JSON dump: {error}") from error
    return _reading(dump, sizes)


def read_text(source: Source, sizes: Sizes) -> Reading:
    try:
        fields = parse(text.read_text(source))
        root = fields.get("graph", [{}])[0]
        dump = from_onnx_form(root) if "node" in root else msgspec.convert(fields, Dump)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"not a sound GraphEngine text dump: {error}") from error
    reading = _reading(dump, sizes)
    return reading._replace(not_counted=(*reading.not_counted, CAVEAT)) if "node" in root else reading


def _reading(dump: Dump, sizes: Sizes) -> Reading:
    if not dump.graph or not dump.graph[0].op:
        raise InputError("not a GraphEngine dump: it has no graph with ops")
    if sizes.dims or sizes.shapes:
        raise UnusedSizeError(
            "does not apply: a dump names no dimensions, and its shapes are final", option=sizes.first_given
        )
    root = link(dump)
    ops = list(walk_ops(root))
    assigned = is_assigned(dump, ops)
    graph = _graph(dump, root, ops, assigned, sizes)
    is_hybrid = (
        is_partitioned(dump)
        or any(map(has_unknown_size, graph.tensors.values()))
        or any(node.dynamic for node in walk(graph.nodes))
    )
    stored = stored_plan(dump, ops, graph) if assigned and not is_hybrid else None
    plain = [linked.op for linked in ops]
    return Reading(graph, stored, tuple(_not_counted(plain, is_hybrid)), tuple(_partition_notes(plain)))


def _graph(dump: Dump, root: LinkedGraph, ops: Sequence[LinkedOp], assigned: bool, sizes: Sizes) -> Graph:
    tensors = with_bounds(tensors_of(ops), sizes.bounds)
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
        nodes=NodeBuilder(ops, tensors, is_assigned=assigned).nodes(root),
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


def _not_counted(ops: Sequence[DumpOp], is_hybrid: bool) -> Iterator[str]:
    if lacks_workspaces(ops):
        sentence = "Workspaces are not in the file, although they take arena space."
        if traces := sum(op.has("tvm_workspace_type") or op.has("workspace_reuse_flag") for op in ops):
            sentence += f" Ops that show traces of one: {traces:,}."
        if any(map(atomic_sizes, ops)):
            sentence += " Only the atomic ones, whose sizes the file gives, are counted."
        yield sentence
    if any(op.flag("is_fusion_node") and op.flag("is_atomic_node") and not atomic_sizes(op) for op in ops):
        yield "The atomic workspaces of fused ops are not in the file."
    if not any(descriptor.size for op in ops for descriptor in op.output_desc):
        yield "The file has no byte sizes. They come from shapes and types; an operator library may ask for more."
    if is_hybrid:
        yield "The model has dynamic parts. It is partitioned anew, so any offsets stored for its parts are not shown."
