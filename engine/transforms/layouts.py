"""Addresses for the pieces of a run of actions, found without writing a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from engine.packing.geometry import geometry_of
from engine.packing.problem import Problem, SearchLimits, plain_problem
from engine.packing.quick.first_fit import FirstFit
from engine.packing.quick.opening import quick_plans
from engine.packing.scoreboard import Scoreboard
from engine.packing.search.strategy import deepen
from engine.transforms.actions import UNCUT, Action, Piece, loads_within
from engine.transforms.dataflow import Dataflow


class Layout:
    """The best packing so far of actions that stand for the operations in `replaced`, or for the whole model."""

    def __init__(
        self, flow: Dataflow, actions: Sequence[Action], limits: SearchLimits, replaced: range | None = None
    ) -> None:
        self.actions, self._limits = actions, limits
        problem, self._rows, self._idle = _problem(flow, actions, replaced or range(len(flow.operations)))
        self._first_fit = FirstFit(geometry_of(problem))
        self._scores = Scoreboard(self._first_fit.geometry, limits)
        self.searches = 0
        quick_plans(self._scores, self._first_fit)

    @property
    def peak(self) -> int:
        return self._idle + self._scores.peak

    @property
    def bound(self) -> int:
        return self._idle + self._scores.bound

    @property
    def offsets(self) -> Mapping[Piece, int]:
        offsets = self._scores.solution().offsets.tolist()
        return {piece: offsets[row] for piece, row in self._rows.items()}

    def improve(self, goal: int, effort: float) -> int:
        """Search on, until the peak is at the goal or that much of a plan's usual work is done. Returns the peak."""
        limits = replace(self._limits, capacity=goal - self._idle, effort=effort)
        scores = Scoreboard(self._first_fit.geometry, limits)
        scores.enter(self._scores.news())
        deepen(scores, self._first_fit, 0, open_ended=False, first_lane=2 * self.searches)
        self._scores, self.searches = scores, self.searches + 1
        return self.peak


def sparing(flow: Dataflow, actions: Sequence[Action], goal: int, replaced: range | None = None) -> list[Action]:
    """A slice that works in place cannot move, so it does that only where the room is needed."""
    during = loads_within(flow, actions, replaced)
    return [
        action._replace(cost=action.cost._replace(overwrites=()))
        if action.kind == "slice" and action.outputs[0] and load + action.outputs[0].size <= goal
        else action
        for action, load in zip(actions, during, strict=True)
    ]


def _problem(flow: Dataflow, actions: Sequence[Action], replaced: range) -> tuple[Problem, dict[Piece, int], int]:
    """The buffers of these actions, the one that holds each piece, and the bytes that are alive but never used."""
    upper: dict[Piece, int] = {}
    for step, action in enumerate(actions):
        for piece in action.inputs + action.outputs:
            if piece and piece.size:
                is_needed_later = piece.axis == UNCUT and flow.last_read[piece.tensor] >= replaced.stop
                upper[piece] = len(actions) + 1 if is_needed_later else step + 1
    made = {piece for action in actions for piece in action.outputs}
    rows = {piece: row for row, piece in enumerate(piece for piece in upper if piece not in made)}
    buffers = [[0, upper[piece], piece.size, row] for piece, row in rows.items()]  # lower, upper, size and group
    idle = flow.crossing[replaced.start] - sum(piece.size for piece in rows)
    for step, (_, inputs, outputs, cost, _, _) in enumerate(actions):
        for position, piece in enumerate(outputs):
            if not (piece and piece.size):
                continue
            sources = (inputs[at] for at in cost.overwrites if not position and upper[piece] > step + 1)
            source = next(
                (each for each in sources if each and each.size >= piece.size and upper[each] == step + 1), None
            )
            if source and source.size == piece.size:
                rows[piece] = rows[source]
                buffers[rows[piece]][1] = upper[piece]
                continue
            rows[piece] = len(buffers)  # what works in place shares one address
            lower, group = (step + 1, buffers[rows[source]][3]) if source else (step, len(buffers))
            buffers.append([lower, upper[piece], piece.size, group])
        if cost.scratch:
            buffers.append([step, step + 1, cost.scratch, len(buffers)])
    lowers, uppers, sizes, groups = np.array(buffers, dtype=np.int64).reshape(-1, 4).T
    return replace(plain_problem(lowers, uppers, sizes), group=np.unique(groups, return_inverse=True)[1]), rows, idle
