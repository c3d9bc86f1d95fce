"""From a chain and its regions to a program, which is lowered, packed and checked like any other."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from engine.base.names import Names
from engine.ir.graph import Graph, Node, Tensor
from engine.ir.program import Program
from engine.ir.rows import Region
from engine.ir.target import Target
from engine.ops.operator import Operand
from engine.program.prepare import prepare
from engine.runtimes.compiled.chain import FIRST_STEP
from engine.runtimes.compiled.layer import Layer
from engine.runtimes.compiled.schedule.links import Links
from engine.runtimes.compiled.schedule.regions import Candidate, order_of


def program_of(links: Links, path: Sequence[Candidate], target: Target) -> Program:
    chain = links.chain
    rings = {name: room for region in path for name, room in region.rings.items()}
    start = Node(name=Names(taken=chain.names).claim("(start)"), op="START")
    shared = {each.first: max(links.turn_scratch[each.first : each.last + 1]) for each in path}
    layers = enumerate(zip(chain.names, chain.layers, strict=True))
    graph = Graph(
        inputs=tuple(chain.filled_inputs),
        outputs=tuple(dict.fromkeys(each.name for each in chain.outputs)),
        tensors={name: _tensor(each, links, rings) for name, each in chain.tensors.items()},
        nodes=(start, *(_node(name, layer, shared.get(at, 0)) for at, (name, layer) in layers)),
    )
    regions = (
        Region(
            FIRST_STEP + each.first, tuple(links.work[each.first : each.last + 1]), order_of(links, each), each.overlap
        )
        for each in path
    )
    return replace(prepare(graph, target), regions=tuple(regions))


def _tensor(operand: Operand, links: Links, rings: Mapping[str, int]) -> Tensor:
    if operand.name in rings:
        return Tensor(size=rings[operand.name] * links.work[links.writer[operand.name]].row_bytes, dtype=operand.dtype)
    return Tensor(shape=operand.shape, dtype=operand.dtype, kind="variable" if operand.is_variable else "activation")


def _node(name: str, layer: Layer, shared_scratch: int) -> Node:
    """A variable is an input of the layer that changes it. A region's first layer holds the scratch that all share."""
    inputs = [*(read.tensor for read in layer.work.reads), *(each.name for each in layer.states)]
    return Node(
        name=name,
        op=layer.operator.kind,
        inputs=tuple(dict.fromkeys(inputs)),
        outputs=() if layer.output.is_variable else (layer.output.name,),
        workspaces=tuple(size for size in (layer.scratch, shared_scratch) if size),
    )
