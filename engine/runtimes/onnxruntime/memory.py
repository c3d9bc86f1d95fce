"""The most by which a fresh process grows, from opening a model in ONNX Runtime through repeated runs."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from onnx import AttributeProto

from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import Body, Network
from engine.ir.graph import Graph
from engine.runtimes.onnxruntime.cases import arena_need, layouts_of
from engine.runtimes.onnxruntime.execution import Execution
from engine.runtimes.onnxruntime.fusion import as_executed
from engine.runtimes.onnxruntime.loading import ALWAYS_RETURNED, load
from engine.runtimes.onnxruntime.needs import Kernel, kernels_of
from engine.runtimes.onnxruntime.settings import THREADS, Settings
from engine.runtimes.onnxruntime.state import copied_state

BYTES_PER_THREAD = 96 * 2**10
_SESSION_BYTES = 11 * 2**20  # mostly the pages of the runtime's own code that a session reads
_LEAST_SESSION_BYTES = 6 * 2**20
_BYTES_PER_NODE = 4096
_BYTES_PER_WEIGHT = 1024
_BYTES_PER_SUBGRAPH = 2**14
_COPIES_OF_STRUCTURE = 4  # the names, attributes and comments in the file
_BYTES_PER_LISTED_NUMBER = 32  # of an attribute, as in a forest of decision trees
_LOADING_MARGIN = 0.02  # of the peak while loading
_ALIGNED_BLOCKS = 11  # of one size; 9 were seen to stay
_MOST_FREED_HEAP = 2 * ALWAYS_RETURNED  # what one run has freed may stay, and be too broken up for the next


class Estimate(NamedTuple):
    parts: dict[str, int]
    certain: int
    kernels: Sequence[Kernel]


def estimate(
    graph: Graph, inference: Inference, settings: Settings, state: Mapping[str, str], file_size: int
) -> Estimate:
    """`graph` is the model as it is written."""
    fused = as_executed(graph, inference)[0] if settings.optimises else graph
    execution = Execution(fused, inference, settings.optimises)
    threads, size = settings.threads or THREADS, execution.size
    kernels = list(kernels_of(execution, settings.prepacking, threads))
    layouts = layouts_of(execution)
    loaded = load(execution, kernels, layouts[-1].filters if layouts else {}, file_size)
    runs = arena_need(execution, layouts, settings, state)
    handed_on = sum(size(name) for name in execution.outputs if name in execution.fixed or name in execution.inputs)
    parts = {
        "weights": loaded.weights,
        "mapped tables": loaded.tables,
        "loading": loaded.gaps,
        "state": sum(max(size(new), size(old)) for new, old in state.items()),
        "state copy": sum(size(new) for new in copied_state(state, execution.inference.network.main)),
        "inputs": sum(size(name) for name in set(execution.inputs) - set(state.values())),
        "activations": runs.first_run + 2 * handed_on,
        "memory pattern": runs.later,
        "scratch": _outside_arena(kernels),
    }
    parts["start-up"] = max(0, loaded.peak - sum(parts.values()))
    parts["margin"] = max(runs.margin, loaded.doubtful) + int(_LOADING_MARGIN * loaded.peak)
    session = _SESSION_BYTES + threads * BYTES_PER_THREAD + execution.inference.network.once(_graph_bytes)
    shown = {name: count for name, count in parts.items() if count or name in ("weights", "state", "activations")}
    certain = _LEAST_SESSION_BYTES + parts["state"] + parts["inputs"] + _certain_in_a_run(execution, kernels, state)
    return Estimate({"session": session, **shown}, certain, kernels)


def _outside_arena(kernels: Sequence[Kernel]) -> int:
    """The C library keeps several freed blocks of one size before it joins their gaps and uses them again."""
    aligned = {kernel.scratch.aligned for kernel in kernels}
    kept = _ALIGNED_BLOCKS * max((size for size in aligned if size < ALWAYS_RETURNED), default=0)
    passing = max((size for size in aligned if size >= ALWAYS_RETURNED), default=0)
    heap = max((kernel.scratch.heap for kernel in kernels), default=0)
    return heap + min(heap, _MOST_FREED_HEAP) + kept + passing


def _certain_in_a_run(execution: Execution, kernels: Sequence[Kernel], state: Mapping[str, str]) -> int:
    """The results, or a buffer that no optimisation avoids."""
    results = [name for name in execution.outputs if name not in state and name not in execution.inputs]
    unfolding = {
        node.name
        for node in execution.nodes
        if node.op in ("ConvInteger", "ConvTranspose") and not execution.facts[node.inputs[0]].bounded
    }
    columns = max((kernel.scratch.total for kernel in kernels if kernel.node.name in unfolding), default=0)
    return max(columns, sum(execution.size(name) for name in results if not execution.facts[name].bounded))


def _graph_bytes(network: Network) -> int:
    """The runtime's records of the nodes. A node within a subgraph is copied with each graph around it."""

    def of(body: Body, depth: int) -> int:
        listed = sum(_numbers_in(entry) for op in body.ops if op.type != "Constant" for entry in op.proto.attribute)
        inner = sum(_BYTES_PER_SUBGRAPH + of(each, depth + 1) for op in body.ops for each in op.bodies.values())
        records = len(body.ops) * _BYTES_PER_NODE + len(body.weights) * _BYTES_PER_WEIGHT
        return (records + listed * _BYTES_PER_LISTED_NUMBER) * (2 + depth) // 2 + inner

    small_weights = sum(weight.ByteSize() for weight in network.main.weights.values())
    return of(network.main, 0) + _COPIES_OF_STRUCTURE * (network.model.ByteSize() - small_weights)


def _numbers_in(attribute: AttributeProto) -> int:
    return len(attribute.floats) + len(attribute.ints) + 4 * len(attribute.strings) + abs(math.prod(attribute.t.dims))
