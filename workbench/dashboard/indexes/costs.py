"""Which operators cost most, in each part of the RAM."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from engine.facade import Excerpt, costliest_nodes, usage_of


class OperatorCost(NamedTuple):
    step: int
    size: int


def costs_by_part(excerpt: Excerpt) -> dict[str, list[OperatorCost]]:
    """The costliest first. An operator's cost in `tensors` is all that is alive while it runs."""
    space, program = excerpt.space, excerpt.space.plan.program
    if program is None:
        return {}
    steps = np.arange(len(program.steps)) if excerpt.steps is None else excerpt.steps
    held = excerpt.rectangles.where(excerpt.rectangles.buffer < space.planned_count)
    parts = {"tensors": held}
    if program.regions:  # the steps of one all cost the same, so the first stands for them
        steps = np.array([region.first for region in program.regions])
        is_scratch = np.array(["workspace" in space.kinds[buffer] for buffer in held.buffer], dtype=bool)
        parts = {"tensors": held.where(~is_scratch), "scratch": held.where(is_scratch)}
    costs = {}
    for part, rectangles in parts.items():
        alive = usage_of(rectangles, space.label).at_each(steps)
        order = np.argsort(-alive, kind="stable")
        order = order[alive[order] > 0] if part == "scratch" else order
        costs[part] = list(map(OperatorCost, steps[order].tolist(), alive[order].tolist()))
    if len(space) > space.planned_count:
        scratch = Counter[int]()  # as it lies in the arena, with its alignment
        for buffer in range(space.planned_count, len(space)):
            if space.kinds[buffer] == ("scratch",) and excerpt.passes[buffer]:
                scratch[int(space.lower[buffer])] += int(space.size[buffer])
        costs["scratch"] = [OperatorCost(*entry) for entry in scratch.most_common()]
        nodes = costliest_nodes(space.plan, "persistent")
        records = (OperatorCost(program.step_of[node.node], node.persistent) for node in nodes)
        costs["persistent"] = [cost for cost in records if excerpt.has_step(cost.step)]
    return {part: listed for part, listed in costs.items() if listed and listed[0].size}
