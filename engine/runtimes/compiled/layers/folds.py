"""How pools and reductions fold many values into one total, and when totals are gathered over several turns."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from engine.runtimes.compiled.layer import SUFFIXES, Scratch

TOTAL_BYTES = 4


class Operation(IntEnum):
    """As folds.h numbers them."""

    SUM = 0
    GREATEST = 1
    LEAST = 2
    PRODUCT = 3
    SQUARES = 4


class Fold(NamedTuple):
    operation: Operation
    dtype: str  # of the values
    turns: int = 1  # for each row of the output

    @property
    def total_dtype(self) -> str:
        return "float32" if self.dtype == "float32" else "int32"

    @property
    def suffix(self) -> str:
        return f"{SUFFIXES[self.dtype]}_{SUFFIXES[self.total_dtype]}"

    @property
    def gathered(self) -> Scratch | None:
        return Scratch(self.total_dtype) if self.turns > 1 else None

    @property
    def settings(self) -> dict[str, Any]:
        """Of a `struct fold`."""
        lowest, highest = type_range(self.dtype)
        start = {Operation.GREATEST: lowest, Operation.LEAST: highest, Operation.PRODUCT: 1}.get(self.operation, 0)
        return {"operation": self.operation, "start": start, "turns": self.turns}

    def scratch(self, totals: int) -> int:
        return totals * TOTAL_BYTES if self.turns > 1 else 0


def type_range(dtype: str) -> tuple[float, float]:
    if dtype == "float32":
        return float(np.finfo(np.float32).min), float(np.finfo(np.float32).max)
    return (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def is_worth_gathering(totals: int, rows: int, row_bytes: int) -> bool:
    """Whether to keep these bytes of totals, and take in so many rows one at a time.

    The totals cost their room even where the rows lie whole in memory anyway, so the gain must be clear.
    """
    return 2 * totals < (rows - 1) * row_bytes
