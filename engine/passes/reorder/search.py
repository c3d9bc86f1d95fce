"""The legal order of a program's nodes that holds least at its fullest step."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from engine.ir.program import Program
from engine.lowering.buffers import Buffer
from engine.passes.reorder.ledger import Bookkeeper, Takers
from engine.passes.reorder.limits import OrderLimits
from engine.passes.reorder.order_search import best_order
from engine.passes.reorder.precedence import Precedence, is_fixed
from engine.passes.rewrite import buffers_of, node_lists


class Ranking(NamedTuple):
    rank: dict[str, int]  # the new position of each node whose list changes
    bound: int | None  # no order has a lower peak; None if no order but the original one matters


def rank_nodes(
    program: Program,
    counts: Callable[[Buffer], bool],
    limits: OrderLimits,
    takers: Takers | None = None,
) -> Ranking:
    """`counts` says which buffers matter."""
    lists = [nodes for nodes in node_lists(program) if len(nodes) > 1 and not is_fixed(nodes)]
    if not lists:
        return Ranking({}, None)
    buffers = buffers_of(program)
    precedence = Precedence(program, buffers)
    bookkeeper = Bookkeeper(program, list(filter(counts, buffers)), takers or {})
    total = sum(map(len, lists))
    rank: dict[str, int] = {}
    bound = 0
    for nodes in lists:
        share = replace(limits, work=limits.work * len(nodes) / total)
        found = best_order(bookkeeper.ledger(nodes, precedence.needs(nodes)), share)
        if found.order != sorted(found.order):
            rank |= {nodes[node].name: position for position, node in enumerate(found.order)}
        if nodes is program.graph.nodes and _adds_up(program):
            bound = found.bound
    return Ranking(rank, bound)


def _adds_up(program: Program) -> bool:
    """Whether the ledger's loads bound the peak. Static parts and batch labels overlap each other, so theirs do not."""
    return not program.parts and not any(step.batch for step in program.steps)
