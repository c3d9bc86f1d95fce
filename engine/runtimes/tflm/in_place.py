"""How the kernels that may work in place do so. Each library lists its own; this says what kind each one is."""

from engine.ir.in_place import ELEMENTWISE, TRIM, InPlaceRule
from engine.runtimes.in_place import OPERATORS
from engine.runtimes.tflm.library import Library

_RULES = OPERATORS | {"SLICE": InPlaceRule(TRIM), "DYNAMIC_UPDATE_SLICE": InPlaceRule(ELEMENTWISE)}


def in_place_rules(library: Library) -> dict[str, InPlaceRule]:
    return {op: _RULES[op] for op in library.in_place}
