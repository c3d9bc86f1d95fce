"""What lies under the pointer in a chart."""

import math
from collections.abc import Callable
from typing import Any

from workbench.dashboard.charts import curve, gantt, heatmap, memory_map
from workbench.dashboard.charts.tooltips import describe
from workbench.dashboard.scene.scene import Scene

_BUFFER_AT: dict[str, Callable[[Scene, float, float], int | None]] = {
    "map": memory_map.buffer_at,
    "gantt": gantt.buffer_at,
    "heatmap": heatmap.buffer_at,
}


def pointed_at(scene: Scene, chart: str, x: float, y: float) -> dict[str, Any]:
    """What a click at that point of a chart selects, and the lines of its tooltip."""
    excerpt = scene.excerpt
    if chart not in _BUFFER_AT:
        step = excerpt.nearest_step(curve.step_near(scene, x, scene.all_steps if chart == "minimap" else scene.steps))
        return {"changes": {"buffer": None} | scene.go_to(step), "lines": curve.describe_step(scene, step)}
    buffer = _BUFFER_AT[chart](scene, x, y)
    if buffer is None:
        return {"changes": {"buffer": None, "step": str(excerpt.nearest_step(math.floor(x)))}, "lines": []}
    name, step = excerpt.name_of(buffer), excerpt.step_in_life(buffer, math.floor(x))
    if len(scene.space.tensors[buffer]) > 1:
        names = excerpt.tensors_at(buffer, math.floor(y)) if chart == "map" else []
        name = _nearest(scene, names or excerpt.tensors_of(buffer) or [name], step)
    return {"changes": {"buffer": name, "step": str(step)}, "lines": describe(scene, [buffer])[0]}


def _nearest(scene: Scene, names: list[str], step: int) -> str:
    """Of the tensors of one buffer, the one alive at a step. Of several, the smallest, and then the newest."""

    def rank(name: str) -> tuple[int, int, int]:
        lower, upper, start, stop = scene.index.area_of(name)
        return max(lower - step, step + 1 - upper, 0), stop - start, -lower

    return min(names, key=rank)
