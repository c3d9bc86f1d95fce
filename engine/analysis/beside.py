"""Other models beside one that is already planned: to compare with it, or to share its arena."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace

from engine.analysis.differences import Difference, diff
from engine.ir.model import Model
from engine.ir.source import Source
from engine.planning.loading import load_all
from engine.planning.options import Options
from engine.planning.planner import smallest_plan
from engine.planning.result import Plan
from engine.planning.together import SharedPlan, plan_together
from engine.runtimes.setup import Setup


def load_beside(model: Model, source: Source, dims: Mapping[str, int | str]) -> Model:
    """It takes those of the first model's sizes that it has a use for, and `dims`."""
    sizes = model.sizes
    sources = [model.source, source] if sizes.first_given else [source]
    return load_all(sources, dims={**model.formulas, **dims}, shapes=sizes.shapes, bounds=sizes.bounds)[-1]


def compared_with(plan: Plan, other: Model, stop: threading.Event | None = None) -> Difference:
    """The other is planned with the same options, less those that name the first model's tensors or measure it."""
    options = replace(plan.options, keep=(), pins={}, store=None, measured_ram=None)
    if other.format != plan.model.format:
        options = options.without(Setup)
    return diff(plan, other, options, stop=stop)


def shared_with(plan: Plan, others: Sequence[Model], stop: threading.Event | None = None) -> SharedPlan:
    def plan_of(model: Model, options: Options) -> Plan:
        return replace(plan, options=options) if model is plan.model else smallest_plan(model, options, stop)

    return plan_together([plan.model, *others], plan.options, plan_of)
