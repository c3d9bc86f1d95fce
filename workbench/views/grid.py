"""Tables of any length. The browser holds a few blocks of rows, and the server sorts and filters."""

from collections.abc import Callable, Mapping
from typing import Any

import dash_ag_grid
import numpy as np
import pandas as pd
from dash import Input, Output, State
from dash.development.base_component import Component
from dash.exceptions import PreventUpdate

from workbench.scene import Scene
from workbench.state import FOCUS, SHOWN, VIEW, ZOOM
from workbench.wiring import Wiring, script

_ROW_HEIGHT, _BLOCK_ROWS = 28, 100
_ADDRESS_COLUMNS = {"offset", "offset_a", "offset_b", "address", "relative_offset", "variable_offset", "base"}
_TITLES = {"id": "Buffer", "lower": "First step", "upper": "Freed at", "op": "Operator"}


def grid(grid_id: str, frame: pd.DataFrame, titles: Mapping[str, str] = {}, rows: int = 14) -> Component:
    """An empty grid with the columns of `frame`, which asks for its rows."""
    return dash_ag_grid.AgGrid(
        id=grid_id,
        columnDefs=[_column(name, frame[name], titles.get(name) or column_title(name)) for name in frame.columns],
        rowModelType="infinite",
        rowClassRules={"selected": "params.data && params.data._selected"},
        dashGridOptions={
            "rowHeight": _ROW_HEIGHT,
            "headerHeight": _ROW_HEIGHT + 4,
            "cacheBlockSize": _BLOCK_ROWS,
            "maxBlocksInCache": 10,
            "maxConcurrentDatasourceRequests": 1,
            "enableCellTextSelection": True,
            "tooltipShowMode": "whenTruncated",
            "tooltipShowDelay": 400,
            "animateRows": False,
            "suppressFieldDotNotation": True,
        },
        eventListeners={"cellKeyDown": ["chooseRowOnEnter(params)"], "rowClicked": ["chooseRow(params)"]},
        style={"height": f"{(min(max(len(frame), 3), rows) + 1) * _ROW_HEIGHT + 8}px"},
    )


def column_title(name: str) -> str:
    return _TITLES.get(name, name.replace("_", " ").capitalize())


def _column(name: str, values: pd.Series, title: str) -> dict[str, Any]:
    """Wide enough for its title and its cells, except that long names share whatever room is left."""
    is_number = pd.api.types.is_integer_dtype(values)
    samples = [values.min(), values.max()] if is_number else values.head(_BLOCK_ROWS).tolist()
    longest = max((len(cell_text(name, value)) for value in samples), default=0)
    least = max(len(title) + 2, longest if is_number else min(longest, 14))
    column = {"field": name, "headerName": title, "minWidth": 7 * least + 22, "flex": max(least, min(longest, 60)) ** 2}
    return column | ({"type": "rightAligned"} if is_number else {"tooltipField": name})


def arranged(frame: pd.DataFrame, sort_model: list[dict[str, str]], text: str = "") -> pd.DataFrame:
    """The rows that have `text` in any name, in the grid's order."""
    if text := text.strip():
        names = frame.select_dtypes(exclude=["number", "bool"])
        hits = [names[column].astype(str).str.contains(text, case=False, regex=False, na=False) for column in names]
        frame = frame[np.any(hits, axis=0)] if hits else frame.iloc[:0]
    if keys := [key for key in sort_model if key["colId"] in frame.columns]:
        rising = [key["sort"] == "asc" for key in keys]
        frame = frame.sort_values([key["colId"] for key in keys], ascending=rising, kind="stable")
    return frame


def block_of(scene: Scene, frame: pd.DataFrame, start: int) -> list[dict[str, Any]]:
    """Rows as text, since a browser's numbers lose digits above 2^53, each with what choosing it changes."""
    rows = []
    for record in frame.iloc[start : start + _BLOCK_ROWS].to_dict("records"):
        tensor = next(
            (record[name] for name in ("tensor", "id", "variable", "name") if isinstance(record.get(name), str)), ""
        )
        step = None if pd.isna(record.get("step", pd.NA)) else int(record["step"])
        is_selected = scene.selected is not None and scene.buffer_of(tensor) == scene.selected
        changes = (
            scene.select(tensor, step) if tensor in scene.plan.homes else {} if step is None else scene.go_to(step)
        )
        cells = {str(name): cell_text(str(name), value) for name, value in record.items()}
        rows.append(cells | {"_selected": is_selected, "_changes": changes})
    return rows


def cell_text(column: str, value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, int | np.integer):
        return f"{value:#x}" if column in _ADDRESS_COLUMNS else f"{value:,}"
    return str(value)


def register_grid(wiring: Wiring, grid_id: str, source: Callable[..., pd.DataFrame], *states: State) -> None:
    """Serve a grid from `source(scene, sort_model, *states)`, which gives the rows in order."""
    stores = [State(store.component_id, "data") for store in (SHOWN, VIEW, FOCUS, ZOOM)]

    @wiring.app.callback(Output(grid_id, "getRowsResponse"), Input(grid_id, "getRowsRequest"), stores, list(states))
    def serve_rows(request: dict[str, Any] | None, *values: Any) -> dict[str, Any]:
        if request is None:
            raise PreventUpdate
        scene = wiring.scene(*values[: len(stores)])
        frame = source(scene, request.get("sortModel", []), *values[len(stores) :])
        return {"rowData": block_of(scene, frame, request["startRow"]), "rowCount": len(frame)}

    wiring.app.clientside_callback(script("refreshGrid"), SHOWN, FOCUS, ZOOM, State(grid_id, "id", allow_optional=True))
