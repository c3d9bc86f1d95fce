"""The one answer to "does it fit?", in the words that every front end shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from engine.base.errors import Remedy
from engine.base.units import exact_size
from engine.ir.fault import Fault
from engine.ir.spaces import WEIGHTS
from engine.runtimes.runtime import Footprint, ReleaseNeed, Runtime

Outcome = Literal["cannot run", "unsafe", "impossible", "not found", "may fit", "fits", "no budget"]

_WORDS: dict[Outcome, str] = {
    "cannot run": "cannot run",
    "unsafe": "has faults",
    "impossible": "does not fit",
    "not found": "does not fit",
    "may fit": "may fit",
    "fits": "fits",
    "no budget": "",
}
_MEASURE = Remedy("measure", "runs the model, and judges by what that takes")
_SUPPLY = Remedy("operator_bytes", "gives an operator's bytes, as OP=PERSISTENT+SCRATCH")
_RELEASE = Remedy("release", "names the release that you use")


class BudgetCheck(NamedTuple):
    """One budget, and what the plan needs of it."""

    option: str  # the option that set it: capacity, space_capacities, pools or ram
    space: str  # empty for the RAM
    budget: int
    needed: int
    least: int  # no plan needs less
    least_as_chosen: int = 0  # nor does any with the same choices of the levers

    @property
    def margin(self) -> int:
        return self.budget - self.needed

    @property
    def excess(self) -> int:
        return max(0, -self.margin)

    @property
    def is_out_of_reach(self) -> bool:
        return self.excess > 0 and self.least > self.budget

    @property
    def subject(self) -> str:
        """What the budget is for."""
        named = {"ram": "the whole RAM", "capacity": "the tensors", "pools": f"pool {self.space}"}
        return named.get(self.option, f"space {self.space}")


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    headline: str  # the answer, as a sentence without its full stop
    reason: str = ""  # whole sentences
    check: BudgetCheck | None = None  # the budget that decides; None if there is none
    remedy: Remedy | None = None  # an option that may settle it
    condition: str = ""  # a few words on what a fit depends on or leaves out

    @property
    def margin(self) -> int | None:
        """The bytes to spare in the deciding budget; negative if it is missed."""
        return self.check.margin if self.check else None

    @property
    def passed(self) -> bool | None:
        """Whether a build may go on. None if that is not known."""
        return None if self.outcome == "may fit" else self.outcome in ("fits", "no budget")

    @property
    def fits(self) -> bool | None:
        return self.passed if self.check else None

    @property
    def verdict(self) -> str | None:
        """The outcome as an answer to the budgets alone."""
        if self.check is None:
            return None
        return "impossible" if self.outcome == "cannot run" else self.outcome

    @property
    def is_too_large(self) -> bool:
        """Whether less memory would mend it."""
        return self.outcome in ("impossible", "not found")

    @property
    def misses_space_of_weights(self) -> bool:
        return self.is_too_large and self.check is not None and self.check.space == WEIGHTS

    @property
    def word(self) -> str:
        return _WORDS[self.outcome]

    @property
    def phrase(self) -> str:
        """For a cell of a table."""
        return ", ".join(filter(None, (self.word, self.condition)))

    def summary(self) -> dict[str, Any]:
        """Its keys in a result's summary."""
        said = {"outcome": self.outcome, "headline": self.headline, "reason": self.reason, "margin": self.margin}
        return {"fits": self.fits, "verdict": self.verdict, "judgement": said}


def judge(
    runtime: Runtime,
    ram: Footprint,
    checks: Sequence[BudgetCheck],
    faults: Sequence[Fault] = (),
    file_flaw: str = "",
    is_smallest_schedule: bool = False,
) -> Judgement:
    """The worst news comes first. A budget that is missed for certain decides, and else the tightest.

    `file_flaw` is what goes wrong until the plan is embedded, such as "is unsafe".
    """
    check = min(checks, key=lambda each: (not each.is_out_of_reach, each.margin), default=None)
    whole = next((each for each in checks if each.option == "ram"), None)
    if ram.failure:
        remedy = None if all(each.failure for each in ram.releases) else _RELEASE
        headline = f"{ram.runtime[0].upper()}{ram.runtime[1:]} cannot run it, in any amount of RAM"
        return Judgement("cannot run", headline, ram.failure, check, remedy)
    if faults:
        return Judgement("unsafe", "The plan has faults, so its size proves nothing", f"In it, {faults[0]}.", check)
    if file_flaw and ram.ignores_plan:
        headline = "This plan cannot be embedded, and the file is unsafe without one"
        return Judgement("unsafe", headline, _without_plan(file_flaw), check)
    if check is None:
        return Judgement("no budget", f"It needs {ram.qualifier}{exact_size(ram.total)}", remedy=_settler(runtime, ram))
    if check.excess:
        return _too_large(runtime, ram, check, is_smallest_schedule)
    if whole and ram.has_unknown_part:
        headline = f"It may fit: what is known leaves {exact_size(whole.margin)}"
        reason = f"{_needs(ram, whole)} Memory of unknown size comes on top."
        return Judgement("may fit", headline, reason, whole, _settler(runtime, ram))
    if whole and "measured" in ram.parts and ram.as_given > whole.budget:
        reason = f"{_needs(ram, whole)} Only the file as it is was measured, and it needed {ram.as_given:,}."
        return Judgement("may fit", "It may fit: measure it again once the plan is embedded", reason, whole)
    if missing := [each for each in ram.releases if each.failure or (whole and each.total > whole.budget)]:
        return _in_some_releases(ram, whole or check, missing)
    if doubts := {name: said for name, said in ram.provisos.items() if name not in runtime.setup.accept}:
        reason = " ".join([_needs(ram, check), *doubts.values()])
        remedy = Remedy("accept", f"{','.join(doubts)} says that your firmware allows for this")
        return Judgement("may fit", "It may fit: the results depend on your firmware", reason, check, remedy)
    return _fitting(ram, check, whole, file_flaw)


