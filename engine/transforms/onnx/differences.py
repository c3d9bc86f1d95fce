"""Which tensors of two models are compared, by how much they differ, and how much of that rounding explains."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from onnx import TensorProto, helper

from engine.deploy.onnx.runtime import Data
from engine.formats.onnx.facts import DTYPE_NAMES, OBJECTS
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.operators import READS_ONLY_SHAPE

Values = Mapping[str, Data]

# What counts as rounding, as a share of the tensor's largest element.
FLOAT_ROUNDING = 1e-4
# Where a model computes in these.
NARROW_ROUNDING: dict[int, float] = {TensorProto.FLOAT16: 1e-2, TensorProto.BFLOAT16: 5e-2}
QUANTISED_ROUNDING = 2 / 127  # where a region quantises: two steps of 8 bits

_STEPPING = ("Ceil", "Floor", "Hardmax", "Mod", "Round", "Sign")


class Deviation(NamedTuple):
    share: float  # of the tensor's largest element
    amount: float
    tensor: str

    def __str__(self) -> str:
        return f"{self.tensor!r} differs by up to {self.amount:.2g}, or {self.share:.1e} of its largest element"


class ComparedTensors(NamedTuple):
    """What a comparison must know of the model."""

    outputs: Sequence[str]
    ends: Sequence[str]  # the tensors that the regions join
    dtypes: Mapping[str, int]  # of both, in the rewritten model
    objects: Sequence[str]  # outputs that are strings or maps
    is_partial: bool  # some tensors are left out, as they are random or no tensors
    float_rounding: float
    quantises: bool  # some region rounds to integers
    has_steps: bool

    def is_too_large(self, difference: Deviation) -> bool:
        dtype = helper.tensor_dtype_to_np_dtype(self.dtypes[difference.tensor])
        if dtype.kind in "iub":
            is_quantised = self.quantises and dtype.kind != "b" and dtype.itemsize <= 2
            return difference.amount > (2 if is_quantised else 0)
        return difference.share > max(self.float_rounding, QUANTISED_ROUNDING if self.quantises else 0)


def compared_tensors(inference: Inference, ends: Sequence[str], *, quantises: bool) -> ComparedTensors:
    facts, outputs = inference.facts, list(dict.fromkeys(inference.network.main.outputs))
    objects = [name for name in outputs if facts[name].dtype == OBJECTS]
    left_out = {*objects, *_following(inference, (name for op in inference.stateful for name in op.outputs))}
    return ComparedTensors(
        outputs=[name for name in outputs if name not in left_out],
        ends=[name for name in ends if name not in left_out],
        dtypes={name: facts[name].dtype for name in (*outputs, *ends)},
        objects=objects,
        is_partial=not left_out.isdisjoint((*ends, *outputs)),
        float_rounding=max(NARROW_ROUNDING.get(fact.dtype, FLOAT_ROUNDING) for fact in facts.values()),
        quantises=quantises,
        has_steps=_has_steps(inference),
    )


def differences(expected: Sequence[Values], found: Sequence[Values], names: Mapping[str, str]) -> list[Deviation]:
    """`names` gives each tensor's name in what was found."""
    pairs = zip(expected, found, strict=True)
    return [Deviation(*old[name].distance(new[own]), name) for old, new in pairs for name, own in names.items()]


def _following(inference: Inference, names: Iterable[str]) -> set[str]:
    """These tensors, and all of the main graph that depend on them."""
    found = set(filter(None, names))
    for op in inference.network.main.ops:
        inner = (name for body in op.bodies.values() for each in body.walk() for name in each.outputs)
        if not found.isdisjoint((*op.reads, *inner)):
            found.update(filter(None, op.outputs))
    return found


def _has_steps(inference: Inference) -> bool:
    """Whether some node can turn the last bit of a float into a whole step, as quantising or comparing does."""

    def is_float(name: str) -> bool:
        return name in inference.facts and "float" in DTYPE_NAMES[inference.facts[name].dtype]

    return any(
        op.type in _STEPPING or (is_float(op.input(0)) and not all(map(is_float, filter(None, op.outputs))))
        for op in inference.network.main.walk()
        if op.type not in READS_ONLY_SHAPE
    )
