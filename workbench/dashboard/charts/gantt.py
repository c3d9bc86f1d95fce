"""The lifetime chart: a row for each buffer in view, by first write or by address, with a lane for each stream."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.facade import Rectangles, format_size
from workbench.dashboard.charts import base, row_marks
from workbench.dashboard.charts.base import LETTER_WIDTH, Spec
from workbench.dashboard.charts.boxes import Boxes, anchor, bars, picture
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.scene.theme import ON_COLOUR
from workbench.dashboard.session.query import Span
from workbench.present.wording import counted

_ROW_HEIGHT, _MOST_HEIGHT = 22, 340
_MOST_HEIGHT_BY_ROWS = 480  # a ring is understood only from its label
_LABEL_HEIGHT, _BESIDE = 14, 8


class Rows(NamedTuple):
    boxes: Boxes  # row r spans the heights from -r - 1 to -r
    lanes: dict[int, Span]  # the heights of each stream
    total: int
    overwritten: Boxes  # those of `boxes` in which an input lives on in the bytes of an output


def gantt_rows(scene: Scene) -> Rows:
    held, space, lasting = scene.visible, scene.space, row_marks.overwritten_inputs(scene)
    if len(lasting.buffer):
        held = Rectangles(*map(np.append, held, lasting))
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
    most = _MOST_HEIGHT_BY_ROWS if scene.index.by_rows.applies else _MOST_HEIGHT
    height = min(_ROW_HEIGHT * max(len(space), 3) + 34, most)
    up = Span(-max(len(buffers), (height - 34) // _ROW_HEIGHT), 0)
    gap = 0.12 if len(buffers) < 100 else 0.0
    left, right, bottom, top = np.array([held.lower, held.upper, gap - row - 1, -gap - row], dtype=float)
    boxes = Boxes(held.buffer, left, right, bottom, top, scene.steps, up, height, base.plot_width(scene))
    return Rows(boxes, lanes, len(buffers), boxes.where(np.arange(len(row)) >= len(scene.visible.buffer)))


def buffer_at(scene: Scene, x: float, y: float) -> int | None:
    return gantt_rows(scene).boxes.at(x, y)


def gantt(scene: Scene) -> Spec:
    boxes, lanes, count, overwritten = gantt_rows(scene)
    theme = scene.theme
    drawn = [] if boxes.is_dense else bars(scene, boxes, [""] * len(boxes.buffer))
    drawn += [*row_marks.ring_marks(scene, boxes), *row_marks.overwrite_marks(overwritten)]
    drawn += [] if boxes.is_dense else _row_labels(scene, boxes)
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
        shapes=[
            *_lane_lines(scene, lanes),
            *base.cursor(scene),
            *row_marks.region_marks(scene),
            *_selected(scene, boxes).outlines(scene.selected, theme),
        ],
        annotations=_selected_label(scene, boxes),
        hoveranywhere=True,
        meta={"chart": "gantt", "plan": scene.current.id, "x": "steps"},
    )


def _lane_lines(scene: Scene, lanes: dict[int, Span]) -> list[Spec]:
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line": {"color": scene.theme.muted, "width": 0.5}}
    return [line | {"y0": heights.high, "y1": heights.high} for heights in list(lanes.values())[1:64]]


def _labelled_rows(scene: Scene, boxes: Boxes) -> dict[int, float]:
    """The height of each buffer that gets a label. Where rows are thinner than text, the largest tensors win."""
    middles = dict(zip(boxes.buffer.tolist(), ((boxes.bottom + boxes.top) / 2).tolist(), strict=True))
    line, space, rings = _LABEL_HEIGHT * boxes.pixel[1], scene.space, scene.index.by_rows.rings

    def rank(buffer: int) -> tuple[bool, bool, int]:
        ring = rings.get(space.ids[buffer])
        return buffer != scene.selected, not ring, -(ring.whole_size if ring else space.size[buffer])

    chosen: dict[int, float] = {}
    for buffer in sorted(middles, key=rank):
        apart = line if line <= 1 or space.ids[buffer] in rings else 1.6 * line
        if all(abs(middles[buffer] - other) >= apart for other in chosen.values()):
            chosen[buffer] = middles[buffer]
    return {buffer: height for buffer, height in chosen.items() if buffer != scene.selected}  # it has its own


def _wordings(scene: Scene, buffer: int, name: str | None = None) -> list[str]:
    """Name, size and offset, and then less of them. With `name` they are of that tensor, not of its buffer."""
    space, own = scene.space, name or scene.excerpt.name_of(buffer)
    size, offset = int(space.stored[buffer]), int(space.offset[buffer])
    if name and len(space.tensors[buffer]) > 1:
        area = scene.index.area_of(name)
        size, offset = area.stop - area.start, area.start
    long, short = (scene.short(name, letters) if name else scene.title(buffer, letters) for letters in (32, 16))
    amount = format_size(size)
    if ring := scene.index.by_rows.rings.get(own):
        whole = f"ring: {ring.share}, {amount} of {format_size(ring.whole_size)}"
        return [f"{long} · {whole}, at {offset:#x}", f"{short} · {whole}", f"{short} · {ring.share}", ring.share]
    plain = [f"{long} · {amount} at {offset:#x}", f"{short} · {amount} at {offset:#x}", f"{short} · {amount}", short]
    if own in scene.index.notes and own not in scene.index.owners:
        return [f"{text} · {scene.index.notes[own]}" for text in plain[:2]] + plain
    return plain


def _selected(scene: Scene, boxes: Boxes) -> Boxes:
    """The selection's row. A tensor that shares its buffer takes only its own steps of it."""
    own, area = boxes.where(boxes.buffer == scene.selected), scene.selected_area
    if area is None:
        return own
    own = replace(own, left=own.left.clip(min=area.lower), right=own.right.clip(max=area.upper))
    return own.where(own.left < own.right)


