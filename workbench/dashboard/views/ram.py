"""The whole RAM as one bar against the budget, the number for firmware, and the kernel libraries side by side."""

from collections.abc import Mapping

from dash import html
from dash.development.base_component import Component

from engine import Footprint, Plan
from engine.facade import embedding_objection, exact_size, format_size
from workbench.dashboard.scene.theme import part_colours
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.exports import exports_of
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views import strategies
from workbench.dashboard.views.widgets import Child, action, aria, card, data, download, size, slot, swatch, table
from workbench.present.answers import in_the_other_runtime

_MEANINGS = {
    "tensors": "the layers’ inputs and outputs",
    "scratch": "the kernels’ working memory, beyond what the tensors take",
    "persistent": "the runtime’s records of each tensor and operator",
    "variables": "what the model keeps between runs",
    "start-up": "needed only while the model loads",
    "measured": "what your board needed beyond the computed figure",
    "model array": "the model itself, whose array is not const",
    "weights": "the model’s parameters",
    "state": "the cache that one run leaves for the next",
    "state copy": "the new cache, while the old one is still read",
    "inputs": "held by the caller for the whole run",
    "session": "the runtime’s own code, threads and graph",
    "mapped tables": "embeddings in a file beside the model, as if every row had been read",
    "loading": "gaps that loading leaves in the heap",
    "activations": "the layers’ results, as the first run leaves them",
    "memory pattern": "what later runs add, unless the session has enable_mem_pattern=False",
    "margin": "for what varies from one process to the next",
    "after loading": "what the process held once the session was made",
    "runs": "what running added",
    "other inputs": "for branches and sizes that depend on the data",
}
_UNUSABLE = ("cannot run", "unsafe")
_FARTHEST_BUDGET = 4  # times the RAM; beyond that the parts would be too small to see
_UNKNOWN_SHARE = 0.08  # of the bar, to stand for memory of unknown size


def bar(ram: Footprint, budget: int | None, longest: int | None = None) -> Component:
    """`longest` puts several bars on one scale."""
    longest = longest or ram.total
    is_in_reach = budget is not None and budget <= _FARTHEST_BUDGET * longest
    whole = max(longest * (1 + _UNKNOWN_SHARE * ram.has_unknown_part), budget if budget and is_in_reach else 0, 1)
    colours = part_colours(ram.parts)
    parts: list[Child] = [
        html.Span(
            title=f"{name}: {exact_size(count)}", style={"width": f"{count / whole:.2%}", "background": colours[name]}
        )
        for name, count in ram.parts.items()
        if count
    ]
    if ram.has_unknown_part:
        parts.append(html.Span(className="unknown", title="of unknown size", style={"width": f"{_UNKNOWN_SHARE:.0%}"}))
    if budget is not None and is_in_reach:
        place = budget / whole
        look = f"limit {'missed' if budget < ram.total else 'met'} {'early' if place < 0.3 else 'late'}"
        parts.append(
            html.Div(html.Small(f"budget {format_size(budget)}"), className=look, style={"left": f"{place:.2%}"})
        )
    return html.Div(parts, className="ram-bar", role="img", **aria(label=f"{exact_size(ram.total)} in all"))


def part_list(ram: Footprint) -> Component:
    colours = part_colours(ram.parts)
    entries = [
        html.Li(
            [html.Div([swatch(colours[name]), name, " ", html.Strong(size(count))]), html.Small(_MEANINGS.get(name))]
        )
        for name, count in ram.parts.items()
        if count
    ]
    if ram.has_unknown_part:
        title = html.Div([html.Span(className="swatch unknown"), html.Strong("unknown")])
        entries.append(html.Li([title, html.Small(" ".join(ram.unknown))], className="whole-row"))
    return html.Ul(entries, className="ram-parts")


