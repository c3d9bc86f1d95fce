"""The one answer to "is it safe?": the checker's findings, and what they leave open."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from engine.ir.fault import MAX_FAULTS
from engine.ir.model import Model
from engine.planning.options import Options
from engine.planning.planner import plan as make_plan
from engine.planning.result import Plan
from engine.runtimes.table import runtime_class


class Safety(NamedTuple):
    passed: bool | None  # None: the checker finds no fault, and yet it is not known to be safe to run
    word: str  # for a tile
    finding: str  # continues "it has ..." after a failure, and else "it has no fault, but ..."; empty if it passed


def safety_of(plan: Plan, is_file_unsafe: bool = False) -> Safety:
    """`is_file_unsafe` is about the plan that the model's own file holds."""
    if count := len(plan.faults):
        faults = f"{count:,} {'fault' if count == 1 else 'faults'}"
        return Safety(False, faults, f"at least {faults}" if count >= MAX_FAULTS else faults)
    if plan.ram.failure:
        return Safety(None, "No faults", f"{plan.ram.runtime} cannot run the model")
    if plan.has_unverified_overlaps:
        return Safety(None, "Unverified", "its deliberate overlaps cannot be verified")
    if plan.model.overlaps_on_purpose:
        return Safety(None, "No faults", "the model runs only with the plan that its compiler stored")
    if is_file_unsafe or plan.file_flaw:
        return Safety(None, "File unsafe", "the file is unsafe until this plan is embedded")
    return Safety(True, "Safe", "")


class Checked(NamedTuple):
    plan: Plan
    passes_with: Mapping[str, Any] = {}  # by name, the options under which its faults would be none


def check_plan(
    model: Model, plan_file: str | os.PathLike[str] | None, options: Options, *, plan_if_none: bool = False
) -> Checked:
    """The plan in a CSV or in the model's file, with its faults. With `plan_if_none`, a new one if there is neither."""
    from engine.planning.verify.verifier import verify

    has_plan = (model.stored or model.stale_plan) and not runtime_class(model.format, options.runtime).makes_schedule
    if plan_if_none and plan_file is None and not has_plan:
        return Checked(make_plan(model, options).noting("The file stores no plan, so a new one was made."))
    result = verify(model, plan_file, options)
    if not result.faults:
        return Checked(result)
    from engine.analysis.missing_options import missing_options

    return Checked(result, missing_options(result, plan_file, partial(verify, model, plan_file)))
