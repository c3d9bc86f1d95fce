"""The three ways in which a model can run, what each costs, and which of them to take."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from engine.analysis.compiling import core_of
from engine.formats.table import FORMATS
from engine.ir.model import Model
from engine.planning.judgement import Judgement, of_a_rewrite
from engine.planning.result import Plan
from engine.runtimes.table import COMPILED, RUNTIMES
from engine.transforms.table import REWRITERS, can_shrink

if TYPE_CHECKING:
    from engine.transforms.result import ShrinkChoice

MOST_UNASKED_STEPS = 1000  # a longer model may take minutes to shrink or to schedule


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
    """One way, planned and checked."""

    way: Way
    plan: Plan
    judgement: Judgement
    costs: Costs | None  # None unless it runs on a microcontroller
    choice: "ShrinkChoice | None" = None

    @property
    def ram(self) -> int:
        """The figure that is judged."""
        return (self.plan.as_it_is or self.plan).ram.total

    @classmethod
    def of(cls, plan: Plan) -> "Offer":
        way = Way.COMPILED if plan.runtime.makes_schedule else Way.AS_IT_IS
        return cls(way, plan, plan.judgement, _costs(plan))

    @classmethod
    def of_shrunk(cls, choice: "ShrinkChoice", plan: Plan | None = None) -> "Offer":
        """`plan` is another plan of the shrunk model than the one in its file."""
        plan = plan or choice.plan
        costs, kernels = _costs(plan), choice.kernel_flash
        costs = costs and costs._replace(flash=costs.flash + kernels, estimated_flash=kernels)
        return cls(Way.SHRUNK, plan, of_a_rewrite(plan.judgement), costs, choice)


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


def is_long_work(plan: Plan) -> bool:
    """Whether the other ways should be tried only when the user asks."""
    return plan.program is not None and len(plan.program.steps) > MOST_UNASKED_STEPS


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
