"""The lifetime chart: a row for each buffer in view, by first write or by address, with a lane for each stream."""

from typing import NamedTuple

import numpy as np

from engine.facade import format_size
from workbench.dashboard.charts import base
from workbench.dashboard.charts.base import LETTER_WIDTH, Spec
from workbench.dashboard.charts.boxes import Boxes, anchor, bars, picture
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.scene.theme import ON_COLOUR
from workbench.dashboard.session.query import Span
from workbench.present.wording import counted

_ROW_HEIGHT, _MOST_HEIGHT = 22, 340
_LABEL_HEIGHT = 14


class Rows(NamedTuple):
    boxes: Boxes  # row r spans the heights from -r - 1 to -r
    lanes: dict[int, Span]  # the heights of each stream
    total: int


def gantt_rows(scene: Scene) -> Rows:
    held, space = scene.visible, scene.space
    buffers, of_rectangle = np.unique(held.buffer, return_inverse=True)
    stream = space.buffers["stream"].fillna(0).to_numpy(int)[buffers]
    offset, lower = space.offset[buffers], space.lower[buffers]
    order = np.lexsort((lower, -offset, stream) if scene.view.rows == "address" else (offset, lower, stream))
    row = np.argsort(order)[of_rectangle]
    streams, firsts, counts = np.unique(stream[order], return_index=True, return_counts=True)
    lanes = {
        int(lane): Span(-first - count, -first) for lane, first, count in zip(streams, firsts, counts, strict=True)
    }

    # The height follows the whole plan, so that zooming does not move the page.
    height = min(_ROW_HEIGHT * max(len(space), 3) + 34, _MOST_HEIGHT)
    up = Span(-max(len(buffers), (height - 34) // _ROW_HEIGHT), 0)
    gap = 0.12 if len(buffers) < 100 else 0.0
    left, right, bottom, top = np.array([held.lower, held.upper, gap - row - 1, -gap - row], dtype=float)
    boxes = Boxes(held.buffer, left, right, bottom, top, scene.steps, up, height, base.plot_width(scene))
    return Rows(boxes, lanes, len(buffers))


def buffer_at(scene: Scene, x: float, y: float) -> int | None:
    return gantt_rows(scene).boxes.at(x, y)


def gantt(scene: Scene) -> Spec:
    boxes, lanes, count = gantt_rows(scene)
    theme = scene.theme
    drawn = [] if boxes.is_dense else [*bars(scene, boxes, [""] * len(boxes.buffer)), *_row_labels(scene, boxes)]
    if len(lanes) > 1 or any(lanes):
        ticks = {sum(heights) / 2: f"stream {stream}" for stream, heights in lanes.items()}
    else:
        ticks = {sum(boxes.up) / 2: counted(count, "buffer").replace(" ", "<br>")}
    return base.figure(
        scene,
        boxes.height,
        [anchor(boxes), *drawn],
        images=[picture(scene, boxes, least_pixels=1)] if boxes.is_dense else [],
        xaxis=base.step_axis(scene),
        yaxis=base.axis(
            theme,
            boxes.up,
            boxes.up,
            tickvals=list(ticks),
            ticktext=list(ticks.values()),
            showgrid=False,
            fixedrange=True,
        ),
        shapes=[*_lane_lines(scene, lanes), *base.cursor(scene), *boxes.outlines(scene.selected, theme)],
        hoveranywhere=True,
        meta={"chart": "gantt", "plan": scene.current.id, "x": "steps"},
    )


def _lane_lines(scene: Scene, lanes: dict[int, Span]) -> list[Spec]:
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line": {"color": scene.theme.muted, "width": 0.5}}
    return [line | {"y0": heights.high, "y1": heights.high} for heights in list(lanes.values())[1:64]]


def _labelled_rows(scene: Scene, boxes: Boxes) -> dict[int, float]:
    """The height of each buffer that gets a label. Where rows are thinner than text, the largest buffers win."""
    middles = dict(zip(boxes.buffer.tolist(), ((boxes.bottom + boxes.top) / 2).tolist(), strict=True))
    line = _LABEL_HEIGHT * boxes.pixel[1]
    apart = line if line <= 1 else 1.6 * line
    chosen: dict[int, float] = {}
    for buffer in sorted(middles, key=lambda buffer: -scene.space.size[buffer]):
        if all(abs(middles[buffer] - other) >= apart for other in chosen.values()):
            chosen[buffer] = middles[buffer]
    return chosen


class _Label(NamedTuple):
    text: str
    height: float
    x: float
    bar_end: float  # a line leads from there to the label
    position: str
    colour: str


def _label(scene: Scene, boxes: Boxes, buffer: int, height: float) -> _Label | None:
    """Name, size and offset: after the bar, or before it, or on it, wherever there is room."""
    space, (wide, high) = scene.space, boxes.pixel
    beside = np.abs((boxes.bottom + boxes.top) / 2 - height) < _LABEL_HEIGHT * high * 0.7  # what the text could touch
    is_alone = (boxes.buffer[beside] == buffer).all()
    first, last = np.clip([space.lower[buffer], space.upper[buffer]], *boxes.across)
    lead = 0 if is_alone else 12 * wide
    left, right = boxes.left[beside].min() - lead, boxes.right[beside].max() + lead
    size, offset = format_size(space.stored[buffer]), space.offset[buffer]
    text = f" {scene.short(scene.excerpt.name_of(buffer), 32)} · {size} at {offset:#x} "
    needed = len(text) * LETTER_WIDTH * wide
    if boxes.across.high - right >= needed:
        return _Label(text, height, right, last, "middle right", scene.theme.muted)
    if left - boxes.across.low >= needed:
        return _Label(text, height, left, first, "middle left", scene.theme.muted)
    return _Label(text, height, first, first, "middle right", ON_COLOUR) if is_alone else None


def _row_labels(scene: Scene, boxes: Boxes) -> list[Spec]:
    rows = _labelled_rows(scene, boxes).items()
    labels = [label for buffer, height in rows if (label := _label(scene, boxes, buffer, height))]
    leaders = {
        "mode": "lines",
        "x": [x for label in labels for x in (label.bar_end, label.x, None)],
        "y": [y for label in labels for y in (label.height, label.height, None)],
        "line": {"color": scene.theme.muted, "width": 0.5},
    }
    texts = {
        "mode": "text",
        "x": [label.x for label in labels],
        "y": [label.height for label in labels],
        "text": [base.literal(label.text) for label in labels],
        "textposition": [label.position for label in labels],
        "textfont": {"color": [label.colour for label in labels]},
        "cliponaxis": False,
    }
    return [trace | {"type": "scatter", "hoverinfo": "skip"} for trace in (leaders, texts)]
