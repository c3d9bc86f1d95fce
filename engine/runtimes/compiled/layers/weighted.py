"""The weights, the bias and the scales of an operator that sums values times weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.ops.operator import Operand, Operator
from engine.ops.quantization import product_ratio
from engine.runtimes.compiled.layer import SUFFIXES, Argument, Read, connected, require
from engine.runtimes.compiled.layers.checks import require_centred, require_one_type, require_sound
from engine.runtimes.compiled.layers.scaling import factors, output_limits, scale_of

SUM_TYPES = {"int8": "int32", "int16": "int64", "float32": "float32"}  # by the type of the values
_INT32_IN_SCHEMA = 2


@dataclass(frozen=True)
class Weighting:
    source: Operand
    weights: Operand
    bias: Operand  # its type is that of the sums
    factors: NDArray[np.int32] | None
    in_zero: int
    finishing: dict[str, Any]

    @property
    def suffix(self) -> str:
        return f"{SUFFIXES[self.source.dtype]}_{SUFFIXES[self.bias.dtype]}"

    @property
    def arguments(self) -> tuple[Argument, ...]:
        return Read(self.weights), Read(self.bias), self.factors

    def with_zero_in_bias(self) -> "Weighting":
        """For sums that each take in all of one channel's weights, which are adjacent."""
        weights, bias = self.weights.values, self.bias.values
        if not (self.in_zero and self.weights.is_constant and self.bias.is_constant) or weights is None or bias is None:
            return self
        totals = weights.reshape(bias.size, -1).sum(axis=1, dtype=np.int64)
        totals -= self.weights.zero_point * (weights.size // bias.size)
        moved = (bias.ravel() - self.in_zero * totals).astype(bias.dtype)  # it wraps as the sum would
        return replace(self, bias=_holding(self.bias, moved), in_zero=0)


def weights_of(operator: Operator, source: Operand, rank: int) -> Operand:
    """Input 1, with a byte for each weight if it is stored in four bits."""
    require_one_type(source, operator.output, *SUM_TYPES)
    weights = connected(operator, 1)
    require_sound(weights)
    require(len(weights.shape) == rank, f"its weights do not have {rank} dimensions")
    require_not_hybrid(source, weights)
    if (source.dtype, weights.dtype) == ("int8", "int4") and len(weights.data or b"") == (weights.count + 1) // 2:
        pairs = np.frombuffer(weights.data or b"", np.int8)
        values = np.stack([pairs << 4 >> 4, pairs >> 4], axis=1).ravel()[: weights.count]
        weights = _holding(weights, values.reshape(weights.shape))
    due = "float32" if source.dtype == "float32" else "int8"
    require(weights.dtype == due, f"it has {weights.dtype} weights for {source.dtype} values")
    require(not weights.is_packed, "its weights are sparse, compressed or kept in another file")
    return weights


def require_not_hybrid(source: Operand, weights: Operand) -> None:
    is_hybrid = source.dtype == "float32" and weights.dtype in ("int4", "int8", "uint8")
    cure = "convert the model again, to int8 with a representative dataset, or to float"
    require(
        not is_hybrid,
        f"only its weights are quantised (dynamic range), which TFLite Micro does not run either ({cure})",
    )


def weighting_for(operator: Operator) -> Weighting:
    """Of a convolution or a FULLY_CONNECTED that its builder has accepted."""
    is_transposed = operator.kind == "TRANSPOSE_CONV"
    source = connected(operator, 2 if is_transposed else 0)
    weights = weights_of(operator, source, 2 if operator.kind == "FULLY_CONNECTED" else 4)
    axis = 3 if operator.kind == "DEPTHWISE_CONV_2D" else 0
    return weighting_of(operator, source, weights, axis, operator.input(3 if is_transposed else 2))


def weighting_of(operator: Operator, source: Operand, weights: Operand, axis: int, bias: Operand | None) -> Weighting:
    """`axis` is the one of the weights that counts the output's channels."""
    channels = weights.shape[axis]
    bias = _bias(operator, source, bias, channels)
    if source.dtype == "float32":
        return Weighting(source, weights, bias, None, 0, finishing_of(operator, 1))
    scales = _weight_scales(weights, axis)
    is_dense = operator.kind == "FULLY_CONNECTED"
    if is_dense and len(scales) == 1:
        require(-128 <= weights.zero_point <= 127, "the zero point of its weights is outside their type")
    else:
        zeros = weights.quantization.zero_point if weights.quantization else ()
        require(not any(zeros), "its weights have a zero point, which TFLite Micro ignores")
    if source.dtype == "int16" and not is_dense:
        require_centred(source, operator.output)
    ratios = product_ratio(scale_of(source), scales, scale_of(operator.output))
    pairs = factors(ratios, 64 if bias.dtype == "int64" else 32)
    return Weighting(source, weights, bias, pairs, source.zero_point, finishing_of(operator, len(pairs)))


def finishing_of(operator: Operator, factor_count: int) -> dict[str, Any]:
    """Of a `struct finishing`."""
    zero = 0 if operator.output.dtype == "float32" else operator.output.zero_point
    return {"factor_step": 2 if factor_count > 1 else 0, "zero": zero, **output_limits(operator)}


def _weight_scales(weights: Operand, axis: int) -> NDArray[np.float64]:
    scales = np.array(weights.quantization.scale if weights.quantization else (), np.float64)
    require(len(scales), "its weights have no scale")
    is_by_channel = weights.quantization and (weights.quantization.axis, len(scales)) == (axis, weights.shape[axis])
    require(len(scales) == 1 or is_by_channel, "its weights have neither one scale nor one for each output channel")
    require((np.isfinite(scales) & (scales >= 0)).all(), "a scale of its weights is negative or not finite")
    return scales


def _bias(operator: Operator, source: Operand, bias: Operand | None, channels: int) -> Operand:
    """Zeros if there is none."""
    due = SUM_TYPES[source.dtype]
    if source.dtype == "int16" and operator.kind in ("CONV_2D", "FULLY_CONNECTED"):  # only these have narrow sums too
        is_narrow = bias.dtype == "int32" if bias else operator.options.get("quantized_bias_type") == _INT32_IN_SCHEMA
        due = "int32" if is_narrow else due
    if bias is None:
        return _holding(Operand("(no bias)", (), due), np.zeros(channels, due))
    require(bias.count == channels, f"its bias has {bias.count:,} elements for {channels:,} channels")
    require(not bias.is_packed, "its bias is sparse, compressed or kept in another file")
    if (operator.kind, due, bias.dtype) == ("TRANSPOSE_CONV", "int64", "int16") and bias.values is not None:
        return _holding(bias, bias.values.astype(due))
    require(bias.dtype == due, f"its bias is {bias.dtype}, which TFLite Micro would take for {due}")
    return bias


def _holding(tensor: Operand, values: NDArray[Any]) -> Operand:
    return Operand(tensor.name, values.shape, values.dtype.name, tensor.quantization, values.tobytes())
