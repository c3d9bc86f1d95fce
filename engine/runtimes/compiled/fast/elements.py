"""Faster forms of the functions of one value, and of resizing."""

import numpy as np
from numpy.typing import NDArray

from engine.runtimes.compiled.fast.assembly import Part, load, repeated, routine
from engine.runtimes.compiled.fast.lanes import SHORT_UNROLLING, Lanes
from engine.runtimes.compiled.kernel_sets import DSP, HELIUM, PORTABLE, KernelSet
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
    if kernels != PORTABLE and call.kernel.startswith("look_up_"):
        return FastForm(lambda: [looking_up(call, kernels)])
    if kernels == HELIUM and call.kernel.startswith("requantize_"):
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
    if kernels == PORTABLE or count < 4:
        return call
    if kernels == DSP:
        table = call.arguments[1]
        assert isinstance(table, np.ndarray)
        return with_routine(call, _looking_up_with_dsp(table.view(np.int8), count))
    lanes = Lanes(8)
    step = lanes.load("q0", "uint8", "r1"), "vldrb.u8 q1, [r2, q0]", lanes.store("q1", "uint8")
    return with_routine(call, lanes.routine("look_up_row", f"Looks up {count} bytes.", count, step))


def _looking_up_with_dsp(table: NDArray[np.int8], count: int) -> Routine:
    """A table that only limits its bytes, or only turns their signs, can be applied to four at once."""
    stored, lowest, highest = np.arange(256).astype(np.int8), int(table.min()), int(table.max())
    one = "ldrb r3, [r1], #1", "ldrb r3, [r2, r3]", "strb r3, [r0], #1"
    setup: list[Part] = []
    word: list[Part] = []
    if (table == stored ^ -128).all():
        word += ["eor r3, r3, #0x80808080"]
    elif (table == np.clip(stored, lowest, highest)).all():
        setup += [load("r4", lowest % 256 * 0x01010101), load("r5", highest % 256 * 0x01010101)]
        word += ["ssub8 r6, r3, r4", "sel r3, r3, r4", ["ssub8 r6, r5, r3", "sel r3, r3, r5"] if highest < 127 else []]
    words, rest = divmod(count, 4) if word else (0, count)
    fours = repeated(["ldr r3, [r1], #4", word, "str r3, [r0], #4"], words, counter="r12", unrolled=SHORT_UNROLLING)
    singles = repeated(one, rest, counter="r12", unrolled=SHORT_UNROLLING)
    return routine("look_up_row", f"Looks up {count} bytes.", setup, fours, singles)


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
