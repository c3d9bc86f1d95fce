"""The three ways in which a model can run, what each costs, and which of them to take."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from engine.analysis.compiling import core_of
from engine.formats.table import FORMATS
from engine.ir.model import Model
from engine.planning.judgement import Judgement, of_a_rewrite
from engine.planning.result import Plan
from engine.runtimes.runtime import Footprint
from engine.runtimes.table import COMPILED, RUNTIMES
from engine.transforms.table import REWRITERS, can_shrink

if TYPE_CHECKING:
    from engine.transforms.result import ShrinkChoice

MOST_UNASKED_STEPS = 1000  # a longer model may take minutes to shrink or to schedule
MOST_UNASKED_BYTES = 24 * 2**20  # and a larger one, to compare in a microcontroller's interpreter


class Way(StrEnum):
    """From the least change to the user's firmware to the greatest."""

    AS_IT_IS = "as it is"
    SHRUNK = "shrunk"
    COMPILED = "compiled"


class Costs(NamedTuple):
    """Beside RAM, on a microcontroller."""

    flash: int
    estimated_flash: int  # the part of it that is an estimate
    lacks_interpreter: bool  # the code of the interpreter and its kernels comes on top; its size is not known
    instructions: int | None  # an estimate for one run; None where there is no sound one
    core: str  # on which they are counted

    def summary(self) -> dict[str, Any]:
        return {"flash": self.flash, "instructions": self.instructions, "core": self.core}


@dataclass(frozen=True, eq=False)
class Offer:
    """One way, planned and checked. For a shrunk model, `plan` is of the file in `choice`."""

    plan: Plan
    choice: "ShrinkChoice | None" = None

    @property
    def way(self) -> Way:
        if self.choice:
            return Way.SHRUNK
        return Way.COMPILED if self.plan.runtime.makes_schedule else Way.AS_IT_IS

    @property
    def judgement(self) -> Judgement:
        return of_a_rewrite(self.plan.judgement) if self.choice else self.plan.judgement

    @property
    def ram(self) -> Footprint:
        """The figure that is judged."""
        return (self.plan.as_it_is or self.plan).ram

    @cached_property
    def costs(self) -> Costs | None:
        """None unless it runs on a microcontroller."""
        costs = _costs(self.plan)
        if costs and self.choice:
            kernels = self.choice.kernel_flash
            return costs._replace(flash=costs.flash + kernels, estimated_flash=kernels)
        return costs


def _costs(plan: Plan) -> Costs | None:
    if plan.ram.failure:
        return None
    if plan.runtime.makes_schedule:
        from engine.codegen.subject import Subject

        code = Subject(plan, "model")
        flash = code.flash
        return Costs(flash.total, flash.code, False, sum(code.instructions), code.runtime.kernel_set.core)
    if not plan.ram.is_one_array:
        return None
    return Costs(len(plan.model.source.content), 0, True, plan.runtime.instructions(), core_of(plan.ram.kernels))


def obstacle(way: Way, model: Model) -> str:
    """A few words on why no model of its kind can run that way; empty if it may."""
    if way is Way.AS_IT_IS:
        return ""
    if way is Way.SHRUNK and not can_shrink(model):
        return f"Only {' and '.join(f'{FORMATS[name].title}s' for name in REWRITERS)} can be shrunk."
    if way is Way.COMPILED and model.format != RUNTIMES[COMPILED].format:
        return f"Only {FORMATS[RUNTIMES[COMPILED].format].title}s can be compiled."
    if model.overlaps_on_purpose:
        return "It is already compiled for an NPU, which fixes its addresses."
    return ""


def is_long_work(way: Way, plan: Plan) -> bool:
    """Whether that way should be tried only when the user asks. `plan` is of the model as it is."""
    if plan.program is not None and len(plan.program.steps) > MOST_UNASKED_STEPS:
        return True
    is_large = max(plan.ram.total, len(plan.model.source.content)) > MOST_UNASKED_BYTES
    return way is Way.SHRUNK and plan.ram.is_one_array and is_large


def recommended(offers: Iterable[Offer], undecided: Collection[Way] = ()) -> Offer | None:
    """The least change that is sure to fit, or else the least that may. Without a budget, the least that runs.

    There is none yet while one of the `undecided` ways could still come first.
    """
    order = list(Way)
    passing = [each for each in offers if each.judgement.passed is not False]
    best = min(passing, key=lambda each: (not each.judgement.passed, order.index(each.way)), default=None)
    if best is None:
        return None
    rivals = order[: order.index(best.way)] if best.judgement.passed else order
    return None if any(way in undecided for way in rivals) else best
