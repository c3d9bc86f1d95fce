"""Coloured rectangles: as bars while a browser draws them quickly, and as one picture beyond that."""

import base64
import io
import zlib
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from workbench.dashboard.charts.base import LETTER_WIDTH, MARGIN, Spec, highlight, literal, tooltip
from workbench.dashboard.charts.paint import paint
from workbench.dashboard.charts.tooltips import describe
from workbench.dashboard.scene.names import LENGTHS
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.scene.theme import ON_COLOUR, Theme
from workbench.dashboard.session.cache import Cache
from workbench.dashboard.session.query import Span

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

MAX_BARS = 600
_PICTURE_SCALE = 1.2  # picture pixels per screen pixel
_LINE_HEIGHT, _REACH = 13, 3  # in pixels
_LEAST_LETTERS = 12  # of a shortened name
_FRAME = 10  # the least pixels across the frame of a selection, which leaves the buffer visible inside

_pictures: Cache[str] = Cache(16 * 2**20)  # a new selection or a step back in the history needs no new paint


@dataclass(frozen=True, eq=False)
class Boxes:
    """Rectangles in a chart's own units, with the ranges in view and the chart's size in pixels."""

    buffer: Ints
    left: Floats
    right: Floats
    bottom: Floats
    top: Floats
    across: Span
    up: Span
    height: int
    width: int

    @property
    def is_dense(self) -> bool:
        return len(self.buffer) > MAX_BARS

    @property
    def pixel(self) -> tuple[float, float]:
        """The width and the height of a pixel, in the chart's units."""
        return self.across.length / self.width, self.up.length / (self.height - MARGIN["t"] - MARGIN["b"])

    def where(self, chosen: NDArray[np.bool_]) -> "Boxes":
        columns = ("buffer", "left", "right", "bottom", "top")
        return replace(self, **{name: getattr(self, name)[chosen] for name in columns})

    def at(self, x: float, y: float) -> int | None:
        """The buffer at a point or within a few pixels of it. Of several that overlap there, the thinnest."""
        wide, high = self.pixel
        distance = np.hypot(
            (x - np.clip(x, self.left, self.right)) / wide, (y - np.clip(y, self.bottom, self.top)) / high
        )
        if distance.min(initial=np.inf) > _REACH:
            return None
        nearest = np.flatnonzero(distance == distance.min())
        return int(self.buffer[nearest[np.argmin((self.top - self.bottom)[nearest])]])

    def outlines(self, buffer: int | None, theme: Theme) -> list[Spec]:
        """Frames around a buffer, never too small to be seen."""
        wide, high = self.pixel
        frames = []
        for box in np.flatnonzero(self.buffer == buffer):
            steps, heights = Span(self.left[box], self.right[box]), Span(self.bottom[box], self.top[box])
            frames += highlight(_at_least(steps, _FRAME * wide), _at_least(heights, _FRAME * high), theme)
        return frames


def _at_least(span: Span, length: float) -> Span:
    margin = max(length - span.length, 0) / 2
    return Span(span.low - margin, span.high + margin)


def inside_labels(scene: Scene, boxes: Boxes) -> list[str]:
    """Each box's name, as far as it fits."""
    wide, high = boxes.pixel
    letters = (np.clip(boxes.right, *boxes.across) - np.clip(boxes.left, *boxes.across)) / wide / LETTER_WIDTH - 1
    is_tall = np.clip(boxes.top, *boxes.up) - np.clip(boxes.bottom, *boxes.up) >= _LINE_HEIGHT * high

    return [_label(scene, *box) for box in zip(boxes.buffer.tolist(), (letters * is_tall).tolist(), strict=True)]


def _label(scene: Scene, buffer: int, room: float) -> str:
    """The first that fits of its wordings, from the longest down."""
    if room < 1:
        return ""
    space, index, name = scene.space, scene.index, scene.excerpt.name_of(buffer)
    lengths = [length for length in LENGTHS if _LEAST_LETTERS <= length <= room]
    if buffer >= space.planned_count:
        wordings = [space.kinds[buffer][0]]
    elif name in index.owners:
        wordings = ["rest of input", "rest"] if name in index.rests else ["scratch"]
    elif ring := index.by_rows.rings.get(name):
        whole = index.notes[name]
        wordings = [f"{scene.short(name, length)} · {whole}" for length in lengths if length <= 48] + [whole]
        wordings += [f"ring: {ring.share}", ring.share, f"{ring.room}/{ring.rows}"]
    else:
        whole = index.piece_names.get(name, name)
        others = scene.excerpt.others_in(buffer)
        wordings = [scene.title(buffer, length) for length in lengths[:1]]
        wordings = [*wordings, f"{whole} +{others:,}"] if others else [whole, *wordings]
    return next((wording for wording in wordings if len(wording) <= room), "")


