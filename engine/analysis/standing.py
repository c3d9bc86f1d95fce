"""What a plan's peak means: which bound it is held against, whether it is used, and how it stands among others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from engine.analysis.alternatives import common_bound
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
    is_about_tensors = plan.options.capacity is not None and plan.options.ram is None
    return plan.ram.total if _follows_offsets(plan) and not is_about_tensors else plan.peak


def _follows_offsets(plan: Plan) -> bool:
    return plan.ram.follows_plan and not plan.model.overlaps_on_purpose and not plan.ram.failure


@dataclass(frozen=True)
class Ranking:
    """Plans of one model under the same options."""

    plans: Sequence[Plan]

    @cached_property
    def bound(self) -> int:
        return common_bound(self.plans)

    @cached_property
    def proved_bound(self) -> int:
        return max(plan.proved_bound for plan in self._made or self.plans)

    @cached_property
    def least_ram(self) -> int:
        return max(plan.least_ram for plan in self._made or self.plans)

    @cached_property
    def smallest(self) -> list[Plan]:
        """Those without faults that need least. One that meets the budgets comes before one that does not."""

        def cost(plan: Plan) -> tuple[bool, int]:
            return plan.judgement.is_too_large, packed_size(plan)

        sound = [plan for plan in self.plans if not plan.faults]
        least = min(map(cost, sound), default=None)
        return [plan for plan in sound if cost(plan) == least]

    @cached_property
    def shows_ram(self) -> bool:
        """Whether the RAM says more than the peak. An estimate is the same for every plan, and so says nothing."""
        first, adds = self.plans[0], {plan.ram.total - plan.peak for plan in self.plans}
        is_telling = len(adds) > 1 or first.ram.is_one_array or not any(plan.peak for plan in self.plans)
        return is_telling and _follows_offsets(first)

    @property
    def is_by_ram(self) -> bool:
        return self.shows_ram and all(packed_size(plan) == plan.ram.total for plan in self.plans)

    def is_optimal(self, plan: Plan) -> bool:
        """By what any of them has proved, of the peak and of the RAM where that is what ranks them."""
        is_least_ram = not self.is_by_ram or plan.ram.total == self.least_ram
        is_at_bound = plan.peak == self.proved_bound > 0 and is_least_ram
        return is_at_bound and plan in self.smallest and not self.other_rules(plan)

    def other_rules(self, plan: Plan) -> str:
        """What a plan from elsewhere does that the strategies may not, so that their bound does not hold for it."""
        if not plan.is_from_elsewhere or plan.faults or not self._made:
            return ""
        options = self._made[0].options
        taken = {
            "in another order": plan.is_reordered and not options.reorder,
            "in place": plan.options.in_place and not options.in_place,
        }
        return " and ".join(words for words, is_taken in taken.items() if is_taken)

    @cached_property
    def _made(self) -> list[Plan]:
        return [plan for plan in self.plans if not plan.is_from_elsewhere]
