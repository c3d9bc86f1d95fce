"""Two plans side by side on linked axes, and what moved between them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import pandas as pd
from dash import html
from dash.development.base_component import Component

from engine import Plan
from engine.facade import format_size
from workbench.dashboard.charts.memory_map import memory_map
from workbench.dashboard.indexes.moved import moved_table
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.query import Page
from workbench.dashboard.views.grid import grid
from workbench.dashboard.views.widgets import card, chart, empty, select, slot
from workbench.present.wording import counted

_SIDES = ("left", "right")


def side_by_side(scene: Scene, page: Page, plans: Mapping[str, CurrentPlan]) -> Component:
    pair = _pair(scene.current, page, plans)
    options = {name: f"{name}: {format_size(current.plan.peak)}" for name, current in plans.items()}
    top = max(current.index.space(scene.space.name).peak for current in pair)
    view = replace(scene.view, space=scene.space.name, colour=scene.colouring.scheme)

    def half(side: str, current: CurrentPlan) -> Component:
        drawn = memory_map(Scene(current, view, scene.focus, scene.zoom, least_top=top), beside="chart")
        picker = slot(f"{side}-choice", select(side.title(), side, options, current.plan.strategy))
        return html.Div([picker, chart(f"{side}-map", f"The {side} plan", drawn)])

    halves = html.Div(list(map(half, _SIDES, pair)), className="halves")
    about = "Zoom or select in either, and the other follows."
    return card("Side by side", halves, slot("moved", _moved_listing(scene, *pair)), about=about)


def _pair(current: CurrentPlan, page: Page, plans: Mapping[str, CurrentPlan]) -> tuple[CurrentPlan, CurrentPlan]:
    """The two plans that the page names. By default the current one, and the smallest that differs from it in size."""
    left = plans.get(page.left, current)
    rival = min(plans.values(), key=lambda other: (other is left, other.plan.peak == left.plan.peak, other.plan.peak))
    return left, plans.get(page.right, rival)


@lru_cache(maxsize=2)  # the grid asks again for each block of rows
def _all_moved(left: Plan, right: Plan) -> pd.DataFrame:
    return moved_table(left, right)


def moved(scene: Scene, left: CurrentPlan, right: CurrentPlan) -> pd.DataFrame:
    """The buffers that pass the filters, and lie in the chosen space in either plan."""
    rows = _all_moved(left.plan, right.plan)
    rows = rows[rows[["space_a", "space_b"]].eq(scene.space.name).any(axis=1) & scene.excerpt.passing(rows)]
    return rows.drop(columns=["space_a", "space_b"]) if rows["shift"].notna().all() else rows


def _moved_listing(scene: Scene, left: CurrentPlan, right: CurrentPlan) -> list[Component]:
    rows, names = moved(scene, left, right), {"a": left.plan.strategy, "b": right.plan.strategy}
    if rows.empty:
        return [empty("Every buffer has the same address in both.")]
    titles = {
        f"{column}_{side}": f"{column.title()} by {name}"
        for column in ("offset", "space")
        for side, name in names.items()
    }
    titles |= {"size": "Padded size" if scene.space.is_padded else "Size", "shift": "Moved by"}
    listing = grid(scene, "moved-grid", f"moved/{left.id}/{right.id}", rows, titles, most_rows=8)
    return [html.H3(f"What moved: {counted(len(rows), 'buffer')}"), listing]
