"""First fit in an order of the user's own."""

import numpy as np

from engine.base.arithmetic import NoValueError, evaluate_each, names_in
from engine.base.arrays import UNSET, Ints
from engine.base.errors import OverLimitError, PriorityError
from engine.packing.geometry import geometry_of
from engine.packing.neighbours import count_conflicts
from engine.packing.problem import Problem, SearchLimits, Solution
from engine.packing.quick.first_fit import FirstFit
from engine.packing.scoreboard import NO_PLAN


def by_priority(formula: str, problem: Problem, limits: SearchLimits) -> Solution:
    """The highest value first; among equals the earliest, and then the first listed."""
    moving = np.flatnonzero((problem.size > 0) & (problem.pin == UNSET))
    moving = moving[np.argsort(problem.lower[moving], kind="stable")]
    figures = {"size": problem.size, "lower": problem.lower, "upper": problem.upper}
    figures["life"] = problem.upper - problem.lower
    if "conflicts" in (names_in(formula) or ()):
        try:
            figures["conflicts"] = count_conflicts(problem)
        except OverLimitError as error:
            raise PriorityError(formula, f"cannot be worked out: {error}") from None
    try:
        values = evaluate_each(formula, {name: column[moving].tolist() for name, column in figures.items()})
    except NoValueError as error:
        buffer = moving[error.row]
        its = ", ".join(f"{name} {figures[name][buffer]:,}" for name in names_in(formula) or ())
        where = f" for buffer {problem.ids[buffer]!r}, which has {its}" if its else ""
        raise PriorityError(formula, f"{error}{where}") from None
    return Solution(
        first_fit_in_order(problem, moving[sorted(range(len(moving)), key=values.__getitem__, reverse=True)])
    )


def first_fit_in_order(problem: Problem, order: Ints) -> Ints:
    """Each buffer's offset. Pinned buffers go first, and a group goes whole when its first member's turn comes.

    None of the shortcuts of memplan's own strategies applies, since the result must be that of the order alone.
    """
    geometry = geometry_of(problem, stacks_lasting=False)
    turn = np.full(len(geometry.settled), len(order))
    np.minimum.at(turn, problem.group[order], np.arange(len(order)))
    placement = np.zeros(len(geometry), dtype=np.int64)
    if len(geometry):
        for _ in FirstFit(geometry, NO_PLAN - 1).place(
            np.argsort(turn[geometry.group], kind="stable"), None, placement
        ):
            pass
    return geometry.offsets(placement)
