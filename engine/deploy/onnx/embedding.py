"""Writes a plan into its model: the nodes in the plan's order, and the offsets as metadata."""

from collections.abc import Mapping
from itertools import pairwise

from google.protobuf.message import EncodeError
from onnx import TensorProto

from engine.base.errors import InputError, Remedy
from engine.deploy.results import Embedded
from engine.formats.onnx import stored
from engine.formats.onnx.facts import format_shape
from engine.formats.onnx.network import Body, Network, Op
from engine.formats.onnx.wire import load_whole
from engine.ir.graph import walk
from engine.ir.program import Program
from engine.planning.result import Plan

_IGNORED = (
    f"ONNX Runtime ignores the offsets and plans its own memory; they are in metadata {stored.KEY!r} for a runtime or "
    "a compiler that reads them."
)
_REORDERED = "The nodes are in the planned order. ONNX Runtime may still choose another."
_INLINED = "Local functions are written inline, as the planned order runs through them."
_EXTERNAL = "The weights stay in external data, so the new model needs the files that it names beside it."


def embed(plan: Plan, force: bool) -> Embedded:
    _require_storable(plan, force)
    assert plan.program
    step_of = _steps(plan.program)
    model = load_whole(plan.model.source)
    network = Network(model)
    notes = [_IGNORED]
    if any(_is_external(weight) for body in network.main.with_nested() for weight in body.weights.values()):
        notes.append(_EXTERNAL)
    if any(_is_reordered(body, plan.program, step_of) for body in network.main.with_nested()):
        notes += [_REORDERED, _INLINED] if network.inlined else [_REORDERED]
        model = network.model
        for body in reversed(network.main.with_nested()):
            body.write_order(_in_order(body, step_of))

    tensors = plan.program.graph.tensors
    addresses = {name: address for name in tensors if (address := plan.address(name))}
    stored.store(model, stored.fingerprint(_node_names(plan.program), tensors), _options(plan), plan.peak, addresses)
    try:
        return Embedded(model.SerializeToString(), tuple(notes))
    except EncodeError as error:
        raise InputError("with its plan, the model would pass the 2 GiB that an ONNX file can hold") from error


def _require_storable(plan: Plan, force: bool) -> None:
    for option in plan.options.changed:
        if cause := plan.runtime.objection(option):
            raise InputError(f"cannot be embedded: {cause}", option=option)
    earlier = plan.model.stored
    if earlier and earlier.peak is not None and earlier.peak < plan.peak and not force:
        raise InputError(
            f"the file holds a plan of {earlier.peak:,} bytes, and this one takes {plan.peak:,}",
            remedy=Remedy("force", "replaces it"),
        )


def _is_external(weight: object) -> bool:
    return isinstance(weight, TensorProto) and weight.data_location == TensorProto.EXTERNAL


def _options(plan: Plan) -> str:
    """What `check` needs to be told to see the same tensors under the same rules."""
    sizes, options = plan.model.sizes, plan.options
    settings = [
        *(("dim", f"{name}={length}") for name, length in sizes.dims.items()),
        *(("shape", f"{name}={format_shape(shape)}") for name, shape in sizes.shapes.items()),
        *(("bound", f"{name}={format_shape(shape)}") for name, shape in sizes.bounds.items()),
        *(("external", name) for name in options.external),
        *(("state", f"{output}={name}") for output, name in options.state.items()),
        ("target", options.target),
        ("align", options.align),
    ]
    return stored.encode_settings(settings)


def _steps(program: Program) -> dict[str, int]:
    """By the file's nodes. One that is only a member of fused nodes runs with the first of them."""
    members = {
        name: index for index, step in reversed(list(enumerate(program.steps))) for name in step.node.launch.fused
    }
    return members | program.step_of


def _in_order(body: Body, step_of: Mapping[str, int]) -> tuple[Op, ...]:
    """A branch that never runs has no steps, and keeps its order."""
    return tuple(sorted(body.ops, key=lambda op: step_of.get(op.name, 0)))


def _is_reordered(body: Body, program: Program, step_of: Mapping[str, int]) -> bool:
    """A fused node stands where its last member does."""
    nodes = [program.steps[step_of[op.name]].node for op in body.ops if op.name in program.step_of]
    position = {op.name: index for index, op in enumerate(body.ops)}
    nodes.sort(key=lambda node: max(position[name] for name in node.launch.fused or [node.name]))
    return any(step_of[first.name] > step_of[second.name] for first, second in pairwise(nodes))


def _node_names(program: Program) -> list[str]:
    return sorted((node.name for node in walk(program.graph.nodes)), key=program.step_of.__getitem__)
