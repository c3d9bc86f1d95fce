"""Tables of any length. The browser holds a few blocks of rows, and the server sorts and filters."""

from collections.abc import Mapping
from typing import Any

import dash_ag_grid
import numpy as np
import pandas as pd
from dash import html
from dash.development.base_component import Component

from workbench.dashboard.charts.base import plot_width
from workbench.dashboard.scene.names import short_name
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.views.widgets import data

_ROW_HEIGHT, _BLOCK_ROWS = 28, 100
_ADDRESS_COLUMNS = {"offset", "offset_a", "offset_b", "address", "relative_offset", "variable_offset", "base"}
_NARROW = 500  # pixels
_CELL_PADDING = 18  # pixels, on both sides and with the borders (assets/tables.css)
_DIGIT_WIDTH = 8.5  # pixels, in the bold row and a wide font: a number that is cut short says nothing
_ESSENTIAL_COLUMNS = {"tensor", "id", "size", *_ADDRESS_COLUMNS}
_TENSOR_COLUMNS = ("tensor", "id", "variable", "name")
# Longer names are shortened here, where the part that tells them apart can be kept. A tooltip has the whole name.
_MOST_LETTERS = {"id": 30, "tensor": 28, "piece_of": 21, "node": 21, "producer": 21, "last_reader": 21}
_NOTE_LETTERS = 36
_MORE_LETTERS = 8  # for the title of a buffer with several tensors
_TITLES = {"id": "Buffer", "lower": "First step", "upper": "Freed at", "op": "Operator"}


def grid(
    scene: Scene,
    grid_id: str,
    source: str,
    frame: pd.DataFrame,
    titles: Mapping[str, str] = {},
    *,
    most_rows: int = 14,
    sample: pd.DataFrame | None = None,
) -> Component:
    """An empty grid for `frame`, which assets/grids.js fills from the route that ends in `source`.

    Its columns and its height suit `sample`, so that a filter need not change them.
    """
    sample = frame if sample is None else sample
    names = list(frame.columns)
    if plot_width(scene) < _NARROW:  # only the first few columns are in sight
        names.sort(key=lambda name: name not in _ESSENTIAL_COLUMNS)
    empty = dash_ag_grid.AgGrid(
        id=grid_id,
        columnDefs=[_column(name, sample[name], titles.get(name) or column_title(name)) for name in names],
        rowModelType="infinite",
        rowClassRules={"selected": "params.data && params.data._selected"},
        dashGridOptions={
            "rowHeight": _ROW_HEIGHT,
            "headerHeight": _ROW_HEIGHT + 4,
            "cacheBlockSize": _BLOCK_ROWS,
            "maxBlocksInCache": 3,
            "maxConcurrentDatasourceRequests": -1,
            "blockLoadDebounceMillis": 20,
            "enableCellTextSelection": True,
            "tooltipShowDelay": 400,
            "animateRows": False,
            # A hidden scroll bar saves up every position, and on showing takes the grid back to any one of them.
            "alwaysShowVerticalScroll": True,
            "suppressFieldDotNotation": True,
        },
        style={"height": f"{(min(max(len(sample), 3), most_rows) + 1) * _ROW_HEIGHT + 8}px"},
    )
    rows = data(rows=f"{scene.current.id}/{source}", count=str(len(frame)))
    return html.Div(empty, id=f"{grid_id}-rows", disable_n_clicks=True, **rows)


def column_title(name: str) -> str:
    return _TITLES.get(name, name.replace("_", " ").capitalize())


def _column(name: str, values: pd.Series, title: str) -> dict[str, Any]:
    """Wide enough for its title and its cells, except that long texts share whatever room is left."""
    is_number = pd.api.types.is_integer_dtype(values)
    samples = [values.min(), values.max()] if is_number and len(values) else values.head(_BLOCK_ROWS).tolist()
    longest = max((len(cell_text(name, value)) for value in samples), default=0)
    longest = min(longest + (_MORE_LETTERS if name == "id" else 0), _MOST_LETTERS.get(name, 60))
    least = max(len(title) + 2, longest if is_number or name in _MOST_LETTERS else min(longest, 12))
    if name == "note":
        least = longest = min(int(values.str.len().max()), _NOTE_LETTERS)
    letter = 8.2 if not is_number and sum(str(text).isupper() for text in samples) > len(samples) / 2 else 6.8  # pixels
    width = max(letter * least, _DIGIT_WIDTH * longest if is_number else 0) + _CELL_PADDING
    column = {"field": name, "headerName": title, "minWidth": width, "flex": max(least, longest)}
    return column | ({"type": "rightAligned"} if is_number else {"tooltipField": f"_whole_{name}"})


def row_in_focus(scene: Scene, frame: pd.DataFrame) -> int | None:
    """The row that best matches the selection: its tensor at its step, or else the tensor, its buffer or the step."""
    of_tensor = of_buffer = at_step = np.zeros(len(frame), dtype=bool)
    if scene.selected is not None and (column := next((name for name in _TENSOR_COLUMNS if name in frame), None)):
        names = scene.space.ids[scene.selected], *scene.space.tensors[scene.selected]
        of_tensor = of_buffer = frame[column].isin(names).to_numpy()
        if len(names) > 2:
            of_tensor = frame[column].isin([scene.focus.buffer]).to_numpy()
    if scene.cursor is not None and "step" in frame:
        at_step = (frame["step"] == scene.cursor).fillna(False).to_numpy(bool)
    ranked = of_tensor & at_step, of_tensor, of_buffer, at_step
    return next((int(hits.argmax()) for hits in ranked if hits.any()), None)


def block_of(scene: Scene, frame: pd.DataFrame, start: int) -> list[dict[str, Any]]:
    """Rows as text, since a browser's numbers lose digits above 2^53, each with what choosing it changes."""
    rows = []
    for record in frame.iloc[start : start + _BLOCK_ROWS].to_dict("records"):
        tensor = next((record[name] for name in _TENSOR_COLUMNS if isinstance(record.get(name), str)), "")
        step = None if pd.isna(record.get("step", pd.NA)) else int(record["step"])
        buffer, is_of_buffer = scene.space.buffer_of(tensor), "id" in record
        is_selected = scene.selected is not None and (
            buffer == scene.selected if is_of_buffer else tensor == scene.focus.buffer
        )
        is_placed = tensor in scene.plan.homes or buffer is not None
        if is_of_buffer and buffer is not None and scene.excerpt.passes[buffer]:
            tensor = record["id"] = scene.excerpt.name_of(buffer)
        changes = scene.select(tensor, step) if is_placed else {} if step is None else scene.go_to(step)
        cells = {str(name): cell_text(str(name), value) for name, value in record.items()}
        whole = {f"_whole_{name}": text for name, text in cells.items() if len(text) > _MOST_LETTERS.get(name, 12)}
        cells |= {
            name: short_name(scene.index, cells[name], most) for name, most in _MOST_LETTERS.items() if name in cells
        }
        if is_of_buffer and buffer is not None and scene.excerpt.others_in(buffer):
            cells["id"] = scene.title(buffer, _MOST_LETTERS["id"])
        rows.append(cells | whole | {"_selected": is_selected, "_changes": changes})
    return rows


def cell_text(column: str, value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, int | np.integer):
        return f"{value:#x}" if column in _ADDRESS_COLUMNS else f"{value:,}"
    return str(value)
