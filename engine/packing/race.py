"""Sharing work between two threads, without letting their timing decide anything."""

from collections.abc import Callable, Iterator
from itertools import chain

from engine.packing.effort import MILLISECOND, Allowance
from engine.packing.scoreboard import Scoreboard, WorkDone, Worker

SHORTEST_LAP = 2 * MILLISECOND
LONGEST_LAP = 60 * MILLISECOND
ON_ONE_THREAD = 16 * MILLISECOND  # most searches end this soon, before a second thread would have paid for itself


def mixed(*workers: Worker) -> Worker:
    """Endless workers taking turns, so that all do equal work."""
    totals = [0] * len(workers)
    while True:
        turn = totals.index(min(totals))
        done = next(workers[turn])
        totals[turn] += done.work
        yield done


def race(scores: Scoreboard, make_worker: Callable[[Scoreboard, int], Worker], allowance: Allowance) -> None:
    """Run two endless workers, those of *lanes* 0 and 1, until the goal is met or the allowance is spent.

    They go in *laps* of equal work. Each reads a scoreboard of its own, which hears from the other only between laps,
    so all that a worker does is the same however the threads are scheduled.
    """
    here, there = (_Lane(scores, make_worker, number) for number in range(2))
    laps = _laps(scores, allowance)
    for finish_line in laps:
        if finish_line > ON_ONE_THREAD:
            _on_two_threads(scores, here, there, chain([finish_line], laps))
            return
        news = scores.news()
        for lane in (here, there):
            if not scores.finished:
                scores.enter(lane.run_to(finish_line, news))


def _on_two_threads(scores: Scoreboard, here: "_Lane", there: "_Lane", laps: Iterator[float]) -> None:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(max_workers=1) as thread:
        for finish_line in laps:
            other = thread.submit(there.run_to, finish_line, scores.news())
            for news in (here.run_to(finish_line, scores.news()), other.result()):
                scores.enter(news)


def _laps(scores: Scoreboard, allowance: Allowance) -> Iterator[float]:
    """The total work at which each lap ends. Laps grow, so that a short search ends promptly."""
    work = 0.0
    while not (scores.finished or allowance.is_spent(work)):
        work = min(allowance.most, work + min(max(work / 8, SHORTEST_LAP), LONGEST_LAP))
        yield work


class _Lane:
    def __init__(self, shared: Scoreboard, make_worker: Callable[[Scoreboard, int], Worker], number: int) -> None:
        self.scores = Scoreboard(shared.geometry, shared.limits, reports=False)
        self.worker = make_worker(self.scores, number)

    def run_to(self, finish_line: float, news: WorkDone) -> WorkDone:
        self.scores.enter(news)
        while self.scores.work < finish_line and not self.scores.finished:
            self.scores.enter(next(self.worker))
        return self.scores.news()
