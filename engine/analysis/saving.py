"""What a plan saves against the one that the model's file stores, which is what its user has today."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from engine.ir.model import BufferList
from engine.ir.target import TARGETS
from engine.planning.result import Plan


class Saving(NamedTuple):
    stored_peak: int
    size: int  # in bytes; negative if the plan needs more
    caveat: str = ""  # a sentence on why the two peaks are not like for like

    @property
    def fraction(self) -> float:
        """Of the stored peak."""
        return self.size / self.stored_peak if self.stored_peak else 0.0

    def summary(self) -> dict[str, Any]:
        return {"stored_peak": self.stored_peak, "bytes": self.size, "fraction": self.fraction, "caveat": self.caveat}


def saving_on_stored(plan: Plan, stored: Plan | None = None) -> Saving | None:
    """None where the file stores no plan that applies, and for the stored plan itself.

    `stored` is that plan, if it is at hand. A buffer list that was freed of its offsets no longer knows it.
    """
    if plan.is_stored:
        return None
    if stored is None:
        if not plan.model.stored or plan.model.stale_plan or plan.runtime.makes_schedule:
            return None
        from engine.planning.verify.verifier import verify

        stored = verify(plan.model, None, replace(plan.options.for_runtime_alone, state=plan.options.state))
    return Saving(stored.peak, stored.peak - plan.peak, _caveat(plan, stored))


def savings_among(plans: Sequence[Plan]) -> list[Saving | None]:
    """Each plan against the stored one among them."""
    stored = next((plan for plan in plans if plan.is_stored), None)
    return [saving_on_stored(plan, stored) if stored else None for plan in plans]


def _caveat(plan: Plan, stored: Plan) -> str:
    if plan.faults:
        return "This plan fails the check."
    if _is_for_another_target(plan):
        return "The stored plan is for another target or alignment."
    if plan.options.external:
        return "The stored plan includes the tensors that are external here, so the gap is not all a saving."
    if stored.faults and (stored.options.keep or stored.options.pins or stored.options.pools):
        return "The stored plan fails the check with these pins, pools or kept tensors, for which it was not made."
    if stored.faults:
        return "The stored plan fails the check, so it is unsafe or the file is damaged."
    return stored.model.stored.caveat if stored.model.stored else ""


def _is_for_another_target(plan: Plan) -> bool:
    if isinstance(plan.model.content, BufferList):
        return False
    own = TARGETS[plan.model.content.target or "generic"]
    return (plan.target.name, plan.target.alignment) != (own.name, own.alignment)
