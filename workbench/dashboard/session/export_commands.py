"""How a download was made: the commands that give the same file, and that check it."""

import shlex
from dataclasses import replace
from pathlib import PurePath

from engine import Options
from engine.facade import Budgets, PlanOrigin
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.present.commands import command_line, file_word

Commands = list[tuple[str, str]]  # each with a few words on what it does

MAKE, CHECK = "Make it", "Check it"


def writing(current: CurrentPlan, *words: str, is_judged: bool = False) -> Commands:
    """For what `plan` writes, or `check` for a plan from elsewhere. `is_judged` is for a file with a verdict."""
    verb = "check" if current.plan.is_from_elsewhere else "plan"
    options = current.plan.options if is_judged else searched_with(current)
    return [*_shrinking_first(current), (MAKE, _line(verb, current, options, *words, plan_file=current.plan_file))]


def checking(current: CurrentPlan, name: str) -> Commands:
    """In a CSV, nothing tells an NPU compiler's deliberate overlaps from faults."""
    if current.plan.has_unverified_overlaps:
        return []
    return [(CHECK, _line("check", current, searched_with(current), plan_file=name))]


def embedding(current: CurrentPlan, name: str, *, force: bool) -> Commands:
    plan, options, first = current.plan, searched_with(current), _shrinking_first(current)
    plan_file = current.plan_file
    if plan.is_stored and not plan.model.overlaps_on_purpose:  # `embed` alone would make a new plan
        plan_file = f"{PurePath(plan.model.name).stem}.stored.csv"
        first.append(("Save its plan", _line("check", current, options, "--nodes-csv", file_word(plan_file))))
    words = ["-o", file_word(name), *(["--force"] if force else [])]
    return [*first, (MAKE, _line("embed", current, options, *words, plan_file=plan_file))]


def shrinking(current: CurrentPlan, name: str, label: str = MAKE) -> Commands:
    return [(label, f"{current.shrinkage.command} -o {shlex.quote(file_word(name))}")] if current.shrinkage else []


def compiling(current: CurrentPlan, name: str) -> Commands:
    return [(MAKE, _line("compile", current, searched_with(current), "-o", file_word(name)))]


def caveats(current: CurrentPlan) -> list[str]:
    is_repeatable = current.shrinkage is None or current.shrinkage.is_repeatable
    if is_repeatable and not (current.is_cut_short or current.plan.options.time_limit):
        return []
    return ["The search did not run to its end, so the command may find another result."]


def searched_with(current: CurrentPlan) -> Options:
    """A page plans without the budgets unless it must aim at them, and a command would stop at the first fit."""
    plan = current.index.plan
    if plan.runtime.makes_schedule and plan.runtime.setup != plan.options.setup:  # the budget chose a leaner one
        return replace(plan.options.without(Budgets), **vars(plan.runtime.setup))
    return plan.options


def _shrinking_first(current: CurrentPlan) -> Commands:
    return shrinking(current, current.plan.model.name, "Shrink the model")


def _line(verb: str, current: CurrentPlan, options: Options, *words: str, plan_file: str = "") -> str:
    is_of_no_file = plan_file == current.plan_file and current.plan.origin is not PlanOrigin.SUPPLIED
    files = [] if is_of_no_file else [plan_file]
    return command_line(verb, current.plan.model, options, *words, files=files, store=current.store_file)
