"""The reuse heatmap: how full each block, or each band of addresses, is over time."""

import math

import numpy as np

from workbench.dashboard.charts import base
from workbench.dashboard.charts.base import Spec
from workbench.dashboard.indexes.remembered import remembered
from workbench.dashboard.indexes.reuse import Band, Reuse, reuse_of
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.query import Span
from workbench.present.wording import round_size

_ROW_HEIGHT = 18
_TOOLTIP = (
    "<b>%{z:.0%} full</b> of %{customdata[0]:,} bytes<br>"
    "most buffers that use one byte of this row: %{customdata[1]:,}<extra></extra>"
)
_remembered = remembered(8)(reuse_of)  # a new selection changes nothing in it


def reuse_in(scene: Scene) -> Reuse:
    return _remembered(scene.excerpt, scene.window)


def lesson(scene: Scene) -> str:
    """What the heatmap shows, in a sentence or two."""
    reuse = reuse_in(scene)
    if not reuse.fullness.any():
        return "Nothing is alive here."
    busy = reuse.busy
    hardest, idlest, most_reused = int(busy.argmax()), int(busy.argmin()), int(reuse.sharers.argmax())
    said = [f"{_subject(reuse.bands[hardest])} works hardest, {busy[hardest]:.0%} full on average."]
    if reuse.sharers[most_reused] > 1:
        subject = "It" if most_reused == hardest else _subject(reuse.bands[most_reused])
        said.append(f"{subject} is reused most: {reuse.sharers[most_reused]:,} buffers use the same bytes.")
    else:
        is_whole = not scene.is_zoomed and scene.excerpt.steps is None
        said.insert(0, "No byte is reused." if is_whole else "No byte is reused in this view.")
    if busy[idlest] < busy[hardest] - 0.005:
        said.append(f"{_subject(reuse.bands[idlest])} stands {1 - busy[idlest]:.0%} idle.")
    return " ".join(said)


def _subject(band: Band) -> str:
    if len(band.blocks) != 1:
        return f"The band from {round_size(band.start)}"
    return f"{'Nested block' if band.is_nested else 'Block'} {band.blocks[0]}"


def _row_names(bands: list[Band]) -> list[str]:
    is_far = bands[-1].stop > 64 * (bands[0].stop - bands[0].start)  # rounded sizes would no longer differ

    def name(band: Band) -> str:
        if len(band.blocks) == 1:
            return f"{'nested' if band.is_nested else 'block'} {band.blocks[0]}"
        if band.blocks:
            return f"{len(band.blocks):,} blocks"
        return f"{band.start:#x}" if is_far else round_size(band.start)

    return list(map(name, bands))


def buffer_at(scene: Scene, x: float, y: float) -> int | None:
    bands = reuse_in(scene).bands
    return bands[int(np.clip(y, 0, len(bands) - 1))].largest_tenant(scene.excerpt, math.floor(x))


def heatmap(scene: Scene) -> Spec:
    theme, reuse = scene.theme, reuse_in(scene)
    count = len(reuse.bands)
    rows, middles = Span(0, count), np.arange(count) + 0.5
    figures = [(band.stop - band.start, most) for band, most in zip(reuse.bands, reuse.sharers, strict=True)]
    cells = {
        "type": "heatmap",
        "x": reuse.edges,
        "y": np.arange(count + 1),
        "z": reuse.fullness.round(3),
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[rank / (len(theme.heat) - 1), colour] for rank, colour in enumerate(theme.heat)],
        "showscale": False,
        "ygap": 2,
        "customdata": np.array(figures).repeat(len(reuse.edges) - 1, axis=0).reshape(count, -1, 2),
        "hovertemplate": _TOOLTIP,
    }
    plain = {"showgrid": False, "fixedrange": True, "tickvals": middles}
    means = [f"{busy:.0%}" for busy in reuse.busy]
    return base.figure(
        scene,
        max(count, 3) * _ROW_HEIGHT + 34,
        [cells, {"type": "scatter", "x": [], "y": [], "yaxis": "y2"}],  # an axis shows only if a trace uses it
        xaxis=base.step_axis(scene),
        yaxis=base.axis(theme, rows, rows, ticktext=_row_names(reuse.bands), **plain),
        yaxis2=base.axis(theme, rows, rows, ticktext=means, side="right", overlaying="y", **plain),
        shapes=[*base.cursor(scene), *_selection(scene, reuse.bands)],
        meta={"chart": "heatmap", "plan": scene.current.id, "x": "steps"},
    )


def _selection(scene: Scene, bands: list[Band]) -> list[Spec]:
    area = scene.selected_area
    if area is None:
        return []
    own = scene.excerpt.rectangles.where(scene.excerpt.rectangles.buffer == scene.selected)
    own = own._replace(start=own.start.clip(min=area.start), stop=own.stop.clip(max=area.stop))
    rows = [row for row, band in enumerate(bands) if len(band.contents(scene.space, own).buffer)]
    life = Span(area.lower, area.upper)
    stretches = np.split(np.array(rows), np.flatnonzero(np.diff(rows) > 1) + 1) if rows else []
    return [shape for run in stretches for shape in base.highlight(life, Span(run[0], run[-1] + 1), scene.theme)]
