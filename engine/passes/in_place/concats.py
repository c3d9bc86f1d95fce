"""Which concats to do in place. The whole output then lives from the first piece's write, which can cost memory."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from engine.ir.graph import Node
from engine.ir.program import Program
from engine.lowering.buffers import Buffer
from engine.passes.reorder.ledger import life, load_profile


class _Box(NamedTuple):
    start: int
    stop: int
    size: int
    alignment: int


def paying_concats(program: Program, concats: Mapping[str, Node], buffers: Sequence[Buffer]) -> dict[str, Node]:
    """Those that do not raise the highest load during their pieces' lives. `concats` is in the order of the steps."""
    buffer_of = {name: buffer for buffer in buffers for name in buffer.shifts}
    trimmed = {buffer_of.get(step.outputs[0]) for step in program.steps if step.node.trims}  # these cannot move
    steps = len(program.steps)
    load = load_profile(buffers, steps)
    grown: dict[Buffer, _Box] = {}  # the outputs of the concats chosen so far, with their longer lives

    def box(buffer: Buffer) -> _Box:
        alive = life(buffer, steps)
        return grown.get(buffer, _Box(alive.start, alive.stop, buffer.size, buffer.alignment))

    chosen = {}
    for name, node in concats.items():
        whole = buffer_of.get(node.outputs[0])
        if whole is None or any(buffer_of[piece] in trimmed for piece in node.inputs):
            continue
        apart = [box(whole), *(box(buffer_of[piece]) for piece in node.inputs)]
        positions = accumulate((each.size for each in apart[1:]), initial=0)
        if any(position % piece.alignment for position, piece in zip(positions, apart[1:], strict=False)):
            continue
        start, stop = min(each.start for each in apart), max(each.stop for each in apart)
        joined = load[start:stop] + whole.size
        for each in apart:
            joined[each.start - start : each.stop - start] -= each.size
        if joined.max() <= load[start:stop].max():
            load[start:stop] = joined
            grown[whole] = _Box(start, stop, whole.size, math.lcm(*(each.alignment for each in apart)))
            chosen[name] = node
    return chosen