def _selected_label(scene: Scene, boxes: Boxes) -> list[Spec]:
    """However thin its row is, and however little room there is beside its bar."""
    own = _selected(scene, boxes)
    if scene.selected is None or not len(own.buffer):
        return []
    wide, wordings = boxes.pixel[0], _wordings(scene, scene.selected, scene.focus.buffer)
    first, last = np.clip([own.left.min(), own.right.max()], *boxes.across)
    places = [
        (boxes.across.high - last, last, {"xanchor": "left", "xshift": _BESIDE}),
        (first - boxes.across.low, first, {"xanchor": "right", "xshift": -_BESIDE}),
        (boxes.across.high - first, first, {"xanchor": "left", "xshift": _BESIDE}),
    ]
    fitting = (
        (text, x, place)
        for text in wordings
        for room, x, place in places
        if room >= (len(text) * LETTER_WIDTH + 2 * _BESIDE) * wide
    )
    text, x, place = next(fitting, (wordings[-1], boxes.across.low, {"xanchor": "left"}))
    return [base.callout(scene, text, x, float(own.bottom[0] + own.top[0]) / 2, **place)]


class _Label(NamedTuple):
    text: str
    height: float
    x: float
    bar_end: float  # a line leads from there to the label
    position: str
    colour: str


def _label(scene: Scene, boxes: Boxes, buffer: int, height: float) -> _Label | None:
    """After the bar, or before it, or on it, wherever there is room."""
    (wide, high), is_own = boxes.pixel, boxes.buffer == buffer
    beside = np.abs((boxes.bottom + boxes.top) / 2 - height) < _LABEL_HEIGHT * high * 0.7  # what the text could touch
    is_alone = (boxes.buffer[beside] == buffer).all()
    first, last = np.clip([boxes.left[is_own].min(), boxes.right[is_own].max()], *boxes.across)
    lead = 0 if is_alone else 12 * wide
    left, right = boxes.left[beside].min() - lead, boxes.right[beside].max() + lead
    for text in (f" {wording} " for wording in _wordings(scene, buffer)):
        needed = len(text) * LETTER_WIDTH * wide
        if boxes.across.high - right >= needed:
            return _Label(text, height, right, last, "middle right", scene.theme.muted)
        if left - boxes.across.low >= needed:
            return _Label(text, height, left, first, "middle left", scene.theme.muted)
        if is_alone and last - first >= needed:
            return _Label(text, height, first, first, "middle right", ON_COLOUR)
    return None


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
