"""The ways in which an operator's output can use the bytes of its input. Each runtime says which operators can."""

from typing import NamedTuple

VIEW = "view"  # output 0 holds the very bytes of input 0
ELEMENTWISE = "elementwise"  # reads element i of an input before it writes element i, and never again
TRIM = "trim"  # copies part of input 0 front to back, so it never writes ahead of what it reads
CONCAT = "concat"  # joins its inputs, unchanged


class InPlaceRule(NamedTuple):
    kind: str
    inputs: tuple[int, ...] | None = (0,)  # those that the output may lie on; None is any
