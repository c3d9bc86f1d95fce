"""What shrinking gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from engine.ir.ends import Ends
from engine.planning.judgement import Judgement, of_a_rewrite
from engine.planning.result import Plan


class CutRegion(NamedTuple):
    """Operators of the original model that now run once for each piece."""

    nodes: tuple[str, ...]
    tensor: str  # the last one's output, which is cut at `bounds`
    axis: int
    axis_name: str  # such as "rows"
    bounds: tuple[int, ...]
    methods: tuple[str, ...]  # phrases, such as "input freed piece by piece"

    @property
    def pieces(self) -> int:
        return len(self.bounds) - 1

    def summary(self) -> dict[str, Any]:
        return {**self._asdict(), "pieces": self.pieces}


class Origin(NamedTuple):
    """The positions `[start, stop)` of an original tensor that a new tensor holds."""

    tensor: str
    axis: int
    start: int
    stop: int


class FileUsage(NamedTuple):
    """What a figure rests on beside the cuts, and what that asks of the user."""

    means: tuple[str, ...] = ()  # phrases, such as "weights beside the file"
    session_options: tuple[str, ...] = ()  # lines of Python that make `options`; none if the defaults will do
    fixes_sizes: bool = False  # the original takes inputs of other sizes, and this file does not
    tied_to: str = ""  # the kind of processor and the release that alone may run the file


class Observation(NamedTuple):
    """What a fresh process took for a file."""

    peak: int
    seconds: float  # the processor time of one run


@dataclass(frozen=True, eq=False)
class ShrinkChoice:
    """One trade-off between RAM and its price. Its figures are those of a planned and checked file."""

    plan: Plan = field(repr=False)  # of that file, which is `plan.model`
    extra_work: float  # the added multiplications, as a fraction of the original's
    copied: int  # the bytes that the added operators copy in one run
    regions: tuple[CutRegion, ...]
    build: Callable[[], "Shrunk"] = field(repr=False)  # compares the file with the original, which takes a moment
    usage: FileUsage = field(default_factory=FileUsage)
    measured: Observation | None = None
    # All that one run takes more, as a fraction of the original's instructions. An estimate; None if there is none.
    extra_instructions: float | None = None
    added_flash: int = 0  # the growth of the files
    new_operators: tuple[str, ...] = ()  # those that the user's build of the runtime must now include
    kernel_flash: int = 0  # about the code of their kernels
    is_bargain: bool = True  # beside the original, it saves enough to be taken without a budget

    @property
    def ram(self) -> int:
        return self.plan.ram.total

    @property
    def price(self) -> float:
        """The extra instructions or, without an estimate of them, the extra work."""
        return self.extra_work if self.extra_instructions is None else self.extra_instructions

    @property
    def is_shrunk(self) -> bool:
        """Whether it is more than the original with a better plan."""
        return bool(self.regions or self.usage.means)

    @property
    def judgement(self) -> Judgement:
        return of_a_rewrite(self.plan.judgement)

    @property
    def fits(self) -> bool | None:
        return self.judgement.fits

    def summary(self) -> dict[str, Any]:
        return {
            "ram": self.ram,
            "extra_work": self.extra_work,
            "extra_instructions": self.extra_instructions,
            "copied": self.copied,
            "added_flash": self.added_flash,
            "kernel_flash": self.kernel_flash,
            "new_operators": list(self.new_operators),
            **self.judgement.summary(),
            "regions": [region.summary() for region in self.regions],
            **self.usage._asdict(),
            "measured": self.measured and self.measured._asdict(),
        }


class ShrinkProgress(NamedTuple):
    """A better trade-off has been found."""

    before: int
    choices: tuple[ShrinkChoice, ...]  # all so far, from the least work to the least RAM
    best: ShrinkChoice  # the one that stopping now would give, or better


@dataclass(frozen=True, eq=False)
class Shrunk:
    """A model with the same results as the original. It never needs more RAM."""

    files: Mapping[str, bytes] = field(repr=False)  # by name: the model, and then any new file of weights that it names
    as_one_file: Callable[[], bytes] = field(repr=False)
    before: int  # the RAM that the file needs as it was given
    choice: ShrinkChoice = field(repr=False)
    choices: tuple[ShrinkChoice, ...] = field(repr=False)  # the others, from the least work to the least RAM
    original: Plan = field(repr=False)  # the best plan without a rewrite
    verified: bool  # both models were run, with equal results
    verification: str  # what was compared, or why nothing was
    origins: Mapping[str, Origin] = field(repr=False)  # by new tensor
    reason: str  # why nothing helps, or what is in the way of the budget; "" if neither is the case
    notes: tuple[str, ...]
    measured_before: Observation | None = None
    ends: Ends | None = None  # how to scale its inputs and outputs, with the option `integer_io`

    @property
    def model_file(self) -> bytes:
        """The first of `files`."""
        return next(iter(self.files.values()))

    @property
    def new_weights(self) -> dict[str, bytes]:
        """The rest of `files`."""
        return dict(list(self.files.items())[1:])

    @cached_property
    def content(self) -> bytes:
        """The model as one file. Where `files` has two, it gives the same results, but needs more than `after`."""
        return self.as_one_file()

    @property
    def plan(self) -> Plan:
        """The plan of the model in `files`, which is `plan.model`."""
        return self.choice.plan

    @property
    def after(self) -> int:
        return self.choice.ram

    @property
    def extra_work(self) -> float:
        return self.choice.extra_work

    @property
    def extra_instructions(self) -> float | None:
        return self.choice.extra_instructions

    @property
    def copied(self) -> int:
        return self.choice.copied

    @property
    def added_flash(self) -> int:
        return self.choice.added_flash

    @property
    def new_operators(self) -> tuple[str, ...]:
        return self.choice.new_operators

    @property
    def kernel_flash(self) -> int:
        return self.choice.kernel_flash

    @property
    def regions(self) -> tuple[CutRegion, ...]:
        return self.choice.regions

    @property
    def usage(self) -> FileUsage:
        return self.choice.usage

    @property
    def measured(self) -> Observation | None:
        return self.choice.measured

    @property
    def judgement(self) -> Judgement:
        return self.choice.judgement

    @property
    def fits(self) -> bool | None:
        """None without a budget, and where the model only may fit."""
        return self.choice.fits

    def summary(self) -> dict[str, Any]:
        """The object that the command prints as JSON."""
        return {
            "before": self.before,
            "after": self.after,
            **self.choice.summary(),
            "measured_before": self.measured_before and self.measured_before._asdict(),
            "verified": self.verified,
            "verification": self.verification,
            "peak_before": self.original.peak,
            "peak": self.plan.peak,
            "reason": self.reason,
            "choices": [choice.summary() for choice in self.choices],
            "ram": self.plan.ram.summary(),
            "notes": list(self.notes),
            **({"integer_io": self.ends.summary()} if self.ends else {}),
        }
