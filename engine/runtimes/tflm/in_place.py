"""How the kernels that may work in place do so. Each library lists its own; this says what kind each one is."""

from engine.ir.in_place import ELEMENTWISE, TRIM, VIEW, InPlaceRule
from engine.runtimes.tflm.library import Library

_UNARY = InPlaceRule(ELEMENTWISE)
_OTHER_KINDS = {
    **dict.fromkeys(("RESHAPE", "EXPAND_DIMS"), InPlaceRule(VIEW)),
    **dict.fromkeys(("ADD", "SUB", "MUL"), InPlaceRule(ELEMENTWISE, (0, 1))),
    "SLICE": InPlaceRule(TRIM),
}


def in_place_rules(library: Library) -> dict[str, InPlaceRule]:
    return {op: _OTHER_KINDS.get(op, _UNARY) for op in library.in_place}