def of_the_file(as_it_is: Judgement, with_plan: Judgement) -> Judgement:
    """The judgement of a file that nobody has embedded a plan in, with what embedding would change."""
    if as_it_is.passed is not False or with_plan.passed is False:
        return as_it_is
    hope = f"With memplan's plan embedded, it {'can run' if with_plan.check is None else with_plan.word}."
    if as_it_is.check and as_it_is.is_too_large:
        headline = f"As the file is, it does not fit: it is {exact_size(as_it_is.check.excess)} too large"
        reason = f"{_compared(as_it_is.check)} {hope}"
        return Judgement("not found", headline, reason, as_it_is.check, condition="until the plan is embedded")
    return replace(as_it_is, reason=f"{as_it_is.reason} {hope}")


def beside_the_peak(judgement: Judgement, ram: Footprint, peak: int) -> Judgement:
    """A runtime that does not follow a plan can meet a budget that the plan's own peak is above."""
    check = judgement.check
    if judgement.passed is False or not check or check.option != "ram" or peak <= ram.total:
        return judgement
    reason = f"{judgement.reason} {ram.runtime} does not use this plan, so its peak of {peak:,} bytes does not count."
    return replace(judgement, reason=reason, condition=judgement.condition or "without this plan")


def with_slower_kernels(judgement: Judgement) -> Judgement:
    """For a plan whose kernels have given up speed to come this far."""
    if judgement.is_too_large:
        return replace(judgement, headline=f"{judgement.headline}, even with slower kernels")
    if not judgement.fits:
        return judgement
    condition = ", ".join(filter(None, (judgement.condition, "with slower kernels")))
    return replace(judgement, headline=f"{judgement.headline}, but only with slower kernels", condition=condition)


def of_a_rewrite(judgement: Judgement) -> Judgement:
    """A proof that no plan fits holds for one rewrite only, so it is not passed on."""
    if not (judgement.check and judgement.is_too_large):
        return judgement
    headline = f"It does not fit: the smallest model found is {exact_size(judgement.check.excess)} too large"
    return Judgement("not found", headline, _compared(judgement.check), judgement.check)


def beside_a_fit(judgement: Judgement) -> Judgement:
    """Once another plan is known to fit, there is nothing to say on whether one may."""
    is_open = judgement.outcome == "not found" and not judgement.condition
    return replace(judgement, reason=_compared(judgement.check)) if judgement.check and is_open else judgement


def _without_plan(what: str) -> str:
    return f"Without an embedded plan, the file {what}."


def _settler(runtime: Runtime, ram: Footprint) -> Remedy | None:
    """The option that replaces what is unknown."""
    if not ram.has_unknown_part:
        return None
    return _MEASURE if runtime.can_measure else _SUPPLY if runtime.libraries else None


def _compared(check: BudgetCheck, qualifier: str = "") -> str:
    subject = "It needs" if check.option == "ram" else f"For {check.subject} it needs"
    return f"{subject} {qualifier}{check.needed:,} bytes, and the budget is {check.budget:,}."


def _needs(ram: Footprint, check: BudgetCheck) -> str:
    return _compared(check, ram.qualifier if check.option == "ram" else "")


