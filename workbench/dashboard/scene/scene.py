"""The current plan as one tab sees it. Filters, selection and zoom are resolved here, once for all views."""

import math
import re
from functools import cached_property
from typing import NamedTuple

from engine.facade import Area, Explanation, Rectangles
from workbench.dashboard.indexes.plan_index import budgeted_spaces
from workbench.dashboard.scene.colours import colouring
from workbench.dashboard.scene.names import buffer_title, drawn_name
from workbench.dashboard.scene.theme import find_theme
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.query import Changes, Focus, Query, Span, View, Zoom, read_record, read_span
from workbench.present.wording import shortened

_HEADROOM = 1.06
_FARTHEST_BUDGET = 2  # times the peak; a line above that would flatten the chart


class BudgetLine(NamedTuple):
    """How high this space may grow."""

    height: int
    is_remainder: bool  # it is what the budget leaves once the rest of the RAM is taken off


class Scene:
    def __init__(
        self,
        current: CurrentPlan,
        view: View | None = None,
        focus: Focus | None = None,
        zoom: Zoom | None = None,
        *,
        least_top: int = 0,
        is_offline: bool = False,
    ) -> None:
        """`least_top` lets two plans share one address axis. An offline scene has no server behind it."""
        self.current, self.plan, self.index, self.is_offline = current, current.plan, current.index, is_offline
        self.view, self.focus, self.zoom = view or View(), focus or Focus(), zoom or Zoom()
        self.theme = find_theme(self.view.theme)
        self.explainer = self.index.explainer(self.view.space, self.view.batch, self.view.subgraph)
        self.excerpt, self.space = self.explainer.excerpt, self.explainer.excerpt.space
        self.colouring = colouring(self.space, self.view.colour)

        top = max(self.space.peak, least_top, 1)
        if self.budget and self.budget.height <= _FARTHEST_BUDGET * top:
            top = max(top, self.budget.height)
        self.all_steps, self.all_bytes = Span(self.space.steps.start, self.space.steps.stop), Span(0, top * _HEADROOM)
        self.steps = read_span(self.zoom.steps, self.all_steps)
        self.bytes = read_span(self.zoom.bytes, self.all_bytes)

    @classmethod
    def of(cls, current: CurrentPlan, query: Query) -> "Scene":
        return cls(current, read_record(View, query), read_record(Focus, query), read_record(Zoom, query))

    @cached_property
    def budget(self) -> BudgetLine | None:
        name, lines = self.space.name, []
        is_counted = name in budgeted_spaces(self.plan) or name == self.index.space_names[0]
        for check in self.plan.budgets:
            if check.option == "ram" and is_counted and self.plan.ram.follows_plan:
                rest = max(check.needed - self.space.peak, 0)
                lines.append(BudgetLine(check.budget - rest, bool(rest)))
            elif check.space == name or (check.option == "capacity" and name in budgeted_spaces(self.plan)):
                lines.append(BudgetLine(check.budget, False))
        return min((line for line in lines if line.height >= 0), default=None)

    @property
    def is_zoomed(self) -> bool:
        return (self.steps, self.bytes) != (self.all_steps, self.all_bytes)

    @property
    def window(self) -> Area:
        """The whole steps and bytes that the zoom touches."""
        (first, last), (start, stop) = self.steps, self.bytes
        return Area(math.floor(first), math.ceil(last), int(start), math.ceil(stop))

    @cached_property
    def visible(self) -> Rectangles:
        return self.in_view(self.excerpt.rectangles)

    def in_view(self, held: Rectangles) -> Rectangles:
        if not self.is_zoomed:
            return held
        in_steps = (held.upper > self.steps.low) & (held.lower < self.steps.high)
        return held.where(in_steps & (held.stop > self.bytes.low) & (held.start < self.bytes.high))

    @cached_property
    def selected(self) -> int | None:
        """The selected buffer, if the filters let it through."""
        return self.excerpt.buffer_of(self.focus.buffer)

    @cached_property
    def selected_area(self) -> Area | None:
        """The selected tensor's own steps and bytes."""
        return None if self.selected is None else self.index.area_of(self.focus.buffer)

    @cached_property
    def cursor(self) -> int | None:
        """The step that the user has picked, or else the first one of the selection."""
        if re.fullmatch("-?[0-9]{1,19}", self.focus.step):
            return self.excerpt.nearest_step(int(self.focus.step))
        if self.selected is None or self.selected_area is None:
            return None
        return self.excerpt.step_in_life(self.selected, self.selected_area.lower)

    @property
    def step(self) -> int:
        """The step that the panels explain."""
        return self.explainer.peak_step if self.cursor is None else self.cursor

    @property
    def explanation(self) -> Explanation:
        return self.explainer.at(self.step)

    def short(self, name: str, letters: int) -> str:
        """A tensor's or node's name in that many letters at most, unlike every other."""
        return drawn_name(self.index, name, letters)

    def title(self, buffer: int, letters: int) -> str:
        """A buffer's name, which says so if it stands for several tensors."""
        return buffer_title(self.index, self.excerpt, buffer, letters)

    def origin_of(self, name: str) -> str:
        """Which part of which original tensor this is, in a shrunk model."""
        origin = self.index.origins.get(name)
        if not origin:
            return ""
        return f"{origin.start:,} to {origin.stop - 1:,} along axis {origin.axis} of {shortened(origin.tensor, 48)}"

    def select(self, name: str, step: int | None = None) -> Changes:
        """The changes that select a tensor or buffer and bring it into view, lifting any filter that hides it."""
        changes: Changes = {"buffer": name, "step": None if step is None else str(step)}
        space = self.space.name if self.space.buffer_of(name) is not None else self.index.space_of(name)
        if space is None:
            return changes
        if not self.index.explainer(space, *self.excerpt.filter).excerpt.shows(name):
            changes |= {"batch": None, "subgraph": None}
        if space != self.space.name:
            return changes | {"space": space, "steps": None, "bytes": None}
        return changes | self._bringing_into_view(self.index.area_of(name)) if self.is_zoomed else changes

    def following(self) -> Changes:
        """The changes that bring the selection back into view, as after a new plan has moved it. Often none."""
        name = self.focus.buffer
        if not name or self.index.space_of(name) is None:
            return {}
        changes = self.select(name)
        del changes["buffer"], changes["step"]
        return changes

    def _bringing_into_view(self, area: Area) -> Changes:
        """The zoom stays as close as it is, and moves only along an axis on which it misses the area."""
        axes = {"steps": (self.steps, self.all_steps, Span(area.lower, area.upper))}
        if area.start >= 0:
            axes["bytes"] = self.bytes, self.all_bytes, Span(area.start, max(area.stop, area.start + 1))
        changes: Changes = {}
        for key, (view, whole, wanted) in axes.items():
            seen = min(view.high, wanted.high) - max(view.low, wanted.low)
            if seen < min(view.length, wanted.length) / 2:
                centred = view.moved(sum(wanted) / 2 - sum(view) / 2)
                changes[key] = centred.widened(max(1, 1.5 * wanted.length / view.length)).text(whole)
        return changes

    def go_to(self, step: int) -> Changes:
        """The changes that put the cursor on a step and keep it in view, lifting any filter that hides it."""
        changes: Changes = {"step": str(step)}
        if not self.excerpt.has_step(step):
            changes |= {"batch": None, "subgraph": None}
        if self.steps.low <= step and step + 1 <= self.steps.high:
            return changes
        centred = self.steps.moved(step + 0.5 - self.steps.low - self.steps.length / 2)
        return changes | {"steps": centred.text(self.all_steps)}

    def framing(self, buffer: int) -> Changes:
        """The zoom that shows a buffer among its neighbours. Addresses are zoomed only if it is too thin to see."""
        lower, upper, start, stop = self.space.extent(buffer)
        life, extent = Span(lower, upper), Span(start, max(stop, start + 1))
        is_thin = extent.length < self.all_bytes.length / 50 and start >= 0
        return {
            "steps": life.widened(max(2, 16 / life.length)).text(self.all_steps),
            "bytes": extent.widened(12).text(self.all_bytes) if is_thin else None,
        }
