"""The plan as tables: per node, per buffer, and whichever of the loader's tables it has."""

import numpy as np
import pandas as pd
from dash import html
from dash.development.base_component import Component

from engine.facade import Excerpt
from workbench.dashboard.indexes.plan_index import PlanIndex
from workbench.dashboard.indexes.remembered import remembered
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.query import Page
from workbench.dashboard.session.tables import TABLES
from workbench.dashboard.views.grid import grid
from workbench.dashboard.views.widgets import action, card, choices, download, search_field, slot
from workbench.present.wording import counted


def table_card(scene: Scene, page: Page) -> Component:
    index, name = scene.index, _table_name(scene, page)
    whole, listed = informative(index, name), rows(scene, page)
    count = counted(len(whole), "row") if len(listed) == len(whole) else f"{len(listed):,} of {len(whole):,} rows"
    has_own = name in ("nodes", "buffers") and len(scene.space) > scene.space.planned_count
    own = " Names in brackets are the runtime’s own bytes, which the CSV leaves out." if has_own else ""
    if name in ("nodes", "addresses") and "note" in whole and not index.by_rows.applies:
        own += " A slice’s size counts from its offset; the CSV has the whole size."
    about = [f"{TABLES[name].about}{own} {count}. ", _other_spaces(scene, page, whole)]
    picker = choices("Table", "table", {other: TABLES[other].title for other in index.table_names}, name)
    tools = [
        search_field("Filter", "filter", page.filter, "any name"),
        slot("table-export", download("Download CSV", f"{scene.current.id}/{name}")),
    ]
    return card(
        "Tables",
        slot("table-choice", picker if len(index.table_names) > 1 else None),
        grid(scene, "table-grid", "table", listed, size_titles(whole), sample=whole),
        about=html.Span(about, id="table-about"),
        tools=tools,
    )


def _table_name(scene: Scene, page: Page) -> str:
    return page.table if page.table in scene.index.table_names else scene.index.table_names[0]


def _other_spaces(scene: Scene, page: Page, whole: pd.DataFrame) -> Component | None:
    if "space" not in whole:
        return None
    if page.spaces:
        return action(f"Only space {scene.space.name}", {"spaces": None}, "link")
    return action("Include the other spaces", {"spaces": "all"}, "link")


def size_titles(table: pd.DataFrame) -> dict[str, str]:
    """A size is always the stored one, unless its title says otherwise."""
    return {"size": "Padded size", "stored": "Size"} if "stored" in table else {}


@remembered(8)
def informative(index: PlanIndex, name: str) -> pd.DataFrame:
    """Without the columns that say nothing in this plan; the CSV keeps them all."""
    table = index.table(name)
    dull = [column for column in table if table[column].dropna().eq("").all()]
    dull += [column for column in ("stream", "kind", "alignment") if column in table and table[column].nunique() == 1]
    dull += ["space"] if "space" in table and table["space"].eq(index.space_names[0]).all() else []
    twins = (("tensors", "id"), ("stored", "size"))
    dull += [column for column, twin in twins if {column, twin} <= set(table) and table[column].equals(table[twin])]
    if "note" in table:  # which needs the room
        dull += ["tensors"] if "tensors" in table else []
        dull += [column for column in ("op", "index", "kind") if column in table and index.by_rows.applies]
    return table.drop(columns=dull) if len(table) else table


def rows(scene: Scene, page: Page) -> pd.DataFrame:
    names = scene.index.space_names if page.spaces else [scene.space.name]
    excerpts = tuple(scene.index.explainer(name, *scene.excerpt.filter).excerpt for name in names)
    return _rows(scene.index, _table_name(scene, page), excerpts, bool(page.spaces), page.filter.strip())


@remembered(4)  # the grid asks again for each block of rows
def _rows(index: PlanIndex, name: str, excerpts: tuple[Excerpt, ...], every_space: bool, text: str) -> pd.DataFrame:
    table = index.table(name)
    passes = np.all([excerpt.passing(table) for excerpt in excerpts], axis=0)
    if "space" in table and not every_space:
        passes &= table["space"].eq(excerpts[0].space.name).to_numpy(bool)
    listed = informative(index, name)[passes]
    listed = listed if every_space else listed.drop(columns="space", errors="ignore")
    if not text:
        return listed
    names = listed.select_dtypes(exclude=["number", "bool"])
    hits = [names[column].str.contains(text, case=False, regex=False, na=False) for column in names]
    return listed[np.any(hits, axis=0)] if hits else listed.iloc[:0]
