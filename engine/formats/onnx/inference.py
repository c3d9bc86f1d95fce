"""Works through a network in order and gives every tensor a type and a fixed shape.

Shapes come from the operators' rules, never from the file's declarations, which are often stale. A declaration is
used only where no rule has an answer and the shape does not depend on the data.
"""

from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from onnx import helper

from engine.base.errors import InputError, OverLimitError, UnknownSizeError
from engine.base.limits import MAX_NODES
from engine.formats.onnx import nchwc, user_sizes, value_ranges, values
from engine.formats.onnx.attention import ATTENTIONS
from engine.formats.onnx.classical import is_classical
from engine.formats.onnx.control import CONTROL_RULES
from engine.formats.onnx.demands import Requirement, demands_of
from engine.formats.onnx.facts import (
    DTYPE_NAMES,
    OBJECTS,
    ContradictionError,
    Fact,
    Inputs,
    OpenShape,
    Outline,
    Spread,
    Varying,
    between,
    format_shape,
    outline_of,
    require_plannable,
)
from engine.formats.onnx.monotone import covering_outlines
from engine.formats.onnx.network import Body, Network, Op, Weight
from engine.formats.onnx.operators import KNOWN_DOMAINS, RANDOM, SELECTS, TRAINING_SWITCH
from engine.formats.onnx.schemas import contradiction, from_symbolic_rules
from engine.formats.onnx.selections import SELECTION_RULES
from engine.formats.onnx.shapes import has_rule, output_outlines, signature, unknown_operands, usable_operands
from engine.ir.model import Sizes
from engine.ir.sizes import raw_size

MAX_VISITS = 2 * MAX_NODES  # a loop whose state changes shape is visited several times


class _PastLimitError(OverLimitError, ContradictionError):
    pass


class _Solved(NamedTuple):
    outlines: list[Outline]
    arrays: list[np.ndarray] | None = None
    spreads: Sequence[Spread | None] = ()


