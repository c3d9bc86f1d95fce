"""What would lower the memory, each figure from a real re-plan, and one click to apply it."""

from collections.abc import Sequence
from functools import partial

from dash import html
from dash.development.base_component import Component

import engine
from engine import Advice, Plan
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.jobs import Job
from workbench.dashboard.session.request import BUDGETS, OPTION_KEYS, options_query
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views.widgets import Child, action, card, download, empty, job_status, size, table
from workbench.present.answers import advice_flags, no_advice
from workbench.present.wording import percent

_TITLE, _ABOUT = "What would help", "Each change is tried by planning again. A row shows what that change alone does."


def offer() -> Component:
    return card(_TITLE, about=_ABOUT, tools=action("Find savings", {"advise": "on"}, "button primary"))


def advice_card(visit: Visit, scene: Scene) -> Component:
    if not visit.is_plan_final:
        return card(_TITLE, empty("This waits for the search to end."), about=_ABOUT)
    outcome = visit.outcome("advice", ("advice", scene.current.id), partial(_advise, scene.plan))
    body: Child
    if outcome.result:
        body = _advice_table(scene.current, outcome.result)
    else:
        is_complete = outcome.result is not None and not outcome.is_cancelled
        body = empty(no_advice(scene.plan)) if is_complete else None
    return card(_TITLE, job_status("advice", outcome), body, about=_ABOUT)


def _advise(plan: Plan, job: Job[list[Advice]]) -> list[Advice]:
    job.doing = "Trying each change"
    return engine.advise(plan.model, plan.options, job.stop, plan=plan, smallest=True)


def _advice_table(current: CurrentPlan, advice: Sequence[Advice]) -> Component:
    plan = current.plan
    with_ram = any(entry.ram_saving != entry.saving for entry in advice) or plan.ram.total != plan.peak

    def row(entry: Advice) -> list[Child]:
        ram = [_saving(entry.ram_saving, entry.ram), size(entry.ram)] if with_ram else []
        change = [
            html.Div(entry.title),
            html.Code(advice_flags(entry), className="about"),
            html.Div(f"Measured against {entry.against}.", className="about") if entry.against else None,
        ]
        return [change, _saving(entry.saving, entry.peak), size(entry.peak), *ram, entry.verdict, _step(current, entry)]

    header = ["Change", "Peak", "New peak", *(["RAM", "New RAM"] if with_ram else []), "", ""]
    return table(header, map(row, advice), numbers=range(1, len(header)))


def _saving(saved: int, left: int) -> Child:
    if saved < 0:
        return html.Span([size(-saved), " more"], className="rise")
    return [size(saved), f" less ({percent(saved / (left + saved))})"] if saved else "the same"


def _step(current: CurrentPlan, entry: Advice) -> Component:
    if entry.embeds:
        return download("Download", f"{current.id}/{'firmware' if current.plan.ram.model_array else 'model'}")
    asked = dict.fromkeys(OPTION_KEYS) | options_query(entry.options)
    asked.pop("replan", None)  # every strategy of a page plans freely
    return action("Apply", {key: text for key, text in asked.items() if key not in BUDGETS or key in entry.changes})
