"""Advice as text and as JSON data."""

import shlex
from collections.abc import Sequence
from typing import Any

from engine import Advice, Plan
from engine.facade import is_ranked_by_ram
from workbench.cli.errors import flag_of
from workbench.present.answers import advice_flags, no_advice

_FIGURES = ("peak", "saving", "fits", "ram", "ram_saving", "verdict", "against")


def advice_data(plan: Plan, advice: Advice) -> dict[str, Any]:
    steps = {"flags": advice_flags(advice), "without": _dropped(advice), "command": _command(plan, advice)}
    return {"title": advice.title, **steps} | {key: getattr(advice, key) for key in _FIGURES}


def advice_lines(plan: Plan, found: Sequence[Advice], is_cut_short: bool) -> list[str]:
    lines = ["what would help, each by a real plan:"] if found else [] if is_cut_short else [no_advice(plan)]
    for each in found:
        verdict = f", and {each.verdict}" if each.fits is not False and each.verdict else ""
        step = f"{_command(plan, each)}, with the same options" if each.embeds else advice_flags(each)
        if dropped := _dropped(each):
            step += f", in place of {dropped}"
        lines += [f"  {_effect(plan, each)}{verdict}", f"    {each.title}:", f"    {step}"]
    return [*lines, "The search for advice was cut short; --advise tries every lever."] if is_cut_short else lines


def _effect(plan: Plan, advice: Advice) -> str:
    if "ram" in advice.changes:
        return f"leaves a peak of {advice.peak:,} B"
    by_ram = is_ranked_by_ram(plan) or plan.ram.is_one_array
    saved, left = advice.saving, f"a peak of {advice.peak:,} B"
    if by_ram:
        saved, left = advice.ram_saving, f"{advice.ram:,} B of {plan.ram.name} and {left}"
    text = f"saves {saved:,} B" if saved >= 0 else f"takes {-saved:,} B more"
    text += f" against {advice.against}, for {left}" if advice.against else f", for {left}"
    if not by_ram and advice.ram_saving < 0:
        return f"{text}, but takes {-advice.ram_saving:,} B more {plan.ram.name} in all"
    if not by_ram and not plan.ram.follows_plan:
        return f"{text} in a runtime that follows the plan"
    return text


def _dropped(advice: Advice) -> str:
    return " ".join(flag_of(name) for name, value in advice.changes.items() if value is None)


def _command(plan: Plan, advice: Advice) -> str:
    return f"memplan embed {shlex.quote(plan.model.name)} -o OUT" if advice.embeds else ""
