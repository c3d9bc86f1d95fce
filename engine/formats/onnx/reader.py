"""From an ONNX file to a graph."""

from weakref import WeakKeyDictionary

from engine.base.errors import UnknownSizeError
from engine.formats.onnx.dimensions import dimensions
from engine.formats.onnx.facts import DTYPE_NAMES, OBJECTS, Fact, format_shape
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import Body, Op
from engine.formats.onnx.protos import text
from engine.formats.onnx.stored import find_entry, made_with, stored_plan
from engine.formats.onnx.wire import network_of
from engine.ir.graph import ControlFlow, Graph, Node, Subgraph, Tensor, walk
from engine.ir.model import Reading, Sizes
from engine.ir.sizes import raw_size
from engine.ir.source import Source

_MOST_LISTED = 5


_latest: WeakKeyDictionary[Source, Inference] = WeakKeyDictionary()
_graphs: WeakKeyDictionary[Inference, Graph] = WeakKeyDictionary()


def inference_of(source: Source, sizes: Sizes) -> Inference:
    """The shape of every tensor. The latest result for a source is kept, as the runtime asks for it again."""
    inference = _latest.get(source)
    if inference is None or inference.sizes != sizes:
        inference = _latest[source] = Inference(network_of(source), sizes)
    return inference


def read(source: Source, sizes: Sizes) -> Reading:
    entry = find_entry(network_of(source).model)
    try:
        inference = inference_of(source, sizes)
    except UnknownSizeError as error:
        if error.dims:
            error.links = {dim.name: dim.link for dim in dimensions(source) if dim.link and dim.name in error.dims}
        if entry and entry.options:
            error.args = (f"{error.args[0]}; the plan in the file was made with {made_with(entry)}",)
        raise
    return reading_of(inference, graph_of(inference))


def reading_of(inference: Inference, graph: Graph) -> Reading:
    """A graph of this model, with the plan in the file if that was made for it."""
    entry = find_entry(inference.network.model)
    not_counted = (*inference.notes.values(), *objects_left_out(inference))
    notes = _bounds_taken(inference, graph)
    stored = stored_plan(entry, graph) if entry else None
    if entry and not stored:
        stale = "it was made for other sizes or another graph" + (f" ({made_with(entry)})" if entry.options else "")
        return Reading(graph, None, not_counted, (*notes, f"The plan in the file is ignored: {stale}."), stale)
    return Reading(graph, stored, not_counted, notes)


def objects_left_out(inference: Inference) -> tuple[str, ...]:
    if not inference.allows_objects:
        return ()
    main = inference.network.main
    origins = dict.fromkeys(main.inputs, "an input")
    origins |= {name: op.proto.op_type for op in main.walk() for name in op.outputs}
    objects = (name for name, fact in inference.facts.items() if fact.dtype == OBJECTS and name in origins)
    found = [f"{name!r} ({origins[name]})" for name in objects]
    return (f"Strings and maps have no fixed size, and are not counted: {_listed(found)}.",) if found else ()


def _listed(entries: list[str]) -> str:
    more = f", and {len(entries) - _MOST_LISTED:,} more" if len(entries) > _MOST_LISTED else ""
    return ", ".join(entries[:_MOST_LISTED]) + more


def _bounds_taken(inference: Inference, graph: Graph) -> tuple[str, ...]:
    taken = [
        f"{name!r} as {format_shape(inference.facts[name].shape)} ({op.type})"
        for name, op in inference.limited.items()
        if name in graph.tensors and inference.facts[name].bounded
    ]
    note = f"Sizes that depend on the data are planned at the most that the model allows: {_listed(taken)}."
    return (f"{note} A bound of your own can lower them.",) if taken else ()


def graph_of(inference: Inference) -> Graph:
    """As it is written."""
    if inference not in _graphs:
        _graphs[inference] = _graph(inference)
    return _graphs[inference]


def _graph(inference: Inference) -> Graph:
    main = inference.network.main
    nodes = _nodes(main, inference)
    used = [*main.inputs]
    for node in walk(nodes):
        used += [*node.inputs, *node.outputs]
        used += [name for subgraph in node.subgraphs for name in (*subgraph.inputs, *subgraph.outputs)]
    return Graph(
        name=text(main.proto.name),
        target="generic",
        inputs=main.inputs,
        outputs=tuple(dict.fromkeys(main.outputs)),
        tensors={name: _tensor(inference.facts[name]) for name in dict.fromkeys((*used, *main.outputs)) if name},
        nodes=nodes,
    )


def _tensor(fact: Fact) -> Tensor:
    if fact.dtype == OBJECTS:
        return Tensor(shape=(0,), dtype="uint8", kind="constant" if fact.constant else "activation")
    dtype = DTYPE_NAMES[fact.dtype]
    return Tensor(
        shape=tuple(map(int, fact.shape)),
        dtype=dtype,
        max_size=raw_size(fact.shape, dtype) if fact.bounded else None,  # tells that it may come out smaller
        kind="constant" if fact.constant else "activation",
    )


def _nodes(body: Body, inference: Inference) -> tuple[Node, ...]:
    producer = {name: op.name for op in body.ops for name in op.outputs}
    return tuple(
        _control_node(op, inference, producer)
        if op.bodies
        else Node(name=op.name, op=op.type, inputs=op.inputs, outputs=op.outputs, stateful=op in inference.stateful)
        for op in body.ops
    )


def _control_node(op: Op, inference: Inference, producer: dict[str, str]) -> Node:
    subgraphs = tuple(
        Subgraph(name=body.name, inputs=body.inputs, outputs=body.outputs, nodes=_nodes(body, inference))
        for body in op.bodies.values()
        if body in inference.running[op]
    )
    inner = [node for subgraph in subgraphs for node in walk(subgraph.nodes)]
    # A branch that never runs keeps no tensor alive, but the file stays valid only if its sources come first.
    read = {*op.inputs, *(name for node in inner for name in node.inputs)}
    after = dict.fromkeys(producer[name] for name in op.reads if name in producer and name not in read)
    return Node(
        name=op.name,
        op=op.type,
        inputs=op.inputs,
        outputs=op.outputs,
        after=tuple(after),
        stateful=any(node.stateful for node in inner),
        flow=ControlFlow(
            branches=subgraphs if op.type == "If" else (), loop=() if op.type == "If" else subgraphs, copies=True
        ),
    )
