"""What a plan's peak means: which bound it is held against, whether it is used, and how it stands among others."""

from collections.abc import Sequence
from typing import NamedTuple

from engine.planning.result import Plan


class Bound(NamedTuple):
    size: int
    scope: str = ""  # such as "this order", if a plan with other choices may need less


def bound_of(plan: Plan) -> Bound:
    """The bound of one split into pools says little, since each strategy makes a split of its own."""
    options = plan.options
    if plan.proved_bound == plan.lower_bound or plan.model.overlaps_on_purpose:
        return Bound(plan.lower_bound)
    if options.pools:
        return Bound(plan.proved_bound) if plan.proved_bound else Bound(plan.lower_bound, "this split")
    if plan.runtime.makes_schedule:
        return Bound(plan.lower_bound, "this schedule")
    return Bound(plan.lower_bound, "these choices" if options.in_place else "this order")


def why_unused(plan: Plan) -> str:
    """Why the model will not run with these offsets, as a sentence without its full stop. Empty if it will."""
    ram = plan.ram
    if plan.model.overlaps_on_purpose and not plan.is_stored:
        return "The model runs only with the plan that its compiler stored"
    if ram.ignores_plan:
        return f"{ram.runtime} cannot follow a plan with these options"
    if not ram.follows_plan:
        return f"{ram.runtime} makes its own plan"
    return f"{ram.runtime} needs less with its own plan" if plan.is_left_to_runtime else ""


def is_ranked_by_ram(plan: Plan) -> bool:
    """A runtime's own buffers can undo a lower peak, and a tensor in another pool is still in RAM."""
    options = plan.options
    has_own_figure = plan.runtime.places_buffers_itself or not plan.ram.follows_plan
    return options.ram is not None or (has_own_figure and options.capacity is None)


def packed_size(plan: Plan) -> int:
    """The figure by which plans of one model are ranked: all that their offsets decide."""
    is_ram = plan.ram.follows_plan and not plan.model.overlaps_on_purpose and not plan.ram.failure
    return plan.ram.total if is_ram and (plan.options.capacity is None or plan.options.ram is not None) else plan.peak


def smallest_of(plans: Sequence[Plan]) -> list[Plan]:
    """Those without faults that need least. A plan that meets the budgets comes before one that does not."""

    def cost(plan: Plan) -> tuple[bool, int]:
        return plan.judgement.is_too_large, packed_size(plan)

    sound = [plan for plan in plans if not plan.faults]
    least = min(map(cost, sound), default=None)
    return [plan for plan in sound if cost(plan) == least]
