"""Pools."""

from math import inf

from engine.ops.operator import Operator
from engine.ops.reach import Reach
from engine.ops.window import Window
from engine.runtimes.compiled.layer import Builder, Call, Layer, connected, require
from engine.runtimes.compiled.layers.checks import require_one_type
from engine.runtimes.compiled.layers.folds import TOTAL_BYTES, Fold, Operation, is_worth_gathering
from engine.runtimes.compiled.layers.images import axes_of, require_images
from engine.runtimes.compiled.layers.scaling import output_limits

_OPERATIONS = {"AVERAGE_POOL_2D": Operation.SUM, "MAX_POOL_2D": Operation.GREATEST, "L2_POOL_2D": Operation.SQUARES}
_SCALE_TOLERANCE = 1e-6  # the reference's


def pool(operator: Operator) -> list[Layer]:
    image, output, operation = connected(operator, 0), operator.output, _OPERATIONS[operator.kind]
    is_l2 = operation == Operation.SQUARES
    require_one_type(image, output, *(("float32",) if is_l2 else ("int8", "int16", "float32")))
    require_images(image, output)
    is_alike = abs(image.scale - output.scale) <= _SCALE_TOLERANCE and image.zero_point == output.zero_point
    require(is_alike or image.dtype == "float32", "its input and its output are quantised differently")
    batch, channels = image.shape[0], image.shape[3]
    down, across = axes_of(operator, image, channels)
    for window in operator.windows:
        require(max(window.before, window.after) < window.taps, "some of its windows hold only padding")

    if down.made == 1:  # only the rows under its one window matter
        taps = min(down.window.taps - down.window.before, down.length)
        down = down._replace(window=Window(taps, taps))
    window, row_length, read = down.window, across.made * channels, down.read(image)
    fold = Fold(operation, image.dtype)
    is_tiling = window.taps == window.stride and window.taps <= down.length
    if is_tiling and not is_l2 and is_worth_gathering(row_length * TOTAL_BYTES, window.taps, image.size // read.rows):
        fold, read = fold._replace(turns=window.taps), read._replace(reach=Reach(0, before=window.before))

    limits = output_limits(operator)
    settings = {"down": down.settings, "across": across.settings, "channels": channels, "fold": fold.settings}
    settings |= {"lowest": 0, "highest": inf} if is_l2 else limits
    calls = [Call(f"pool_{fold.suffix}", settings, (read, fold.gathered))]
    if is_l2:
        calls.append(Call("take_roots_f32", {"count": row_length, **limits}, ()))
    return [Layer(operator, output, batch * down.made, tuple(calls), fold.turns, fold.scratch(row_length))]


BUILDERS: dict[str, Builder] = dict.fromkeys(_OPERATIONS, pool)
