"""What all charts share: the frame, the axes, the marks, and names made safe for plotly."""

import html
import math
from typing import Any

from engine.facade import format_size
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.scene.theme import FONT, Theme
from workbench.dashboard.session.query import Span
from workbench.present.wording import round_size

Spec = dict[str, Any]

LETTER_WIDTH = 6  # this and all below in pixels
MARGIN = {"l": 72, "r": 36, "t": 8, "b": 26}
_PER_STEP_TICK = 68
# As in assets/base.css: the usual and the widest window, what surrounds a chart, and the panel where there is room.
_LAPTOP, _WIDEST, _AROUND_CHART, _PANEL, _ROOM_FOR_PANEL = 1280, 1800, 78, 332, 1000


def literal(text: str) -> str:
    """Plotly reads a subset of HTML in every label, links included."""
    return html.escape(text, quote=False)


def margin(scene: Scene) -> dict[str, int]:
    """The same in all charts, so that their steps line up, and wide enough for the longest address."""
    return MARGIN | {"l": max(MARGIN["l"], 7 * len(f"{int(scene.all_bytes.high):#x}") + 12)}


def plot_width(scene: Scene, beside: str = "panel") -> int:
    """About how wide a chart's plot is, beside the `panel`, beside another `chart`, or beside `nothing`."""
    window = scene.view.window
    width = min(int(window), _WIDEST) if window.isdecimal() and len(window) < 6 else _LAPTOP
    taken = {"panel": _PANEL, "chart": (width - _AROUND_CHART) // 2, "nothing": 0}[beside] * (width > _ROOM_FOR_PANEL)
    return max(width - taken - _AROUND_CHART - margin(scene)["l"] - MARGIN["r"], 160)


def figure(scene: Scene, height: int, traces: list[Spec], **layout: Any) -> Spec:
    """A plain dictionary, since plotly's own classes take longer to check a figure than a browser to draw it."""
    theme = scene.theme
    frame = {
        "template": {},
        "height": height,
        "margin": margin(scene),
        "paper_bgcolor": theme.surface,
        "plot_bgcolor": theme.surface,
        "font": {"family": FONT, "size": 11, "color": theme.muted},
        "hoverlabel": {
            "bgcolor": theme.surface,
            "bordercolor": theme.muted,
            "font": {"family": FONT, "size": 12, "color": theme.text},
            "align": "left",
        },
        "hovermode": "closest",
        "barmode": "overlay",
        "showlegend": False,
        "modebar": {"orientation": "v", "bgcolor": theme.surface, "color": theme.muted, "activecolor": theme.accent},
        "clickanywhere": True,
    }
    return {"data": traces, "layout": frame | layout}


def axis(theme: Theme, span: Span, whole: Span, **more: Any) -> Spec:
    return {
        "range": list(span),
        "autorangeoptions": {"minallowed": whole.low, "maxallowed": whole.high},
        "gridcolor": theme.grid,
        "zeroline": False,
        "ticks": "",
        "ticklabelstandoff": 6,
    } | more


def step_axis(scene: Scene, span: Span | None = None, beside: str = "panel") -> Spec:
    """Step s takes the stretch from s to s + 1, so its tick stands in the middle."""
    span, most = span or scene.steps, min(max(plot_width(scene, beside) // _PER_STEP_TICK, 3), 11)
    decade = 10 ** max(0, math.floor(math.log10(span.length / most)))
    stride = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor * most >= span.length)
    steps = range(math.ceil((span.low - 0.5) / stride) * stride, math.ceil(span.high), stride)
    texts = [f"{step:,}" if number else f"step {step:,}" for number, step in enumerate(steps)]
    ticks = {"tickvals": [step + 0.5 for step in steps], "ticktext": texts}
    return axis(scene.theme, span, scene.all_steps, showgrid=False, tickangle=0, **ticks)


def byte_axis(theme: Theme, span: Span, whole: Span, ticks: int = 7) -> Spec:
    """Ticks fall on powers of two, and turn to hexadecimal once rounded sizes no longer tell them apart."""
    stride = 2 ** max(0, math.ceil(math.log2(span.length / ticks)))
    values = list(range(math.ceil(span.low / stride) * stride, int(span.high) + 1, stride))
    texts = [f"{value:#x}" if span.high > 64 * stride else round_size(value) for value in values]
    return axis(theme, span, whole, tickvals=values, ticktext=texts)


def level(height: float, text: str, colour: str, theme: Theme, dash: str, side: str) -> tuple[Spec, Spec]:
    """A line across the chart at a number of bytes, and its label."""
    line = {"color": colour, "width": 1.25, "dash": dash}
    shape = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": height, "y1": height, "line": line}
    label = {
        "xref": "paper",
        "x": {"left": 0.01, "center": 0.5, "right": 1}[side],
        "xanchor": side,
        "y": height,
        "yanchor": "bottom",
        "text": text,
        "showarrow": False,
        "font": {"color": colour},
        "bgcolor": theme.surface,
        "borderpad": 0,
        "yshift": 1,
    }
    return shape, label


def budget_level(theme: Theme, budget: int | None, side: str) -> tuple[list[Spec], list[Spec]]:
    """The line of a budget and its label, if there is one."""
    if budget is None:
        return [], []
    line, label = level(budget, f"budget {format_size(budget)}", theme.text, theme, "dash", side)
    return [line], [label]


def levels(scene: Scene, span: Span) -> tuple[list[Spec], list[Spec]]:
    """The lines of the peak and the budget, and their labels."""
    theme, peak, budget = scene.theme, scene.space.peak, scene.budget
    marks, beyond = [], []
    if span.low <= peak <= span.high:
        name = (
            "peak"
            if peak == scene.space.planned_peak
            else "arena"
            if peak == scene.plan.ram.total
            else "computed arena"
        )
        marks.append(level(peak, f"{name} {format_size(peak)}", theme.muted, theme, "dot", "right"))
    if budget:
        text = f"{'the budget leaves' if budget.is_remainder else 'budget'} {format_size(budget.height)}"
        if span.low <= budget.height <= span.high:
            colour = theme.danger if budget.height < peak else theme.text
            marks.append(level(budget.height, text, colour, theme, "dash", "left"))
        elif budget.height > scene.all_bytes.high:
            _, label = level(1, f"↑ {text}", theme.text, theme, "dash", "left")
            beyond.append(label | {"yref": "paper", "yanchor": "middle"})
    return [shape for shape, _ in marks], [*(label for _, label in marks), *beyond]


def cursor(scene: Scene, span: Span | None = None) -> list[Spec]:
    """A band over the step that the user has picked."""
    if scene.cursor is None:
        return []
    is_thin = (span or scene.steps).length > plot_width(scene) / 4
    band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "x0": scene.cursor, "x1": scene.cursor + 1}
    return [band | {"fillcolor": scene.theme.wash, "line": {"color": scene.theme.accent, "width": 1 if is_thin else 0}}]


def outline(steps: Span, heights: Span, colour: str, **more: Any) -> Spec:
    corners = {"x0": steps.low, "x1": steps.high, "y0": heights.low, "y1": heights.high}
    return {"type": "rect", **corners, "line": {"color": colour, "width": 2}} | more


def highlight(steps: Span, heights: Span, theme: Theme) -> list[Spec]:
    """A frame with a halo, which shows on any colour."""
    halo = outline(steps, heights, theme.surface, line={"color": theme.surface, "width": 5})
    return [halo, outline(steps, heights, theme.text)]


def callout(scene: Scene, text: str, x: float, y: float, **more: Any) -> Spec:
    """A label with a background of its own, which can be read wherever it lies."""
    look = {"font": {"color": scene.theme.text}, "bgcolor": scene.theme.surface, "bordercolor": scene.theme.muted}
    return (
        {"name": "selection", "text": literal(text), "x": x, "y": y, "showarrow": False, "borderpad": 2} | look | more
    )


def tooltip(lines: list[str]) -> str:
    first, *rest = map(literal, lines)
    return "<br>".join([f"<b>{first}</b>", *rest])
