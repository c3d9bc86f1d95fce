"""The trade-offs on offer, and the way from one of them to a model that has been compared with the original."""

from collections.abc import Iterable
from concurrent.futures import Executor, Future
from dataclasses import replace
from functools import cache, partial
from pathlib import PurePath
from typing import NamedTuple

from engine.base.errors import UnsafePlanError, about
from engine.transforms.actions import Tally
from engine.transforms.choosing import cost_and_ram, preferred
from engine.transforms.cuts import Cut, actions_of
from engine.transforms.integer_io import with_ends_verified
from engine.transforms.obstacles import obstacle
from engine.transforms.result import CutRegion, Origin, ShrinkChoice, Shrunk
from engine.transforms.rewriter import Comparison, Rewritten
from engine.transforms.search import CutSearch


class DifferentResultsError(UnsafePlanError):
    """A rewrite failed its comparison with the original."""


class _Derivation(NamedTuple):
    rewritten: Rewritten
    cuts: tuple[Cut, ...]
    cost: Tally


class Offers:
    def __init__(self, search: CutSearch, original: Rewritten) -> None:
        self._search, self._rewriter = search, search.rewriter
        self._derivations: dict[ShrinkChoice, _Derivation] = {}
        self._withheld: list[str] = []
        self._ahead: dict[ShrinkChoice, Future[Comparison]] = {}
        # From cheap to dear, the original first.
        self.choices: tuple[ShrinkChoice, ...] = (self.choice_of(original, (), Tally(work=self._rewriter.flow.work)),)

    @property
    def before(self) -> int:
        return self._rewriter.as_given or self.choices[0].plan.ram.as_given

    @property
    def best(self) -> ShrinkChoice:
        return preferred(self.choices, self._rewriter.beats)

    def choice_of(self, rewritten: Rewritten, cuts: tuple[Cut, ...], cost: Tally) -> ShrinkChoice:
        work = self._rewriter.flow.work
        choice: ShrinkChoice = ShrinkChoice(
            plan=self._rewriter.judged(rewritten.plan),
            extra_work=max(0, cost.work - work) / work if work else 0.0,
            copied=cost.copied,
            regions=tuple(map(self._region, cuts)),
            build=cache(lambda: self._result(choice)),
            usage=rewritten.usage,
            measured=rewritten.measured,
            extra_instructions=rewritten.extra_instructions,
            added_flash=self._rewriter.growth(rewritten),
            new_operators=rewritten.new_operators,
            kernel_flash=rewritten.kernel_flash,
        )
        self._derivations[choice] = _Derivation(rewritten, cuts, cost)
        return choice

    def weigh(self, planned: Iterable[ShrinkChoice], *, may_run: bool) -> None:
        """Once the search has ended, the format has the last word on what is offered."""
        drafts = [self._derivations[choice] for choice in (self.choices[0], *sorted(planned, key=cost_and_ram))]
        if weighed := self._rewriter.weigh([each.rewritten for each in drafts], may_run=may_run):
            self.choices = tuple(self.choice_of(file, drafts[at].cuts, drafts[at].cost) for at, file in weighed)

    def compare_ahead(self, choice: ShrinkChoice, threads: Executor) -> None:
        """The models run in a process of their own, so that other trade-offs can be planned meanwhile."""
        rewritten, cuts, _ = self._derivations[choice]
        self._ahead[choice] = threads.submit(self._rewriter.compare, rewritten, _ends(cuts))

    def first_that_agrees(self) -> Shrunk:
        """A rewrite that fails its comparison is no longer offered, and the next best takes its place."""
        while True:
            best = self.best
            try:
                return best.build()
            except DifferentResultsError as error:
                if best is self.choices[0]:
                    raise
                self._withheld.append(f"A model that needs {best.ram:,} bytes is withheld, as {error}.")
                self.choices = tuple(each for each in self.choices if each is not best)

    def _region(self, cut: Cut) -> CutRegion:
        flow, region = self._rewriter.flow, cut.region
        tensor = flow.operations[region.stop - 1].outputs[0]
        return CutRegion(
            nodes=tuple(flow.operations[index].name for index in region.members),
            tensor=flow.tensors[tensor].name,
            axis=region.axis,
            axis_name=self._rewriter.axis_name(tensor, region.axis),
            bounds=cut.bounds,
            methods=cut.mode.phrases,
        )

    def _result(self, choice: ShrinkChoice) -> Shrunk:
        rewriter, (rewritten, cuts, _) = self._rewriter, self._derivations[choice]
        model, tensors, original = rewriter.model, rewriter.flow.tensors, self.choices[0]
        with about(model.name):
            rewritten, ahead = rewriter.finish(rewritten), self._ahead.get(choice)
            comparison = ahead.result() if ahead else rewriter.compare(rewritten, _ends(cuts))
        if comparison.is_equal is False:
            raise DifferentResultsError(f"the rewrite does not give the original's results: {comparison.message}")
        files = {f"{PurePath(model.name).stem}_shrunk.{model.format}": rewritten.content, **rewritten.weights}
        result = Shrunk(
            files=files,
            as_one_file=partial(rewriter.as_one_file, rewritten),
            before=self.before,
            choice=replace(choice, plan=rewriter.judged(rewritten.plan), added_flash=rewriter.growth(rewritten)),
            choices=tuple(each for each in self.choices if each is not choice),
            original=original.plan,
            verified=bool(comparison.is_equal),
            verification=comparison.message,
            origins={
                name: Origin(tensors[piece.tensor].name, piece.axis, piece.start, piece.stop)
                for name, piece in rewritten.pieces.items()
            },
            reason=self._reason(choice, cuts),
            notes=(*rewritten.notes, *self._withheld),
            measured_before=original.measured,
        )
        return with_ends_verified(result, model, rewriter.options.seed, rewriter.stop)

    def _reason(self, choice: ShrinkChoice, cuts: tuple[Cut, ...]) -> str:
        is_smallest = choice.ram <= min(each.ram for each in self.choices)
        if not (is_smallest or choice.plan.budgets) and choice is self.best:
            saving = choice.ram - min(each.ram for each in self.choices)
            return f"The smaller trade-offs gain too little for their price: at most {saving:,} bytes."
        if not is_smallest or (cuts and not choice.plan.overflow):
            return ""
        if self._withheld:
            return "The smaller models that were found did not give the original's results."
        stated = self._rewriter.objection or self._rewriter.passed_over
        return stated or obstacle(
            self._search, actions_of(self._search.rewriter, cuts), choice.plan, (each.plan for each in self.choices)
        )


def _ends(cuts: Iterable[Cut]) -> list[int]:
    return [tensor for cut in cuts for tensor in cut.joined]
