"""The parts of the memory that ONNX Runtime takes for a model."""

from collections import Counter
from collections.abc import Mapping, Sequence

from engine.base.units import align_up
from engine.formats.onnx.facts import outline_of
from engine.formats.onnx.given import dim_names
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import Network
from engine.ir.graph import Graph, Node, reads, walk
from engine.ir.sizes import raw_size
from engine.runtimes.onnxruntime.allocator import Allocator
from engine.runtimes.onnxruntime.blocked import BlockedLayout
from engine.runtimes.onnxruntime.state import updated_in_place

ALIGNMENT = 64
_ONLY_FLOAT32 = ("AveragePool", "Conv", "ConvTranspose", "Gemm", "MatMul", "MaxPool", "Softmax")


def parts_of(
    graph: Graph, inference: Inference, state: Mapping[str, str], scratch: Mapping[str, int]
) -> dict[str, int]:
    """`graph` is the model as the runtime executes it, and `scratch` is by node."""
    sizes = {name: align_up(raw_size(t.shape, t.dtype or ""), ALIGNMENT) for name, t in graph.tensors.items()}
    constants = {name for name, tensor in graph.tensors.items() if tensor.kind == "constant"}
    running = [node for node in walk(graph.nodes) if not constants.issuperset(filter(None, node.outputs))]
    used = {*graph.outputs, *(name for node in running for name in reads(node))}
    widened = _widened(graph, running)
    allocated = {name: sizes[name] * (1 + (name in widened)) for name in sizes.keys() - constants - state.keys()}
    blocked, shapes = BlockedLayout(graph, inference), _known_shapes(graph, inference)
    shapes = shapes | {copy: shapes[name] for name, copy in blocked.copies.items() if name in shapes}
    peaks = Allocator(allocated | blocked.sizes(), scratch, shapes).peaks(blocked.nodes(), graph.outputs)
    parts = {
        "weights": sum(sizes[name] for name in constants & used),
        "widened weights": sum(sizes[name] for name in constants & widened),
        "state": sum(max(sizes[new], sizes[old]) for new, old in state.items()),
        "state copy": sum(sizes[new] for new in _copied(state, inference)),
        "inputs": sum(sizes[name] for name in set(graph.inputs) - set(state.values())),
        "activations": peaks.first_run,
        "memory pattern": peaks.pattern,
    }
    return {name: size for name, size in parts.items() if size or name in ("weights", "state", "activations")}


def _copied(state: Mapping[str, str], inference: Inference) -> set[str]:
    """The outputs that need a second buffer. A kernel can reuse the old one only if no other node reads it."""
    ops = inference.network.main.ops if state else ()
    readers = Counter(name for op in ops for name in op.reads)
    updated = {pair for op in ops for pair in updated_in_place(op).items() if readers[pair[1]] == 1}
    return {new for new, old in state.items() - updated if new != old}


def _known_shapes(graph: Graph, inference: Inference) -> dict[str, object]:
    """If the inputs have open dimensions, the runtime can compare only the shapes that the file declares."""
    declared = inference.network.declared
    if all(outline_of(name, declared.get(name), {}).complete for name in graph.inputs):
        return {name: tensor.shape for name, tensor in graph.tensors.items() if tensor.max_size is None}
    return inference.network.once(_declared_shapes)


def _declared_shapes(network: Network) -> dict[str, object]:
    shapes: dict[str, object] = {}
    for name, kind in network.declared.items():
        lengths = [
            dim.dim_value or named for dim, named in zip(kind.tensor_type.shape.dim, dim_names(kind), strict=True)
        ]
        if lengths and all(lengths):
            shapes[name] = tuple(lengths)
    return shapes


def _widened(graph: Graph, running: Sequence[Node]) -> set[str]:
    """The float16 tensors that it keeps as float32, because it has no float16 kernel for their node on x86-64."""
    names = (name for node in running if node.op in _ONLY_FLOAT32 for name in (*node.inputs, *node.outputs) if name)
    return {name for name in names if graph.tensors[name].dtype == "float16"}
