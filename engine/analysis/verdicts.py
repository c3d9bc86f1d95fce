"""Judging plans: against budgets, against each other, and by the checker."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from engine.deploy.results import NotWrittenError
from engine.deploy.table import embedding_objection, require_passing
from engine.ir.model import Model
from engine.planning.as_given import faults_in_file, opening_strategy
from engine.planning.budgets import without_budgets
from engine.planning.judgement import Judgement, exact_size
from engine.planning.options import Options
from engine.planning.planner import may_be_aimed, plan, with_budgets
from engine.planning.result import Plan
from engine.planning.solver import Progress

__all__ = [
    "Checked",
    "NotWrittenError",
    "best_of",
    "check",
    "common_bound",
    "embedding_objection",
    "exact_size",
    "faults_in_file",
    "may_be_aimed",
    "opening_strategy",
    "require_passing",
    "smallest_plan",
    "with_budgets",
]


class Checked(NamedTuple):
    plan: Plan
    passes_with: str = ""  # an option under which its faults would be none


def check(
    model: Model,
    plan_file: str | os.PathLike[str] | None,
    options: Options,
    *,
    name: str | None = None,
    plan_if_none: bool = False,
) -> Checked:
    """The plan in a CSV or in the model's file, with its faults. With `plan_if_none`, a new one if there is neither."""
    from engine.planning.verify.verifier import verify

    if plan_if_none and plan_file is None and not (model.stored or model.stale_plan):
        return Checked(plan(model, options).noting("The file stores no plan, so a new one was made."))
    result = verify(model, plan_file, options, name=name)
    if result.faults and result.program and not options.in_place:
        in_place = verify(model, plan_file, replace(options, in_place=True), name=name)
        return Checked(result, "" if in_place.faults else "in_place")
    return Checked(result)


def smallest_plan(
    model: Model,
    options: Options,
    stop: threading.Event | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Plan:
    """A plan whose search does not end at the first fit, held against the budgets afterwards."""
    return with_budgets(plan(model, without_budgets(options), stop=stop, on_progress=on_progress), options, stop)


def common_bound(plans: Sequence[Plan]) -> int:
    """A lower bound that holds for all these plans of one model. Under levers, each has one of its own too."""
    own = [each for each in plans if each.strategy not in ("stored", "given")] or plans
    if any(each.bound_over_choices is not None for each in own):
        return min(each.lower_bound for each in own)
    return max(each.lower_bound for each in own)


def best_of(judgements: Iterable[Judgement]) -> Judgement:
    """For alternatives, of which one is enough."""
    return min(judgements, key=lambda each: (True, None, False).index(each.passed))
