"""What shrinking would gain."""

import threading

from engine.ir.graph import Graph
from engine.planning.result import Plan
from engine.transforms.result import ShrinkChoice
from engine.transforms.shrinking import smallest_choice
from engine.transforms.table import can_shrink

_MODELS_RUN, _FILES_HELD = 2, 8


def is_shrinkable(plan: Plan) -> bool:
    """A runtime that makes its own schedule gains nothing from a rewritten model."""
    return can_shrink(plan.model) and not plan.runtime.makes_schedule


def may_shrink_to_fit(plan: Plan) -> bool:
    """Shrinking leaves a model whose stored plan the runtime depends on as it is."""
    has_room = plan.options.ram is None or _beyond_shrinking(plan) <= plan.options.ram
    return is_shrinkable(plan) and has_room and not (plan.model.overlaps_on_purpose or plan.ram.failure)


def _beyond_shrinking(plan: Plan) -> int:
    """Weights and state stay. In an arena, so do the runtime's records, and the inputs and the outputs exist whole."""
    if not (plan.runtime.places_buffers_itself and plan.program and isinstance(graph := plan.model.content, Graph)):
        return plan.ram.lasting
    values = plan.program.values
    ends = max(sum(values[name].size for name in set(names)) for names in (graph.inputs, graph.outputs))
    return plan.ram.lasting + plan.ram.parts["persistent"] + ends


def memory_to_shrink(plan: Plan) -> int:
    """About what shrinking takes of this computer: it holds a file for each trade-off, and runs the models."""
    return _MODELS_RUN * plan.ram.as_given + _FILES_HELD * len(plan.model.source.content)


def shrinking_gain(plan: Plan, stop: threading.Event | None = None) -> ShrinkChoice | None:
    """The smallest rewrite of the plan's model, planned for real; None unless it needs less RAM than the plan.

    An `InputError` if `shrink` would refuse the model or the plan's options.
    """
    if not is_shrinkable(plan):
        return None
    choice = smallest_choice(plan.model, plan.options, stop=stop)
    return choice if choice.is_shrunk and choice.ram < plan.ram.total else None
