"""What compiling would gain."""

import threading

from engine.base.errors import InputError
from engine.ir.model import Model
from engine.planning.option_parts import Budgets
from engine.planning.options import Options
from engine.planning.planner import smallest_plan
from engine.planning.result import Plan
from engine.runtimes.table import COMPILED, RUNTIMES


def may_compile(plan: Plan) -> bool:
    """Whether the plan is for an interpreter that compiled code could replace."""
    return plan.model.format == RUNTIMES[COMPILED].format and not plan.runtime.makes_schedule


def compiled_instead(model: Model, budgets: Budgets, stop: threading.Event | None = None) -> list[Plan]:
    """The model's smallest plan as compiled code, held against the budgets.

    Unless that fits them, the plan with input by rows follows if it needs less.
    """
    found: list[Plan] = []
    for by_rows in (False, True):
        options = Options(runtime=COMPILED, input_by_rows=by_rows, ram=budgets.ram, capacity=budgets.capacity)
        try:
            made = smallest_plan(model, options, stop)
        except InputError:  # its input has no rows, or it is past a limit
            break
        if not found or made.ram.total < found[0].ram.total:
            found.append(made)
        if made.ram.failure or made.fits:
            break
    return found
