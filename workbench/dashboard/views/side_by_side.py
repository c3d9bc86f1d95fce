"""Two plans side by side on linked axes, and what moved between them."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary, ref

import pandas as pd
from dash import html
from dash.development.base_component import Component

from engine import Plan
from engine.facade import format_size
from workbench.dashboard.charts.memory_map import memory_map
from workbench.dashboard.indexes.moved import moved_table
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.comparison import Row, key_in, with_plans
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views.grid import grid
from workbench.dashboard.views.widgets import card, chart, empty, select, slot
from workbench.present.wording import counted, shortened

SIDES = ("left", "right")

_LETTERS = 32
# By the left plan, its last table and the plan on the right. The grid asks again for each block of rows.
_tables: WeakKeyDictionary[Plan, tuple[ref[Plan], pd.DataFrame]] = WeakKeyDictionary()


def chosen_pair(visit: Visit, rows: Sequence[Row]) -> tuple[Row, Row]:
    """The two that the page names. By default the plan shown, and the last that the user added.

    Without such a one it is the stored plan, and else the smallest that differs in size.
    """
    plans = {row.entry.key: (row, current.plan) for row, current in with_plans(rows)}

    def named(key: str) -> tuple[Row, Plan] | None:
        return plans.get(key) or plans.get(key_in({**visit.request, "strategy": key}) if key else "")

    left, plan = named(visit.page.left) or next(each for each in plans.values() if each[0].is_shown)
    others = [each for each in plans.values() if each[0] is not left] or [(left, plan)]
    likely = [each for each in others if each[0].entry.is_added or each[0].entry.kind == "stored"]
    rival = likely[-1] if likely else min(others, key=lambda each: (each[1].peak == plan.peak, each[1].peak))
    return left, (named(visit.page.right) or rival)[0]


def side_by_side(scene: Scene, rows: Sequence[Row], pair: Sequence[Row]) -> Component:
    titles = {row.entry.key: shortened(row.entry.title, _LETTERS) for row in rows}
    peaks = {
        row.entry.key: own.plan.peak or own.index.space(scene.space.name).planned_peak for row, own in with_plans(rows)
    }
    options = {key: f"{titles[key]}: {format_size(peak)}" for key, peak in peaks.items()}
    keys, plans = [row.entry.key for row in pair], [current for _, current in with_plans(pair)]
    top = max(current.index.space(scene.space.name).peak for current in plans)

    def half(side: str, key: str, current: CurrentPlan) -> Component:
        drawn = memory_map(scene_for(scene, current, top), beside="chart")
        picker = slot(f"{side}-choice", select(side.title(), side, options, key))
        return html.Div([picker, chart(f"{side}-map", f"The {side} plan", drawn)])

    halves = html.Div(list(map(half, SIDES, keys, plans)), className="halves")
    listing = _moved_listing(scene, plans, [titles[key] for key in keys])
    return card(
        "Side by side", halves, slot("moved", listing), about="Zoom or select in either, and the other follows."
    )


def scene_for(scene: Scene, current: CurrentPlan, top: int = 0) -> Scene:
    """Another plan under the same filters, selection and zoom."""
    view = replace(scene.view, space=scene.space.name, colour=scene.colouring.scheme)
    return Scene(current, view, scene.focus, scene.zoom, least_top=top)


def _all_moved(left: Plan, right: Plan) -> pd.DataFrame:
    known = _tables.get(left)
    if known is None or known[0]() is not right:
        known = _tables[left] = ref(right), moved_table(left, right)
    return known[1]


def moved(scene: Scene, left: CurrentPlan, right: CurrentPlan) -> pd.DataFrame:
    """The buffers that pass the filters, and lie in the chosen space in either plan."""
    rows = _all_moved(left.plan, right.plan)
    rows = rows[rows[["space_a", "space_b"]].eq(scene.space.name).any(axis=1) & scene.excerpt.passing(rows)]
    return rows.drop(columns=["space_a", "space_b"]) if rows["shift"].notna().all() else rows


def _moved_listing(scene: Scene, plans: Sequence[CurrentPlan], labels: Sequence[str]) -> list[Component]:
    left, right = plans
    rows, names = moved(scene, left, right), dict(zip("ab", labels, strict=True))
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
