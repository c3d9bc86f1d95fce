"""Arithmetic on names, such as `past + 2 * new`. It is read as a tree, and never run as code."""

import ast
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from engine.base.errors import InputError
from engine.base.limits import MAX_BYTES

LONGEST_FORMULA = 500


def _divide(dividend: int, divisor: int) -> int:
    if dividend % divisor:
        raise InputError(f"{dividend} is no multiple of {divisor}; // rounds down")
    return dividend // divisor


_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _divide,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}


def names_in(text: str) -> tuple[str, ...] | None:
    """The names that a formula uses, or None if the text is no formula."""
    tree = _parse(text)
    if tree is None:
        return None
    return tuple(dict.fromkeys(node.id for node in ast.walk(tree) if isinstance(node, ast.Name)))


def evaluate(text: str, names: Mapping[str, int]) -> int:
    """The value of a formula of whole numbers, names, brackets and + - * / // %."""
    if text.strip() in names:  # a dimension's name need not be an identifier
        return names[text.strip()]
    tree = _parse(text)
    if tree is None:
        raise InputError(f"{text!r} is not a whole number, nor arithmetic with + - * / on other dimensions")
    try:
        return _value(tree, names)
    except ZeroDivisionError:
        raise InputError(f"{text!r} divides by zero") from None


class NoValueError(ArithmeticError):
    """A formula has no value for one row. The message says what it does there."""

    def __init__(self, cause: str, row: int) -> None:
        super().__init__(cause)
        self.row = row


def evaluate_each(text: str, columns: Mapping[str, Sequence[int]]) -> Sequence[float]:
    """A valid formula's value for each row. Whole numbers stay exact at any size, and / gives a fraction."""
    tree, count = _parse(text), len(next(iter(columns.values())))
    assert tree is not None

    def column(node: ast.expr) -> Sequence[float]:
        match node:
            case ast.Constant(int(number)):
                return [number] * count
            case ast.Name(name):
                return columns[name]
            case ast.UnaryOp(operand=operand):
                return [-value for value in column(operand)]
        assert isinstance(node, ast.BinOp)
        apply: Any = operator.truediv if isinstance(node.op, ast.Div) else _OPERATORS[type(node.op)]
        results: list[float] = []
        left, right = column(node.left), column(node.right)
        try:
            results.extend(map(apply, left, right))  # which keeps the rows before the one that fails
        except ArithmeticError as error:
            cause = "divides by zero" if isinstance(error, ZeroDivisionError) else "overflows"
            raise NoValueError(cause, len(results)) from None
        return results

    values = column(tree)
    for row, value in enumerate(values):
        if isinstance(value, float) and not math.isfinite(value):
            raise NoValueError("overflows", row)
    return values


def _parse(text: str) -> ast.expr | None:
    try:
        tree = ast.parse(text.strip(), mode="eval").body if len(text) <= LONGEST_FORMULA else None
    except (SyntaxError, ValueError):
        return None
    return tree if tree and all(map(_is_allowed, ast.walk(tree))) else None


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return type(node.value) is int
    return isinstance(node, (ast.BinOp, ast.UnaryOp, ast.USub, ast.Name, ast.Load, *_OPERATORS))


def _value(node: ast.expr, names: Mapping[str, int]) -> int:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.Name(name):
            if name not in names:
                raise InputError(f"{name!r} is neither a number nor a dimension that has a value")
            return names[name]
        case ast.UnaryOp(operand=operand):
            return -_value(operand, names)
    assert isinstance(node, ast.BinOp)
    result = _OPERATORS[type(node.op)](_value(node.left, names), _value(node.right, names))
    if abs(result) > MAX_BYTES:
        raise InputError(f"{ast.unparse(node)} overflows 64 bits")
    return result
