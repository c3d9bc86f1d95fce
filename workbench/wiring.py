"""How views attach themselves to the app: callbacks that get a scene, charts that report back, and polled jobs."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import plotly.graph_objects as go
from dash import ClientsideFunction, Dash, Input, Output, State, dcc, html
from dash.development.base_component import Component
from dash.exceptions import PreventUpdate

from workbench.desk import Desk
from workbench.jobs import Job
from workbench.scene import Scene
from workbench.state import FOCUS, SHOWN, TAB_ID, VIEW, ZOOM, Focus, Query, View, Zoom, read_record
from workbench.widgets import aria, data

Callback = Callable[..., Any]


def script(name: str) -> ClientsideFunction:
    """A function that a file in assets/ offers."""
    return ClientsideFunction("memplan", name)


def chart(
    chart_id: str, label: str, figure: go.Figure | None = None, *, height: int = 260, tools: bool = True
) -> Component:
    """`height` holds the place until a callback has drawn the figure."""
    config: Any = {
        "displayModeBar": "hover" if tools else False,
        "modeBarButtons": [["zoom2d", "pan2d", "toImage"]],
        "displaylogo": False,
        "showSendToCloud": False,
        "showTips": False,
        "doubleClick": "autosize",
        "toImageButtonOptions": {"filename": chart_id, "scale": 2},
    }
    hidden = {"xaxis": {"visible": False}, "yaxis": {"visible": False}}
    blank = {"layout": {"height": height, "paper_bgcolor": "#0000", "plot_bgcolor": "#0000"} | hidden}
    graph = dcc.Graph(id=chart_id, figure=figure or blank, config=config)
    return html.Figure(graph, className="chart", **aria(label=label))


@dataclass(frozen=True)
class Wiring:
    app: Dash
    desk: Desk

    def scene(self, shown_id: str | None, view: Query, focus: Query | None = None, zoom: Query | None = None) -> Scene:
        if not shown_id:
            raise PreventUpdate
        records = read_record(View, view), read_record(Focus, focus or {}), read_record(Zoom, zoom or {})
        return Scene(self.desk.shown(shown_id), *records)

    def on_plan(self, *dependencies: Any) -> Callable[[Callback], Callback]:
        """Decorates a function of a scene, and of any further inputs, that ignores the selection and the zoom."""
        return self._on((SHOWN, VIEW), dependencies)

    def on_focus(self, *dependencies: Any) -> Callable[[Callback], Callback]:
        """The same for one that follows the selection."""
        return self._on((SHOWN, VIEW, FOCUS), dependencies)

    def on_scene(self, *dependencies: Any) -> Callable[[Callback], Callback]:
        """The same for one that follows the zoom too."""
        return self._on((SHOWN, VIEW, FOCUS, ZOOM), dependencies)

    def _on(self, stores: tuple[Input, ...], dependencies: tuple[Any, ...]) -> Callable[[Callback], Callback]:
        outputs = [dependency for dependency in dependencies if isinstance(dependency, Output)]
        others = [dependency for dependency in dependencies if not isinstance(dependency, Output)]

        def attach(draw: Callback) -> Callback:
            @self.app.callback(*outputs, *stores, *others)
            def redraw(*values: Any) -> Any:
                return draw(self.scene(*values[: len(stores)]), *values[len(stores) :])

            return draw

        return attach

    def listen_to(self, chart_id: str) -> None:
        """Let clicks on a chart select, and drags zoom. Its figure's `meta` tells assets/charts.js how."""
        for event, handler in (("clickData", "clicked"), ("hoverData", "hovered"), ("relayoutData", "dragged")):
            listens = Input(chart_id, event), State(chart_id, "figure")
            self.app.clientside_callback(script(handler), *listens, prevent_initial_call=True)

    def draw(self, chart_id: str, build: Callable[[Scene], go.Figure]) -> None:
        self.on_scene(Output(chart_id, "figure"))(build)
        self.listen_to(chart_id)


@dataclass(frozen=True)
class Poll:
    """A timer that a callback winds up for one more tick for as long as its job runs, so that polls never overlap."""

    purpose: str

    @property
    def timer(self) -> Component:
        return dcc.Interval(id=f"{self.purpose}-timer", interval=100, n_intervals=0, max_intervals=0)

    @property
    def dependencies(self) -> tuple[Output, Input, State]:
        """The callback gets the tick and the tab's name, and returns the tick, plus one to be called again."""
        timer = f"{self.purpose}-timer"
        return Output(timer, "max_intervals"), Input(timer, "n_intervals"), State(TAB_ID, "data")

    def progress(self, job: Job[Any], cancel: str = "Cancel") -> Component:
        seconds = html.Span(f"{time.monotonic() - job.started:.0f} s", className="about")
        button = html.Button(cancel, className="button", disabled=job.stop.is_set(), **data(cancel=self.purpose))
        doing = "Stopping" if job.stop.is_set() else job.doing
        return html.Div([html.Span(className="spinner"), doing, seconds, button], className="progress", role="status")

    def status(self, job: Job[Any], has_ended: bool) -> Component | None:
        if not has_ended:
            return self.progress(job)
        if job.error:
            return html.P(job.error, className="banner bad", role="alert")
        return html.P("Cancelled before the end.", className="about") if job.stop.is_set() else None
