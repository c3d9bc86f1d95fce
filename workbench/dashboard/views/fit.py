"""Will it fit? The verdict on a budget, and what the figure leaves out."""

from dash import html
from dash.development.base_component import Component

from engine import Plan
from engine.facade import format_size, may_shrink_to_fit
from workbench.dashboard.charts.curve import usage_curve
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views import ram, sweep
from workbench.dashboard.views.budget import verdict
from workbench.dashboard.views.widgets import Child, action, bullets, card, chart, empty, size, slot, table
from workbench.present.wording import percent


def page(visit: Visit, scene: Scene) -> Component:
    plan, current = scene.plan, scene.current
    may_shrink = may_shrink_to_fit(plan) and not current.shrinkage
    way_out = action("Make it fit" if may_shrink else "See what would help", {"page": "smaller"}, "button primary")
    curve = chart("fit-curve", "Bytes in use at each step, and the budget", usage_curve(scene, beside="nothing"))
    parts = [
        slot("fit-answer", verdict(plan.judgement, way_out)),
        slot("ram", ram.ram_card(current)),
        slot("scaling", scaling(plan)),
        slot("libraries", ram.libraries_card(visit, current)),
        slot("state", sweep.state_card(visit, plan)),
        slot("sweep", sweep.sweep_card(visit, scene)),
        card("Bytes in use against the budget" if scene.budget else "Bytes in use", curve),
        slot("fit-limits", [not_counted(plan), spaces(plan)], "halves"),
    ]
    return html.Div(parts, className="stack")


def scaling(plan: Plan) -> Component | None:
    if plan.model.ends is None:
        return None
    lines = [f"{label.capitalize()}: {text}." for label, text in plan.model.ends.instructions()]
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
