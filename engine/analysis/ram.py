"""The whole RAM of a plan, looked at more closely."""

import threading
from dataclasses import replace

from engine.base.errors import InputError, about
from engine.ir.model import Model
from engine.planning.options import Options
from engine.planning.planner import smallest_plan
from engine.planning.result import Plan
from engine.runtimes.runtime import NodeCost
from engine.runtimes.table import runtime_class


def plans_by_library(model: Model, options: Options, stop: threading.Event | None = None) -> list[Plan]:
    """A plan for each kernel library of the model's runtime. A release and a measurement hold only for their own."""
    libraries = runtime_class(model.format, options.runtime).libraries
    if not libraries:
        with about(model.name):
            raise InputError("applies only to TensorFlow Lite models", option="kernels")
    own = options.kernels or next(iter(libraries))
    options = replace(options, time_limit=options.time_limit and options.time_limit / len(libraries))
    others = replace(options, measured_ram=None, release=None)
    return [smallest_plan(model, replace(options if name == own else others, kernels=name), stop) for name in libraries]


def costliest_nodes(plan: Plan, part: str) -> list[NodeCost]:
    """The nodes for which the runtime takes `scratch` or `persistent` bytes, the most first."""
    return sorted((cost for cost in plan.ram.costs if getattr(cost, part)), key=lambda cost: -getattr(cost, part))
