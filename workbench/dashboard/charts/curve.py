"""The usage curve: large, to explain the peak, and small, as the minimap."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.facade import Usage, exact_size
from workbench.dashboard.charts import base
from workbench.dashboard.charts.base import Spec
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.scene.theme import ORANGE
from workbench.dashboard.session.query import Span

MINIMAP_HEIGHT = 52
_MAX_POINTS = 800


def thinned(usage: Usage, span: Span) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The staircase inside a span. Where steps are finer than pixels the highest stands for all, so no peak is lost."""
    first, last = math.floor(span.low), math.ceil(span.high)
    inside = (usage.steps > first) & (usage.steps < last)
    steps, used = np.append(first, usage.steps[inside]), np.append(usage.at(first), usage.used[inside])
    if len(steps) > _MAX_POINTS:
        starts = np.unique(np.searchsorted(steps, np.linspace(first, steps[-1], _MAX_POINTS).astype(np.int64)))
        steps, used = steps[starts], np.maximum.reduceat(used, starts)
    return np.append(steps, last), np.append(used, used[-1])


def step_near(scene: Scene, x: float, span: Span) -> int:
    """The step under a click: where a pixel holds several, the fullest of them."""
    usage, reach = scene.excerpt.usage, span.length / _MAX_POINTS
    near = np.flatnonzero(np.abs(usage.steps - x) <= reach)
    return int(usage.steps[near[usage.used[near].argmax()]]) if reach > 0.5 and len(near) else math.floor(x)


def _area(scene: Scene, span: Span) -> Spec:
    steps, used = thinned(scene.excerpt.usage, span)
    line = {"shape": "hv", "color": scene.theme.accent, "width": 1.25}
    fill = {"fill": "tozeroy", "fillcolor": scene.theme.wash}
    return {"type": "scatter", "x": steps, "y": used, "mode": "lines", "line": line, "hoverinfo": "skip"} | fill


def describe_step(scene: Scene, step: int) -> list[str]:
    """The lines of a step's tooltip."""
    return [
        f"{exact_size(scene.excerpt.usage.at(step))} in use",
        f"step {step:,} {scene.short(scene.index.step_name(step), 48)}",
    ]


def _offline_tooltips(scene: Scene) -> Spec:
    steps, used = (values[:-1] for values in thinned(scene.excerpt.usage, scene.steps))
    fullest = [step_near(scene, step + 0.5, scene.steps) for step in steps.tolist()]
    tips = [base.tooltip(describe_step(scene, step)) for step in fullest]
    return {"type": "scatter", "x": steps + 0.5, "y": used, "mode": "none", "hovertext": tips, "hoverinfo": "text"}


def _peak_mark(scene: Scene, size: int) -> Spec:
    step = scene.explainer.peak_step
    marker = {"color": scene.theme.accent, "size": size, "line": {"color": scene.theme.surface, "width": 1.5}}
    return {
        "type": "scatter",
        "x": [step + 0.5],
        "y": [scene.excerpt.usage.at(step)],
        "marker": marker,
        "hoverinfo": "skip",
    }


def usage_curve(scene: Scene, shaded: Sequence[Span] = (), beside: str = "panel") -> Spec:
    band = {"yref": "paper", "fillcolor": ORANGE, "opacity": 0.18, "line": {"width": 0}, "layer": "below"}
    bands = [base.outline(Span(steps.low + 0.05, steps.high - 0.05), Span(0, 1), ORANGE, **band) for steps in shaded]
    lines, labels = base.levels(scene, scene.all_bytes)
    return base.figure(
        scene,
        260,
        [_area(scene, scene.steps), _peak_mark(scene, 11), *([_offline_tooltips(scene)] if scene.is_offline else [])],
        xaxis=base.step_axis(scene, beside=beside),
        yaxis=base.byte_axis(scene.theme, scene.all_bytes, scene.all_bytes, ticks=6) | {"fixedrange": True},
        margin=base.margin(scene) | {"t": 14},
        shapes=[*bands, *base.cursor(scene), *lines],
        annotations=labels,
        hoveranywhere=not scene.is_offline,
        meta={"chart": "curve", "plan": scene.current.id, "x": "steps"},
    )


def minimap(scene: Scene) -> Spec:
    """All steps, with those out of view dimmed."""
    theme, whole = scene.theme, scene.all_steps
    heights = Span(0, max(int(scene.excerpt.usage.used.max()), 1) * 1.15)
    veil = {"fillcolor": theme.surface, "opacity": 0.7, "line": {"width": 0}}
    window = [
        base.outline(Span(whole.low, scene.steps.low), heights, theme.surface, **veil),
        base.outline(Span(scene.steps.high, whole.high), heights, theme.surface, **veil),
        base.outline(scene.steps, heights, theme.accent, line={"color": theme.accent, "width": 1.5}),
    ]
    label = {"tickvals": [heights.high / 2], "ticktext": ["in use"], "showgrid": False, "fixedrange": True}
    return base.figure(
        scene,
        MINIMAP_HEIGHT,
        [_area(scene, whole), _peak_mark(scene, 8)],
        margin=base.margin(scene) | {"t": 2, "b": 2},
        xaxis=base.step_axis(scene, whole) | {"showticklabels": False},
        yaxis=base.axis(theme, heights, heights, **label),
        shapes=[*(window if scene.steps != whole else []), *base.cursor(scene, whole)],
        hoveranywhere=True,
        meta={"chart": "minimap", "plan": scene.current.id, "x": "steps"},
    )
