"""What compiling would gain."""

import threading
from dataclasses import replace
from itertools import product

from engine.analysis.integer_io import end_bytes
from engine.base.errors import InputError
from engine.ir.model import Model
from engine.planning.options import Options
from engine.planning.planner import smallest_plan
from engine.planning.result import Plan
from engine.runtimes.table import COMPILED, RUNTIMES


def may_compile(plan: Plan) -> bool:
    """Whether the plan is for an interpreter that compiled code could replace."""
    return plan.model.format == RUNTIMES[COMPILED].format and not plan.runtime.makes_schedule


def compiled_instead(model: Model, given: Options, stop: threading.Event | None = None) -> list[Plan]:
    """The model's smallest plan as compiled code, held against the budgets of the given options.

    Until one fits them at full speed, those with input by rows and with integer ends follow, each if it needs less than
    all before.
    """
    found: list[Plan] = []
    compiled = Options(runtime=COMPILED, ram=given.ram, capacity=given.capacity)
    integer_choices = (False, True) if not given.integer_io and end_bytes(model) else (given.integer_io,)
    for integer_io, by_rows in product(integer_choices, (False, True)):
        options = replace(compiled, input_by_rows=by_rows, integer_io=integer_io)
        try:
            made = smallest_plan(model, options, stop)
        except InputError:  # its input has no rows, or it is past a limit
            continue
        if not found or made.ram.total < found[-1].ram.total:
            found.append(made)
        if made.ram.failure or (made.fits and made.runtime.setup == options.setup):
            break
    return found
