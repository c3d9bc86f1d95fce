"""The small parts that pages are built from.

Controls need no callbacks of their own. assets/controls.js copies a field's value into the URL under the field's
`name`, and applies a button's `data-set` to the URL when the button is pressed or its `data-key` is typed.

The browser redraws only what differs from the last frame, from the nearest component with an id downwards.
"""

import json
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

from dash import dcc, html
from dash.development.base_component import Component

from engine.facade import format_size
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.errors import message_for
from workbench.dashboard.session.jobs import JobOutcome
from workbench.dashboard.session.query import Changes, Query

Child = Any  # a component, text, None, or a list of these

_LINK_LETTERS = 30


def data(**attributes: str | None) -> dict[str, Any]:
    return {f"data-{name}": value for name, value in attributes.items() if value is not None}


def aria(**attributes: str) -> dict[str, Any]:
    return {f"aria-{name}": value for name, value in attributes.items()}


def slot(name: str, body: Child, look: str = "") -> Component:
    """A place whose contents can change without its surroundings being redrawn."""
    return html.Div(body, id=name, className=look, disable_n_clicks=True)


def action(
    label: Child, changes: Changes | None, look: str = "button", key: str | None = None, **more: Any
) -> Component:
    """A button that changes the URL's query; disabled without `changes`."""
    attributes = data(set=json.dumps(changes), key=key)
    return html.Button(label, type="button", className=look, disabled=changes is None, **attributes, **more)


def icon_action(symbol: str, meaning: str, changes: Changes | None, key: str) -> Component:
    return action(symbol, changes, "button icon", key, title=meaning, **aria(label=meaning))


def link(scene: Scene, name: str, changes: Changes) -> Component:
    return action(scene.short(name, _LINK_LETTERS), changes, "link", title=name)


def download(label: str, what: str, look: str = "button") -> Component:
    """A button that saves what the route `export/<what>` gives."""
    return html.Button(label, type="button", className=look, **data(export=what))


def upload(label: str, key: str, look: str = "button") -> Component:
    """A button that sends files to the server and puts their tokens in the query under `key`."""
    return html.Button(label, type="button", className=look, **data(upload=key))


def choices(label: str, key: str, options: Mapping[str, str], chosen: str, hints: Mapping[str, str] = {}) -> Component:
    buttons = [
        action(text, {key: value}, "choice", title=hints.get(value), **aria(pressed=str(value == chosen).lower()))
        for value, text in options.items()
    ]
    return html.Div(buttons, className="choices", role="group", **aria(label=label))


def switch(label: str, key: str, is_on: bool, hint: str) -> Component:
    text = html.Span([label, html.Small(hint)])
    state = aria(checked=str(is_on).lower())
    return action(text, {key: None if is_on else "on"}, "switch", role="switch", name=key, **state)


def select(label: str, key: str, options: Mapping[str, str], chosen: str, more: Mapping[str, Query] = {}) -> Component:
    """`more` has the further changes that some of the options make."""
    entries = [
        html.Option(text, value=value, selected=value == chosen, key=value, **data(set=json.dumps(more.get(value, {}))))
        for value, text in options.items()
    ]
    return html.Label([html.Span(label), html.Select(entries, name=key, **aria(label=label))], className="field")


def text_field(label: Child, key: str, text: str, hint: str = "", **more: Any) -> Component:
    entry = dcc.Input(name=key, value=text, placeholder=hint, autoComplete="off", spellCheck=False, **more)
    return html.Label([html.Span(label), entry], className="field")


def search_field(label: str, key: str, text: str, hint: str) -> Component:
    """It takes effect with each letter."""
    return text_field(label, key, text, hint, id=key, type="search")


def lines_field(label: str, key: str, text: str, hint: str = "") -> Component:
    entry = dcc.Textarea(name=key, value=text, placeholder=hint, rows=2, spellCheck=False)
    return html.Label([html.Span(label), entry], className="field")


def card(title: Child, *body: Child, about: Child = None, tools: Child = None, **more: Any) -> Component:
    heading = html.Div(
        [html.H2(title), None if about is None else html.P(about, className="about")], className="heading"
    )
    head = html.Header([heading, html.Div(tools, className="tools")])
    return html.Section([head, *body], className="card", **more)


TONES = {True: "good", None: "warn", False: "bad"}  # by whether something passed


