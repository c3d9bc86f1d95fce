"""The figures that stand above every page."""

from dash import html
from dash.development.base_component import Component

from engine import Judgement, Plan
from engine.facade import PlanOrigin, Ranking, bound_of, format_size, safety_of, saving_on_stored, why_unused
from workbench.dashboard.indexes.plan_index import size_without_reuse
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.views.budget import tone_of
from workbench.dashboard.views.widgets import TONES, action, slot
from workbench.present.answers import saving_text
from workbench.present.wording import percent, shortened

_LETTERS = 40


def headline(current: CurrentPlan, is_one_of_several: bool = False, stored: Plan | None = None) -> Component:
    """Savings are stated against `stored`, the plan that the file holds."""
    plan = current.plan
    name = shortened(plan.label, _LETTERS)
    elsewhere = {PlanOrigin.STORED: "as stored", PlanOrigin.SUPPLIED: f"as uploaded in {name}"}
    origin = elsewhere.get(plan.origin, f"by {name}")
    label, peak, (bound, scope) = "Peak memory", plan.peak, bound_of(plan)
    if not peak and (space := current.index.space()).planned_peak:  # all its buffers lie in spaces other than main
        label, peak, bound = f"Peak of {space.name}", space.planned_peak, space.lower_bound
    elif plan.ram.total not in (0, peak):
        label = "Peak of the tensors"
    if why_unused(plan):
        origin += ", not used by the runtime"
    tiles = [
        *([_ram_tile(plan)] if plan.ram.total not in (0, peak) else []),
        _tile(label, peak, f"{peak:,} bytes, {origin}", "why"),
        _tile("Lower bound", bound, f"{bound:,} bytes, for {scope}" if scope else f"{bound:,} bytes", "why"),
        _overhead_tile(plan, peak, bound, scope),
        _verdict_tile(plan.judgement, is_one_of_several) or _stored_tile(plan, stored) or _saving_tile(current),
        _checker_tile(current),
    ]
    return slot("headline", tiles, "headline")


def _tile(label: str, figure: str | int, note: str, page: str, tone: str = "") -> Component:
    text = figure if isinstance(figure, str) else format_size(figure)
    return action([html.Span(label), html.Strong(text, className=tone), html.Small(note)], {"page": page}, "tile")


def _ram_tile(plan: Plan) -> Component:
    ram = plan.ram
    note = f"{ram.qualifier}{ram.total:,} bytes"
    if plan.as_it_is and plan.as_it_is.ram.total != ram.total:  # which is what the verdict is about
        note += f" once embedded, now {plan.as_it_is.ram.total:,}"
    return _tile(f"Whole {ram.name}", ram.total, note, "fit")


def _checker_tile(current: CurrentPlan) -> Component:
    safety = safety_of(current.plan, bool(current.stored_faults))
    note = {True: "checked independently", False: "do not use this plan", None: "with a caveat"}[safety.passed]
    return _tile("Checker", safety.word, note, "safe", TONES[safety.passed])


def _overhead_tile(plan: Plan, peak: int, bound: int, scope: str) -> Component:
    excess = peak - bound
    if excess < 0:
        return _tile("Overhead", "None", "below the bound: buffers overlap", "safe")
    if excess and plan.ram.is_one_array and plan.ram.total == plan.least_ram and not why_unused(plan):
        return _tile("Overhead", percent(excess / max(bound, 1)), "but no arena is smaller", "compare")
    if excess:
        note = f"{format_size(excess)} above the bound"
    elif plan.faults:
        note = "but the plan has faults"
    elif plan.optimal and plan.ram.total > plan.least_ram:  # scratch, or another space, may yet be packed closer
        note = "the peak is proved optimal"
    else:
        note = "proved optimal" if plan.optimal else f"for {scope} only" if scope else "at the bound"
    return _tile("Overhead", percent(excess / bound if bound else 0), note, "compare")


def _stored_tile(plan: Plan, stored: Plan | None) -> Component | None:
    saving = stored and saving_on_stored(plan, stored)
    if not (stored and saving and saving.stored_peak) or plan.faults or plan.model.overlaps_on_purpose:
        return None
    note = "not like for like" if saving.caveat else f"whose peak is {format_size(saving.stored_peak)}"
    if rules := Ranking([plan, stored]).other_rules(stored):
        note = f"which runs {rules}"
    return _tile("Against the stored plan", saving_text(saving).capitalize(), note, "compare")


def _saving_tile(current: CurrentPlan) -> Component:
    plan, space = current.plan, current.index.space()
    peak, unshared = (plan.peak, size_without_reuse(plan)) if plan.peak else (space.planned_peak, int(space.size.sum()))
    if not plan.peak and space.is_laid_out:  # its guards count too
        unshared = peak
    saved = max(1 - peak / unshared, 0) if unshared else 0
    return _tile("Saved by reuse", percent(saved), f"of {format_size(unshared)} in all", "compare")


def _verdict_tile(judgement: Judgement, is_one_of_several: bool) -> Component | None:
    check = judgement.check
    if check is None:
        return None
    owner = {"ram": "Budget", "capacity": "Tensors’ budget"}.get(check.option, f"{check.space}:")
    label, word = f"{owner} {format_size(check.budget)}", judgement.word.capitalize()
    if is_one_of_several and judgement.passed is not False:
        return _tile(label, f"{word} alone", "see the models together", "others")
    margin = f"{format_size(check.excess)} over" if check.excess else f"{format_size(check.margin)} to spare"
    notes = {"cannot run": "in any amount of RAM", "unsafe": "its size proves nothing", "may fit": f"at best {margin}"}
    note = judgement.condition or notes.get(judgement.outcome, margin)
    return _tile(label, word, note, "fit", tone_of(judgement))
