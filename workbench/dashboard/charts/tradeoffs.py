"""RAM against extra work: a point for each way of shrinking a model."""

from collections.abc import Mapping

from engine.facade import ShrinkChoice, exact_size, format_size
from workbench.dashboard.charts import base
from workbench.dashboard.charts.base import Spec
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.query import Span
from workbench.present.prices import price_of
from workbench.present.wording import counted

_LEAST_WIDTH = 0.01  # of the axis of extra work


def tradeoffs(scene: Scene, by_key: Mapping[str, ShrinkChoice], picked: ShrinkChoice, before: int) -> Spec:
    """A point that needs no less than `before`, the model as it is, is there to compare with, and cannot be picked."""
    choices = by_key.values()
    theme, budget = scene.theme, scene.plan.options.ram
    work, ram = [choice.price for choice in choices], [choice.ram for choice in choices]
    left, right = min(*work, 0), max(*work, _LEAST_WIDTH)
    across = Span(left - 0.03 * (right - left), right + 0.05 * (right - left))
    up = Span(0, max(*ram, min(budget or 0, 2 * max(ram))) * 1.1)
    tips = [
        [
            exact_size(choice.ram),
            price_of(choice),
            f"{format_size(choice.copied)} copied",
            f"{counted(len(choice.regions), 'region')} cut",
        ]
        for choice in choices
    ]
    points = {
        "type": "scatter",
        "x": work,
        "y": ram,
        # What a click changes.
        "customdata": [{"pick": key} if each.ram < before else {} for key, each in by_key.items()],
        "mode": "lines+markers",
        "line": {"color": theme.accent, "width": 1.25, "shape": "hv"},
        "marker": {
            "opacity": 1,
            "color": [theme.surface if choice.fits is False else theme.accent for choice in choices],
            "size": [16 if choice is picked else 9 for choice in choices],
            "line": {"width": 2, "color": [theme.text if choice is picked else theme.accent for choice in choices]},
        },
        "hovertext": list(map(base.tooltip, tips)),
        "hoverinfo": "text",
    }
    shapes, labels = base.budget_level(theme, budget if budget is not None and budget <= up.high else None, "center")
    title = {"text": "extra multiplications" if picked.extra_instructions is None else "extra instructions, estimated"}
    return base.figure(
        scene,
        260,
        [points],
        margin=base.MARGIN | {"b": 44},
        xaxis=base.axis(theme, across, across, title=title, tickformat=".1~%", showgrid=False, fixedrange=True),
        yaxis=base.byte_axis(theme, up, up) | {"fixedrange": True},
        shapes=shapes,
        annotations=[label | {"bgcolor": "#0000"} for label in labels],  # so that it hides no point
        clickanywhere=False,
    )