def answer(tone: str, headline: str, *details: Child, tools: Sequence[Child] = ()) -> Component:
    """The answer to a page's question. `tone` is good, warn, bad or plain, and a symbol repeats it."""
    words = html.Div([html.H2(headline), *(html.P(detail) for detail in details if detail)])
    return html.Section(
        [words, html.Div(list(tools), className="tools") if tools else None], className=f"answer {tone}"
    )


def menu(label: str, body: Component, look: str = "button") -> Component:
    return html.Details([html.Summary(label, className=look), body], className="menu")


def size(count: int) -> Component:
    return html.Span(format_size(count), title=f"{count:,} bytes", className="size")


def empty(text: Child) -> Component:
    return html.P(text, className="empty")


def bullets(sentences: Iterable[Child]) -> Component:
    return html.Ul([html.Li(sentence) for sentence in sentences], className="bullets")


def facts(pairs: Mapping[str, Child]) -> Component:
    """Names with their values, less the empty ones."""
    filled = ((name, value) for name, value in pairs.items() if value not in (None, "", []))
    return html.Dl([part for name, value in filled for part in (html.Dt(name), html.Dd(value))], className="facts")


def table(header: Sequence[str], rows: Iterable[Sequence[Child]], numbers: Container[int] = ()) -> Component:
    """A short table; the columns listed in `numbers` are set to the right."""

    def line(cell: type[html.Th] | type[html.Td], values: Sequence[Child]) -> Component:
        return html.Tr([cell(value, className="number" if at in numbers else "") for at, value in enumerate(values)])

    body = html.Table([html.Thead(line(html.Th, header)), html.Tbody([line(html.Td, row) for row in rows])])
    return html.Div(body, className="scrolls")


def swatch(colour: str) -> Component:
    return html.Span(className="swatch", style={"background": colour})


def meter(fraction: float, tone: str = "", mark: float | None = None) -> Component:
    """A bar filled to `fraction`, with a tick at `mark`."""
    tick = None if mark is None else html.Span(className="mark", style={"left": f"{mark:.2%}"})
    return html.Div([html.Span(className=f"fill {tone}", style={"width": f"{fraction:.2%}"}), tick], className="meter")


def chart(chart_id: str, label: str, figure: dict[str, Any], *, tools: bool = True) -> Component:
    config: Any = {
        "displayModeBar": "hover" if tools else False,
        "modeBarButtons": [["zoom2d", "pan2d", "toImage"]],
        "displaylogo": False,
        "showSendToCloud": False,
        "showTips": False,
        "doubleClick": False,  # assets/charts.js handles it
        "toImageButtonOptions": {"filename": chart_id, "scale": 2},
    }
    graph = dcc.Graph(id=chart_id, figure=figure, config=config)
    return html.Figure(graph, className="chart", **aria(label=label))


def banner(tone: str, text: Child, *buttons: Child) -> Component:
    parts = [
        html.P(text),
        html.Div(buttons, className="tools") if any(button is not None for button in buttons) else None,
    ]
    return html.Div(parts, className=f"banner {tone}", role="alert" if tone == "bad" else "status")


def job_status(
    purpose: str,
    outcome: JobOutcome[Any],
    cancel: str = "Cancel",
    cancelled: str = "Cancelled before the end.",
    doing: str = "",
    held: str = "This is not run unasked.",
) -> Component | None:
    """Progress while a job runs, and afterwards whatever kept it from ending well. `held` is said of a costly one."""
    if outcome.held_for:
        label = f"Run it (about {format_size(outcome.held_for)} of memory)"
        return banner("plain", held, html.Button(label, className="button", **data(restart=purpose)))
    if outcome.error:
        return banner("bad", message_for(outcome.error))
    if outcome.has_ended:
        again = html.Button("Start again", className="button", **data(restart=purpose))
        return banner("plain", cancelled, again) if outcome.is_cancelled else None
    seconds = html.Span(f"{outcome.seconds:.0f} s", className="about")
    button = html.Button(cancel, className="button", disabled=outcome.is_cancelled, **data(cancel=purpose))
    words = html.P("Stopping" if outcome.is_cancelled else doing or outcome.doing)
    return html.Div([html.Span(className="spinner"), words, seconds, button], className="progress", role="status")