class Inference:
    def __init__(self, network: Network, sizes: Sizes, *, all_values: bool = False) -> None:
        """Small values are worked out where a shape depends on them, and with `all_values` wherever they can be."""
        user_sizes.require_known_names(network, sizes)
        self.network = network
        self.sizes = sizes
        self.dims = user_sizes.named_lengths(network, sizes)
        self.deciding = network.once(values.deciding_tensors)
        if all_values:
            self.deciding = {name for op in network.main.walk() for name in (*op.inputs, *op.outputs) if name}
        self.facts: dict[str, Fact] = {}
        self.running: dict[Op, list[Body]] = {}  # the bodies of each control node that can run
        self.stateful: set[Op] = set()
        self.notes: dict[str, str] = {}  # by the node or the operator that they concern
        self.limited: dict[str, Op] = {}  # the tensors whose size depends on the data, within a limit in the file
        self.by_signature: dict[object, list[Fact]] = {}  # for the repeated layers of a model
        self.stored = network.once(_stored_facts) if not all_values else {}
        self.allows_objects = network.once(is_classical)
        self.has_ranges = False
        self.visits = 0
        self.visit(network.main, list(user_sizes.input_facts(network, sizes, self.dims).values()))

    def visit(self, body: Body, inputs: Sequence[Fact]) -> list[Fact]:
        """The facts of its outputs. It goes on past an open size, so that the user hears of all at once."""
        for name, fact in zip(body.inputs, inputs, strict=True):
            self._record(name, fact)
        for name, weight in body.weights.items():
            self._record_weight(name, weight)
        errors: list[UnknownSizeError] = []
        unsized: set[str] = set()
        for op in body.ops:
            if not unsized or unsized.isdisjoint(op.reads):
                try:
                    self._visit_op(op)
                    continue
                except UnknownSizeError as error:
                    errors.append(error)
            unsized.update(op.outputs)
        if errors:
            raise _merged(errors)
        return [self.facts[name] for name in body.outputs]

    def _visit_op(self, op: Op) -> None:
        self.visits += 1
        if self.visits > MAX_VISITS:
            raise InputError(f"{op}: the shapes in its loops have not settled after {MAX_VISITS:,} nodes")
        inputs = [self.facts[name] if name else None for name in op.inputs]
        if op.type == "Constant":
            self._record_weight(next(iter(op.outputs), ""), op)
            return
        if op.type in CONTROL_RULES:
            outputs = CONTROL_RULES[op.type](self, op, inputs)
        elif op.bodies:
            raise InputError(f"{op} has a subgraph; only those of If, Loop and Scan can be planned")
        else:
            self._kernel(op, inputs)
            return
        for name, fact in outputs.items():
            self._record(name, fact)

    def _record_weight(self, name: str, holder: Weight | Op) -> None:
        if name not in self.stored:
            weight = values.literal_of(holder) if isinstance(holder, Op) else holder
            self._record(name, values.weight_fact(name, weight, name in self.deciding, self.allows_objects))
            self.stored[name] = self.facts[name]
        self.facts[name] = self.stored[name]

    def _record(self, name: str, fact: Fact) -> None:
        try:
            raw_size(fact.shape, "uint8" if fact.dtype == OBJECTS else DTYPE_NAMES[fact.dtype])
        except InputError as error:
            raise InputError(f"tensor {name!r}: {error}") from error
        if fact.varies:
            self.has_ranges = True
            fact = _labelled(name, fact)
        elif not fact.elements and name in self.deciding and max(fact.shape) <= values.MAX_ELEMENTS:
            fact = fact._replace(value=np.empty(fact.shape, helper.tensor_dtype_to_np_dtype(fact.dtype)))
        self.facts[name] = fact

    def _kernel(self, op: Op, inputs: Inputs) -> None:
        if _is_stateful(op, inputs):
            self.stateful.add(op)
        with_values = op not in self.stateful and (op.type in SELECTS or not self.deciding.isdisjoint(op.outputs))
        varies = self.has_ranges and any(fact and fact.varies for fact in inputs)
        is_plain = not varies and self.sizes.bounds.keys().isdisjoint(op.outputs)
        key = (signature(op, inputs), with_values, op in self.stateful) if is_plain else None
        if key in self.by_signature:
            self.facts.update(zip(filter(None, op.outputs), self.by_signature[key], strict=True))
            return
        solved = (self._solve_for_ranges if varies else self._solve)(op, inputs, with_values)
        facts = self._completed(op, inputs, solved, varies)
        for name, fact in facts.items():
            self._record(name, fact)
        if key and _complete(op, solved.outlines) and not any(fact.bounded for fact in facts.values()):
            self.by_signature[key] = [self.facts[name] for name in facts]

    def _completed(self, op: Op, inputs: Inputs, solved: _Solved, varies: bool) -> dict[str, Fact]:
        """What its rule leaves open is taken from the file or from the user's bounds."""
        outlines = solved.outlines
        depends_on_data = any(not fact.constant for fact in unknown_operands(op, inputs))
        if not depends_on_data and not _complete(op, outlines) and not (varies and has_rule(op)):
            outlines = self._second_opinions(op, inputs, outlines)
        if op.type in SELECTION_RULES and not varies and not _complete(op, outlines):
            outlines = covering_outlines(op, usable_operands(op, inputs))
        if (op.type in SELECTION_RULES or op.type in ATTENTIONS) and unknown_operands(op, inputs):
            self.limited |= {name: op for name in op.outputs if name and name not in self.sizes.bounds}
        cause = "depends on the data" if depends_on_data or varies else "cannot be inferred"
        facts = self.settle(op, outlines, cause)
        if op not in self.stateful and not varies and all(fact.constant for fact in inputs if fact):
            facts = {name: fact._replace(constant=True) for name, fact in facts.items()}
        for name, array, spread in zip_longest(op.outputs, solved.arrays or (), solved.spreads):
            if name and array is not None and array.shape == facts[name].shape and not facts[name].bounded:
                value = array.astype(helper.tensor_dtype_to_np_dtype(facts[name].dtype))
                facts[name] = facts[name]._replace(value=value, spread=spread)
        return facts

    def _solve(self, op: Op, inputs: Inputs, with_values: bool) -> _Solved:
        for demand in demands_of(op, inputs):
            self.require(op, inputs, demand)
        is_padded = op.type == nchwc.REORDER_INPUT
        rule = partial(nchwc.reorder_input, self.network.once(nchwc.block_of)) if is_padded else None
        outlines = output_outlines(op, usable_operands(op, inputs), rule)
        arrays = values.evaluate(op, inputs, outlines) if with_values else None
        return _Solved(_filled(outlines, [Outline(shape=a.shape) for a in arrays]) if arrays else outlines, arrays)

    def require(self, op: Op, inputs: Inputs, demand: Requirement) -> None:
        if not demand.holds and demand.limit is not None:
            raise _PastLimitError(f"{op} needs {demand.length:,} rows, but {demand.cause}")
        if not demand.holds:
            error = contradiction(op, inputs, demand.cause)
            error.remedy = demand.remedy
            raise error

    def _solve_for_ranges(self, op: Op, inputs: Inputs, with_values: bool) -> _Solved:
        try:
            outlines = covering_outlines(op, usable_operands(op, inputs))
        except ContradictionError as error:  # it may still run on smaller inputs, so no branch may be left out for it
            shapes = {name: fact.shape for name, fact in zip(op.inputs, inputs, strict=True) if fact and fact.bounded}
            outlines_of = {name: format_shape(user_sizes.opened(shape)) for name, shape in shapes.items()}
            message = f"{error}. These are the largest shapes that the inputs can have, so they need closer bounds"
            raise UnknownSizeError(message, bounds=shapes, outlines=outlines_of) from error
        found = value_ranges.evaluate(op, inputs, outlines) if with_values else None
        return _Solved(outlines, *(found or ()))

    def _second_opinions(self, op: Op, inputs: Inputs, outlines: list[Outline]) -> list[Outline]:
        """Where no trusted rule has an answer: the file's declarations, and then a library's untested rule."""
        # If the file is wrong about the inputs, it was annotated at other sizes.
        stale = any(not self._declared(name).admits(self.facts[name].shape) for name in op.reads)
        declared = [self._declared(name) for name in op.outputs]
        declared = [
            Outline(outline.dtype) if stale or name in self.sizes.bounds else outline
            for name, outline in zip(op.outputs, declared, strict=True)
        ]
        outlines, source = _filled(outlines, declared), "the file's declarations"
        if any(fact and fact.varies for fact in inputs):
            outlines = [outline._replace(shape=_at_most(outline.shape)) for outline in outlines]
        elif not _complete(op, outlines) and op.domain in KNOWN_DOMAINS:
            outlines = _filled(outlines, from_symbolic_rules(op, usable_operands(op, inputs)))
            source = "onnx-shape-inference"
        if _complete(op, outlines):
            self.notes[op.type] = f"The output shapes of {op.type} are unconfirmed: they come from {source}."
        return outlines

    def _declared(self, name: str) -> Outline:
        return outline_of(name, self.network.declared.get(name), self.dims)

    def settle(self, op: Op, outlines: Sequence[Outline], cause: str) -> dict[str, Fact]:
        """The facts of a node's outputs, with the user's bounds applied. An output that stays open is an error."""
        facts = {}
        errors = []
        for name, outline in zip(op.outputs, outlines, strict=True):
            if not name:
                continue
            require_plannable(name, outline.dtype, self.allows_objects)
            if name in self.sizes.bounds:
                outline = user_sizes.with_bound(name, outline, self.sizes.bounds[name])
            if (shape := outline.fixed_shape) is None:
                errors.append(_needs_bound(op, name, outline, cause))
            else:
                facts[name] = Fact(outline.dtype, shape)
        if errors:
            raise _merged(errors)
        return facts


