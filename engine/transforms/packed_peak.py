"""The arena that a run of actions needs once its pieces have addresses, found without writing a model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.packing.bounds import lower_bound
from engine.packing.problem import Problem, SearchLimits, plain_problem
from engine.packing.search.strategy import search
from engine.transforms.actions import UNCUT, Action, Piece, loads_within
from engine.transforms.dataflow import Dataflow

PACKING_EFFORT = 0.002


def packed_peak(flow: Dataflow, actions: Sequence[Action], replaced: range, goal: int) -> int:
    """As far as a short search can tell, which ends at `goal`. The actions stand for the operations in `replaced`."""
    problem, idle = _problem(flow, _sparing(flow, actions, replaced, goal), replaced)
    limits = SearchLimits(capacity=goal - idle, effort=PACKING_EFFORT, lower_bound=lower_bound(problem))
    return idle + problem.peak(search(problem, limits).offsets)


def _sparing(flow: Dataflow, actions: Sequence[Action], replaced: range, goal: int) -> list[Action]:
    """A slice that works in place cannot move, so the planner lets it do that only where the room is needed."""
    during = loads_within(flow, actions, replaced)
    return [
        action._replace(cost=action.cost._replace(overwrites=()))
        if action.kind == "slice" and action.outputs[0] and load + action.outputs[0].size <= goal
        else action
        for action, load in zip(actions, during, strict=True)
    ]


def _problem(flow: Dataflow, actions: Sequence[Action], replaced: range) -> tuple[Problem, int]:
    """The buffers of these actions, and the bytes that are alive all the while without being used."""
    upper: dict[Piece, int] = {}
    for step, action in enumerate(actions):
        for piece in filter(None, action.inputs + action.outputs):
            is_needed_later = piece.axis == UNCUT and flow.last_read[piece.tensor] >= replaced.stop
            upper[piece] = len(actions) + 1 if is_needed_later else step + 1
    lower: dict[Piece, int] = {}
    group = {piece: number for number, piece in enumerate(upper)}  # what works in place shares one address
    scratch = []
    for step, (_, inputs, outputs, cost, _, _) in enumerate(actions):
        lower.update((piece, step) for piece in outputs if piece)
        scratch.append((step, step + 1, cost.scratch, -1 - step))
        for position in cost.overwrites:
            source, output = inputs[position], outputs[0]
            if source and output and source.size >= output.size and upper[source] == step + 1 < upper[output]:
                lower[output], group[output] = step + 1, group[source]
                break
    idle = flow.crossing[replaced.start] - sum(piece.size for piece in upper if piece not in lower)
    rows = np.array([(lower.get(each, 0), upper[each], each.size, group[each]) for each in upper] + scratch)
    starts, stops, sizes, groups = rows[rows[:, 2] > 0].T
    return replace(plain_problem(starts, stops, sizes), group=np.unique(groups, return_inverse=True)[1]), idle
