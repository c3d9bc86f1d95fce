"""The engine's judgement, as a page shows it."""

from dataclasses import replace

from dash.development.base_component import Component

from engine import Judgement
from engine.facade import Way, exact_size, of_a_rewrite
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.errors import label_of
from workbench.dashboard.views.widgets import Child, answer
from workbench.present.answers import remedy_hint

_TONES = {"fits": "good", "no budget": "plain", "may fit": "warn", "not found": "warn"}
_INVITATION = "Type your RAM as the budget above, such as 256KiB, for a verdict."


def tone_of(judgement: Judgement) -> str:
    return "warn" if judgement.passed and judgement.check and judgement.remedy else _TONES.get(judgement.outcome, "bad")


def verdict(judgement: Judgement, *ways_out: Child, subject: str = "", remark: str = "") -> Component:
    """`subject` stands before the answer, and `remark` after it."""
    hint = remedy_hint(judgement, label_of)
    headline = f"{subject}: {judgement.headline}" if subject else judgement.headline
    tools = [each for each in ways_out if each is not None]
    return answer(tone_of(judgement), headline, judgement.reason or _INVITATION, hint, remark, tools=tools)


def recorded_verdict(current: CurrentPlan) -> Component:
    """For the report, in which nothing can be typed or set."""
    judgement = judgement_of(current)
    told = replace(judgement, reason=judgement.reason or "No budget was given, so there is no verdict.")
    return verdict(told, subject=subject_of(current))


def judgement_of(current: CurrentPlan) -> Judgement:
    """A proof that no plan of a shrunk model fits says nothing about other rewrites, so it is not passed on."""
    judgement = current.plan.judgement
    if not (current.shrinkage and judgement.check and judgement.is_too_large):
        return judgement
    headline = f"It does not fit: it is {exact_size(judgement.check.excess)} too large"
    return replace(of_a_rewrite(judgement), headline=headline)


def subject_of(current: CurrentPlan) -> str:
    """Empty for the model as it is."""
    if current.shrinkage:
        return Way.SHRUNK.capitalize()
    return Way.COMPILED.capitalize() if current.plan.runtime.makes_schedule and not current.plan.ram.failure else ""
