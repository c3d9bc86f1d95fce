"""Faster forms of the functions of one value, and of resizing."""

from engine.runtimes.compiled.fast.lanes import Lanes
from engine.runtimes.compiled.kernel_sets import HELIUM, KernelSet
from engine.runtimes.compiled.layer import Call, FastForm, Layer, Routine

_PER_TURN, _PER_CALL = 12, 6  # instructions of the C around a routine
_PER_BLEND = 22


def with_routine(call: Call, routine: Routine | None, times: int = 1, around: int = _PER_CALL) -> Call:
    """In place of the call's last argument, for which the kernel runs it so many times in a turn."""
    if routine is None:
        return call
    instructions = _PER_TURN + times * (routine.instructions + around)
    return Call(call.kernel, call.settings, (*call.arguments[:-1], routine), instructions)


def tune_elements(layer: Layer, kernels: KernelSet) -> FastForm | None:
    (call,) = layer.calls
    if kernels != HELIUM:
        return None
    if call.kernel.startswith("look_up_"):
        return FastForm(lambda: [looking_up(call, kernels)])
    if call.kernel.startswith("requantize_"):
        return FastForm(lambda: [_requantizing(call, layer.reads[0].tensor.dtype, layer.output.dtype)])
    return None


def tune_bilinear(layer: Layer, kernels: KernelSet) -> FastForm | None:
    (call,) = layer.calls
    if kernels != HELIUM or layer.output.dtype != "int8" or call.settings["channels"] == 1:
        return None
    width, channels = call.settings["width"], call.settings["channels"]
    return FastForm(lambda: [with_routine(call, _blending(channels), width, _PER_BLEND)])


def looking_up(call: Call, kernels: KernelSet) -> Call:
    count = call.settings["count"]
    if kernels != HELIUM or count < 4:
        return call
    lanes = Lanes(8)
    step = lanes.load("q0", "uint8", "r1"), "vldrb.u8 q1, [r2, q0]", lanes.store("q1", "uint8")
    return with_routine(call, lanes.routine("look_up_row", f"Looks up {count} bytes.", count, step))


def _requantizing(call: Call, source: str, dtype: str) -> Call:
    lanes, count = Lanes(pointers=2), call.settings["count"]
    value, spare = lanes.vector(), lanes.vector()
    centred = lanes.load(value, source, "r1"), lanes.plus(value, -call.settings["input_zero_point"])
    step = centred, lanes.narrowed(value, spare, call.settings["output"], dtype), lanes.store(value, dtype)
    return with_routine(call, lanes.routine("rescale_row", f"Rescales {count} values.", count, step))


def _blending(channels: int) -> Routine:
    """It gets the left neighbours above and below, and a `struct blend`."""
    lanes = Lanes(pointers=9)
    lanes.setup += ["ldm r3, {r3, r4, r5, r6, r7}", "mov r8, r6", "add r6, r1, r7", "add r7, r2"]
    step = [lanes.load("q0", "int8", "r1"), "vmul.i32 q0, q0, r3"]
    for pointer, share in (("r6", "r4"), ("r2", "r5"), ("r7", "r8")):
        step += [lanes.load("q1", "int8", pointer), f"vmla.s32 q0, q1, {share}"]
    step += ["vshr.s32 q1, q0, #31", "vadd.i32 q0, q0, q1", "vrshr.s32 q0, q0, #20", lanes.store("q0", "int8")]
    return lanes.routine("blend_pixel", f"Blends four pixels of {channels} channels.", channels, step)
