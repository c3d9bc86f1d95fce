"""Pools."""

from engine.ops.operator import Operator
from engine.runtimes.compiled.layer import SUFFIXES, Builder, Call, Layer, Read, connected, require


def max_pool(operator: Operator) -> list[Layer]:
    image, output = connected(operator, 0), operator.output
    require(operator.windows and operator.activation == "NONE", "only plain windows are written yet")
    down, across = operator.windows
    batch, height, width, channels = image.shape
    settings = {
        "down": {**down._asdict(), "length": height, "made": output.shape[1]},
        "across": {**across._asdict(), "length": width, "made": output.shape[2]},
        "channels": channels,
    }
    rows = Read(image, batch * height, down.reach(1), batch)
    call = Call(f"max_pool_{SUFFIXES[image.dtype]}", settings, (rows,))
    return [Layer(operator, output, batch * output.shape[1], (call,))]


BUILDERS: dict[str, Builder] = {"MAX_POOL_2D": max_pool}
