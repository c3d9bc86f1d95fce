"""The kernels' refusals as sentences. Those with one cause in the converter are told together, with its cure."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from engine.formats.tflite.file import ABSENT, FileOperator, FileTensor, ModelFile
from engine.runtimes.tflm.kernel import FIXED_SHAPES
from engine.runtimes.tflm.records import is_constant

_FIGURES = re.compile(r"\[[-\d, ]*\]|(?<!input )\b\d[\d,.x]*")
_FULL_INT8 = (
    "to full int8: give the converter a representative data set (representative_dataset), and TFLITE_BUILTINS_INT8 as "
    "its target_spec.supported_ops"
)
# Each kind of quantization that TFLite Micro lacks, with its cure.
_DYNAMIC_RANGE = "dynamic-range quantization (integer weights on float activations)"
_FLOAT16 = "float16 quantization"
_UINT8 = "uint8 quantization (TensorFlow 1's)"
_CURES = {
    _DYNAMIC_RANGE: f"Convert it again without optimizations, which keeps float32, or {_FULL_INT8}.",
    _FLOAT16: f"Convert it again without float16 in target_spec.supported_types, which keeps float32, or {_FULL_INT8}.",
    _UINT8: f"Convert the float model with TensorFlow 2 {_FULL_INT8}.",
}
FIX_THE_SHAPES = (
    f"{FIXED_SHAPES.capitalize()}: give the Keras Input a batch_size of 1, or convert a concrete function whose "
    "TensorSpec has no None."
)
_FLEX = (
    "is a Flex operator, which only TensorFlow itself can run; convert the model without SELECT_TF_OPS in "
    "target_spec.supported_ops, and "
)
_NO_KERNEL = "has no kernel in TFLite Micro; "


class Refusal(NamedTuple):
    subgraph: int
    position: int
    op: str
    text: str  # continues a sentence that starts with the operator; any cure follows a semicolon
    is_about_type: bool = False


# An operator's refusal, if the model had these tensors.
Retrial = Callable[[Refusal, tuple[FileTensor, ...]], Refusal | None]


def without_kernel(operator: FileOperator) -> str:
    """The refusal of a Flex or built-in operator that the runtime lacks."""
    if operator.op.startswith("FlexTensorList"):
        return f"{_FLEX}give its recurrent layers a fixed batch size, or unroll=True"
    if operator.is_flex:
        return f"{_FLEX}rewrite the layer with operators that are built in"
    if operator.op == "DENSIFY":
        return f"{_NO_KERNEL}convert the model without EXPERIMENTAL_SPARSITY in its optimizations"
    return f"{_NO_KERNEL}replace it by operators that have one, or register a kernel of your own"


def operator_name(op: str, subgraph: int, position: int, others: int = 0) -> str:
    place = f"operator {position} of subgraph {subgraph}" if subgraph else f"operator {position}"
    return f"{op} ({place}, and {others:,} more)" if others else f"{op} ({place})"


def obstacles_in(file: ModelFile, refusals: Sequence[Refusal], retry: Retrial) -> Iterator[str]:
    """A kernel stops at its first objection. Where that is a type, a retrial in float shows the next."""
    by_quantization: dict[str, list[Refusal]] = defaultdict(list)
    others, in_float = [], cache(lambda: tuple(map(_in_float, file.tensors)))
    for refusal in refusals:
        kind = _lacking_quantization(_operator(file, refusal), file.tensors)
        left = retry(refusal, in_float()) if kind or refusal.is_about_type else refusal
        if kind and (refusal.is_about_type or left is None):
            by_quantization[kind].append(refusal)
        else:
            others.append(refusal)
        if refusal.is_about_type and left and not left.is_about_type:
            others.append(left)
    for kind, stopped in by_quantization.items():
        names = ", ".join(map(_name, _alike(stopped, lambda each: each.op)))
        yield f"The model has {kind}, which TFLite Micro lacks; that stops {names}. {_CURES[kind]}"
    shapes = _computed_shapes(file) if any(tensor.is_resizable for tensor in file.tensors) else set()
    by_shapes = [each for each in others if each.text.endswith(FIXED_SHAPES) or _takes_only(file, each, shapes)]
    if by_shapes:
        yield from _open_inputs(file)
        yield from _sentences(each._replace(text=each.text.partition("; ")[0]) for each in by_shapes)
        yield FIX_THE_SHAPES
    told = set(by_shapes)
    yield from _sentences(each for each in others if each not in told)


def _operator(file: ModelFile, refusal: Refusal) -> FileOperator:
    return file.subgraphs[refusal.subgraph].operators[refusal.position]


def _in_float(tensor: FileTensor) -> FileTensor:
    is_quantized = tensor.quantization is not None or tensor.dtype == "float16"
    return tensor._replace(dtype="float32", quantization=None) if is_quantized else tensor


def _lacking_quantization(operator: FileOperator, tensors: Sequence[FileTensor]) -> str:
    inputs, outputs = (
        [tensors[index] for index in end if index != ABSENT] for end in (operator.inputs, operator.outputs)
    )
    if any(each.dtype == "float16" for each in inputs):
        return _FLOAT16
    has_integer_weights = any(is_constant(each) and each.quantization for each in inputs)
    if has_integer_weights and any(each.dtype == "float32" and not is_constant(each) for each in inputs):
        return _DYNAMIC_RANGE
    return _UINT8 if any(each.dtype == "uint8" and each.quantization for each in inputs + outputs) else ""


def _computed_shapes(file: ModelFile) -> set[int]:
    """The tensors that follow from SHAPE and constants alone. With fixed shapes, the converter folds them."""
    found: set[int] = set()
    for operator in (operator for subgraph in file.subgraphs for operator in subgraph.operators):
        read = _varying_inputs(file, operator)
        if operator.op == "SHAPE" or (read and read <= found):
            found.update(operator.outputs)
    return found


def _varying_inputs(file: ModelFile, operator: FileOperator) -> set[int]:
    return {index for index in operator.inputs if index != ABSENT and not is_constant(file.tensors[index])}


def _takes_only(file: ModelFile, refusal: Refusal, shapes: set[int]) -> bool:
    read = _varying_inputs(file, _operator(file, refusal))
    return bool(read) and read <= shapes


def _open_inputs(file: ModelFile) -> Iterator[str]:
    for tensor in (file.tensors[index] for index in file.subgraphs[0].inputs):
        if signature := tensor.is_resizable and tensor.shape_signature:
            what = "batch" if signature[0] == -1 and signature.count(-1) == 1 else "shape"
            lengths = ", ".join("?" if length == -1 else str(length) for length in signature)
            yield f"The input {tensor.name!r} has an open {what}, [{lengths}], and TFLite Micro never works shapes out."


def _alike(refusals: Iterable[Refusal], key: Callable[[Refusal], object]) -> Iterable[list[Refusal]]:
    groups = defaultdict(list)
    for refusal in refusals:
        groups[key(refusal)].append(refusal)
    return groups.values()


def _name(alike: Sequence[Refusal]) -> str:
    return operator_name(alike[0].op, alike[0].subgraph, alike[0].position, len(alike) - 1)


def _sentences(refusals: Iterable[Refusal]) -> Iterator[str]:
    """Each objection once. Operators of one kind share it even if its figures differ."""
    names = defaultdict(list)
    for alike in _alike(refusals, lambda each: (each.op, _FIGURES.sub("", each.text))):
        names[alike[0].text].append(_name(alike))
    for text, (name, *rest) in names.items():
        yield f"{name} {text}. The same holds for {', '.join(rest)}." if rest else f"{name} {text}."
