"""A model with QuantizeLinear and DequantizeLinear nodes (QDQ), as ONNX Runtime executes it.

Where it has an integer kernel, the runtime replaces DequantizeLinear, operator and QuantizeLinear by one node, and the
floats between them never exist. Any other DequantizeLinear runs every time, even on a weight.
"""

from collections import Counter

from msgspec.structs import replace

from engine.formats.onnx.inference import Inference
from engine.ir.graph import Graph, Launch, Node, reads, walk
from engine.program.order import Nodes, rewrite_subgraphs
from engine.runtimes.onnxruntime.fusable import DEQUANTIZE, Fused, FusionMatcher


def as_executed(graph: Graph, inference: Inference) -> tuple[Graph, tuple[str, ...]]:
    """The graph itself if it is not quantised in this way, and notes on what was fused and what was not."""
    if not any(node.op in DEQUANTIZE for node in walk(graph.nodes)):
        return graph, ()
    matcher = FusionMatcher(inference)
    running = {node.name for node in walk(graph.nodes)}
    ops = (op for op in inference.network.main.walk() if op.name in running)
    groups = {group.op.name: group for op in ops if (group := matcher.match(op))}
    nodes = _rewritten(graph.nodes, groups, matcher)

    written = {name for node in walk(nodes) for name in node.outputs}
    gone = {name for node in walk(graph.nodes) for name in node.outputs} - written
    unfolded = _unfolded(nodes, graph)
    if not groups and not unfolded:
        return graph, ()
    tensors = {name: tensor for name, tensor in graph.tensors.items() if name not in gone}
    tensors |= {name: replace(tensors[name], kind="activation") for name in unfolded}
    return replace(graph, nodes=nodes, tensors=tensors), _notes(nodes, bool(unfolded))


def _rewritten(nodes: Nodes, groups: dict[str, Fused], matcher: FusionMatcher) -> Nodes:
    """A fused node stands where its last member stood."""
    own = [groups[node.name] for node in nodes if node.name in groups]
    position = {node.name: index for index, node in enumerate(nodes)}
    absorbed = {op.name for group in own for op in (group.op, *group.after)}
    absorbed |= {
        op.name
        for group in own
        for op in group.before
        if all(user and user.name in groups and op in groups[user.name].before for user in matcher.users[op.outputs[0]])
    }
    last = {max(position[op.name] for op in (group.op, *group.after)): group for group in own}
    return tuple(
        _node_of(last[index], absorbed)
        if index in last
        else rewrite_subgraphs(node, lambda inner: _rewritten(inner, groups, matcher))
        for index, node in enumerate(nodes)
        if index in last or node.name not in absorbed
    )


def _node_of(group: Fused, absorbed: set[str]) -> Node:
    members = list(dict.fromkeys([*group.before, group.op, *group.after]))
    inner = {name for op in members for name in op.outputs}
    read = dict.fromkeys(name for op in members for name in op.inputs if name)
    return Node(
        name=group.op.name,
        op=f"Quantized{group.op.type}",
        inputs=tuple(name for name in read if name not in inner),
        outputs=tuple(name for op in (group.op, *group.after) for name in op.outputs if name and name not in read),
        after=tuple(op.name for op in group.before if op.name not in absorbed),  # so that the file's order stays valid
        launch=Launch(fused=tuple(op.name for op in members)),
    )


def _unfolded(nodes: Nodes, graph: Graph) -> set[str]:
    """The tensors that follow from weights alone, but through a DequantizeLinear."""
    found: set[str] = set()
    for node in walk(nodes):
        if node.op in DEQUANTIZE or not found.isdisjoint(reads(node)):
            found.update(name for name in node.outputs if name and graph.tensors[name].kind == "constant")
    return found


def _notes(nodes: Nodes, has_unfolded: bool) -> tuple[str, ...]:
    floats = {name for node in walk(nodes) if node.op in DEQUANTIZE for name in node.outputs}
    fused = Counter(node.op.removeprefix("Quantized") for node in walk(nodes) if node.launch.fused)
    unfused = Counter(node.op for node in walk(nodes) if not floats.isdisjoint(node.inputs))
    listed = [", ".join(f"{count:,} {op}" for op, count in each.most_common()) or "none" for each in (fused, unfused)]
    note = (
        "This quantised (QDQ) model is counted as ONNX Runtime executes it on x86-64. Fused with their QuantizeLinear "
        f"and DequantizeLinear nodes, and so without floats: {listed[0]}. Not fused, and counted as float: {listed[1]}."
    )
    weights = "ONNX Runtime does not fold DequantizeLinear, so the float weights of unfused nodes are activations."
    return (note, weights) if has_unfolded else (note,)
