"""The verdict on a budget, in words."""

from dash.development.base_component import Component

from engine import Footprint, Plan, SharedPlan
from engine.analysis.verdicts import BudgetCheck, deciding_check
from workbench.widgets import Child, answer
from workbench.wording import exact, percent

VERDICT_WORDS = {"fits": "fits", "may fit": "may fit", "not found": "too large", "impossible": "too large", None: ""}
_ESTIMATES_ERROR = 0.15


def is_close(check: BudgetCheck) -> bool:
    """Whether it fits by less than an estimate may be off."""
    return check.is_ceiling and check.budget < check.needed * (1 + _ESTIMATES_ERROR)


def qualifier(ram: Footprint) -> str:
    """What to say before a figure that is not exact."""
    return "at least " if ram.is_floor or ram.failure else "" if ram.exact or ram.runtime == "generic" else "about "


def verdict(result: Plan | SharedPlan, *ways_out: Child) -> Component:
    """`ways_out` are offered if it is too large."""
    if isinstance(result, Plan):
        tone, headline, *details = _words(result, result.strategy)
    else:
        tone, headline, *details = _words(result, result.options.strategy)
        headline = f"As a set: {headline[0].lower()}{headline[1:]}"
    return answer(tone, headline, *details, tools=ways_out if result.fits is False and not result.ram.failure else ())


def _words(result: Plan | SharedPlan, strategy: str) -> tuple[str, ...]:
    """The tone, the headline and the details."""
    ram = result.ram
    if ram.failure:
        return ("bad", f"No: {ram.runtime} cannot run it, in any amount of RAM", ram.failure)
    if isinstance(result, Plan) and result.faults:
        return ("warn", "This plan has faults, so its size proves nothing", f"It takes {exact(ram.total)}.")
    if not result.budgets:
        invitation = "Type your RAM as the budget above, such as 256KiB, for a verdict."
        return ("plain", f"It needs {qualifier(ram)}{exact(ram.total)}", invitation)
    check = deciding_check(result.budgets)
    if check.excess and check.option == "ram" and ram.kernels and ram.as_given <= check.budget:
        as_it_is = f"Without a new plan the arena is {qualifier(ram)}{exact(ram.as_given)}, which is within the budget."
        return "warn", f"Not with this plan: it is {exact(check.excess)} too large", as_it_is
    if check.excess:
        return _too_large(check, strategy)
    spare, taken = exact(check.budget - check.needed), f"{_needs(check)}, {_share(check)} of {exact(check.budget)}."
    if check.is_floor:
        return ("warn", f"It may fit: what is known leaves {spare}", f"{taken} Memory of unknown size comes on top.")
    if is_close(check):
        doubt = "That margin is less than the estimate may be off, and what is listed below comes on top."
        return "warn", f"It may fit, with an estimated {spare} to spare", taken, doubt
    if check.option == "capacity" and result.options.ram is None and ram.total > check.budget:
        whole = f"The whole RAM is {exact(ram.total)}. Type a budget above to judge that."
        return ("warn", f"The tensors alone fit, with {spare} to spare", taken, whole)
    if check.option == "ram" and ram.kernels and ram.as_given > check.budget:
        as_it_is = f"Without it the arena is {exact(ram.as_given)}, so use the model with the plan written in."
        return ("good", f"Yes, it fits once the plan is in the model, with {spare} to spare", taken, as_it_is)
    doubt = "The figure is an estimate. It leaves out the runtime itself, and all else that is listed below." * bool(
        qualifier(ram)
    )
    return ("good", f"Yes, it fits, with {spare} to spare", taken, doubt)


def _too_large(check: BudgetCheck, strategy: str) -> tuple[str, ...]:
    excess, missed = exact(check.excess), f"{_needs(check)}, and the budget is {exact(check.budget)}."
    if check.is_ceiling:
        is_certain = check.verdict == "impossible"
        own_plan = "The runtime makes its own plan, so only a change to the model or to its settings can help."
        doubt = "Its weights and state alone exceed it." if is_certain else own_plan
        return "bad" if is_certain else "warn", f"It is too large by an estimated {excess}", f"{missed} {doubt}"
    if check.verdict == "impossible":
        least = (
            f"With these options no layout needs less{f' than {exact(check.least)}' * (check.least != check.needed)}"
        )
        least = "No split into the pools fits" if check.option == "pools" else least
        proof = f"{missed} {least}, so the model or the options must change."
        return ("bad", f"No, it is {excess} too large", proof)
    remedy = "Allow more effort in Options." if strategy == "best" else "Try the strategy best."
    proved = f"All that is proved is a lower bound of {exact(check.least)}" if check.least else "Nothing rules it out"
    hope = f"{missed} {proved}, so a plan that fits may exist. {remedy}"
    return ("warn", f"Not with this plan: it is {excess} too large", hope)


def _needs(check: BudgetCheck) -> str:
    subject = {"ram": "It needs", "capacity": "The tensors need"}.get(check.option, f"Space {check.space} needs")
    return f"{subject} {'about ' * check.is_ceiling}{exact(check.needed)}"


def _share(check: BudgetCheck) -> str:
    return percent(check.needed / max(check.budget, 1))
