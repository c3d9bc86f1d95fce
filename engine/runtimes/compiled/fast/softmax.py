"""A faster form of the softmax of bytes."""

import numpy as np

from engine.runtimes.compiled.fast.assembly import Part, load, routine
from engine.runtimes.compiled.fast.lanes import Lanes, bits_of
from engine.runtimes.compiled.kernel_sets import HELIUM, KernelSet
from engine.runtimes.compiled.layer import Call, FastForm, Layer, Routine

_DEPTHS = range(4, 8192)  # from there on the sum may need more than 32 bits
_PER_TURN, _PER_VECTOR = 20, 70  # instructions of the C around the routines


def tune_softmax(layer: Layer, kernels: KernelSet) -> FastForm | None:
    (call,) = layer.calls
    if kernels != HELIUM or not call.kernel.startswith("softmax_of_bytes") or call.settings["depth"] not in _DEPTHS:
        return None
    return FastForm(lambda: [_call(call, layer.output.dtype)])


def _call(call: Call, dtype: str) -> Call:
    (read, exps, *_), depth = call.arguments, call.settings["depth"]
    assert isinstance(exps, np.ndarray)
    exps = np.append(exps, np.int32(0)) if len(exps) < 256 else exps  # for all that lies beyond the reach
    loops = _summing(depth, len(exps)), _sharing(depth, len(exps), dtype)
    per_vector = _PER_VECTOR + sum(each.instructions for each in loops)
    return Call(call.kernel, call.settings, (read, exps, *loops), _PER_TURN + call.settings["vectors"] * per_vector)


def _exponentials(lanes: Lanes, entries: int) -> Part:
    """Into q1. r3 has the largest value."""
    _, _, largest = (lanes.vector() for _ in range(3))
    lanes.setup.append(f"vdup.32 {largest}, r3")
    limiting = [f"vmin.u32 q0, q0, {lanes.filled(entries - 1)}"] if entries < 256 else []
    return [lanes.load("q0", "int8", "r1"), f"vsub.i32 q0, {largest}, q0", limiting, "vldrw.u32 q1, [r2, q0, uxtw #2]"]


def _summing(depth: int, entries: int) -> Routine:
    """It fills in the start of a `struct sharing`."""
    narrow, wide = Lanes(8, pointers=6), Lanes(pointers=6)
    search = narrow.over(depth, [narrow.load("q0", "int8", "r5"), "vmaxv.s8 r3, q0"], "r12")
    total = wide.over(depth, [_exponentials(wide, entries), "vrshr.u32 q1, q1, #12", "vaddva.u32 r4, q1"], "r12")
    parts = "mov r5, r1", "mvn r3, #127", "movs r4, #0", narrow.setup, search, wide.setup, total, "stm r0, {r3, r4}"
    return routine("sum_up", f"Finds the largest of {depth} bytes, and the sum of their exponentials.", parts)


def _sharing(depth: int, entries: int, dtype: str) -> Routine:
    lanes, middle = Lanes(pointers=7), 2 ** (bits_of(dtype) - 1)
    lanes.setup += ["ldm r3, {r3, r4, r5, r6}", "negs r6, r6", load("r4", middle)]
    share = _exponentials(lanes, entries), "vqrdmulh.s32 q1, q1, r5", "vrshl.s32 q1, r6", "vsub.i32 q1, q1, r4"
    step = share, f"vmin.s32 q1, q1, {lanes.filled(middle - 1)}", lanes.store("q1", dtype)
    return lanes.routine("share_out", f"Makes the shares of {depth} bytes.", depth, step)
