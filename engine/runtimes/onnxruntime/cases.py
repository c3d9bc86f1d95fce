"""What the arena holds after repeated runs.

That depends on what no file shows: the processor's block of channels, its cores, which shapes the runtime can compare,
and the order of the nodes that it has rewritten. So several cases are replayed, and the worst counts.
"""

from collections.abc import Iterator, Mapping, Sequence
from statistics import mean
from typing import NamedTuple

from engine.formats.onnx import nchwc
from engine.ir.graph import Node, walk
from engine.runtimes.onnxruntime.activations import FUSED_ACTIVATION
from engine.runtimes.onnxruntime.blocked import CONV_AND_SUM, CONVERSION, BlockedLayout
from engine.runtimes.onnxruntime.call import NO_SCRATCH, Scratch
from engine.runtimes.onnxruntime.execution import Execution, size_of
from engine.runtimes.onnxruntime.known_shapes import known_shapes
from engine.runtimes.onnxruntime.needs import kernels_of
from engine.runtimes.onnxruntime.order import runtime_order
from engine.runtimes.onnxruntime.replay import Frame, Requests, replay
from engine.runtimes.onnxruntime.settings import THREADS, Settings

_FEW_THREADS = 2
_TINY = 1024  # such tensors are mostly arithmetic on shapes, which the optimiser may remove
# The real gaps fall otherwise than in any replay. These shares are added to the worst case and to the average one.
_OVER_WORST, _OVER_AVERAGE = 0.05, 0.2
_MOST_WITHOUT_ARENA = 5  # times the first run's memory, which is above all that was measured


class ArenaNeed(NamedTuple):
    first_run: int
    later: int  # what the memory pattern adds
    margin: int


def layouts_of(execution: Execution) -> list[BlockedLayout]:
    """One for each kind of x86-64 processor, if that changes anything."""
    if not execution.optimises or not any("Conv" in node.op or "Pool" in node.op for node in execution.nodes):
        return []
    layouts = (BlockedLayout(execution, block) for block in (nchwc.NARROW_BLOCK, nchwc.WIDE_BLOCK))
    return [layout for layout in layouts if layout.copies]


def arena_need(
    execution: Execution, layouts: Sequence[BlockedLayout], settings: Settings, state: Mapping[str, str]
) -> ArenaNeed:
    scratches = _scratches(execution, settings)
    frames = list(_frames(execution, layouts, scratches, state))
    cases = [max(replay(frame, settings.memory_pattern, holds) for holds in (True, False)) for frame in frames]
    worst, first_run = max(cases)
    average = mean(case.all_runs for case in cases)
    slack = min(_OVER_AVERAGE * average, 2 * max(frame.largest_tensor for frame in frames))
    margin = int(max(_OVER_WORST * worst, average + slack - worst))
    movable = max((scratch.movable for scratch in scratches[-1].values()), default=0)
    if worst - first_run < movable:  # so no replay has seen it move
        margin = max(margin, movable)
    later = worst - first_run if settings.memory_pattern else 0
    if settings.arena:
        return ArenaNeed(worst - later, later, margin)
    gaps = min(max(frame.total() for frame in frames), _MOST_WITHOUT_ARENA * first_run)
    return ArenaNeed(max(gaps, worst - later), later, margin)


def _scratches(execution: Execution, settings: Settings) -> list[dict[str, Scratch]]:
    """By node, with few threads and with many."""
    return [
        {node.name: scratch for node, _, scratch in kernels_of(execution, settings.prepacking, threads)}
        for threads in ([settings.threads] if settings.threads else [_FEW_THREADS, THREADS])
    ]


def _frames(
    execution: Execution,
    layouts: Sequence[BlockedLayout],
    scratches: Sequence[dict[str, Scratch]],
    state: Mapping[str, str],
) -> Iterator[Frame]:
    written = {name for node in walk(execution.nodes) for name in node.outputs if name and name not in state}
    variants: Sequence[BlockedLayout | None] = layouts or (None,)
    for layout in variants:
        facts = {name: execution.facts[name] for name in written} | (layout.facts() if layout else {})
        nodes = layout.nodes() if layout else execution.nodes
        sizes = {name: size for name, fact in facts.items() if (size := size_of(fact))}
        large = {name: size for name, size in sizes.items() if size > _TINY}
        least, most = known_shapes(execution, nodes, facts)
        blocked = {node.name: NO_SCRATCH for node in nodes if node.op == nchwc.CONV}
        few, many = (scratch | blocked for scratch in (scratches[0], scratches[-1]))
        differs = any(few[name].buffers != many[name].buffers for name in few)
        for order in _orders(nodes):
            for scratch in (few, many) if differs else (few,):
                yield Requests(sizes, scratch, least).frame(order, execution.outputs)
                yield Requests(large, scratch, most).frame(order, execution.outputs)


def _orders(nodes: Sequence[Node]) -> Iterator[list[Node]]:
    """The runtime lists the nodes that it makes after those of the file, and its conversions in no fixed order."""
    conversions = [node for node in nodes if node.op == CONVERSION]
    others = sorted((node for node in nodes if node.op != CONVERSION), key=_is_rewritten)
    lists = (nodes, others + conversions, others + conversions[::-1])
    return iter({tuple(node.name for node in order): order for order in map(runtime_order, lists)}.values())


def _is_rewritten(node: Node) -> bool:
    return bool(node.launch.fused) or node.op in (nchwc.CONV, CONV_AND_SUM, FUSED_ACTIVATION)
