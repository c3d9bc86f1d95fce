"""What shrinking asks of a file format. A format implements `Rewriter`, and has a line in `table.py`."""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from engine.base.errors import InputError
from engine.ir.model import Model
from engine.ops.reach import Extent
from engine.planning.option_parts import Budgets
from engine.planning.options import Options
from engine.planning.result import Plan
from engine.transforms.actions import Action, ActionKind, Piece, uncut, whole_action
from engine.transforms.dataflow import NO_TENSOR, Cost, Dataflow, Part, Passage
from engine.transforms.result import FileUsage, Observation, ShrinkChoice

UserInputs = str | os.PathLike[str] | Mapping[str, Any]  # a .npz file, or an array for each of the model's inputs


class Methods(NamedTuple):
    """The ways to save memory that the search may use. The benchmark turns them off to measure each."""

    uneven: bool = True  # each piece is as long as fits, instead of all equally long
    other_axes: bool = True  # any axis may be cut, not only the outermost
    trimming: bool = True  # a region's input is freed piece by piece
    carrying: bool = True  # a halo is kept for the next piece instead of computed again
    own_padding: bool = True  # the format may avoid padded copies
    filling: bool = True  # pieces are written into a region's output one by one, where joining them would not fit
    every_release: bool = False  # it lowers the largest need of the runtime's known releases, and not the newest's


class Rewritten(NamedTuple):
    """A model file, ready to ship."""

    content: bytes
    plan: Plan  # of exactly these bytes; `plan.ram.total` is the figure that the user gets
    pieces: Mapping[str, Piece] = {}  # by the name of each tensor that is a piece of an original one
    new_operators: tuple[str, ...] = ()  # those that the user's build of the runtime must now include
    kernel_flash: int = 0  # about the code of their kernels
    extra_instructions: float | None = None  # an estimate, as a fraction of the original's
    notes: tuple[str, ...] = ()
    recipe: object = None  # whatever the format wants to know when it compares this model
    weights: Mapping[str, bytes] = {}  # new files that `content` names
    usage: FileUsage = FileUsage()
    measured: Observation | None = None


class Comparison(NamedTuple):
    """What running both models showed."""

    is_equal: bool | None  # None if they could not be run
    message: str  # a sentence on what was compared, what differed, or why nothing ran


def largest_need(plan: Plan) -> int:
    """The RAM in whichever of the releases that can run the model needs most."""
    return max([plan.ram.total, *(each.total for each in plan.ram.releases if not each.failure)])


