"""One HTML file that explains a plan and opens offline. It is built from the dashboard's own views."""

import html as markup
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files

import pandas as pd
from dash import dcc, html
from dash.development.base_component import Component
from plotly.io import to_html
from plotly.offline import get_plotlyjs

from engine import Difference, Plan, SharedPlan
from engine.facade import plans_by_library
from workbench.dashboard.charts.curve import usage_curve
from workbench.dashboard.charts.gantt import gantt
from workbench.dashboard.charts.heatmap import heatmap, lesson
from workbench.dashboard.charts.memory_map import memory_map
from workbench.dashboard.charts.tradeoffs import tradeoffs
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.comparison import Row
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.query import View
from workbench.dashboard.session.request import options_query, sizes_query
from workbench.dashboard.session.tables import TABLES
from workbench.dashboard.views import (
    blocks,
    budget,
    code,
    explore,
    fit,
    headline,
    others,
    ram,
    safety,
    shrink,
    strategies,
    sweep,
    ways,
    why,
)
from workbench.dashboard.views.grid import cell_text, column_title
from workbench.dashboard.views.shrunk import before_and_after, costs, origin_card
from workbench.dashboard.views.table import informative, size_titles
from workbench.dashboard.views.widgets import Child, card, chart, facts, table
from workbench.present.options import OPTIONS
from workbench.present.wording import counted

_STYLE_SHEETS = ("base.css", "controls.css", "tables.css", "views.css", "ram.css", "compare.css", "messages.css")
_MAX_ROWS = 500
_MAX_SPACES = 8
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"


def html_report(plan: Plan | CurrentPlan, compared: Sequence[Row] = ()) -> str:
    """`compared` has this plan and those to compare it with."""
    current = plan if isinstance(plan, CurrentPlan) else CurrentPlan.of(plan)
    title, body = markup.escape(current.plan.model.name), render(_body(current, compared))
    style = "".join(files("memplan_assets").joinpath(name).read_text(encoding="utf-8") for name in _STYLE_SHEETS)
    return (
        f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>{title} · memplan</title><style>{style}</style>"
        f'<script>{get_plotlyjs()}</script></head><body class="report">{body}</body></html>\n'
    )


def _body(current: CurrentPlan, compared: Sequence[Row]) -> Component:
    plan, index, scene = current.plan, current.index, Scene(current, is_offline=True)
    record = scene.explanation
    shared = current.answers["others"] if isinstance(current.answers.get("others"), SharedPlan) else None
    tables = {name: informative(index, name) for name in index.table_names}
    asked = options_query(plan.options) | sizes_query(plan.model.sizes) | {"strategy": plan.strategy}
    settings = {OPTIONS[key].label if key in OPTIONS else key.partition(".")[2]: text for key, text in asked.items()}
    curve = card("Bytes in use", chart("curve", "Bytes in use at each step", usage_curve(scene)))
    parts: list[Child] = [
        html.H1(f"Memory plan of {plan.model.name}"),
        facts(settings | {"Target": f"{plan.target.name}, aligned to {counted(plan.target.alignment, 'byte')}"}),
        [others.findings(shared), html.H1(f"{plan.model.name} alone")] if shared else None,
        headline.headline(current, bool(shared), strategies.stored_in(compared)),
        budget.recorded_verdict(current),
        ways.ways_card(current.answers["ways"]) if "ways" in current.answers else None,
        card("The code", html.P(verified)) if (verified := code.verification(current)) else None,
        ram.ram_card(current),
        *_further_answers(scene),
        safety.verdict(current),
        safety.fault_list(scene),
        why.reason(scene),
        html.Div([curve, why.split_card(record)], className="with-panel level"),
        why.costs_card(scene),
        _table_card(f"Alive at step {record.step:,}", why.alive_table(scene), why.alive_titles(scene)),
        *(
            part
            for name in index.space_names[:_MAX_SPACES]
            for part in _charts(Scene(current, View(space=name), is_offline=True))
        ),
        strategies.report_card(compared) if len(compared) > 1 else None,
        blocks.blocks_card(scene) if scene.space.blocks else None,
        fit.scaling(current),
        html.Div([fit.not_counted(plan), fit.spaces(plan)], className="halves"),
        *(_table_card(TABLES[name].title, rows, size_titles(rows)) for name, rows in tables.items()),
    ]
    return html.Main(parts, className="stack")


