"""The time-by-address map: every buffer where it lies, for as long as it lives."""

import textwrap

import numpy as np

from engine import Fault
from engine.facade import Area, Rectangles, exact_size
from workbench.dashboard.charts import base, row_marks
from workbench.dashboard.charts.base import Spec
from workbench.dashboard.charts.boxes import MAX_BARS, Boxes, anchor, bars, inside_labels, picture
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.scene.theme import ON_COLOUR
from workbench.dashboard.session.query import Span
from workbench.present.wording import address_range

MAP_HEIGHT = 360
_MAX_MARKS = 200


def map_boxes(scene: Scene, beside: str = "panel") -> Boxes:
    held = scene.visible
    if len(held.buffer) <= MAX_BARS:  # the largest first, so that it hides none that it overlaps
        held = held.where(np.argsort(held.start - held.stop, kind="stable"))
    return _boxes(scene, held, beside)


def _boxes(scene: Scene, held: Rectangles, beside: str) -> Boxes:
    buffer, *edges = held
    left, right, bottom, top = (edge.astype(float) for edge in edges)
    return Boxes(buffer, left, right, bottom, top, scene.steps, scene.bytes, MAP_HEIGHT, base.plot_width(scene, beside))


def buffer_at(scene: Scene, x: float, y: float) -> int | None:
    return map_boxes(scene).at(x, y)


def memory_map(scene: Scene, beside: str = "panel") -> Spec:
    boxes, theme = map_boxes(scene, beside), scene.theme
    lines, labels = base.levels(scene, scene.bytes)
    faults = {fault: place for fault in scene.plan.faults if (place := scene.space.place_of(fault))}
    drawn = [] if boxes.is_dense else bars(scene, boxes, inside_labels(scene, boxes))
    drawn += row_marks.ring_marks(scene, boxes)
    drawn += row_marks.overwrite_marks(_boxes(scene, row_marks.shared_bytes(scene), beside))
    frames, name = _selection(scene, boxes, beside)
    return base.figure(
        scene,
        MAP_HEIGHT,
        [anchor(boxes), *drawn, *_clean_ranges(scene), *_fault_marks(scene, faults)],
        images=[picture(scene, boxes)] if boxes.is_dense else [],
        xaxis=base.step_axis(scene, beside=beside),
        yaxis=base.byte_axis(theme, scene.bytes, scene.all_bytes),
        shapes=[*base.cursor(scene), *lines, *row_marks.region_marks(scene), *frames],
        annotations=[*name, *labels],
        hoveranywhere=True,
        meta={"chart": "map", "plan": scene.current.id, "x": "steps", "y": "bytes"},
    )


def _selection(scene: Scene, boxes: Boxes, beside: str) -> tuple[list[Spec], list[Spec]]:
    """Its frame, and its name unless the box has that. A tensor that is not all of its buffer gets its own frame."""
    buffer, area = scene.selected, scene.selected_area
    if buffer is None or area is None:
        return [], []
    own, around = boxes.where(boxes.buffer == buffer), []
    if area != scene.space.extent(buffer):
        dotted = {"color": scene.theme.text, "width": 1, "dash": "dot"}
        around = [frame | {"line": dotted} for frame in own.outlines(buffer, scene.theme)[1::2]]
        own = _boxes(scene, scene.in_view(Rectangles(*np.array([[buffer, *area]]).T)), beside)
    frames = [*around, *own.outlines(buffer, scene.theme)]
    is_named = not (boxes.is_dense or around) and any(inside_labels(scene, own))
    if is_named:
        return frames, []
    if not len(own.buffer):
        return frames, _signpost(scene, area)
    left, right = np.clip([own.left.min(), own.right.max()], *own.across)
    bottom, top = np.clip([own.bottom.min(), own.top.max()], *own.up)
    is_left, is_low = left + right < sum(own.across), top < own.up.low + 0.9 * own.up.length
    place = {
        "xanchor": "left" if is_left else "right",
        "yanchor": "bottom" if is_low else "top",
        "yshift": 7 if is_low else -7,
    }
    height = top if is_low or bottom < own.up.low + 0.1 * own.up.length else bottom
    text = scene.short(scene.focus.buffer, 32 if own.width > 400 else 16)
    return frames, [base.callout(scene, text, left if is_left else right, height, **place)]


