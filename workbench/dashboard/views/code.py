"""Compiled code: its core, how it takes its input, its files, and the lines that call them."""

from dash import html
from dash.development.base_component import Component

from engine.facade import calling_lines
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.exports import code_name, exports_of
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views.toolbar import option_control
from workbench.dashboard.views.widgets import card, data, download, select

_UNVERIFIED = "Before the download, the code is built, run and compared with an interpreter."


def code_card(visit: Visit, current: CurrentPlan) -> Component | None:
    plan = current.plan
    if "code" not in exports_of(current):
        return None
    name = code_name(current)
    lines = calling_lines(plan, name)
    settings = [
        select("Core", "kernels", plan.runtime.libraries, plan.ram.kernels or ""),
        option_control("input_by_rows", visit.typed),
    ]
    copy = html.Button("Copy", className="button", **data(copy=lines))
    listing = html.Div([html.Pre(html.Code(lines)), copy], className="declaration listing")
    return card(
        f"The code: {name}.c and {name}.h",
        html.Div(settings, className="code-settings"),
        html.Details([html.Summary("The lines that call it", className="about"), listing], className="folds"),
        about=html.Span(verification(current) or _UNVERIFIED, id="verification"),
        tools=download("Download .c and .h", f"{current.id}/code", "button primary"),
    )


def verification(current: CurrentPlan) -> Component | None:
    """None until the code has been downloaded."""
    if "verification" not in current.answers:
        return None
    is_verified, sentence = current.answers["verification"]
    return html.Span(f"Verified. {sentence}") if is_verified else html.Span(sentence, className="mistake")