def _further_answers(scene: Scene) -> Iterator[Child]:
    """The kernel libraries, and the answers of the searches that the user has run on this plan."""
    current, plan, answers = scene.current, scene.plan, scene.current.answers
    is_own = not (plan.is_from_elsewhere or current.shrinkage)
    if len(plan.runtime.libraries) > 1 and is_own and "libraries" not in answers:
        made = {each.ram.kernels: each for each in plans_by_library(plan.model, plan.options)}
        answers["libraries"] = made | {plan.ram.kernels: plan}
    if "libraries" in answers:
        yield card("With each kernel library", ram.libraries_table(plan, answers["libraries"]))
    if "sweep" in answers:
        yield card(f"Memory against {answers['sweep'].dim}", *sweep.findings(scene, answers["sweep"]))
    if "shrunk" in answers:
        shrunk, choices, original = answers["shrunk"]
        before = original.plan.ram.total
        curve = chart("tradeoffs", "RAM against extra work", tradeoffs(scene, choices, shrunk.choice, before))
        yield shrink.summary(shrunk.choice, before, min(choice.ram for choice in choices.values()))
        yield card("Shrinking", curve, costs(shrunk), *before_and_after(scene, original, shrunk.choice))
    elif current.shrinkage:
        yield origin_card(scene, current.shrinkage)
    if isinstance(answers.get("others"), Difference):
        yield others.findings(answers["others"])


def _charts(scene: Scene) -> list[Component]:
    if scene.space.is_laid_out:
        return []  # nothing in it is ever reused
    where = f" of {scene.space.name}" if len(scene.index.space_names) > 1 else ""
    legend = html.Div(explore.legend(scene), className="legend")
    return [
        card(f"Memory map{where}", chart("map", "Buffers by step and address", memory_map(scene, "nothing")), legend),
        card(f"Lifetimes{where}", chart("gantt", "The life of each buffer", gantt(scene))),
        card(
            f"Reuse{where}",
            chart("heatmap", "How full each block is over time", heatmap(scene)),
            about=lesson(scene),
            tools=explore.heat_legend(),
        ),
    ]


def _table_card(title: str, frame: pd.DataFrame, titles: Mapping[str, str]) -> Component:
    header = [titles.get(name) or column_title(name) for name in frame.columns]
    records = frame.head(_MAX_ROWS).to_dict("records")
    rows = [[cell_text(str(name), value) for name, value in record.items()] for record in records]
    numbers = [place for place, name in enumerate(frame.columns) if pd.api.types.is_numeric_dtype(frame[name])]
    about = f"The first {_MAX_ROWS} of {len(frame):,} rows; the CSV has them all." if len(frame) > _MAX_ROWS else None
    return card(title, table(header, rows, numbers), about=about)


def render(part: Child) -> str:
    """Dash components as static HTML. All text is escaped, and buttons lose their function."""
    if isinstance(part, list | tuple):
        return "".join(map(render, part))
    if isinstance(part, dcc.Graph):
        props = part.to_plotly_json()["props"]
        return to_html(
            props["figure"],
            props["config"] | {"doubleClick": "autosize"},
            include_plotlyjs=False,
            full_html=False,
            validate=False,
        )
    if not isinstance(part, Component):
        return "" if part is None else markup.escape(str(part))
    props = part.to_plotly_json()["props"]
    tag = "span" if isinstance(part, html.Button) else type(part).__name__.lower()
    style = ";".join(f"{re.sub('[A-Z]', _hyphenated, name)}:{value}" for name, value in props.get("style", {}).items())
    attributes = {"class": props.get("className"), "title": props.get("title"), "style": style}
    written = "".join(f' {name}="{markup.escape(value)}"' for name, value in attributes.items() if value)
    return f"<{tag}{written}>{render(props.get('children'))}</{tag}>"


def _hyphenated(capital: re.Match[str]) -> str:
    return "-" + capital[0].lower()