def _signpost(scene: Scene, area: Area) -> list[Spec]:
    """At the edge beyond which the selection lies."""
    steps, addresses = scene.steps, scene.bytes
    if not 0 <= area.start < area.stop:
        return []
    x = float(np.clip(((area.lower + area.upper) / 2 - steps.low) / steps.length, 0, 1))
    y = float(np.clip(((area.start + area.stop) / 2 - addresses.low) / addresses.length, 0, 1))
    beyond = {
        "↑": area.start >= addresses.high,
        "↓": area.stop <= addresses.low,
        "←": area.upper <= steps.low,
        "→": area.lower >= steps.high,
    }
    arrows = "".join(arrow for arrow, holds in beyond.items() if holds)
    text = f"{arrows} {scene.short(scene.focus.buffer, 24)}"
    return [base.callout(scene, text, x, y, xref="paper", yref="paper")] if arrows else []


def _fault_marks(scene: Scene, faults: dict[Fault, Area]) -> list[Spec]:
    """The place of each fault, and a cross on it, which shows however small the place is."""
    if not faults:
        return []
    lives = [Span(place.lower, place.upper) for place in faults.values()]
    extents = [Span(place.start, place.stop) for place in faults.values()]
    middles = [sum(life) / 2 for life in lives]
    places = {
        "type": "bar",
        "x": middles,
        "width": [life.length for life in lives],
        "base": [extent.low for extent in extents],
        "y": [extent.length for extent in extents],
        "marker": {"color": scene.theme.danger, "opacity": 0.75, "line": {"width": 0}},
        "hoverinfo": "skip",
    }
    cross = {
        "symbol": "x",
        "size": 12,
        "color": scene.theme.danger,
        "line": {"width": 1.5, "color": scene.theme.surface},
    }
    crosses = {
        "type": "scatter",
        "name": "faults",
        "mode": "markers",
        "x": middles,
        "y": [sum(extent) / 2 for extent in extents],
        "marker": cross,
        "hovertext": [base.tooltip([fault.rule, *textwrap.wrap(fault.message, 60)]) for fault in faults],
        "hoverinfo": "text",
    }
    return [places, crosses]


def _clean_ranges(scene: Scene) -> list[Spec]:
    """Hatching over the bytes that a clean node zeroes, at its step."""
    plan = scene.plan
    cleans = [clean for clean in plan.cleans if scene.excerpt.buffer_of(clean.tensor) is not None]
    cleans = [clean for clean in cleans if scene.excerpt.has_step(clean.step) and plan.address(clean.tensor)][
        :_MAX_MARKS
    ]
    starts = [address.offset for clean in cleans if (address := plan.address(clean.tensor))]
    if not cleans:
        return []
    tips = [
        [f"zeroed by {scene.index.step_name(clean.step)}", exact_size(clean.size), address_range(start, clean.size)]
        for clean, start in zip(cleans, starts, strict=True)
    ]
    hatching = {
        "shape": "/",
        "fgcolor": ON_COLOUR,
        "fgopacity": 0.45,
        "size": 6,
        "solidity": 0.2,
        "fillmode": "overlay",
    }
    return [
        {
            "type": "bar",
            "name": "clean ranges",
            "x": [clean.step + 0.5 for clean in cleans],
            "width": 1,
            "base": starts,
            "y": [clean.size for clean in cleans],
            "marker": {"color": "#0000", "line": {"color": ON_COLOUR, "width": 0.5}, "pattern": hatching},
            "hovertext": [base.tooltip(lines) for lines in tips],
            "hoverinfo": "text",
        }
    ]
