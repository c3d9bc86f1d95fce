"""Shrinking a model: search for cuts, build and plan the promising ones, choose one, and compare it by running."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

from engine.base.errors import about
from engine.ir.model import Model
from engine.planning.manifests import with_manifest
from engine.planning.options import DEFAULTS, Options
from engine.transforms.actions import tally
from engine.transforms.choosing import MOST_CHOICES, staircase, well_apart, worth_offering
from engine.transforms.contest import Contest
from engine.transforms.cuts import Cut, actions_of
from engine.transforms.integer_io import with_ends_settled
from engine.transforms.offers import Offers
from engine.transforms.polishing import Polisher
from engine.transforms.result import ShrinkChoice, ShrinkProgress, Shrunk
from engine.transforms.rewriter import Methods, UserInputs, largest_need
from engine.transforms.search import COARSE, CutSearch, Proposal
from engine.transforms.table import rewriter_type

ALL_METHODS = Methods()
REPORT_STEP = 0.7  # while the search runs, a proposal is planned once it is this much smaller than the last
MOST_POLISHED_ACTIONS = 400  # that cuts add; of more, a short packing tells too little
POLISHED = 4  # of the polished proposals, this many enter the contest


def shrink(
    model: Model,
    options: Options = DEFAULTS,
    *,
    inputs: UserInputs | None = None,
    stop: threading.Event | None = None,
    on_progress: Callable[[ShrinkProgress], None] | None = None,
) -> Shrunk:
    """The model with the same results that needs the least RAM or, with a budget, the cheapest one that fits it.

    An ONNX model is compared and measured on `inputs`, if given. Setting `stop` ends the search early, with the best
    model so far. A model that cannot run is refused.
    """
    with about(model.name), ThreadPoolExecutor(1) as threads:
        shrinker = Shrinker(model, options, stop, on_progress)
        if inputs is not None:
            shrinker.rewriter.use_inputs(inputs)
        shrinker.explore(threads)
        return shrinker.offers.first_that_agrees()


def smallest_choice(model: Model, options: Options = DEFAULTS, *, stop: threading.Event | None = None) -> ShrinkChoice:
    """The least that `shrink` expects to reach, found sooner: it plans no other trade-off and runs no model."""
    with about(model.name):
        return Shrinker(model, options, stop).smallest()


def _spread(proposals: Sequence[Proposal]) -> list[Proposal]:
    """Neighbours tend to pack alike, so the first few are followed by a sample of the rest."""
    return list(dict.fromkeys([*proposals[:3], *proposals[3::5], *proposals]))


class Shrinker:
    def __init__(
        self,
        model: Model,
        options: Options,
        stop: threading.Event | None = None,
        on_progress: Callable[[ShrinkProgress], None] | None = None,
        methods: Methods = ALL_METHODS,
    ) -> None:
        model, options = with_manifest(model, options)
        model, options = with_ends_settled(model, options)
        self.options, self.on_progress = options, on_progress
        self.stop = stop or threading.Event()
        self.rewriter = rewriter_type(model, options.runtime)(model, options, methods, self.stop)
        original = self.rewriter.original()
        self.search = CutSearch(self.rewriter, self.stop, self.rewriter.end_of_search())
        self.polisher = Polisher(self.search)
        self.contest = Contest(self.search)
        self.proposals: dict[tuple[Cut, ...], Proposal] = {}
        self.planned: dict[tuple[Cut, ...], ShrinkChoice] = {}
        self.offers = Offers(self.search, original)
        self.original = self.offers.choices[0]
        self._reported: tuple[ShrinkChoice, ...] = ()
        self._report()

    @property
    def before(self) -> int:
        return self.offers.before

    def smallest(self) -> ShrinkChoice:
        self._descend(reports=False)
        self.offers.weigh(self._allowed(), may_run=False)
        least, original = min(self.offers.choices, key=lambda each: each.ram), self.offers.choices[0]
        is_priced = least.extra_instructions is not None
        return replace(least, is_bargain=self.rewriter.beats(least, original)) if is_priced else least

    def explore(self, threads: Executor | None = None) -> ShrinkChoice:
        """With `threads`, the models run on another core while the search and the planning go on."""
        if threads:
            self.rewriter.prepare_comparison(threads)
        self._descend(reports=True)
        if threads and self.rewriter.takes_offsets and not self.options.has_budget and self.offers.best.regions:
            self.offers.compare_ahead(self.offers.best, threads)
        for proposal in self._until_stopped(well_apart(self._frontier(), self.rewriter.trade_offs)):
            self._plan(proposal)
        if self.options.has_budget:  # last, so that every choice of a run without a budget is still on offer
            self._aim()
        self.offers.weigh(self._allowed(), may_run=True)
        self.offers = self._for_every_release() or self.offers
        self._report()
        return self.offers.best

    def _for_every_release(self) -> Offers | None:
        """A second search, where the best choice fits the newest release but is too large for an older one."""
        methods, best = self.rewriter.methods, self.offers.best
        if methods.every_release or best.plan.overflow or self._fits_everywhere(best) or self.stop.is_set():
            return None
        deadline = self.search.deadline
        options = replace(self.options, time_limit=deadline and max(deadline - time.monotonic(), 1e-3))
        second = Shrinker(self.rewriter.model, options, self.stop, methods=methods._replace(every_release=True))
        return second.offers if self._fits_everywhere(second.explore()) else None

    def _fits_everywhere(self, choice: ShrinkChoice) -> bool:
        ram = self.options.ram
        return not choice.plan.overflow and (ram is None or largest_need(choice.plan) <= ram)

    def _fits(self, choice: ShrinkChoice) -> bool:
        return self._fits_everywhere(choice) if self.rewriter.methods.every_release else not choice.plan.overflow

    def _need(self, choice: ShrinkChoice) -> int:
        return largest_need(choice.plan) if self.rewriter.methods.every_release else choice.ram

    def _descend(self, *, reports: bool) -> None:
        """Search, and plan the best proposal. A long search also plans some on the way, to have something to show."""
        if self.rewriter.objection:
            return
        uncut = self.search.best
        if self.rewriter.is_simplified:
            self.proposals[()] = uncut
        last, spent, pause = uncut.estimate, 0, self.rewriter.effort_between_reports
        for proposal in self.search.descend():
            self.proposals[proposal.cuts] = proposal
            if reports and proposal.estimate < last * REPORT_STEP and self.search.spent > spent + pause:
                last, spent = proposal.estimate, self.search.spent
                self._plan(proposal)
        gaining = [each for each in self.proposals.values() if each.estimate < uncut.estimate or not each.cuts]
        finalists = sorted(gaining, key=lambda each: each.estimate)
        if not finalists:
            return
        if self.rewriter.takes_offsets:
            self._plan_best_packed(finalists)
        elif not self._is_as_estimated(finalists[0]):
            if self.rewriter.methods.uneven:
                finalists = self.polisher.best_packed(finalists)
            for proposal in self._until_stopped(finalists[: self.rewriter.finalists]):
                self._plan(proposal)

    def _plan_best_packed(self, finalists: Sequence[Proposal], goal: int = 0) -> ShrinkChoice:
        """`goal` is an estimate that is low enough."""
        entry = self.contest.glance(finalists[0])
        if entry.total > max(goal, finalists[0].estimate):
            is_short = len(entry.layout.actions) <= len(self.search.loads) + MOST_POLISHED_ACTIONS
            polished = self.polisher.best_packed(finalists) if self.rewriter.methods.uneven and is_short else []
            entry = self.contest.winner([finalists[0], *polished[:POLISHED], *_spread(finalists[1:])], goal)
        self.planned.pop(entry.proposal.cuts, None)
        return self._plan(entry.proposal)

    def _is_as_estimated(self, proposal: Proposal) -> bool:
        plan = self._plan(proposal).plan
        if self.rewriter.methods.every_release:  # its peak is that of the newest release
            return False
        return plan.runtime.places_buffers_itself and plan.peak_with_scratch <= proposal.added.peak

    def _aim(self) -> None:
        """Look more closely for the cheapest proposal within the budgets."""
        if not self.planned or self._fits(self.original):
            return
        # The estimates leave out what the uncut model holds all the time.
        unseen = min(self._need(choice) - self.proposals[cuts].estimate for cuts, choice in self.planned.items())
        ram, capacity = self.options.ram, self.options.capacity

        def may_fit(proposal: Proposal) -> bool:
            is_within_capacity = capacity is None or proposal.added.peak <= capacity
            return is_within_capacity and (ram is None or proposal.estimate + unseen <= ram)

        peaks = [each.added.peak for each in self.proposals.values() if may_fit(each)]
        if peaks:
            for proposal in self.search.between(max(peaks) - 1, int(max(peaks) / COARSE)):
                self.proposals[proposal.cuts] = proposal
        for proposal in self._until_stopped(islice(filter(may_fit, self._frontier()), MOST_CHOICES)):
            if self._fits(self._plan(proposal)):
                return
            if self.rewriter.takes_offsets:
                room = math.inf if ram is None else ram - unseen
                goal = min(room, math.inf if capacity is None else capacity + proposal.added.persistent)
                if self._fits(self._plan_best_packed([proposal], int(min(goal, self.before)))):
                    return
            elif self.rewriter.methods.uneven and self._fits(self._plan(self.polisher.polished(proposal)[0])):
                return

    def _frontier(self) -> list[Proposal]:
        uncut = max(self.search.loads, default=0)
        gaining = [each for each in self.proposals.values() if each.estimate < uncut or not each.cuts]
        return staircase(gaining, lambda each: (each.added.work, each.added.copied, each.estimate))

    def _until_stopped(self, proposals: Iterable[Proposal]) -> Iterator[Proposal]:
        return (proposal for proposal in proposals if not self.search.must_end)

    def _plan(self, proposal: Proposal) -> ShrinkChoice:
        if proposal.cuts not in self.planned:
            self.proposals[proposal.cuts] = proposal
            layout = self.contest.glance(proposal).layout if self.rewriter.takes_offsets else None
            actions = layout.actions if layout else actions_of(self.rewriter, proposal.cuts)
            rewritten = self.rewriter.write(actions, layout.offsets if layout else None)
            self.planned[proposal.cuts] = self.offers.choice_of(rewritten, proposal.cuts, tally(actions, ()))
            gaining = (each for each in self._allowed() if self.rewriter.is_gain(each.plan, self.original.plan))
            self.offers.choices = (self.original, *worth_offering(gaining))
            self._report()
        return self.planned[proposal.cuts]

    def _allowed(self) -> list[ShrinkChoice]:
        return [each for each in self.planned.values() if each.extra_work <= self.options.extra_work]

    def _report(self) -> None:
        if self.on_progress and self.offers.choices != self._reported:
            self._reported = self.offers.choices
            self.on_progress(ShrinkProgress(self.before, self._reported, self.offers.best))
