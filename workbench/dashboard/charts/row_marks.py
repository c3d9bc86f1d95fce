"""What sets compiled code apart in a chart, whatever the colours: rings, overwritten inputs, and regions."""

import numpy as np

from engine.facade import Rectangles
from workbench.dashboard.charts.base import Spec
from workbench.dashboard.charts.boxes import Boxes
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.scene.theme import ON_COLOUR


def overwritten_inputs(scene: Scene) -> Rectangles:
    """Each such input while it is overwritten. Its own buffer has ended by then, so no other rectangle shows it."""
    rows = []
    for each in scene.index.by_rows.overwrites:
        if (buffer := scene.space.buffer_of(each.input)) is not None and scene.space.offset[buffer] >= 0:
            rows.append((buffer, each.steps.start, each.steps.stop, *scene.space.extent(buffer)[2:]))
    return scene.in_view(Rectangles(*np.array(rows, np.int64).reshape(-1, 5).T))


def shared_bytes(scene: Scene) -> Rectangles:
    """Where an input and its output lie on each other."""
    held, space = overwritten_inputs(scene), scene.space
    outputs = [space.buffer_of(scene.index.overwritten[space.ids[buffer]].output) for buffer in held.buffer]
    start = space.offset[np.array(outputs, np.int64)]
    stop = start + space.size[np.array(outputs, np.int64)]
    held = held._replace(start=np.maximum(held.start, start), stop=np.minimum(held.stop, stop))
    return held.where(held.start < held.stop)


def ring_marks(scene: Scene, boxes: Boxes) -> list[Spec]:
    rings = [buffer for name in scene.index.by_rows.rings if (buffer := scene.space.buffer_of(name)) is not None]
    return patterned(boxes.where(np.isin(boxes.buffer, rings)), "rings", "|", 0.16) if rings else []


def overwrite_marks(boxes: Boxes) -> list[Spec]:
    return patterned(boxes, "overwritten", "\\", 0.35)


def patterned(boxes: Boxes, name: str, shape: str, opacity: float) -> list[Spec]:
    """Faint, so that a label below can still be read."""
    if not len(boxes.buffer) or boxes.is_dense:
        return []
    pattern = {"shape": shape, "fgcolor": ON_COLOUR, "fgopacity": opacity, "size": 8, "solidity": 0.15}
    return [
        {
            "type": "bar",
            "name": name,
            "orientation": "h",
            "base": boxes.left,
            "x": boxes.right - boxes.left,
            "y": (boxes.bottom + boxes.top) / 2,
            "width": boxes.top - boxes.bottom,
            "marker": {"color": "#0000", "line": {"width": 0}, "pattern": pattern | {"fillmode": "overlay"}},
            "hoverinfo": "skip",
        }
    ]


def region_marks(scene: Scene) -> list[Spec]:
    """A line along the axis under the steps that take turns."""
    view, line = scene.steps, {"color": scene.theme.text, "width": 2.5}
    ends = (
        (max(steps.start + 0.1, view.low), min(steps.stop - 0.1, view.high)) for steps in scene.index.by_rows.regions
    )
    place = {"type": "line", "yref": "paper", "ysizemode": "pixel", "yanchor": 0, "y0": -4, "y1": -4, "line": line}
    return [place | {"x0": low, "x1": high} for low, high in ends if low < high]