class Rewriter(ABC):
    """One model in one format."""

    flow: Dataflow  # set by the subclass; it may simplify the model first, such as by folding shape arithmetic
    is_simplified = False  # `flow` may need less than the original even with no cut
    as_given: int | None = None  # the RAM of the file as it came, where the plan of `original` no longer shows it
    passed_over = ""  # sentences on what `weigh` did not offer
    objection = ""  # a sentence on why this model must not be rewritten at all
    lacking = ""  # a sentence on what the operators that it may use cannot do

    can_join = True
    can_fill = False  # it has the actions `spread` and `fill`
    fills_by_adding = False  # each share is spread, and not only the first; otherwise `fill` works in place
    takes_offsets = False  # its runtime follows a plan, and the user asks for no particular one
    styles = 1  # in how many ways `part` can treat a halo; the search tries each for a whole region
    finalists = 2  # a plan may miss the search's estimate, so this many of the best proposals are planned
    trade_offs = 5  # planned to show the range, beside the smallest with and without extra work
    effort_between_reports = 0  # of the search, before it plans another proposal on its way
    most_joined = 1000  # the inputs of one concatenation
    most_pieces = 64  # in one region
    longest_region = 32  # operations

    def __init__(self, model: Model, options: Options, methods: Methods, stop: threading.Event) -> None:
        self.model = model
        self.options = options
        self.methods = methods  # a subclass may turn off those that do not suit its format
        self.stop = stop  # once it is set, every method still gives a checked result, as soon as it can
        # The search asks the same questions many times.
        self.passage = cache(self.find_passage)
        self.part = cache(self._part_in_style)
        self._part = cache(self.find_part)
        self._first_alike = cache(self.find_first_alike)
        self.equal_styles = cache(self.find_equal_styles)
        self.copy_cost = cache(self.find_copy_cost)
        self.size = cache(lambda tensor, axis, length: self.flow.size(tensor, axis, length))
        self.uncut = cache(lambda tensor: uncut(self.flow, tensor))
        self.whole_inputs = cache(lambda operation: whole_action(self.flow, operation).inputs)

    @property
    def most_work(self) -> int:
        """The multiplications that may be added."""
        return int(self.options.extra_work * self.flow.work)

    def end_of_search(self) -> float | None:
        """On `time.monotonic`, for a search that starts now; None without a time limit."""
        return self.options.time_limit and time.monotonic() + self.options.time_limit

    @abstractmethod
    def find_passage(self, operation: int, axis: int) -> Passage | None:
        """How `axis` of output 0 passes through the operation; None unless cutting it leaves the results the same."""

    @abstractmethod
    def find_part(self, operation: int, axis: int, extent: Extent, style: int) -> Part:
        """How to compute that extent of the outputs, along an axis that has a passage."""

    def find_equal_styles(self, operation: int, axis: int) -> tuple[int, ...]:
        """For each style, the first that gives the same parts of this operation."""
        return tuple(range(self.styles))

    def find_first_alike(self, operation: int) -> int:
        """An operation that has the same parts, which then are made only once."""
        return operation

    def _part_in_style(self, operation: int, axis: int, start: int, stop: int, style: int) -> Part:
        operation = self._first_alike(operation)
        return self._part(operation, axis, Extent(start, stop), self.equal_styles(operation, axis)[style])

    @abstractmethod
    def find_copy_cost(self, kind: ActionKind, tensor: int) -> Cost:
        """The cost of an action that only copies pieces of this tensor."""

    def axes(self, operation: int) -> list[int]:
        """Those of its first output along which it can be cut."""
        _, _, _, outputs, _, is_barrier = self.flow.operations[operation]
        if is_barrier or not outputs or outputs[0] == NO_TENSOR:
            return []
        shape = self.flow.tensors[outputs[0]].shape
        return [axis for axis, length in enumerate(shape) if length > 1 and self.passage(operation, axis)]

    def grain(self, operation: int, axis: int) -> int:
        """A region that this operation ends is cut only at multiples of this."""
        return 1

    def ending(self, stop: int, axis: int) -> tuple[int, int]:
        """Where a region that could end at `stop`, cut along `axis`, had better end, and its axis there."""
        return stop, axis

    def axis_name(self, tensor: int, axis: int) -> str:
        """A plural for the user, such as "rows"."""
        return f"positions of axis {axis}"

    @abstractmethod
    def original(self) -> Rewritten:
        """The model with no operator changed, and its best plan. A `NotWrittenError` if it cannot run."""

    @abstractmethod
    def write(self, actions: Sequence[Action], offsets: Mapping[Piece, int] | None = None) -> Rewritten:
        """The model that runs these actions in this order. `offsets` suggests a plan, if it `takes_offsets`."""

    def is_gain(self, rewritten: Plan, original: Plan) -> bool:
        """Whether a rewrite may be offered at all."""
        return rewritten.ram.total < original.ram.total

    def judged(self, plan: Plan) -> Plan:
        """Held against the user's budgets, which its search did not see."""
        return replace(plan, options=replace(plan.options, **self.options.part(Budgets)))

    def weigh(self, drafts: Sequence[Rewritten], *, may_run: bool) -> list[tuple[int, Rewritten]] | None:
        """What to offer, from cheap to dear, each with the index of its draft. The original is the first of both.

        For a format that has other means beside cuts. None offers the drafts that need less than all cheaper ones.
        """
        return None

    def beats(self, dearer: ShrinkChoice, cheaper: ShrinkChoice) -> bool:
        """Whether it is the better model for a user without a budget."""
        return dearer.ram < cheaper.ram

    def finish(self, rewritten: Rewritten) -> Rewritten:
        """With what only the chosen model needs, and the same figures."""
        return rewritten

    def growth(self, rewritten: Rewritten) -> int:
        """The bytes by which its files are larger than the original's."""
        return len(rewritten.content) - len((self.model.given or self.model).source.content)

    def as_one_file(self, rewritten: Rewritten) -> bytes:
        """With its `weights` inside."""
        return rewritten.content

    def use_inputs(self, inputs: UserInputs) -> None:
        """Run the models on these."""
        raise InputError("is not used for this format, whose models are compared bit for bit", option="inputs")

    def prepare_comparison(self, threads: Executor) -> None:
        """Start whatever can run while the search does."""
        return

    @abstractmethod
    def compare(self, rewritten: Rewritten, ends: Sequence[int]) -> Comparison:
        """Run the original and the rewritten model. `ends` are the tensors that regions join, which both have."""
