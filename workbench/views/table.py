"""The plan as tables: per node, per buffer, and whichever of the loader's tables it has."""

from typing import Any

import pandas as pd
from dash import Input, Output, State, dcc, html, no_update, remount
from dash.development.base_component import Component

from workbench.scene import Scene
from workbench.state import PAGE, Page, Query, read_record
from workbench.tables import TABLES
from workbench.views.grid import connect, grid
from workbench.widgets import card, choices, data
from workbench.wiring import Wiring, script
from workbench.wording import counted

GRID = "table-grid"


def layout() -> Component:
    entry = dcc.Input(id="table-filter", type="search", placeholder="any name", debounce=0.2, autoComplete="off")
    tools = [html.Label([html.Span("Filter"), entry], className="field"), html.Div(id="table-export")]
    body = html.Div(id="table-choice"), html.Div(id="table-body"), dcc.Store("table-shape")
    return card("Tables", *body, about=html.Span(id="table-about"), tools=tools)


def table_name(scene: Scene, page: Query) -> str:
    names, wanted = scene.shown.table_names, read_record(Page, page).table
    return wanted if wanted in names else names[0]


def informative(frame: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that say nothing in this plan; the CSV keeps them all."""
    dull = [name for name in frame if all(cell == "" for cell in frame[name].dropna().to_numpy())]
    dull += [name for name in ("stream", "space", "kind", "alignment") if name in frame and frame[name].nunique() == 1]
    twins = (("tensors", "id"), ("stored", "size"))
    dull += [name for name, twin in twins if {name, twin} <= set(frame) and (frame[name] == frame[twin]).all()]
    return frame.drop(columns=dull) if len(frame) else frame


def rows(scene: Scene, page: Query) -> pd.DataFrame:
    frame = scene.shown.table(table_name(scene, page))
    for column, wanted in (("batch", scene.view.batch), ("subgraph", scene.view.subgraph)):
        if wanted and column in frame and (frame[column] == wanted).any():
            frame = frame[frame[column].isin((wanted, "") if column == "batch" else (wanted,))]
    return frame


def register(wiring: Wiring) -> None:
    parts = [Output(f"table-{part}", "children") for part in ("choice", "about", "export", "body")]

    @wiring.on_plan(*parts, Output("table-shape", "data"), PAGE, State("table-shape", "data"))
    def show_table(scene: Scene, page: Query, old_shape: list[Any] | None) -> tuple[Any, ...]:
        name, names = table_name(scene, page), scene.shown.table_names
        frame = informative(scene.shown.table(name))
        choice = choices("Table", "table", {other: TABLES[other].title for other in names}, name)
        save = html.Button("Download CSV", className="button", **data(export=f"{scene.shown.id}/{name}"))
        # A grid that stays keeps its order and its place while strategies are switched.
        shape = [name, len(frame), scene.view.batch, scene.view.subgraph, *frame.columns]
        body = no_update if shape == old_shape else remount(grid(GRID, "table", frame))
        about = f"{TABLES[name].about} {counted(len(frame), 'row')}."
        return choice if len(names) > 1 else None, about, save, body, shape

    connect(wiring, GRID)
    wiring.app.clientside_callback(script("filterGrid"), Input("table-filter", "value"), prevent_initial_call=True)
