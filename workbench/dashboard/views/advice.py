"""What would lower the memory, each figure from a real re-plan, and one click to apply it."""

from collections.abc import Sequence
from functools import partial

from dash import html
from dash.development.base_component import Component

import engine
from engine import Advice, Plan
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.jobs import Job
from workbench.dashboard.session.request import BUDGETS, OPTION_KEYS, options_query
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views.widgets import Child, action, card, empty, job_status, size, table
from workbench.present.options import flags_of
from workbench.present.wording import percent

_TITLE, _ABOUT = "What would help", "Each change is tried by planning again, and measured against the plan shown."


def offer() -> Component:
    return card(_TITLE, about=_ABOUT, tools=action("Find savings", {"advise": "on"}, "button primary"))


def advice_card(visit: Visit, scene: Scene) -> Component:
    if not visit.is_plan_final:
        return card(_TITLE, empty("This waits for the search to end."), about=_ABOUT)
    outcome = visit.outcome("advice", ("advice", scene.current.id), partial(_advise, scene.plan))
    body: Child
    if outcome.result:
        body = _advice_table(scene.plan, outcome.result)
    else:
        is_complete = outcome.result is not None and not outcome.is_cancelled
        body = empty("No change of the options that was tried saves anything.") if is_complete else None
    return card(_TITLE, job_status("advice", outcome), body, about=_ABOUT)


def _advise(plan: Plan, job: Job[list[Advice]]) -> list[Advice]:
    job.doing = "Trying each change"
    return engine.advise(plan.model, plan.options, job.stop, plan=plan)


def _advice_table(plan: Plan, advice: Sequence[Advice]) -> Component:
    by_ram = any(entry.ram_saving != entry.saving for entry in advice) or plan.ram.total != plan.peak

    def saving(saved: int, left: int) -> Child:
        return [size(saved), f" ({percent(saved / (left + saved))})"] if saved > 0 else "nothing"

    def row(entry: Advice) -> list[Child]:
        asked = dict.fromkeys(OPTION_KEYS) | options_query(entry.options)
        changes = {key: text for key, text in asked.items() if key not in BUDGETS}
        verdict = {True: "fits", False: "still too large", None: ""}[entry.fits]
        ram = [saving(entry.ram_saving, entry.ram), size(entry.ram)] if by_ram else []
        change = [html.Div(entry.title), html.Code(flags_of(entry.changes), className="about")]
        return [change, saving(entry.saving, entry.peak), size(entry.peak), *ram, verdict, action("Apply", changes)]

    header = ["Change", "Lowers the peak by", "New peak", *(["Lowers the RAM by", "New RAM"] if by_ram else []), "", ""]
    return table(header, map(row, advice), numbers=range(1, len(header)))
