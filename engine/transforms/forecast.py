"""The least that a cut will cost under a cap, told from a cut into fewer stripes without listing any action.

A stripe's peak is what rests in memory all the while, plus what it works on. Half of the stripe works on at least half
as much, and more where it has a halo. So the room above the resting bytes says how many stripes there must be.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from engine.transforms.actions import Tally

_ROUNDING = 0.5  # of a stripe; one that lies across an old bound may do a little better
_WORK_MARGIN = 0.85  # a halo is a little smaller at some bounds than at others


class StripeLoad(NamedTuple):
    grains: int  # its length, in the steps at which it could be cut
    resting: int
    working: int
    persistent: int = 0


class Forecast(NamedTuple):
    stripes: Sequence[StripeLoad]
    added: Tally  # by these stripes
    per_stripe: int  # the persistent bytes that one more adds

    def under(self, cap: int) -> Tally:
        """Without a peak."""
        needed = 0.0
        for grains, resting, working, _ in self.stripes:
            room = max(cap - resting, 1)
            needed += working / room if working <= room else grains / max(1, grains * room // working)
        known = len(self.stripes)
        more = max(math.ceil(needed - _ROUNDING), known, 2) - known
        work = int(_WORK_MARGIN * self.added.work * (1 + more / max(known - 1, 1)))
        return Tally(0, self.added.persistent + more * self.per_stripe, work, self.added.copied)
