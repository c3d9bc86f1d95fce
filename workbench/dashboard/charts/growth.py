"""The memory against a symbolic dimension, in its parts."""

from collections.abc import Mapping

from engine import Sweep
from engine.facade import exact_size
from workbench.dashboard.charts import base
from workbench.dashboard.charts.base import Spec
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.scene.theme import part_colours
from workbench.dashboard.session.query import Span


def _points(scene: Scene, sweep: Sweep) -> dict[int, Mapping[str, int]]:
    """The whole RAM, unless the budget is one for the tensors alone."""
    options = scene.plan.options
    if options.ram is None and options.peak_budget is not None:
        return {value: {"tensors": peak} for value, peak in sweep.points}
    return dict(sweep.ram)


def part_names(scene: Scene, sweep: Sweep) -> list[str]:
    return list(dict.fromkeys(name for parts in _points(scene, sweep).values() for name in parts if parts[name]))


def growth(scene: Scene, sweep: Sweep) -> Spec:
    theme, options, points = scene.theme, scene.plan.options, _points(scene, sweep)
    budget = options.peak_budget if options.ram is None else options.ram
    values, totals = list(points), [sum(parts.values()) for parts in points.values()]
    across, up = Span(0, max(values) * 1.02), Span(0, max(*totals, budget or 1) * 1.1)
    areas = [
        {
            "type": "scatter",
            "x": values,
            "y": [parts.get(name, 0) for parts in points.values()],
            "stackgroup": "ram",
            "mode": "none",
            "fillcolor": colour,
            "hoverinfo": "skip",
        }
        for name, colour in part_colours(part_names(scene, sweep)).items()
    ]
    tips = [
        [
            f"{sweep.dim} = {value:,}",
            exact_size(total),
            *(f"{name} {count:,}" for name, count in parts.items() if count),
        ]
        for (value, parts), total in zip(points.items(), totals, strict=True)
    ]
    tried = {
        "type": "scatter",
        "x": values,
        "y": totals,
        "mode": "markers",
        "marker": {"color": theme.text, "size": [11 if value == sweep.largest else 4 for value in values]},
        "hovertext": list(map(base.tooltip, tips)),
        "hoverinfo": "text",
    }
    shapes, labels = base.budget_level(theme, budget, "left")
    return base.figure(
        scene,
        260,
        [*areas, tried],
        margin=base.MARGIN | {"b": 44},
        xaxis=base.axis(
            theme, across, across, title={"text": base.literal(sweep.dim)}, showgrid=False, fixedrange=True
        ),
        yaxis=base.byte_axis(theme, up, up) | {"fixedrange": True},
        shapes=shapes,
        annotations=labels,
    )
