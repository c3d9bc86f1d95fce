"""Works through a network in order and gives every tensor a type and a fixed shape.

Shapes come from the operators' rules, never from the file's declarations, which are often stale. A declaration is
used only where no rule has an answer and the shape does not depend on the data.
"""

from collections.abc import Sequence

import numpy as np
from onnx import helper

from engine.errors import InputError, UnknownSizeError
from engine.formats.onnx import given, values
from engine.formats.onnx.control import CONTROL_RULES
from engine.formats.onnx.facts import DTYPE_NAMES, Fact, Outline, format_shape, outline_of, require_plannable
from engine.formats.onnx.network import Body, Network, Op
from engine.formats.onnx.operators import GROWS_WITH, RANDOM, READS_ONLY_SHAPE, SHAPE_OPERANDS, TRAINING_SWITCH
from engine.formats.onnx.shapes import Inputs, is_known, lacks_operands, output_outlines
from engine.graph.sizes import raw_size
from engine.limits import MAX_NODES
from engine.model import Sizes

MAX_VISITS = 2 * MAX_NODES  # a loop whose state changes shape is visited several times


class Inference:
    def __init__(self, network: Network, sizes: Sizes) -> None:
        given.require_known_names(network, sizes)
        self.network = network
        self.bounds = sizes.bounds
        self.dims = given.named_lengths(network, sizes)
        self.deciding = values.deciding_tensors(network.main)
        self.facts: dict[str, Fact] = {}
        self.running: dict[Op, list[Body]] = {}  # the bodies of each control node that can run
        self.stateful: set[Op] = set()
        self.notes: dict[str, str] = {}  # by node
        self.visits = 0
        self.visit(network.main, list(given.input_facts(network, sizes, self.dims).values()))

    def visit(self, body: Body, inputs: Sequence[Fact]) -> list[Fact]:
        """The facts of its outputs. It goes on past an open size, so that the user hears of all at once."""
        for name, fact in zip(body.inputs, inputs, strict=True):
            self._record(name, fact)
        for name, weight in body.weights.items():
            self._record(name, values.weight_fact(name, weight, name in self.deciding))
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
            literal, name = values.literal_of(op), op.outputs[0]
            outputs = {name: values.weight_fact(name, literal, name in self.deciding)}
        elif op.type in CONTROL_RULES:
            outputs = CONTROL_RULES[op.type](self, op, inputs)
        elif op.bodies:
            raise InputError(f"{op} has a subgraph; only those of If, Loop and Scan can be planned")
        else:
            outputs = self._kernel(op, inputs)
        for name, fact in outputs.items():
            self._record(name, fact)

    def _record(self, name: str, fact: Fact) -> None:
        try:
            raw_size(fact.shape, DTYPE_NAMES[fact.dtype])
        except InputError as error:
            raise InputError(f"tensor {name!r}: {error}") from error
        self.facts[name] = fact

    def _kernel(self, op: Op, inputs: Inputs) -> dict[str, Fact]:
        operands = _usable_operands(op, inputs)
        outlines = output_outlines(op, operands)
        stateful = _is_stateful(op, inputs)
        if stateful:
            self.stateful.add(op)
        constant = not stateful and all(fact.constant for fact in inputs if fact)
        evaluated = None if stateful or not self._worth_evaluating(op, outlines) else values.evaluate(op, inputs)
        results, results_bounded = evaluated or ([], False)
        if len(results) == len(outlines) and not results_bounded:
            outlines = [known.filled_from(Outline(shape=r.shape)) for known, r in zip(outlines, results, strict=True)]

        missing = lacks_operands(op, operands)
        if all(fact.constant for fact in missing):
            outlines = self._with_declarations(op, outlines)
        bounded = op.type not in READS_ONLY_SHAPE and any(f and (f.bounded or f.value_bounded) for f in operands)
        outlines = [outline._replace(bounded=bounded and outline.shape != ()) for outline in outlines]
        cause = "depends on the data" if any(not fact.constant for fact in missing) else "cannot be inferred"
        facts = {name: fact._replace(constant=constant) for name, fact in self.settle(op, outlines, cause).items()}
        for name, result in zip(op.outputs, results, strict=False):
            if name and result.shape == facts[name].shape:
                facts[name] = _with_value(facts[name], result, results_bounded)
        return facts

    def _worth_evaluating(self, op: Op, outlines: Sequence[Outline]) -> bool:
        """Operators that select elements, such as NonZero, show their shape only by running."""
        if op.type in ("NonZero", "Compress", "Unique"):
            return True
        shapes = [outline.fixed_shape for outline in outlines]
        small = all(shape is not None and Fact(0, shape).elements <= values.MAX_ELEMENTS for shape in shapes)
        return small and not self.deciding.isdisjoint(op.outputs)

    def _with_declarations(self, op: Op, outlines: list[Outline]) -> list[Outline]:
        gaps = [index for index, name in enumerate(op.outputs) if name and not outlines[index].complete]
        if not gaps:
            return outlines
        # If the file is wrong about the inputs, it was annotated at other sizes.
        stale = any(not self._declared(name).admits(self.facts[name].shape) for name in op.reads)
        outlines = list(outlines)
        for index in gaps:
            declared = self._declared(op.outputs[index])
            if stale or op.outputs[index] in self.bounds:
                declared = Outline(declared.dtype)
            elif declared.shape is not None:
                self.notes[op.type] = f"The output shapes of {op.type} are taken from the file, unchecked."
            outlines[index] = outlines[index].filled_from(declared)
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
            require_plannable(name, outline.dtype)
            if name in self.bounds:
                outline = given.with_bound(name, outline, self.bounds[name])
            if (shape := outline.fixed_shape) is None:
                errors.append(needs_bound(op, name, outline, cause))
            else:
                facts[name] = Fact(outline.dtype, shape, outline.bounded)
        if errors:
            raise _merged(errors)
        return facts