def ram_card(current: CurrentPlan) -> Component:
    plan, ram = current.plan, current.plan.ram
    library = plan.runtime.libraries.get(ram.kernels or "")
    about = None if ram.is_plan_alone else f"In {ram.runtime}" + (f": {library}." if library else ".")
    # The table of the ways has the interpreter's figure for the user's own kernels.
    if ram.given_runtime and ram.as_given != ram.total and "ways" not in current.answers:
        about = f"{about} The file as it is needs {ram.as_given:,} bytes {in_the_other_runtime(ram)}."
    title = f"The whole {ram.name}: {ram.qualifier}{exact_size(ram.total)}"
    firmware = None
    if plan.judgement.outcome not in _UNUSABLE:
        firmware = _for_firmware(current) if ram.is_one_array else _shrunk_file(current)
    return card(title, bar(ram, plan.options.ram), part_list(ram), firmware, about=about)


def declaration(ram: Footprint) -> Component:
    """The line to paste, with a button that copies it."""
    line = f"alignas(16) static uint8_t tensor_arena[{ram.arena}];"
    if ram.has_unknown_part:
        line += "  // plus what is unknown"
    copy = html.Button("Copy", className="button", **data(copy=line))
    return html.Div([html.Code(line), copy], className="declaration")


def _shrunk_file(current: CurrentPlan) -> Component | None:
    if not (current.shrinkage and "model" in exports_of(current)):
        return None
    options = current.shrinkage.shrunk.usage.session_options
    said = html.P(["This holds only with ", html.Code("; ".join(options))], className="about") if options else None
    return html.Div([said, download("Download the shrunk model", f"{current.id}/model")], className="firmware")


def _for_firmware(current: CurrentPlan) -> Component | None:
    plan, ram = current.plan, current.plan.ram
    if ram.ignores_plan or embedding_objection(plan):
        return html.P(
            f"The file as it is needs {ram.qualifier}{ram.as_given:,} bytes, and this plan cannot be written into it."
        )
    if plan.file_flaw:
        holds_for = "This holds once the plan is in the model. Do not run the file as it is."
    elif ram.as_given == ram.total:
        holds_for = f"This holds for {'the shrunk file' if current.shrinkage else 'the file as it is'}."
    else:
        holds_for = (
            f"This holds once the plan is embedded. Without it, the file needs {ram.qualifier}{ram.as_given:,} bytes."
        )
    if current.shrinkage and not current.shrinkage.shrunk.verified:
        holds_for += f" Not verified: {current.shrinkage.shrunk.verification}"
    if current.shrinkage and (added := current.shrinkage.shrunk.new_operators):
        holds_for += f" Add to your op resolver: {', '.join(added)}."
    buttons = [
        download("Download .tflite", f"{current.id}/model"),
        download("Download .cc and .h", f"{current.id}/firmware"),
    ]
    parts = [declaration(ram), html.P(holds_for, className="about"), html.Div(buttons, className="tools")]
    return html.Div(parts, className="firmware")


def libraries_card(visit: Visit, current: CurrentPlan) -> Component | None:
    """A release and a measurement hold only for their own library."""
    libraries = current.plan.runtime.libraries
    if len(libraries) < 2:
        return None
    requests = {name: {**visit.request, "kernels": name, "measured_ram": "", "release": ""} for name in libraries}
    compared = strategies.run_each(visit, "libraries", requests, {current.plan.ram.kernels or "": current})
    plans = {name: each.plan for name, each in compared.plans.items()}
    if compared.status is None:
        current.answers["libraries"] = plans
    return card(
        "With each kernel library",
        slot("libraries-status", compared.status),
        libraries_table(current.plan, plans),
        about="The library in your firmware decides how much scratch and how many records the same model needs.",
    )


def libraries_table(chosen: Plan, plans: Mapping[str, Plan]) -> Component:
    titles, longest = chosen.runtime.libraries, max(plan.ram.total for plan in plans.values())

    def row(name: str, plan: Plan) -> list[Child]:
        ram, is_chosen = plan.ram, name == chosen.ram.kernels
        return [
            titles[name],
            bar(ram, plan.options.ram, longest),
            f"{ram.qualifier}{ram.total:,}",
            plan.judgement.phrase,
            action("Chosen" if is_chosen else "Choose", None if is_chosen else {"kernels": name}),
        ]

    rows = [row(name, plan) for name, plan in plans.items()]
    return html.Div(table(["Library", "", "Arena, bytes", "", ""], rows, numbers=(2, 4)), className="bars")
