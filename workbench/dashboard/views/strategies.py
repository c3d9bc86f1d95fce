"""The table of compared plans."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dash import html
from dash.development.base_component import Component

from engine import Plan
from engine.facade import Ranking, bound_of, format_size, saving_on_stored
from workbench.dashboard.session.comparison import PURPOSE, Row, removing, showing, shown_in, with_plans
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.errors import message_for
from workbench.dashboard.session.plans import planned
from workbench.dashboard.session.query import Query
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views.side_by_side import SIDES
from workbench.dashboard.views.widgets import Child, action, aria, card, download, job_status, meter, size
from workbench.present.answers import saving_text
from workbench.present.wording import counted, percent


@dataclass
class Compared:
    plans: dict[str, CurrentPlan] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)
    status: Component | None = None


def run_each(visit: Visit, purpose: str, requests: Mapping[str, Query], known: Mapping[str, CurrentPlan]) -> Compared:
    """One plan is made at a time, and each frame starts the next."""
    compared = Compared()
    for name, request in requests.items():
        if name in known:
            compared.plans[name] = known[name]
        elif compared.status is None:
            made = planned(visit, request, f"{purpose}/{name}")
            rival, outcome = made.current, made.outcome
            if rival:
                compared.plans[name] = rival
            if outcome.error:
                compared.refusals[name] = message_for(outcome.error)
            elif outcome.is_cancelled or not outcome.has_ended:
                compared.status = job_status(purpose, outcome, doing=f"{name}: {outcome.doing}")
    return compared


class Controls(NamedTuple):
    """What the buttons of the rows need. A report has none."""

    visit: Visit
    pair: Sequence[Row]  # in the two maps


class _Column(NamedTuple):
    title: str
    look: str
    cell: Callable[[Row, Plan], Child]


def ranking_of(rows: Sequence[Row]) -> Ranking:
    return Ranking([current.plan for _, current in with_plans(rows)])


def stored_in(rows: Sequence[Row]) -> Plan | None:
    return next((current.plan for row, current in with_plans(rows) if row.entry.kind == "stored"), None)


def progress(rows: Sequence[Row]) -> Component | None:
    """Of one job; one that still runs comes first. Its buttons act on all."""
    unfinished = [(row.entry.title, row.unfinished) for row in rows if row.unfinished]
    if not unfinished:
        return None
    title, outcome = min(unfinished, key=lambda each: (each[1].is_cancelled, each[1].has_ended))
    return job_status(PURPOSE, outcome, doing=f"{title}: {outcome.doing}")


def caption(rows: Sequence[Row]) -> str:
    """Says what the bound is, above all where it is not that of the headline."""
    ranking, shown = ranking_of(rows), shown_in(rows)[1]
    bound, own = format_size(ranking.bound), bound_of(shown)
    if not ranking.bound:
        return ""
    if shown.options.pools:
        return f"The peak is the sum of the pools, and overhead is against a lower bound of {bound} for all of them."
    if ranking.bound > own.size and not own.scope:
        return f"Overhead is against {bound}, a higher bound than that of the plan shown, which a search has proved."
    if ranking.bound != own.size:
        return f"Each plan makes choices of its own. Overhead is against {bound}, the least of their lower bounds."
    return f"Overhead is against the lower bound, {bound}, which the tick on each bar marks."


def report_card(rows: Sequence[Row]) -> Component:
    return card("Strategies", strategy_table(rows), about=caption(rows))


def strategy_table(rows: Sequence[Row], controls: Controls | None = None) -> Component:
    columns = _columns(rows)

    def line(row: Row) -> Component:
        entry = row.entry
        cells = [html.Td(html.Div([html.Strong(entry.title), html.Small(entry.summary)]), className="title")]
        if row.current:
            plan = row.current.plan
            cells += [html.Td(column.cell(row, plan), className=column.look) for column in columns]
        else:
            look = "instead mistake" if row.refusal else "instead about"
            cells.append(html.Td(row.refusal or "Not planned yet", colSpan=len(columns), className=look))
        if controls:
            cells.append(html.Td(html.Div(_buttons(row, controls)), className="row-tools"))
        return html.Tr(cells, className="shown" if row.is_shown else "", key=entry.key)

    yours_first = sorted(rows, key=lambda row: not row.entry.is_added)
    header = [html.Th("Strategy", className="title"), *(html.Th(each.title, className=each.look) for each in columns)]
    head = html.Thead(html.Tr([*header, html.Th(className="row-tools") if controls else None]))
    return html.Div(html.Table([head, html.Tbody(list(map(line, yours_first)))]), className="strategies")


def _columns(rows: Sequence[Row]) -> list[_Column]:
    ranking, stored = ranking_of(rows), stored_in(rows)
    first, bound = ranking.plans[0], ranking.bound
    has_peak = any(plan.peak for plan in ranking.plans)  # or else all buffers lie in other spaces
    longest = max(plan.peak if has_peak else plan.ram.total for plan in ranking.plans) or 1

    def bar(_: Row, plan: Plan) -> Child:
        tone = "bad" if plan.judgement.passed is False else "good" if plan in ranking.smallest else ""
        if not has_peak:
            return meter(plan.ram.total / longest, tone)
        return meter(plan.peak / longest, tone, mark=min(bound / longest, 1))

    def overhead(_: Row, plan: Plan) -> str:
        return percent(plan.peak / bound - 1) if 0 < bound <= plan.peak and not plan.faults else ""

    columns = [_Column("", "bar", bar)]
    if has_peak or not ranking.shows_ram:
        # The headline has the name for the plan's own bound.
        title = f"Above {format_size(bound)}" if bound and bound != bound_of(shown_in(rows)[1]).size else "Overhead"
        columns += [_Column("Peak", "number", lambda _, plan: size(plan.peak)), _Column(title, "number", overhead)]
    if ranking.shows_ram:
        columns.append(_Column("RAM", "number", lambda _, plan: size(plan.ram.total)))
    if stored and stored.peak:
        columns.append(_Column("Against stored", "number", lambda _, plan: _against(plan, stored)))
    if fastest := next(iter(first.options.pools), None):
        traffic = _Column(f"Traffic in {fastest}", "number", lambda _, plan: percent(plan.traffic_shares[fastest]))
        columns.append(traffic)
    return [
        *columns,
        _Column("Time", "number time", lambda _, plan: "" if plan.is_from_elsewhere else _duration(plan.seconds)),
        _Column("", "remark", lambda row, plan: "so far" if row.is_cut_short else _remark(plan, ranking)),
    ]


def _against(plan: Plan, stored: Plan) -> str:
    saving = saving_on_stored(plan, stored)
    return saving_text(saving) if saving and not plan.faults else ""


def _remark(plan: Plan, ranking: Ranking) -> str:
    if plan.faults:
        return counted(len(plan.faults), "fault")
    judgement = plan.judgement
    merit = "optimal" if ranking.is_optimal(plan) else ranking.other_rules(plan)
    return ", ".join(filter(None, (merit, judgement.phrase)))


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"


def _buttons(row: Row, controls: Controls) -> list[Child]:
    entry, visit = row.entry, controls.visit
    meaning = f"Remove {entry.title}"
    remove = action("×", removing(visit, entry), "quiet remove", title=meaning, **aria(label=meaning))
    last = remove if entry.is_added else html.Span(className="remove")
    if row.current is None:
        return [last]
    sides = [
        action(
            side.title(),
            {side: entry.key},
            "quiet",
            title=f"Draw it in the {side} map",
            **aria(pressed=str(there is row).lower()),
        )
        for side, there in zip(SIDES, controls.pair, strict=True)
    ]
    changes = None if row.is_shown else showing(visit, entry)
    show = action("Shown" if row.is_shown else "Show", changes, title="Make it the plan of all pages")
    return [*sides, download("CSV", f"{row.current.id}/buffers", "quiet"), show, last]
