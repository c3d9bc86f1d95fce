"""Weighing cuts against the other means of lowering what ONNX Runtime takes.

The computed figure proposes, which costs no process. A measurement then has a veto, since the runtime fuses nodes and
reuses memory in ways of its own.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, takewhile
from typing import NamedTuple

from engine.base.errors import InputError
from engine.planning.result import Plan
from engine.transforms.choosing import standing
from engine.transforms.onnx.files import NO_PATTERN, NO_PREPACKING, FileMaker, recipe_of, settings_of
from engine.transforms.onnx.running import Runner
from engine.transforms.result import ShrinkChoice
from engine.transforms.rewriter import Rewritten

NOISE = 2**19  # two measurements of one file differ by up to about this
SMALL_GAIN = 0.02  # as a share; enough for a means that costs nothing
CLEAR_GAIN = 0.1  # what fixed sizes, a tie to one kind of processor or a loss of speed must bring
NEAR_MISS = 0.05  # as a share; a budget that is missed by less is worth any gain
MOST_SECOND_TRIES = 3  # further cuts that are measured after a near miss
UNMEASURED_GAIN = 2**21  # a figure that is lower by less may well measure higher
SLOWER, TOO_SLOW = 1.5, 2.0  # times as long
LEAST_SECONDS = 1e-3  # a loss of time below this is noise
BARE_SESSION = 11 * 2**20  # about what loading takes for a model with next to nothing in it


class _Variant(NamedTuple):
    draft: int
    file: Rewritten

    @property
    def ram(self) -> int:
        return self.file.plan.ram.total

    @property
    def drawbacks(self) -> tuple[bool, bool, bool]:
        """From the worst to the mildest."""
        usage = self.file.usage
        return usage.fixes_sizes, bool(usage.tied_to), NO_PREPACKING in self.file.plan.options.session


def gains(after: int, before: int, share: float) -> bool:
    return before - after >= max(share * before, NOISE)


def beats(dearer: ShrinkChoice, cheaper: ShrinkChoice) -> bool:
    """Without a budget."""
    new, old = dearer.usage, cheaper.usage
    asks_more = new.fixes_sizes > old.fixes_sizes or bool(new.tied_to) > bool(old.tied_to)
    if not (dearer.measured and cheaper.measured):
        is_sure = cheaper.ram - dearer.ram >= UNMEASURED_GAIN
        return is_sure and gains(dearer.ram, cheaper.ram, CLEAR_GAIN if asks_more else SMALL_GAIN)
    slowdown = (dearer.measured.seconds - LEAST_SECONDS) / max(cheaper.measured.seconds, 1e-9)
    share = CLEAR_GAIN if asks_more or slowdown > SLOWER else SMALL_GAIN
    return slowdown <= TOO_SLOW and gains(dearer.measured.peak, cheaper.measured.peak, share)


class Weigher:
    def __init__(self, maker: FileMaker, runner: Runner, judged: Callable[[Plan], Plan], stop: threading.Event) -> None:
        self._maker, self._runner, self._judged, self._stop = maker, runner, judged, stop
        self.passed_over = ""
        self.unmeasured = ""  # a clause on why nothing was measured

    def weigh(self, drafts: Sequence[Rewritten], *, may_run: bool) -> list[tuple[int, Rewritten]]:
        original = _Variant(0, drafts[0])
        uncut = self._simplest(original, *([self._maker.with_weights_beside()] if self._maker.can_move else []))
        rewrites = [
            _Variant(index, draft)
            for index, draft in enumerate(drafts[1:], 1)
            # The tensors may take more only to spare a kernel's scratch.
            if draft.plan.peak <= original.file.plan.peak or gains(draft.plan.ram.total, uncut.ram, CLEAR_GAIN)
        ]
        cuts = [self._simplest(each) for each in self._shortlist(rewrites, uncut)]
        if rewrites and not cuts:
            least = min(each.ram for each in rewrites)
            self.passed_over = f"Cuts do not pay: they bring {uncut.ram:,} bytes to {least:,} at best."
        variants = [*([uncut] if uncut.file.usage.means else []), *cuts]
        if may_run:
            original, variants = self._tried(original, uncut, cuts, rewrites) or (
                original,
                self._finished(variants, _second_tries(rewrites, cuts)),
            )
        return [(each.draft, each.file) for each in self._ladder(original, variants)]

    def _simplest(self, variant: _Variant, *others: Rewritten) -> _Variant:
        """Of these files, with and without the memory pattern, the first that no other is worth more than."""
        files = (variant.file, *others)
        ways = [variant._replace(file=self._maker.under(file, *each)) for file in files for each in ((), (NO_PATTERN,))]
        least = min(ways, key=lambda each: each.ram)
        return next(each for each in ways if not self._is_worth(least, each, SMALL_GAIN))

    def _shortlist(self, rewrites: Sequence[_Variant], uncut: _Variant) -> list[_Variant]:
        """The cheapest rewrite that gains, the one that a budget asks for, and the smallest."""
        steps = [uncut]
        for each in rewrites:
            if self._is_worth(each, steps[-1], SMALL_GAIN):
                steps.append(each)
        asked_for = min(steps, key=self._standing)
        wanted = (asked_for, steps[-1]) if self._stop.is_set() else (*steps[1:2], asked_for, steps[-1])
        return [each for each in steps[1:] if any(each is other for other in wanted)]

    def _tried(
        self, original: _Variant, uncut: _Variant, cuts: Sequence[_Variant], rewrites: Sequence[_Variant]
    ) -> tuple[_Variant, list[_Variant]] | None:
        """The original and the variants that run, each with its measurement. None if the original has none."""
        was_stopped = self._stop.is_set()
        found = self._runner.measure_original(original.file)
        if isinstance(found, str):
            if self._maker.judges_by_running:
                raise InputError(f"has no result: {found}", option="measure")
            self.unmeasured = found
            return None
        original = original._replace(file=self._maker.observed(original.file, found))
        tried: list[_Variant] = []

        def attempt(variant: _Variant) -> _Variant | None:
            """Ctrl-C during the search still leaves time for the finalists. During these runs, it ends them."""
            if self._stop.is_set() and not was_stopped:
                return None
            file = self._maker.finished(variant.file)
            if (measured := self._runner.measure(file)) is None:
                return None
            tried.append(variant._replace(file=self._maker.observed(file, measured)))
            return tried[-1]

        measured_uncut = (attempt(uncut) if uncut.file.usage.means else None) or original
        measured_cuts = list(filter(None, map(attempt, cuts)))
        if measured_cuts and not any(self._is_better(each, measured_uncut) for each in measured_cuts):
            least = min(map(_need, measured_cuts))
            self.passed_over = (
                f"Cuts do not pay: they measured {least:,} bytes at best, against {_need(measured_uncut):,}."
            )
        tightest = min(rewrites, key=lambda each: each.file.plan.peak, default=None)
        best_cut = measured_cuts[-1] if measured_cuts else tightest
        # Where loading is the peak, it hides what a tighter cut gains until that is dealt with too.
        if best_cut and tightest and _has_smaller_tensors(tightest, best_cut, CLEAR_GAIN):
            best_cut = tightest
        second_cuts = [attempt(each) for each in self._while_near(_second_tries(rewrites, cuts), tried)]
        if best_cut and not (best_cut.file.measured or _has_smaller_tensors(best_cut, measured_uncut, SMALL_GAIN)):
            best_cut = None
        for base in filter(None, (measured_uncut, best_cut)):
            for variant in self._dearer_means(base, measured_uncut):
                attempt(variant)
        for base in self._while_near(filter(None, second_cuts), tried):
            for variant in self._dearer_means(base, measured_uncut):
                attempt(variant)
        return original, tried

    def _while_near(self, further: Iterable[_Variant], tried: Sequence[_Variant]) -> Iterator[_Variant]:
        """For as long as the best of `tried`, which grows meanwhile, narrowly misses a budget."""
        return takewhile(lambda _: tried and self._is_near_miss(min(tried, key=self._standing)), further)

    def _dearer_means(self, base: _Variant, uncut: _Variant) -> Iterator[_Variant]:
        """Those that promise enough. The uncut model's measurement stands in where `base` has none."""
        if self._stop.is_set():
            return
        unpacked = base._replace(file=self._maker.under(base.file, *base.file.plan.options.session, NO_PREPACKING))
        if self._is_worth(unpacked, base._replace(file=self._maker.computed(base.file)), CLEAR_GAIN):
            yield unpacked
        if self._may_gain_ahead_of_time(base if base.file.measured else uncut) and (saved := self._saved(base)):
            yield saved

    def _may_gain_ahead_of_time(self, variant: _Variant) -> bool:
        """It saves only what loading takes beyond one copy of the weights."""
        measured = recipe_of(variant.file).measured
        assert measured
        spare = measured.loading - min(measured.loaded, BARE_SESSION + self._maker.weight_bytes)
        is_promising = gains(measured.peak - spare, measured.peak, CLEAR_GAIN)
        return settings_of(variant.file).optimises and (is_promising or self._standing(variant)[0] > 0)

    def _saved(self, base: _Variant) -> _Variant | None:
        unsaved = self._maker.finished(base.file)
        if saved := self._runner.optimised(unsaved):
            with suppress(InputError):  # the runtime has written an operator of its own that memplan cannot size
                file = self._maker.saved(unsaved, *saved)
                lean = base._replace(file=self._maker.under(file, *file.plan.options.session, NO_PATTERN))
                return lean if self._is_worth(lean, base._replace(file=file), SMALL_GAIN) else base._replace(file=file)
        return None

    def _finished(self, variants: Sequence[_Variant], second_tries: Sequence[_Variant]) -> list[_Variant]:
        finished: list[_Variant] = []
        for each in chain(variants, self._while_near(second_tries, finished)):
            finished.append(each._replace(file=self._maker.finished(each.file)))
        return finished

    def _ladder(self, original: _Variant, variants: Sequence[_Variant]) -> list[_Variant]:
        """From cheap to dear. Each is better than the original, and than all that ask no more of the user."""
        ladder = [original]
        for variant in sorted(variants, key=lambda each: (each.drawbacks, each.draft)):
            milder = [each for each in ladder if all(map(bool.__le__, each.drawbacks, variant.drawbacks))]
            is_new = variant.ram not in [each.ram for each in ladder]
            if is_new and all(self._is_better(variant, each) for each in (original, *milder)):
                ladder.append(variant)
        return ladder

    def _is_better(self, variant: _Variant, other: _Variant) -> bool:
        """By the figure and by the measurement. To meet a budget, or nearly, it is enough not to measure worse."""
        if variant.file.plan.ram.failure or variant.ram >= other.ram:
            return False
        if self._fits_instead(variant, other) or self._is_near_miss(variant):
            # A budget for the tensors asks for a cut even where it is too small to show in a process.
            is_for_tensors = self._judged(variant.file.plan).options.capacity is not None
            return _need(variant) <= _need(other) + (NOISE if is_for_tensors else 0)
        return gains(_need(variant), _need(other), SMALL_GAIN)

    def _is_worth(self, variant: _Variant, other: _Variant, share: float) -> bool:
        return gains(variant.ram, other.ram, share) or self._fits_instead(variant, other)

    def _fits_instead(self, variant: _Variant, other: _Variant) -> bool:
        return not self._standing(variant)[0] and self._standing(variant) < self._standing(other)

    def _is_near_miss(self, variant: _Variant) -> bool:
        return any(0 < each.excess <= NEAR_MISS * each.needed for each in self._judged(variant.file.plan).budgets)

    def _standing(self, variant: _Variant) -> tuple[int, bool]:
        return standing(self._judged(variant.file.plan))


def _second_tries(rewrites: Sequence[_Variant], cuts: Sequence[_Variant]) -> list[_Variant]:
    """Those that gain too little for the shortlist. They count after a near miss, as finishing adds to a draft."""
    if not cuts:
        return []
    steps = [cuts[-1]]
    for each in rewrites:
        if each.ram < steps[-1].ram:
            steps.append(each)
    return steps[1:-1][: MOST_SECOND_TRIES - 1] + steps[1:][-1:]


def _has_smaller_tensors(variant: _Variant, other: _Variant, share: float) -> bool:
    """By that share of all that the other needs."""
    return gains(_need(other) - (other.file.plan.peak - variant.file.plan.peak), _need(other), share)


def _need(variant: _Variant) -> int:
    return variant.file.measured.peak if variant.file.measured else variant.ram
