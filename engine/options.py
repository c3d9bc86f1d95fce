"""Everything that a user can ask of the planner."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from engine.errors import InputError
from engine.limits import MAX_BYTES

MAX_ALIGNMENT = 2**30


@dataclass(frozen=True, kw_only=True)
class Options:
    """The command line's planning options, under the same names."""

    strategy: str = "best"
    target: str | None = None  # None follows the file
    align: int | None = None
    capacity: int | None = None
    time_limit: float | None = None
    effort: float = 1.0
    seed: int = 0
    arena_limit: int | None = None  # None follows the target
    store: Path | None = None  # a variable store that earlier graphs have filled

    reorder: bool = False
    in_place: bool = False
    pools: Mapping[str, int | None] = field(default_factory=dict)  # from fastest to slowest; None is unlimited
    keep: tuple[str, ...] = ()
    pins: Mapping[str, int | str] = field(default_factory=dict)  # tensor -> offset or pool
    external: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.align is not None and not 1 <= self.align <= MAX_ALIGNMENT:
            raise InputError(f"--align must be from 1 to {MAX_ALIGNMENT:,}, not {self.align}")
        for option, size in (("--capacity", self.capacity), ("--arena-limit", self.arena_limit)):
            if size is not None and not 0 <= size <= MAX_BYTES:
                raise InputError(f"{option} must be from 0 to {MAX_BYTES:,} bytes, not {size}")
        for option, amount in (("--time-limit", self.time_limit), ("--effort", self.effort)):
            if amount is not None and not 0 < amount < math.inf:
                raise InputError(f"{option} must be a number above 0, not {amount}")
        if not 0 <= self.seed < 2**63:
            raise InputError(f"--seed must be from 0 to 2^63 - 1, not {self.seed}")
