"""The versions of a program, reordered or working in place, that are worth planning."""

import math
import threading
import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

from engine.base.units import align_up
from engine.ir.graph import Node
from engine.ir.in_place import InPlaceRule
from engine.ir.program import Program, is_arena
from engine.lowering.buffers import Buffer
from engine.passes.in_place.concats import paying_concats
from engine.passes.in_place.uses import Opportunities
from engine.passes.reorder.ledger import Takers, load_profile
from engine.passes.reorder.limits import OrderLimits
from engine.passes.reorder.search import Ranking, rank_nodes
from engine.passes.reorder.state_order import rank_readers_first
from engine.passes.rewrite import buffers_of, in_order, with_kernels

BASE_WORK = 30_000_000
WORK_PER_STEP = 1000
BOUND_WORK = 500_000
SEARCH_SHARE = 0.2  # of the time limit, for each search for an order


class AllowedChanges(NamedTuple):
    """What may change, and how hard to look for the best change."""

    reorder: bool
    in_place: Mapping[str, InPlaceRule]  # by operator; empty if nothing may work in place
    pools: Collection[str] = ()
    effort: float = 1.0
    time_limit: float | None = None


class Variants(NamedTuple):
    """With the original program and what each lever gives alone, so that adding a lever never raises the peak."""

    programs: list[Program]  # the one to prefer among equals first
    bound: int | None  # a lower bound for every program that the levers allow; None if they change nothing


def variants(program: Program, allowed: AllowedChanges, stop: threading.Event) -> Variants:
    maker = _Maker(allowed, stop)
    plain = maker.ranking(program)
    programs = [program, in_order(program, plain.rank)]
    bound = plain.bound
    if allowed.reorder and (rank := rank_readers_first(program)):
        uncopied = in_order(program, rank)
        programs.append(in_order(uncopied, maker.ranking(uncopied).rank))
    if allowed.in_place:
        sharing, bound = maker.sharing(program, bound)
        programs = sharing + programs
    if bound is not None:  # another order, or an update in place, may save a state's copy
        bound = max(0, bound - _copied_bytes(program))
    return Variants(list(dict.fromkeys(programs)), bound)


def _copied_bytes(program: Program) -> int:
    copied = {state.output for state in program.state if state.is_copied}
    return sum(each.size for each in buffers_of(program) if not copied.isdisjoint(each.shifts)) if copied else 0


class _Maker:
    def __init__(self, allowed: AllowedChanges, stop: threading.Event) -> None:
        self.allowed = allowed
        self.stop = stop

    def ranking(self, program: Program, takers: Takers | None = None) -> Ranking:
        if not self.allowed.reorder:
            return Ranking({}, None)
        if self.allowed.time_limit is None:
            work = BASE_WORK + WORK_PER_STEP * len(program.steps)
            limits = OrderLimits(work * self.allowed.effort, None, self.stop)
        else:
            limits = OrderLimits(math.inf, time.monotonic() + SEARCH_SHARE * self.allowed.time_limit, self.stop)
        return rank_nodes(program, self._counts, limits, takers)

    def sharing(self, program: Program, plain_bound: int | None) -> tuple[list[Program], int | None]:
        """The programs that work in place, and the bound that holds for them and for the others."""
        found = Opportunities(program, self.allowed.in_place)
        takers, concats = found.takers(), found.concats(in_any_order=True)
        if not (found.views or takers or concats):
            return [], plain_bound
        programs = [self._in_place(found)]
        programs = self._with_paying_trims(program, programs[0]) + programs
        viewed = with_kernels(program, found.views)
        ranking = self.ranking(viewed, takers)
        if ranking.rank:
            programs.append(self._in_place(Opportunities(in_order(program, ranking.rank), self.allowed.in_place)))
        if ranking.bound is not None:
            return programs, self._bound_in_any_order(viewed, takers, concats) if concats else ranking.bound
        return programs, self._bound_in_original_order(found) if concats or program.lanes > 1 else None

    def _in_place(self, found: Opportunities) -> Program:
        program = with_kernels(found.program, found.views | found.overwrites())
        concats = found.concats()
        if not concats:
            return program
        return with_kernels(program, paying_concats(program, concats, self._counted(program)))

    def _with_paying_trims(self, original: Program, shared: Program) -> list[Program]:
        """A trimmed tensor cannot move, which hinders packing. This keeps only the trims that lower the peak load."""
        trims = {index: step for index, step in enumerate(shared.steps) if step.node.trims}
        if not trims:
            return []
        load = load_profile(self._counted(shared), len(shared.steps))
        room = load.max() - load
        needless = {
            step.name: original.steps[index].node
            for index, step in trims.items()
            if align_up(shared.values[step.outputs[0]].size, shared.target.alignment) <= room[index]
        }
        kernels = {step.name: step.node for step in shared.steps if step.role == "kernel"}
        return [with_kernels(original, kernels | needless)] if needless else []

    def _bound_in_any_order(self, viewed: Program, takers: Takers, concats: dict[str, Node]) -> int:
        """A lower bound for any choice of concats in place: it counts their outputs as taking no bytes."""
        joined = {node.outputs[0] for node in concats.values()}

        def counts(buffer: Buffer) -> bool:
            return self._counts(buffer) and joined.isdisjoint(buffer.shifts)

        return rank_nodes(viewed, counts, OrderLimits(BOUND_WORK, None, self.stop), takers).bound or 0

    def _bound_in_original_order(self, found: Opportunities) -> int:
        """The same where the order is fixed."""
        program = with_kernels(found.program, found.views | found.overwrites())
        joined = {node.outputs[0] for node in found.concats().values()}
        buffers = [each for each in self._counted(program) if joined.isdisjoint(each.shifts) and not each.label]
        return 0 if program.parts else int(load_profile(buffers, len(program.steps)).max())

    def _counted(self, program: Program) -> list[Buffer]:
        return list(filter(self._counts, buffers_of(program)))

    def _counts(self, buffer: Buffer) -> bool:
        return is_arena(buffer.space) or buffer.space in self.allowed.pools
