"""The answers on packing: which of the compared plans needs least, and what packing can still save."""

from collections.abc import Iterator, Sequence

from dash.development.base_component import Component

from engine import Plan
from engine.facade import Ranking, format_size, packed_size, saving_on_stored, why_unused
from workbench.dashboard.session.comparison import Row, showing, shown_in, with_plans
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views.strategies import ranking_of, stored_in
from workbench.dashboard.views.widgets import action, answer
from workbench.present.wording import counted, percent, shortened

_MOST_NAMED, _LETTERS = 4, 40


def winner(visit: Visit, rows: Sequence[Row]) -> Component:
    ranking, (shown_row, shown) = ranking_of(rows), shown_in(rows)
    leaders = _leaders(rows, ranking)
    if not leaders:
        return answer("bad", "No plan has passed the checker yet")
    if shown.model.overlaps_on_purpose:
        return answer(
            "plain", "The model runs only with the plan that its compiler stored", "The others are for study."
        )
    row, plan = _first_of(leaders)
    titles = [_title(each) for each, _ in leaders]
    if len(titles) > _MOST_NAMED:
        yours = [_title(each) for each, _ in leaders if each.entry.is_added and each is not row][-1:]
        titles = [_title(row), *yours, counted(len(titles) - 1 - len(yours), "other")]
    named = f"{', '.join(titles[:-1])} and {titles[-1]} need" if len(titles) > 1 else f"{titles[0]} needs"
    headline = f"{named} the least: {_figure(plan, ranking)}"
    if ranking.is_optimal(plan):
        headline += ", proved optimal"
    elif any(each.is_cut_short for each in rows):
        headline = f"So far, {headline}"
    details = [*_against_stored(plan, rows), *_behind(rows, plan, ranking), *_cautions(plan, ranking)]
    tools = [] if row is shown_row else [action(f"Show {_title(row)}", showing(visit, row.entry))]
    return answer("plain", headline, " ".join(details), tools=tools)


def prospect(visit: Visit, rows: Sequence[Row]) -> Component:
    """What another strategy has saved, or else what the lower bound leaves."""
    ranking, (_, plan) = ranking_of(rows), shown_in(rows)
    tools = [action("Compare strategies", {"page": "compare"})]
    leaders, cause = _leaders(rows, ranking), why_unused(plan)
    is_for_own_runtime = plan.options.capacity is not None and plan.options.ram is None
    if plan.model.overlaps_on_purpose:
        return answer(
            "plain", "Not by packing: the model runs only with the plan that its compiler stored", tools=tools
        )
    if plan.ram.failure and all(each.ram.failure for each in ranking.plans):
        return answer("plain", f"No packing helps: {plan.ram.runtime} cannot run it", plan.ram.failure, tools=tools)
    if not plan.ram.follows_plan and not is_for_own_runtime:
        return answer("plain", f"Not by packing: {cause}", "It needs the same RAM with every strategy.", tools=tools)
    if leaders and not plan.faults:
        row, least = _first_of(leaders)
        if (saved := packed_size(plan) - packed_size(least)) > 0:
            detail = f"It needs {_figure(least, ranking)}, and this plan {_figure(plan, ranking)}."
            details = [detail, *_against_stored(least, rows), *_cautions(least, ranking)]
            show = action(f"Show {_title(row)}", showing(visit, row.entry))
            headline = f"Yes, by packing: {_title(row)} needs {format_size(saved)} less"
            return answer("plain", headline, " ".join(details), tools=[show, *tools])
    headline, detail = _what_is_left(plan, ranking)
    return answer("plain", headline, " ".join([detail, *_against_stored(plan, rows)]), tools=tools)


def is_enough(rows: Sequence[Row]) -> bool:
    """Whether the plan shown misses a budget that another one meets."""
    return shown_in(rows)[1].judgement.is_too_large and any(plan.fits for plan in ranking_of(rows).smallest)


