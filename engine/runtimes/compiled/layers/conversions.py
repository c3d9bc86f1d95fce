"""From one type or scale to another."""

from engine.ops.operator import Operator
from engine.runtimes.compiled.layer import SUFFIXES, Builder, Layer, connected
from engine.runtimes.compiled.layers.checks import require_type
from engine.runtimes.compiled.layers.elements import BYTES, each_element, requantized
from engine.runtimes.compiled.layers.scaling import output_limits, scale_of


def quantize(operator: Operator) -> list[Layer]:
    source, output = connected(operator, 0), operator.output
    require_type(source, "float32", *BYTES, "int16", "int32")
    if source.dtype != "float32":
        require_type(output, *BYTES, "int16", "int32")
        return requantized(operator, scale_of(source) / scale_of(output))
    require_type(output, *BYTES, "int16")
    settings = {"scale": scale_of(output), "zero_point": output.zero_point, **output_limits(operator)}
    return each_element(operator, f"quantize_{SUFFIXES[output.dtype]}", **settings)


def dequantize(operator: Operator) -> list[Layer]:
    source = connected(operator, 0)
    require_type(source, *BYTES, "int16")
    require_type(operator.output, "float32")
    kernel = f"dequantize_{SUFFIXES[source.dtype]}"
    return each_element(operator, kernel, scale=scale_of(source), zero_point=source.zero_point)


def cast(operator: Operator) -> list[Layer]:
    """Of the stored numbers, whatever their scales."""
    source, output = connected(operator, 0), operator.output
    require_type(source, *SUFFIXES)
    require_type(output, *SUFFIXES)
    if output.dtype == "bool":
        return each_element(operator, f"cast_to_bool_{SUFFIXES[source.dtype]}")
    if source.dtype == "float32" and output.dtype != "float32":
        return each_element(operator, f"cast_from_float_{SUFFIXES[output.dtype]}")
    return each_element(operator, f"cast_{SUFFIXES[source.dtype]}_{SUFFIXES[output.dtype]}")


BUILDERS: dict[str, Builder] = {"QUANTIZE": quantize, "DEQUANTIZE": dequantize, "CAST": cast}