def needs_bound(op: Op, name: str, outline: Outline, cause: str) -> UnknownSizeError:
    return UnknownSizeError(
        f"the shape of tensor {name!r} ({format_shape(outline.shape)}), written by {op}, {cause}; "
        f"give the largest that it takes with --bound {name}={given.shape_template(outline)}",
        bounds=[name],
    )


def _merged(errors: Sequence[UnknownSizeError]) -> UnknownSizeError:
    first, *others = errors
    more = [name for error in others for name in error.bounds]
    listed = ", ".join(map(repr, more[:5])) + (f" and {len(more) - 5:,} more" if len(more) > 5 else "")
    message = f"{first.args[0]}; a bound is also needed for {listed}" if more else first.args[0]
    return UnknownSizeError(message, bounds=[*first.bounds, *more])


def _with_value(fact: Fact, value: np.ndarray, bounded: bool) -> Fact:
    return fact._replace(value=value.astype(helper.tensor_dtype_to_np_dtype(fact.dtype)), value_bounded=bounded)


def _is_stateful(op: Op, inputs: Inputs) -> bool:
    if op.type in TRAINING_SWITCH and op.input(TRAINING_SWITCH[op.type]):
        switch = inputs[TRAINING_SWITCH[op.type]]
        return not switch or switch.exact_value is None or bool(switch.exact_value.any())
    return op.type in RANDOM or not is_known(op)


def _usable_operands(op: Op, inputs: Inputs) -> Inputs:
    """The inputs with only those values from which the largest output shape follows."""
    deciding = SHAPE_OPERANDS.get(op.type, ())
    return [
        fact._replace(value=None, value_bounded=False)
        if fact and (index not in deciding or (fact.value_bounded and not _grows_with(op, index, inputs)))
        else fact
        for index, fact in enumerate(inputs)
    ]


def _grows_with(op: Op, index: int, inputs: Inputs) -> bool:
    def is_negative(position: int) -> bool:
        fact = inputs[position] if position < len(inputs) else None
        return bool(fact and fact.value is not None and (fact.value < 0).any())

    if op.type == "Reshape" and is_negative(1):  # of a fixed number of elements, -1 takes more as the rest shrinks
        return bool(inputs[0] and inputs[0].bounded)
    counts_down = (op.type == "Range" and is_negative(2)) or (op.type == "Slice" and is_negative(4))
    return index in GROWS_WITH.get(op.type, ()) and not counts_down
