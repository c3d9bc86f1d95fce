"""What shrinking would gain."""

import threading

from engine.base.errors import InputError
from engine.planning.result import Plan
from engine.transforms.result import ShrinkChoice
from engine.transforms.shrinking import smallest_choice
from engine.transforms.table import can_shrink


def is_shrinkable(plan: Plan) -> bool:
    """A runtime that makes its own schedule gains nothing from a rewritten model."""
    return can_shrink(plan.model) and not plan.runtime.makes_schedule


def may_shrink_to_fit(plan: Plan) -> bool:
    """Shrinking leaves weights and state as they are, and a model whose stored plan the runtime depends on."""
    has_room = plan.options.ram is None or plan.ram.lasting < plan.options.ram
    return is_shrinkable(plan) and has_room and not plan.model.overlaps_on_purpose


def shrinking_gain(plan: Plan, stop: threading.Event | None = None) -> ShrinkChoice | None:
    """The smallest rewrite of the plan's model, planned for real; None unless it needs less RAM than the plan."""
    if not is_shrinkable(plan):
        return None
    try:
        choice = smallest_choice(plan.model, plan.options, stop=stop)
    except InputError:  # an option of the plan, such as pools, does not go with shrinking
        return None
    return choice if choice.is_shrunk and choice.ram < plan.ram.total else None
