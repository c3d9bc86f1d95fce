"""The most by which a fresh process grows, from opening a model in ONNX Runtime through repeated runs.

Much depends on what no file shows: the processor's block of channels, which shapes the runtime can compare, and the
order of the nodes that it has rewritten. A few such cases are replayed, the worst counts, and a margin is added.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from engine.formats.onnx import nchwc
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import Body, Network
from engine.ir.graph import Graph, Node, walk
from engine.runtimes.onnxruntime.blocked import CONV_AND_SUM, CONVERSION, BlockedLayout
from engine.runtimes.onnxruntime.calls import Kernel, kernels_of
from engine.runtimes.onnxruntime.execution import Execution, size_of
from engine.runtimes.onnxruntime.fusion import as_executed
from engine.runtimes.onnxruntime.known_shapes import known_shapes
from engine.runtimes.onnxruntime.loading import load
from engine.runtimes.onnxruntime.replay import Frame, Requests, Resident, replay
from engine.runtimes.onnxruntime.scratch import NO_SCRATCH
from engine.runtimes.onnxruntime.settings import Settings
from engine.runtimes.onnxruntime.state import updated_in_place

THREADS = 16  # unless the settings say otherwise; the runtime starts one for each core
BYTES_PER_THREAD = 96 * 2**10
_SESSION_BYTES = 11 * 2**20  # mostly the pages of the runtime's own code that a session reads
_LEAST_SESSION_BYTES = 6 * 2**20
_BYTES_PER_NODE = 4096
_BYTES_PER_SUBGRAPH = 2**14
_COPIES_OF_STRUCTURE = 4
_BYTES_PER_LISTED_NUMBER = 32  # of an attribute, as in a forest of decision trees
_MARGIN = 0.125  # of the arena, for gaps that fall otherwise than in any replay
_LOADING_MARGIN = 0.02
_TINY = 1024  # such tensors are mostly arithmetic on shapes, which the optimiser may remove
_MOST_WITHOUT_ARENA = 5  # times the first run's memory; the most that was measured is 4.5


class Estimate(NamedTuple):
    parts: dict[str, int]
    certain: int
    kernels: Sequence[Kernel]


def estimate(
    graph: Graph, inference: Inference, settings: Settings, state: Mapping[str, str], file_size: int
) -> Estimate:
    """`graph` is the model as it is written."""
    execution = Execution(
        as_executed(graph, inference)[0] if settings.optimises else graph, inference, settings.optimises
    )
    threads, size = settings.threads or THREADS, execution.size
    kernels = list(kernels_of(execution, settings.prepacking, threads))
    layouts = _layouts(execution)
    loaded = load(execution, kernels, layouts[-1].filters if layouts else {}, file_size)
    frames = list(_frames(execution, layouts, kernels, state))
    runs = max(replay(frame, settings.memory_pattern, holds) for frame in frames for holds in (True, False))
    if not settings.arena:
        gaps = min(max(frame.total() for frame in frames), _MOST_WITHOUT_ARENA * runs.first_run)
        runs = Resident(runs.all_runs - runs.first_run + max(gaps, runs.first_run), max(gaps, runs.first_run))
    first_run = runs.first_run if settings.memory_pattern else runs.all_runs
    handed_on = sum(size(name) for name in execution.outputs if name in execution.fixed or name in execution.inputs)
    parts = {
        "weights": loaded.weights,
        "loading": loaded.gaps,
        "state": sum(max(size(new), size(old)) for new, old in state.items()),
        "state copy": sum(size(new) for new in _copied(state, execution.inference.network.main)),
        "inputs": sum(size(name) for name in set(execution.inputs) - set(state.values())),
        "activations": first_run + 2 * handed_on,
        "memory pattern": runs.all_runs - first_run,
        "scratch": max((kernel.scratch.heap for kernel in kernels), default=0),
    }
    parts["start-up"] = max(0, loaded.peak - sum(parts.values()))
    parts["margin"] = int(_MARGIN * runs.all_runs + _LOADING_MARGIN * loaded.peak)
    session = _SESSION_BYTES + threads * BYTES_PER_THREAD + execution.inference.network.once(_graph_bytes)
    shown = {name: count for name, count in parts.items() if count or name in ("weights", "state", "activations")}
    certain = _LEAST_SESSION_BYTES + parts["state"] + parts["inputs"] + _certain_in_a_run(execution, kernels, state)
    return Estimate({"session": session, **shown}, certain, kernels)


def _layouts(execution: Execution) -> list[BlockedLayout]:
    """One for each kind of x86-64 processor, if that changes anything."""
    if not execution.optimises or not any("Conv" in node.op or "Pool" in node.op for node in execution.nodes):
        return []
    layouts = (BlockedLayout(execution, block) for block in (nchwc.NARROW_BLOCK, nchwc.WIDE_BLOCK))
    return [layout for layout in layouts if layout.copies]


def _frames(
    execution: Execution, layouts: Sequence[BlockedLayout], kernels: Sequence[Kernel], state: Mapping[str, str]
) -> Iterator[Frame]:
    written = {name for node in walk(execution.nodes) for name in node.outputs if name and name not in state}
    scratch = {kernel.node.name: kernel.scratch for kernel in kernels}
    for layout in [*layouts] or [None]:
        facts = {name: execution.facts[name] for name in written} | (layout.facts() if layout else {})
        nodes = layout.nodes() if layout else execution.nodes
        own = scratch | {node.name: NO_SCRATCH for node in nodes if node.op == nchwc.CONV}
        sizes = {name: size for name, fact in facts.items() if (size := size_of(fact))}
        least, most = known_shapes(execution, nodes, facts)
        large = {name: size for name, size in sizes.items() if size > _TINY}
        yield Requests(sizes, own, least).frame(nodes, execution.outputs)
        yield Requests(large, own, most).frame(sorted(nodes, key=_is_rewritten), execution.outputs)


def _is_rewritten(node: Node) -> bool:
    """The runtime lists the nodes that it makes after those of the file, which changes its order."""
    return bool(node.launch.fused) or node.op in (nchwc.CONV, CONV_AND_SUM, CONVERSION)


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
        attributes = (entry for op in body.ops for entry in op.proto.attribute)
        listed = sum(len(entry.floats) + len(entry.ints) + 4 * len(entry.strings) for entry in attributes)
        inner = sum(_BYTES_PER_SUBGRAPH + of(each, depth + 1) for op in body.ops for each in op.bodies.values())
        return (len(body.ops) * _BYTES_PER_NODE + listed * _BYTES_PER_LISTED_NUMBER) * (2 + depth) // 2 + inner

    small_weights = sum(weight.ByteSize() for weight in network.main.weights.values())
    return of(network.main, 0) + _COPIES_OF_STRUCTURE * (network.model.ByteSize() - small_weights)


def _copied(state: Mapping[str, str], main: Body) -> set[str]:
    """The outputs that need a second buffer. A kernel can reuse the old one only if no other node reads it."""
    ops = main.ops if state else ()
    readers = Counter(name for op in ops for name in op.reads)
    updated = {pair for op in ops for pair in updated_in_place(op).items() if readers[pair[1]] == 1}
    return {new for new, old in state.items() - updated if new != old}