def _what_is_left(plan: Plan, ranking: Ranking) -> tuple[str, str]:
    has_levers = plan.program and not plan.runtime.makes_schedule
    example = ", such as another node order or in-place operators" if has_levers else ""
    levers = f"Only a change to what is planned can lower it{example}."
    if plan.faults:
        return f"A plan without overlaps needs at least {format_size(ranking.bound)}", levers
    if ranking.is_optimal(plan):
        proof = "Its peak is the lower bound." if plan.optimal else "A search has proved that no peak is lower."
        return "Not by packing: this plan is proved optimal", f"{proof} {levers}"
    if plan.is_smallest_schedule:
        return "Not by packing: this schedule is at its lower bound", "It is the smallest that was found."
    if not plan.peak and plan.ram.total == plan.least_ram:
        return "Not by packing: every space is at its lower bound", levers
    if ranking.is_by_ram:
        least, room = ranking.least_ram, plan.ram.total - ranking.least_ram
    else:
        least, room = ranking.proved_bound, plan.peak - ranking.proved_bound
    if not least or room < 0 or (plan.peak and not plan.proved_bound):
        return "No strategy has found a smaller plan", "Nothing is proved about other plans."
    if not room and ranking.is_by_ram:
        return "Not by packing: no plan needs less RAM", levers
    if not room:
        return "Not by packing: the peak is at its lower bound", levers
    headline = f"Packing can save at most {format_size(room)}, or {percent(room / (least + room))}"
    return headline, f"No plan with these options needs less than {format_size(least)}."


def _leaders(rows: Sequence[Row], ranking: Ranking) -> list[tuple[Row, Plan]]:
    return [(row, current.plan) for row, current in with_plans(rows) if current.plan in ranking.smallest]


def _first_of(leaders: Sequence[tuple[Row, Plan]]) -> tuple[Row, Plan]:
    """The one to name among equals: the plan shown, then the stored one, and then the last that was added."""
    return max(reversed(leaders), key=lambda each: (each[0].is_shown, each[0].entry.kind == "stored"))


def _title(row: Row) -> str:
    return shortened(row.entry.title, _LETTERS)


def _figure(plan: Plan, ranking: Ranking) -> str:
    if not ranking.is_by_ram:
        return f"a peak of {format_size(plan.peak)}"
    return f"{format_size(plan.ram.total)} of {plan.ram.name}"


def _against_stored(plan: Plan, rows: Sequence[Row]) -> Iterator[str]:
    stored = stored_in(rows)
    saving = stored and saving_on_stored(plan, stored)
    if not saving or not saving.stored_peak or plan.faults:
        return
    if saving.size:
        amount, way = f"{format_size(abs(saving.size))} ({percent(abs(saving.fraction))})", saving.size > 0
        yield f"The peak is {amount} {'below' if way else 'above'} that of the stored plan."
    else:
        yield "The stored plan has the same peak."
    if stored and (rules := ranking_of(rows).other_rules(stored)):
        yield f"The stored plan runs {rules}, and this one does not."
    if saving.caveat:
        yield saving.caveat


def _behind(rows: Sequence[Row], least: Plan, ranking: Ranking) -> Iterator[str]:
    """How far the plan shown lies behind, and the best of those that the user has added."""
    sound = [(row, current.plan) for row, current in with_plans(rows) if not current.plan.faults]
    added = sorted((each for each in sound if each[0].entry.is_added), key=lambda each: packed_size(each[1]))
    named = [each for each in sound if each[0].is_shown or each in added[:1]]
    for row, plan in named:
        if row.entry.kind != "stored" and (excess := packed_size(plan) - packed_size(least)) > 0:
            whole = least.ram.total if ranking.is_by_ram else least.peak
            who = f"The plan shown, {_title(row)}," if row.is_shown else f"The best of yours, {_title(row)},"
            yield f"{who} needs {format_size(excess)} ({percent(excess / max(whole, 1))}) more."


def _cautions(plan: Plan, ranking: Ranking) -> Iterator[str]:
    if rules := ranking.other_rules(plan):
        yield f"It runs {rules}, which these options do not allow memplan’s strategies."
    if plan.options.pools:
        yield "With pools, a strategy first keeps traffic in the fast ones, so the least peak may not be the fastest."
    if (cause := why_unused(plan)) and not plan.ram.follows_plan:
        yield f"{cause}, so this counts only for a runtime of your own."
