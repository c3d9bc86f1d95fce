"""What the layers share that work element by element."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from engine.ops.curves import Integers
from engine.ops.operator import Operand, Operator, Shape
from engine.ops.quantization import FixedPoint, rescaled
from engine.runtimes.compiled.layer import SUFFIXES, Argument, Call, Layer, connected, require, row_count, row_for_row
from engine.runtimes.compiled.layers.scaling import factor, scale_of

BYTES = ("int8", "uint8")


def require_lengths(tensor: Operand, shape: Shape) -> None:
    """Axes of length 1 make no difference."""
    found, due = ([length for length in each if length != 1] for each in (tensor.shape, shape))
    require(found == due, f"its tensor {tensor.name!r} has the shape {list(tensor.shape)}, not {list(shape)}")
    require(tensor.count > 0, f"its tensor {tensor.name!r} is empty")


def require_scaling(tensor: Operand, steps: int, zero_point: int) -> None:
    """For an output that the reference makes with `steps` to the unit, whatever the file says."""
    is_near = abs(scale_of(tensor) * steps - 1) <= 0.001 and tensor.zero_point == zero_point
    require(is_near, f"its output must have the scale 1/{steps} and the zero point {zero_point}")


def narrowing(real: float, output: Operand, limits: Mapping[str, float] | None = None) -> dict[str, Any]:
    """Fills a `struct narrowing`. Without limits, they are those of the type."""
    whole = np.iinfo(output.dtype)
    limits = limits or {"lowest": whole.min, "highest": whole.max}
    return {"factor": factor(real)._asdict(), "zero_point": output.zero_point, **limits}


def each_element(operator: Operator, kernel: str, *arguments: Argument, **settings: Any) -> list[Layer]:
    """For a kernel that makes each element from that of the first input. Its settings get the `count` of a row."""
    source, output = connected(operator, 0), operator.output
    require_lengths(output, source.shape)
    rows = row_count(output.shape)
    read = row_for_row(source, rows, is_elementwise=True)
    call = Call(kernel, {"count": output.count // rows, **settings}, (read, *arguments))
    return [Layer(operator, output, rows, (call,))]


def by_table(operator: Operator, function: Callable[[Integers], Integers]) -> list[Layer]:
    """For a function from a byte to a byte. It takes and gives steps from the zero points."""
    source, output = connected(operator, 0), operator.output
    stored = np.arange(256, dtype=np.uint8).view(source.dtype).astype(np.int64)
    limits = np.iinfo(output.dtype)
    table = np.clip(function(stored - source.zero_point) + output.zero_point, limits.min, limits.max)
    return each_element(operator, f"look_up_{SUFFIXES[output.dtype]}", table.astype(output.dtype), None)


def requantized(operator: Operator, real: float, limits: Mapping[str, float] | None = None) -> list[Layer]:
    """Times `real`, from one zero point to the other."""
    source, output = connected(operator, 0), operator.output
    to = narrowing(real, output, limits)
    if source.dtype in BYTES and output.dtype in BYTES:
        lowest, highest = to["lowest"] - output.zero_point, to["highest"] - output.zero_point
        return by_table(operator, lambda steps: np.clip(rescaled(steps, FixedPoint(**to["factor"])), lowest, highest))
    kernel = f"requantize_{SUFFIXES[source.dtype]}_{SUFFIXES[output.dtype]}"
    return each_element(operator, kernel, None, input_zero_point=source.zero_point, output=to)
