"""Leaving room for the scratch buffers that a runtime fits between the planned tensors by itself.

A plan cannot give scratch an offset. So the tensors are packed several times, with room held free in different ways,
and the runtime's own placement is replayed on each result. The one that needs the least RAM is kept.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from engine.base.arrays import UNSET, Ints
from engine.base.units import align_up
from engine.ir.graph import MAIN
from engine.ir.model import Address
from engine.packing.bounds import lower_bound
from engine.packing.problem import Problem, SearchLimits, Strategy
from engine.planning.result import Plan
from engine.planning.tasks.task import Task

# Holding the tensors' own peak as well is a bonus, which may be out of reach.
BONUS_EFFORT = 0.1


def with_room_for_scratch(task: Task, plan: Plan, pack: Strategy | None, limits: SearchLimits) -> Plan:
    """`plan` packs the tensors alone. The result has not been checked yet.

    Without `pack` the offsets stay, and the plan gains only its bound, so that its verdict is that of other strategies.
    """
    program, problem = plan.program, plan.spaces[MAIN].space.problem
    if program is None or problem.clocks is not None:
        return plan
    alignment = plan.target.alignment
    scratch = {
        program.step_of[node]: [align_up(size, alignment) for size in sizes]
        for node, sizes in task.runtime.scratch().items()
        if any(sizes) and node in program.step_of
    }
    if scratch:
        apart = _with_scratch(problem, scratch, alignment)
        # The runtime rounds to its own alignment, so a coarser one proves nothing about its need.
        bound = max(lower_bound(apart), plan.lower_bound)
        plan = replace(plan, bound_with_scratch=bound if task.options.align is None else 0)
    if pack is None:
        return plan
    best = plan
    if scratch:
        joined = _with_scratch(problem, {step: [sum(sizes)] for step, sizes in scratch.items()}, alignment)
        attempts = [
            (_under_scratch(problem, scratch, plan.peak, bound), BONUS_EFFORT),
            (joined, 1.0),
            *([(apart, 1.0)] if len(apart) > len(joined) else []),
        ]
        for attempt, effort in attempts:
            if best.peak_with_scratch <= bound:
                break
            aim = replace(limits, capacity=None, lower_bound=lower_bound(attempt), effort=limits.effort * effort)
            best = min(best, _at(plan, pack(attempt, aim).offsets[: len(problem)]), key=_cost)
    for own in _own_plans(task, plan):
        if _cost(own) < _cost(best) and not task.faults_of(own):
            best = own
    return best


def _cost(plan: Plan) -> tuple[int, ...]:
    return plan.overflow, plan.ram.total, plan.peak, plan.peak_with_scratch


def _at(plan: Plan, offsets: Ints) -> Plan:
    main = plan.spaces[MAIN]
    moved = replace(main, offsets=offsets, peak=main.space.problem.peak(offsets), blocks=None)
    return replace(plan, spaces={**plan.spaces, MAIN: moved})


def _own_plans(task: Task, plan: Plan) -> Iterator[Plan]:
    """The runtime's own plans are candidates too, so that the result is never worse than the file as it came."""
    problem = plan.spaces[MAIN].space.problem
    if plan.model.overlaps_on_purpose:
        return
    for addresses in task.runtime.own_plans():
        offsets = [addresses.get(name, Address(MAIN, 0)).offset for name in problem.ids]
        yield _at(plan, np.array(offsets, dtype=np.int64))


def _with_scratch(problem: Problem, scratch: Mapping[int, Sequence[int]], alignment: int) -> Problem:
    rows = [(step, step + 1, size, UNSET) for step, sizes in scratch.items() for size in sizes]
    return _extended(problem, rows, alignment)


def _under_scratch(problem: Problem, scratch: Mapping[int, Sequence[int]], peak: int, top: int) -> Problem:
    """All scratch at the top of the arena, and nothing else above `peak`."""
    last = int(problem.upper.max(initial=0))
    starts = [max(0, min(peak, top - sum(scratch.get(step, ())))) for step in range(last)]
    return _extended(problem, [(step, step + 1, top - at, at) for step, at in enumerate(starts) if at < top], 1)


def _extended(problem: Problem, rows: Sequence[tuple[int, int, int, int]], alignment: int) -> Problem:
    """The problem with more buffers, each given as lower, upper, size and pin."""
    count = len(rows)
    lower, upper, size, pin = np.array(rows, dtype=np.int64).reshape(count, 4).T
    added = {
        "lower": lower,
        "upper": upper,
        "size": size,
        "pin": pin,
        "alignment": np.full(count, alignment),
        "group": problem.group.max(initial=-1) + 1 + np.arange(count),
        "shift": np.zeros(count),
        "hint": np.full(count, UNSET),
        "label": np.zeros(count),
    }
    columns = {name: np.concatenate([getattr(problem, name), cells.astype(np.int64)]) for name, cells in added.items()}
    ids = [*problem.ids, *(f"scratch {index}" for index in range(count))]
    return Problem(ids=ids, gaps=problem.gaps, clocks=None, policy=None, **columns)
