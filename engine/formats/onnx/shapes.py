"""The output shapes of one node, from the shapes of its inputs."""

import numpy as np

from engine.base.errors import InputError
from engine.formats.onnx.classical import CLASSICAL_RULES
from engine.formats.onnx.contrib import CONTRIB_RULES
from engine.formats.onnx.corrections import CORRECTIONS, Rule
from engine.formats.onnx.facts import Fact, Inputs, Outline, operand
from engine.formats.onnx.nchwc import NCHWC_RULES
from engine.formats.onnx.network import Op
from engine.formats.onnx.operators import SHAPE_OPERANDS
from engine.formats.onnx.schemas import contradiction, find_schema, from_schema

_RULES = CORRECTIONS | CONTRIB_RULES | CLASSICAL_RULES | NCHWC_RULES


def output_outlines(op: Op, inputs: Inputs, rule: Rule | None = None) -> list[Outline]:
    """As far as a trusted rule knows them. Unless one is given, that is the rule for inputs that do not vary."""
    rule = rule or _RULES.get(op.type, from_schema)
    try:
        with np.errstate(all="raise"):
            outlines = rule(op, inputs)
    except InputError:
        raise
    except (ArithmeticError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{op} is not valid: its attributes and inputs do not fit together ({error})") from error
    if any(length is not None and length < 0 for outline in outlines for length in outline.shape or ()):
        raise contradiction(op, inputs, "an output would have a negative length")
    return [*outlines, *[Outline()] * len(op.outputs)][: len(op.outputs)]


def has_rule(op: Op) -> bool:
    return op.type in _RULES or find_schema(op.proto.op_type, op.version, op.domain) is not None


def signature(op: Op, inputs: Inputs) -> tuple[object, ...]:
    """Equal for nodes that give the same results, if no input varies."""
    facts = [fact and (*fact[:3], None if fact.value is None else fact.value.tobytes()) for fact in inputs]
    return op.form, *facts


def usable_operands(op: Op, inputs: Inputs) -> Inputs:
    """The inputs with only those values that decide the output shapes."""
    deciding = SHAPE_OPERANDS.get(op.type, ())
    return [
        Fact(*fact[:3]) if fact and fact.value is not None and index not in deciding else fact
        for index, fact in enumerate(inputs)
    ]


def unknown_operands(op: Op, inputs: Inputs) -> list[Fact]:
    """The inputs whose values decide its output shapes, and are not known."""
    operands = (operand(inputs, index) for index in SHAPE_OPERANDS.get(op.type, ()))
    return [fact for fact in operands if fact and fact.value is None]
