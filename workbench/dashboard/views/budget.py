"""The engine's judgement, as a page shows it."""

from dash.development.base_component import Component

from engine import Judgement
from workbench.dashboard.session.errors import label_of
from workbench.dashboard.views.widgets import Child, answer
from workbench.present.answers import remedy_hint

_TONES = {"fits": "good", "no budget": "plain", "may fit": "warn", "not found": "warn"}
_INVITATION = "Type your RAM as the budget above, such as 256KiB, for a verdict."


def tone_of(judgement: Judgement) -> str:
    return "warn" if judgement.passed and judgement.check and judgement.remedy else _TONES.get(judgement.outcome, "bad")


def verdict(judgement: Judgement, *ways_out: Child, subject: str = "") -> Component:
    """`ways_out` are offered if it is too large. `subject` stands before the answer."""
    hint = remedy_hint(judgement, label_of)
    headline = f"{subject}: {judgement.headline}" if subject else judgement.headline
    tools = ways_out if judgement.is_too_large else ()
    return answer(tone_of(judgement), headline, judgement.reason or _INVITATION, hint, tools=tools)