def bars(scene: Scene, boxes: Boxes, labels: list[str]) -> list[Spec]:
    """A trace for each colour. Bars are cut to the view, which keeps their labels in it."""
    left, right = np.clip(boxes.left, *boxes.across), np.clip(boxes.right, *boxes.across)
    bottom, top = np.clip(boxes.bottom, *boxes.up), np.clip(boxes.top, *boxes.up)
    texts = np.array([literal(label) for label in labels], dtype=object)
    wide, high = boxes.pixel
    category = scene.colouring.category[boxes.buffer]
    # A border in the background's colour parts neighbours, but would swallow a thin bar.
    is_thin = ((right - left) < 3 * wide) | ((top - bottom) < 3 * high)
    traces = []
    for number, thin in sorted(set(zip(category.tolist(), is_thin.tolist(), strict=True)), key=lambda pair: pair[::-1]):
        own, colour = (category == number) & (is_thin == thin), scene.colouring.colours[number]
        traces.append(
            {
                "type": "bar",
                "orientation": "h",
                "base": left[own],
                "x": (right - left)[own],
                "y": (bottom + top)[own] / 2,
                "width": (top - bottom)[own],
                "marker": {
                    "color": colour,
                    "opacity": _opacity(scene),
                    "line": {"color": colour if thin else scene.theme.surface, "width": 0.75},
                },
                **_tooltips(scene, boxes.buffer[own]),
                "text": texts[own].tolist(),
                "textposition": "inside" if any(texts[own]) else "none",
                "textangle": 0,
                "constraintext": "none",
                "insidetextanchor": "middle",
                "insidetextfont": {"color": scene.theme.text if scene.plan.faults else ON_COLOUR},
            }
        )
    return traces


def _opacity(scene: Scene) -> float:
    """Buffers step back where there are faults to see."""
    return 0.45 if scene.plan.faults else 1


def _tooltips(scene: Scene, buffers: Ints) -> Spec:
    """A live page asks the server, and shows the answer at the pointer. Plotly would show it at the bar's far end."""
    if not scene.is_offline:
        return {"hoverinfo": "skip"}
    return {"hoverinfo": "text", "hovertext": [tooltip(lines) for lines in describe(scene, buffers.tolist())]}


def picture(scene: Scene, boxes: Boxes, least_pixels: float = 0) -> Spec:
    """The boxes as a layout image. Those smaller than a pixel blend, unless widened to `least_pixels`."""
    key = (scene.current.id, scene.view, boxes.across, scene.bytes, boxes.up, boxes.width, least_pixels)
    return {
        "source": _pictures.get(key) or _pictures.put(key, _png(scene, boxes, least_pixels)),
        "xref": "x",
        "yref": "y",
        "x": boxes.across.low,
        "y": boxes.up.high,
        "sizex": boxes.across.length,
        "sizey": boxes.up.length,
        "sizing": "stretch",
        "layer": "below",
        "opacity": _opacity(scene),
    }


def _png(scene: Scene, boxes: Boxes, least_pixels: float) -> str:
    columns, rows = int(boxes.width * _PICTURE_SCALE), int(boxes.height * _PICTURE_SCALE)
    left, right = ((edge - boxes.across.low) / boxes.across.length * columns for edge in (boxes.left, boxes.right))
    top, bottom = ((boxes.up.high - edge) / boxes.up.length * rows for edge in (boxes.top, boxes.bottom))
    corners = np.stack([left, np.maximum(right, left + least_pixels), top, np.maximum(bottom, top + least_pixels)], 1)
    palette = np.array([ImageColor.getrgb(colour) for colour in scene.colouring.colours], dtype=np.float32)
    pixels = paint(corners, palette[scene.colouring.category[boxes.buffer]], rows, columns)
    png = io.BytesIO()
    Image.fromarray(pixels).save(png, "png", compress_level=1, compress_type=zlib.Z_RLE)
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def anchor(boxes: Boxes) -> Spec:
    """An unseen trace, without which plotly reports no clicks on a chart that holds only a picture."""
    return {"type": "scatter", "x": list(boxes.across), "y": list(boxes.up), "opacity": 0, "hoverinfo": "skip"}
