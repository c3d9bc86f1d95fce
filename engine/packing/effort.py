"""How much work a search gets, and when it has stalled."""

from math import inf

from engine.packing.kernels.sweep import COMPILED
from engine.packing.scoreboard import Scoreboard

# Each method weighs its counts so that a unit of work takes roughly a nanosecond.
MILLISECOND = 1_000_000
SECOND = 1000 * MILLISECOND
SPEED = 1 if COMPILED else 0.01  # uncompiled kernels are about a hundred times slower, so they get less work

LEAST_PATIENCE = 40 * MILLISECOND
PATIENCE_PER_PERCENT = 600 * MILLISECOND
REAL_GAIN = 0.1  # of the gap; a smaller gain is kept, but earns no more time


def patience(scores: Scoreboard) -> float:
    """The work worth doing without a gain. It grows with the gap to the bound, which is the most that could be won.

    There is no such limit while a capacity is neither met nor proved impossible, or when the user has set the time.
    """
    limits = scores.limits
    if limits.deadline is not None or (limits.capacity or 0) >= scores.bound:
        return inf
    return SPEED * limits.effort * max(LEAST_PATIENCE, PATIENCE_PER_PERCENT * 100 * scores.gap)


class Allowance:
    """The work that one stage of a search may do on each thread. An `open_ended` stage runs to the deadline, if any."""

    def __init__(self, scores: Scoreboard, usual_work: float, open_ended: bool) -> None:
        self.scores = scores
        has_deadline = scores.limits.deadline is not None
        self.most = inf if open_ended and has_deadline else SPEED * scores.limits.effort * usual_work
        self.gap_at_last_gain, self.work_at_last_gain = scores.gap, 0.0

    def is_spent(self, work: float) -> bool:
        if self.scores.gap <= (1 - REAL_GAIN) * self.gap_at_last_gain:
            self.gap_at_last_gain, self.work_at_last_gain = self.scores.gap, work
        return work >= self.most or work - self.work_at_last_gain >= patience(self.scores)