def _stored_facts(network: Network) -> dict[str, Fact]:
    """Those of weights and Constant nodes, as the first reading finds them."""
    return {}


def _labelled(name: str, fact: Fact) -> Fact:
    """Gives a label of its own to each varying length and element that has none."""
    shape = tuple(
        between(length.least, length, length.label or f"{name} axis {axis}") if isinstance(length, Varying) else length
        for axis, length in enumerate(fact.shape)
    )
    return fact._replace(shape=shape, spread=value_ranges.labelled(name, fact))


def _at_most(shape: OpenShape | None) -> OpenShape | None:
    return shape and tuple(length and between(0, length) for length in shape)


def _needs_bound(op: Op, name: str, outline: Outline, cause: str) -> UnknownSizeError:
    shown = format_shape(user_sizes.opened(outline.shape))
    message = f"the shape of tensor {name!r} ({shown}), written by {op}, {cause}"
    return UnknownSizeError(message, bounds=[name], outlines={name: shown})


def _merged(errors: Sequence[UnknownSizeError]) -> UnknownSizeError:
    first, *others = errors
    more = [name for error in others for name in error.bounds]
    listed = ", ".join(map(repr, more[:5])) + (f" and {len(more) - 5:,} more" if len(more) > 5 else "")
    message = f"{first.args[0]}; a bound is also needed for {listed}" if more else first.args[0]
    return UnknownSizeError(
        message,
        bounds=[*first.bounds, *more],
        outlines={name: shape for error in errors for name, shape in error.outlines.items()},
    )


def _filled(outlines: Sequence[Outline], others: Sequence[Outline]) -> list[Outline]:
    return [outline.filled_from(other) for outline, other in zip(outlines, others, strict=True)]


def _complete(op: Op, outlines: Sequence[Outline]) -> bool:
    return all(outline.complete for name, outline in zip(op.outputs, outlines, strict=True) if name)


def _is_stateful(op: Op, inputs: Inputs) -> bool:
    if op.type in TRAINING_SWITCH and op.input(TRAINING_SWITCH[op.type]):
        switch = inputs[TRAINING_SWITCH[op.type]]
        return not switch or switch.exact_value is None or bool(switch.exact_value.any())
    return op.type in RANDOM or op.domain not in KNOWN_DOMAINS