def _too_large(runtime: Runtime, ram: Footprint, check: BudgetCheck, is_smallest_schedule: bool) -> Judgement:
    excess, needs = exact_size(check.excess), _needs(ram, check)
    outcome: Outcome = "impossible" if check.is_out_of_reach else "not found"
    if check.option == "ram" and ram.ignores_plan:
        reason = f"{needs} A plan with these options cannot be embedded, so that is the file's own need."
        return Judgement(outcome, f"It does not fit: it is {excess} too large", reason, check)
    if check.option == "ram" and not ram.follows_plan:
        own_plan = "The runtime makes its own plan, so only a change to the model or to its settings can help."
        if ram.is_measured:
            return Judgement(outcome, f"It does not fit: a run took {excess} too much", f"{needs} {own_plan}", check)
        headline = f"It does not fit, by an estimated {excess}"
        if check.is_out_of_reach:
            reason = f"{needs} Of that, {check.least:,} bytes are certain.{_on_weights(ram, check)}"
            return Judgement(outcome, headline, reason, check)
        reason = f"{needs} The estimate errs on the high side. {own_plan}"
        return Judgement(outcome, headline, reason, check, _MEASURE if runtime.can_measure else None)
    if check.is_out_of_reach:
        proof = "no plan with these options needs less"
        if check.least < check.needed:
            proof += f" than {check.least:,}"
        if check.option == "pools":
            proof = "no split into the pools fits"
        reason = f"{needs} A fit is proved impossible: {proof}.{_on_weights(ram, check)}"
        if ram.model_array and check.option == "ram":
            reason += f" Declare the model's array const, and {ram.model_array:,} bytes stay in flash."
        return Judgement(outcome, f"It does not fit: it is {excess} too large", reason, check)
    hope = "No fit was found, but one may exist: more effort with the strategy best may find it."
    if is_smallest_schedule:
        hope = "It is the smallest schedule that was found."
    elif check.option == "ram" and ram.is_one_array and ram.as_given <= check.budget:
        hope = f"Without a new plan it needs {ram.qualifier}{ram.as_given:,} bytes, which is within the budget."
    elif check.least_as_chosen > check.budget:
        hope = (
            f"With the best choices found for the levers, no plan needs less than {check.least_as_chosen:,}, "
            "though it is not proved that there are none better."
        )
    return Judgement(outcome, f"It does not fit with this plan, which is {excess} too large", f"{needs} {hope}", check)


def _on_weights(ram: Footprint, check: BudgetCheck) -> str:
    """A sentence to append, if the weights are what breaks the budget."""
    weights = ram.parts.get(WEIGHTS, 0)
    if check.space == WEIGHTS:
        return " Weights never share memory: give them more room, or make them smaller, as by quantising."
    if check.option != "ram":
        return ""
    if weights > check.budget:
        way_on = "keep them in another memory, or make them smaller" if ram.is_plan_alone else "make them smaller"
        return f" The weights alone take {weights:,} bytes, and no plan changes that: {way_on}, as by quantising."
    if ram.is_plan_alone and check.needed - weights <= check.budget:
        return f" Without the weights, which take {weights:,} bytes, it is within the budget."
    return ""


def _in_some_releases(ram: Footprint, check: BudgetCheck, missing: Sequence[ReleaseNeed]) -> Judgement:
    largest = max((each for each in missing if not each.failure), key=lambda each: each.total, default=None)
    failing = next((each for each in missing if each.failure), None)
    sentences = [_needs(ram, check), f"That holds for {ram.version}."]
    if largest:
        sentences.append(f"With {largest.title} it needs {largest.total:,} bytes.")
    if failing:
        sentences.append(f"With {failing.title} it cannot run: {failing.failure}")
    return Judgement("may fit", "It may fit: that depends on the release", " ".join(sentences), check, _RELEASE)


def _fitting(ram: Footprint, check: BudgetCheck, whole: BudgetCheck | None, file_flaw: str) -> Judgement:
    spare, needs = f"with {exact_size(check.margin)} to spare", _needs(ram, check)
    is_misleading = (
        ram.has_unknown_part or not ram.is_plan_alone or (check.option == "capacity" and ram.total > check.budget)
    )
    if whole is None and is_misleading:
        headline, remedy = f"It fits, for the tensors alone, {spare}", Remedy("ram", "judges the whole")
        reason = f"{needs} The whole {ram.name} is {ram.qualifier}{ram.total:,} bytes."
        if ram.ignores_plan:
            reason += f" {ram.runtime} cannot follow this plan; it is for a runtime of your own."
        return Judgement("fits", headline, reason, check, remedy, "tensors alone")
    as_given = max([ram.as_given, *(each.as_given for each in ram.releases)])
    if whole and (file_flaw or (ram.is_one_array and as_given > whole.budget)):
        without = file_flaw or f"needs {'up to ' if as_given > ram.as_given else ''}{as_given:,} bytes"
        headline = f"It fits once the plan is embedded, {spare}"
        return Judgement("fits", headline, f"{needs} {_without_plan(without)}", check, condition="once embedded")
    return Judgement("fits", f"It fits, {spare}", needs, check)
