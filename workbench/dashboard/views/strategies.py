"""Every strategy's plan for the same request. Each is the very plan that choosing its strategy then shows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from dash import html
from dash.development.base_component import Component

from engine import Plan
from engine.facade import STRATEGIES, PlanOrigin, common_bound
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.errors import message_for
from workbench.dashboard.session.plans import planned
from workbench.dashboard.session.query import Query
from workbench.dashboard.session.request import PLAN_FILE
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views.widgets import Child, action, job_status, meter, size, table
from workbench.present.wording import counted, percent


@dataclass
class Compared:
    plans: dict[str, CurrentPlan] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)
    cut_short: set[str] = field(default_factory=set)  # still searching, or cancelled
    status: Component | None = None


def run_all(visit: Visit, current: CurrentPlan) -> Compared:
    elsewhere = {PlanOrigin.STORED: current.plan.model.stored, PlanOrigin.SUPPLIED: visit.request.get(PLAN_FILE)}
    names = [*(origin.value for origin, is_there in elsewhere.items() if is_there), *STRATEGIES]
    requests = {name: {**visit.request, "strategy": name} for name in names}
    return run_each(visit, "compare", requests, {current.plan.strategy: current})


def run_each(visit: Visit, purpose: str, requests: Mapping[str, Query], known: Mapping[str, CurrentPlan]) -> Compared:
    """One plan is made at a time, and each frame starts the next."""
    compared = Compared()
    for name, request in requests.items():
        if name in known:
            compared.plans[name] = known[name]
        elif compared.status is None:
            rival, outcome, _ = planned(visit, request, f"{purpose}/{name}")
            if rival:
                compared.plans[name] = rival
            if outcome.error:
                compared.refusals[name] = message_for(outcome.error)
            elif outcome.is_cancelled or not outcome.has_ended:
                compared.cut_short.add(name)
                compared.status = job_status(purpose, outcome, doing=f"{name}: {outcome.doing}")
    return compared


def strategy_table(
    plans: Sequence[Plan], current: str, refusals: Mapping[str, str] = {}, cut_short: Collection[str] = ()
) -> Component:
    longest, bound = max(plan.peak for plan in plans) or 1, common_bound(plans)
    least = min((plan.peak for plan in plans if not plan.faults), default=0)
    # An estimate is of the runtime's own plan, and so the same in every row.
    ram = plans[0].ram
    adds_differ = len({plan.ram.total - plan.peak for plan in plans}) > 1
    with_ram = ram.follows_plan and (adds_differ or ram.is_one_array or not least)

    def row(plan: Plan) -> list[Child]:
        summary = "made by another tool" if plan.is_from_elsewhere else STRATEGIES[plan.strategy].summary
        tone = "bad" if plan.judgement.passed is False else "good" if plan.peak == least else ""
        is_current = plan.strategy == current
        return [
            [html.Strong(plan.strategy), html.Small(summary)],
            meter(plan.peak / longest, tone, mark=min(bound / longest, 1)),
            size(plan.peak),
            percent(plan.peak / bound - 1) if 0 < bound <= plan.peak else "",
            size(plan.ram.total) if with_ram else "",
            "" if plan.is_from_elsewhere else _duration(plan.seconds),
            "so far" if plan.strategy in cut_short else _remark(plan, max(each.proved_bound for each in plans)),
            action("Shown" if is_current else "Show", None if is_current else {"strategy": plan.strategy}),
        ]

    refused = [[[html.Strong(name), html.Small(cause)], *[""] * 7] for name, cause in refusals.items()]
    header = ["Strategy", "Against the lower bound", "Peak", "Overhead", "RAM" if with_ram else "", "Time", "", ""]
    return html.Div(table(header, [*map(row, plans), *refused], numbers=(2, 3, 4, 5, 7)), className="strategies")


def _remark(plan: Plan, proved: int) -> str:
    if plan.faults:
        return counted(len(plan.faults), "fault")
    return plan.judgement.word if not plan.judgement.passed else "optimal" if plan.peak == proved > 0 else ""


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
