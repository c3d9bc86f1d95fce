"""The one answer to "is it safe?": the checker's findings, and what they leave open."""

from typing import NamedTuple

from engine.ir.fault import MAX_FAULTS
from engine.planning.result import Plan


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
