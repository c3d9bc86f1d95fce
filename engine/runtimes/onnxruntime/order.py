"""The order in which ONNX Runtime runs nodes, and when it takes and frees their buffers. It ignores any plan."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from engine.formats.onnx import nchwc
from engine.ir.graph import Node, reads
from engine.ops.kinds import RESHAPING
from engine.program.topology import post_order
from engine.runtimes.onnxruntime.blocked import CONV_AND_SUM

# These become part of the convolution before them.
_ACTIVATIONS = frozenset(("Clip", "HardSigmoid", "LeakyRelu", "Relu", "Sigmoid", "Tanh"))
_CONVOLUTIONS = ("Conv", nchwc.CONV, CONV_AND_SUM)
# The runtime writes these over an input that nothing reads later, if it knows that the two have one shape.
_OVERWRITING_NAMES = "Celu Dropout Elu Selu Softmax Softplus Softsign ThresholdedRelu"
_OVERWRITING = _ACTIVATIONS.union(_OVERWRITING_NAMES.split(), [CONV_AND_SUM])
_VIEWS = RESHAPING | {f"Quantized{op}" for op in RESHAPING}


def runtime_order(nodes: Sequence[Node]) -> list[Node]:
    """Depth first from the nodes that nothing reads; of a node's sources, the last in the list runs first."""
    producer = {name: index for index, node in enumerate(nodes) for name in node.outputs}
    sources = [sorted({producer[name] for name in reads(node) if name in producer}, reverse=True) for node in nodes]
    read = {source for each in sources for source in each}
    roots = [index for index in reversed(range(len(nodes))) if index not in read]
    return [nodes[index] for index in post_order(roots, sources)]


def lives(
    order: Sequence[Node], kept: Collection[str], sizes: Mapping[str, int], shapes: Mapping[str, object]
) -> tuple[list[list[str]], list[list[str]]]:
    """By step, the buffers that start and that end there. A buffer has the name of its first tensor.

    The runtime gives a tensor a finished buffer of the same shape, if it knows both, and holds that buffer in between.
    """
    last_read = {name: step for step, node in enumerate(order) for name in reads(node)}
    convolved = {node.outputs[0] for node in order if node.op in _CONVOLUTIONS}
    starts, ends = ([list[str]() for _ in order] for _ in range(2))
    buffer_of: dict[str, str] = {}
    last_step: dict[str, int] = {}  # by buffer
    free: defaultdict[object, list[str]] = defaultdict(list)
    for step, node in enumerate(order):
        for index, name in enumerate(node.outputs):
            source = node.inputs[0] if node.inputs and not index and name not in kept else ""
            is_free = last_step.get(buffer_of.get(source, "")) == step
            may_overwrite = (
                node.op in _OVERWRITING if name in shapes else node.op in _ACTIVATIONS and source in convolved
            )
            if source and (node.op in _VIEWS or (may_overwrite and is_free)):
                buffer_of[name] = buffer_of.get(source, "")
            elif name in sizes and name not in kept and (alike := free.get((shapes.get(name, name), sizes[name]))):
                buffer_of[name] = alike.pop()
            elif name in sizes:
                buffer_of[name] = name
                starts[step].append(name)
            if buffer := buffer_of.get(name):
                end = len(order) if name in kept else last_read.get(name, step)
                last_step[buffer] = max(last_step.get(buffer, 0), end)
        for buffer in dict.fromkeys(buffer_of.get(name, "") for name in (*reads(node), *node.outputs)):
            if last_step.get(buffer) == step:
                free[shapes.get(buffer, buffer), sizes[buffer]].append(buffer)
    for buffer, step in last_step.items():
        if step < len(order):
            ends[step].append(buffer)
    return starts, ends
