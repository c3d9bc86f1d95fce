"""Which graphs of a dump GraphEngine has planned.

It plans a static model whole. Of a dynamic one it plans each static subgraph in a memory of its own, from offset 0,
and leaves all else to be allocated while the model runs.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from engine.formats.graphengine.dump import (
    DATA_TYPES,
    RESULT_TYPES,
    SOURCE_TYPES,
    Attribute,
    AttributeValue,
    Dump,
    DumpGraph,
)
from engine.ir.target import TARGETS

MEMORY_SIZE = "memory_size"
PARTITIONED, UNKNOWN = "_dynamic_shape_partitioned", "_graph_unknown_flag"


def joined(root: Dump, others: Sequence[Dump]) -> Dump:
    """The ModelDefs of a dynamic model as one. The root has every graph, but a part is loaded from its own copy."""
    if not others or not root.graph:
        return root
    main = _with(root.graph[0], UNKNOWN, AttributeValue(b=True))
    graphs = {graph.name: graph for graph in root.graph[1:]}
    for other in (each for each in others if each.graph and each.graph[0].name != main.name):
        first, *inner = other.graph
        graphs |= {graph.name: graph for graph in (_with(first, MEMORY_SIZE, other.value(MEMORY_SIZE)), *inner)}
    return replace(root, graph=[main, *graphs.values()])


def _with(graph: DumpGraph, key: str, value: AttributeValue) -> DumpGraph:
    return replace(graph, attr=[*graph.attr, Attribute(key, value)])


def is_dynamic(graph: DumpGraph) -> bool:
    """Older releases mark only its ops."""
    return graph.flag(PARTITIONED) or graph.flag(UNKNOWN) or any(op.flag("OwnerGraphIsUnknown") for op in graph.op)


def is_planned_part(graph: DumpGraph) -> bool:
    """For a subgraph of a dynamic graph. Where nothing is planned, the offsets are absent or all 0."""
    running = [op for op in graph.op if op.type not in SOURCE_TYPES and op.type not in RESULT_TYPES]
    holders = [op for op in (*running, *(op for op in graph.op if op.type in DATA_TYPES)) if op.output_desc]
    if not running or is_dynamic(graph) or not all(op.output_i for op in holders):
        return False
    offsets = [offset for op in holders for offset in op.output_i if offset < TARGETS["ascend"].variable_base]
    return any(offset > 0 for offset in offsets) or len(offsets) < 2 or bool(graph.number(MEMORY_SIZE))
