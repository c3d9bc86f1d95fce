"""Will it fit? The verdict on a budget, and what the figure leaves out."""

from dataclasses import replace

from dash import html
from dash.development.base_component import Component

from engine import Plan
from engine.facade import Way, beside_a_fit, format_size, obstacle
from workbench.dashboard.charts.curve import usage_curve
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.refusals import bars_verdict
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.session.ways import Ways, ways_of
from workbench.dashboard.views import code, ram, sweep, ways
from workbench.dashboard.views.budget import judgement_of, subject_of, verdict
from workbench.dashboard.views.way_control import has_choice
from workbench.dashboard.views.widgets import Child, action, bullets, card, chart, empty, size, slot, table
from workbench.present.wording import percent


def page(visit: Visit, scene: Scene) -> Component:
    plan, current = scene.plan, scene.current
    found = ways_of(visit, current) if has_choice(visit) else None
    if found:
        ways.remember(current, found)
    # A shrunk file is made for one library and for its sizes, and compiled code has a card of its own.
    is_as_it_is = not (current.shrinkage or plan.runtime.makes_schedule)
    curve = chart("fit-curve", "Bytes in use at each step, and the budget", usage_curve(scene, beside="nothing"))
    parts = [
        slot("fit-answer", _answer(visit, current, found)),
        slot("code", code.code_card(visit, current)),
        slot("ways", ways.ways_card(found, visit) if found else None),
        slot("ram", ram.ram_card(current)),
        slot("scaling", scaling(current)),
        slot("libraries", ram.libraries_card(visit, current) if is_as_it_is else None),
        slot("state", None if current.shrinkage else sweep.state_card(visit, plan)),
        slot("sweep", None if current.shrinkage else sweep.sweep_card(visit, scene)),
        card("Bytes in use against the budget" if scene.budget else "Bytes in use", curve),
        slot("fit-limits", [not_counted(plan), spaces(plan)], "halves"),
    ]
    return html.Div(parts, className="stack")


def _answer(visit: Visit, current: CurrentPlan, found: Ways | None) -> Component:
    judgement = judgement_of(current)
    said, button = ways.lead(visit, found) if found and judgement.passed is False else ("", None)
    if found and found.has_better_plan:
        judgement = beside_a_fit(judgement)
    if button is None and judgement.is_too_large:
        button = action(
            "See what would help", {"page": "smaller"}, "button" if found and found.is_running else "button primary"
        )
    if found is None and judgement.is_too_large:
        said = obstacle(Way.SHRUNK, current.plan.model)
    if bars_verdict(visit.refused) and not judgement.reason:
        judgement = replace(judgement, reason="There is no verdict until the marked field is mended.")
    return verdict(judgement, button, subject=subject_of(current), remark=said)


def scaling(current: CurrentPlan) -> Component | None:
    if current.ends is None:
        return None
    lines = [f"{label.capitalize()}: {text}." for label, text in current.ends.instructions()]
    return card("How your firmware scales the inputs and outputs", bullets(lines))


def not_counted(plan: Plan) -> Component:
    sentences = list(dict.fromkeys([*plan.ram.unknown, *plan.not_counted, *plan.ram.notes]))
    if plan.ram.is_one_array and not plan.ram.model_array:
        sentences.append(f"The model’s {format_size(len(plan.model.source.content))} are taken to stay in flash.")
    body = bullets(sentences) if sentences else empty("Nothing that the file or the runtime shows is left out.")
    about = f"The figure follows {plan.ram.version}." if plan.ram.version else None
    if plan.ram.releases:
        about = f"{about} Other releases differ. {plan.ram.other_releases}."
    return card("What the figure does not count", body, about=about)


def spaces(plan: Plan) -> Component:
    rows = [
        [action(name, {"space": name}, "link"), f"{len(space.offsets):,}", size(space.lower_bound), size(space.peak)]
        for name, space in plan.spaces.items()
        if len(space.offsets)
    ]
    body = table(["Space", "Buffers", "Lower bound", "Size"], rows, numbers=(1, 2, 3))
    notes = [html.P(note, className="about") for note in plan.notes]
    if plan.options.pools:
        return card("Memory spaces", _pools(plan), body, *notes, about="The peak is the sum of the pools.")
    return card("Memory spaces", body, *notes, about="The peak is that of main.")


def _pools(plan: Plan) -> Component:
    def row(name: str, limit: int | None) -> list[Child]:
        used, traffic = plan.pool_peaks[name], percent(plan.traffic_shares.get(name, 0))
        if limit is None:
            return [name, "unlimited", "", traffic]
        return [name, size(limit), [size(abs(limit - used)), " over" if used > limit else " to spare"], traffic]

    rows = [row(name, limit) for name, limit in plan.options.pools.items()]
    return table(["Pool", "Limit", "Margin", "Traffic"], rows, numbers=(1, 2, 3))
