"""The operators that may work in place, by their ONNX and TensorFlow Lite names. Each runtime narrows this table."""

from collections.abc import Mapping

from engine.base.errors import InputError, suggestion
from engine.ir.in_place import CONCAT, ELEMENTWISE, VIEW, InPlaceRule
from engine.ops import kinds

NONE = "none"

# These work element by element too, but no runtime's kernel for them has been held to that.
_UNCONFIRMED = (
    "BitShift Celu Gelu IsInf IsNaN Mean Mish Shrink Swish ADD_N DEQUANTIZE GELU RELU_0_TO_1 SELECT_V2 SIGN "
    "com.microsoft.BiasGelu com.microsoft.FastGelu com.microsoft.Gelu com.microsoft.QLinearWhere "
    "com.microsoft.QuickGelu"
)
_LEFT_OUT = {*_UNCONFIRMED.split(), *kinds.ONNX_COMPARISONS, *kinds.TFLITE_COMPARISONS}
_ON_FIRST = (*kinds.ONNX_UNARY, *kinds.TFLITE_UNARY, "BatchNormalization", "Pow", "PRelu", "PRELU", "Relu6")
# A later row wins.
_ROWS = (
    (InPlaceRule(VIEW), kinds.RESHAPING),
    (InPlaceRule(ELEMENTWISE, (0, 1)), kinds.ONNX_BROADCASTING | kinds.TFLITE_BROADCASTING),
    (InPlaceRule(ELEMENTWISE, (0, 3)), kinds.ONNX_QUANTISED_BROADCASTING),
    (InPlaceRule(ELEMENTWISE, (1, 2)), ("Where",)),
    (InPlaceRule(ELEMENTWISE), _ON_FIRST),
    (InPlaceRule(CONCAT, None), ("Concat", "CONCATENATION")),
)
OPERATORS = {name: rule for rule, names in _ROWS for name in sorted(names) if name not in _LEFT_OUT}


_BY_KIND = {
    VIEW: InPlaceRule(VIEW),
    ELEMENTWISE: InPlaceRule(ELEMENTWISE, None),
    CONCAT: InPlaceRule(CONCAT, None),
    NONE: None,
}


def with_own_rules(rules: Mapping[str, InPlaceRule], own: Mapping[str, str]) -> dict[str, InPlaceRule]:
    """The rules with the user's own entries, each an operator's name and a kind."""
    for name, kind in own.items():
        if kind not in _BY_KIND:
            listed = ", ".join(_BY_KIND)
            raise InputError(
                f"{name}: {kind!r} is not one of {listed}{suggestion(kind, _BY_KIND)}", option="in_place_ops"
            )
    table = {**rules, **{name: _BY_KIND[kind] for name, kind in own.items()}}
    return {name: operator for name, operator in table.items() if operator}


def require_known_operators(own: Mapping[str, str], in_model: set[str]) -> None:
    """A misspelt `none` would leave the real operator in place. Entries meant for other models may stay."""
    by_lower_case = {op.lower(): op for op in in_model - own.keys()}
    for name in sorted(own.keys() - in_model):
        if name.lower() in by_lower_case:
            raise InputError(
                f"{name}: the model spells this operator {by_lower_case[name.lower()]!r}", option="in_place_ops"
            )
        if own[name] == NONE and name not in OPERATORS:
            raise InputError(f"{name}: no such operator{suggestion(name, in_model)}", option="in_place_ops")
