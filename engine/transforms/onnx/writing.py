"""The rewritten model file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from google.protobuf.message import EncodeError
from onnx import AttributeProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from engine.base.errors import InputError
from engine.formats.onnx.network import weight_name
from engine.formats.onnx.protos import graphs_in
from engine.transforms.actions import Action, Piece
from engine.transforms.dataflow import Dataflow
from engine.transforms.onnx.assembly import GraphAssembly
from engine.transforms.onnx.fixed import FixedGraph
from engine.transforms.onnx.loops import write_region
from engine.transforms.onnx.nodes import Additions

_WEIGHTS_APART = 4  # before this IR version, every weight is listed as an input too
_HOLDING = (AttributeProto.TENSOR, AttributeProto.TENSORS, AttributeProto.SPARSE_TENSOR, AttributeProto.GRAPH)


class Draft(NamedTuple):
    """The nodes of a rewritten model, apart from the weights that they share with the original."""

    nodes: Sequence[NodeProto]
    constants: Sequence[TensorProto]
    declared: Sequence[ValueInfoProto]
    pieces: Mapping[str, Piece]


def draft_of(graph: FixedGraph, flow: Dataflow, actions: Sequence[Action], least_trips: float) -> Draft:
    additions = Additions(graph.network)
    main = GraphAssembly(graph, flow, additions)
    for op in graph.constant_ops:
        main.keep(op)
    for run in _runs(actions):
        if run[0].kind == "whole":
            main.write(run[0])
        else:
            write_region(main, run, least_trips)
    nodes, used = _without_unused(main.nodes, graph)
    folded = (numpy_helper.from_array(value, name) for name, value in graph.folded.items())
    constants = [each for each in (*folded, *additions.constants.values()) if each.name in used]
    return Draft(nodes, constants, main.declared, {name: piece for piece, name in main.names.items()})


def _runs(actions: Sequence[Action]) -> Iterator[Sequence[Action]]:
    """Each whole operation alone, and each region from its first stripe to its last join."""
    start = 0
    for index, (action, later) in enumerate(zip(actions, [*actions[1:], None], strict=True), 1):
        if action.kind == "whole" or (action.kind == "join" and not (later and later.kind == "join")):
            yield actions[start:index]
            start = index


def _reads(nodes: Iterable[NodeProto]) -> set[str]:
    """With all that their bodies read or return."""
    bodies = [body for node in nodes for entry in node.attribute if entry.HasField("g") for body in graphs_in(entry.g)]
    inner = (node for body in bodies for node in body.node)
    returned = {value.name for body in bodies for value in body.output}
    return returned | {name for node in (*nodes, *inner) for name in node.input}


def _without_unused(nodes: Sequence[NodeProto], graph: FixedGraph) -> tuple[list[NodeProto], set[str]]:
    """Drops the constants that nothing reads any more, such as the target shape of a Reshape that was cut."""
    used, kept = set(graph.kept), []
    for node in reversed(nodes):
        if not used.isdisjoint(node.output) or not graph.constants.issuperset(filter(None, node.output)):
            kept.append(node)
            used |= _reads([node])
    return kept[::-1], used


def apply_draft(model: ModelProto, draft: Draft) -> None:
    """`model` is the original, with or without its weights."""
    graph = model.graph
    holders = {name: node for node in graph.node if _may_hold_weights(node) for name in node.output if name}
    nodes = [_with_weights(node, holders) for node in draft.nodes]
    graph.ClearField("node")
    graph.node.extend(nodes)
    used = _reads(nodes) | {value.name for value in (*graph.input, *graph.output)}
    for weights in (graph.initializer, graph.sparse_initializer):
        for index in reversed(range(len(weights))):
            if weight_name(weights[index]) not in used:
                del weights[index]
    graph.initializer.extend(draft.constants)
    if model.ir_version < _WEIGHTS_APART:
        graph.input.extend(helper.make_tensor_value_info(c.name, c.data_type, c.dims) for c in draft.constants)
    written = {name for node in nodes for name in node.output}
    declared = [value for value in (*graph.value_info, *draft.declared) if value.name in written]
    graph.ClearField("value_info")
    graph.value_info.extend(declared)


def _may_hold_weights(node: NodeProto) -> bool:
    return any(entry.type in _HOLDING for entry in node.attribute)


def _with_weights(node: NodeProto, holders: Mapping[str, NodeProto]) -> NodeProto:
    """A draft lacks the large tensors in attributes and subgraphs. `holders` has the original nodes, by output."""
    original = next((holders[name] for name in node.output if name in holders), None)
    if original is None:
        return node
    copy = NodeProto(name=node.name, op_type=node.op_type, domain=node.domain, input=node.input, output=node.output)
    copy.attribute.extend(original.attribute)
    return copy


def encoded(model: ModelProto) -> bytes:
    try:
        return model.SerializeToString()
    except EncodeError as error:
        raise InputError("the result would pass the 2 GiB that an ONNX file can hold") from error
