"""A faster form of BATCH_MATMUL. Both sides may be computed, so the routines take them as they lie."""

from collections.abc import Mapping
from typing import Any

from engine.runtimes.compiled.fast.assembly import Part, add, load, repeated, routine
from engine.runtimes.compiled.fast.lanes import Lanes, bits_of, load_lanes
from engine.runtimes.compiled.kernel_sets import DSP, HELIUM, KernelSet
from engine.runtimes.compiled.layer import Call, FastForm, Layer, Routine

Product = Mapping[str, Any]  # a `struct matmul`
_LONGEST_STEP = 4096  # elements, so that the places of a vector's lanes have 16 bits
_LEAST_DEPTH = 8
_PER_LINE, _PER_DEPTH, _PER_OUTPUT = 40, 3, {"int8": 14, "int16": 14}  # instructions of the C around the routines
_SUM = "r4", "r5"  # the second only for int16


def tune_matmul(layer: Layer, kernels: KernelSet) -> FastForm | None:
    product, dtype = layer.calls[0].settings, layer.output.dtype
    longest = max(product[side]["depth_step"] for side in ("left", "right"))
    is_possible = (kernels == HELIUM and longest <= _LONGEST_STEP) or (kernels == DSP and longest == 1)
    if dtype == "float32" or product["depth"] < _LEAST_DEPTH or not is_possible:
        return None
    return FastForm(lambda: [_call(layer.calls[0], dtype, kernels)])


def _call(call: Call, dtype: str, kernels: KernelSet) -> Call:
    product = call.settings
    blocks, rest = divmod(product["width"], 4)
    four, last = (_columns(product, dtype, count, kernels) if count else None for count in (min(blocks, 1) * 4, rest))
    per_line = _PER_LINE + product["width"] * _PER_OUTPUT[dtype]
    per_line += product["depth"] * _PER_DEPTH if product["right"]["zero"] else 0
    per_line += sum(times * each.instructions for times, each in ((blocks, four), (1, last)) if each)
    kernel = call.kernel.replace("batch_matmul", "multiply_lines")
    return Call(kernel, product, (*call.arguments, four, last), product["lines"] * per_line)


def _columns(product: Product, dtype: str, count: int, kernels: KernelSet) -> Routine:
    """As `sum_columns`, one after the other. r6 and r7 go along the two sides."""
    setup, dot = _dot_with_helium(product, dtype) if kernels == HELIUM else _dot_with_dsp(product, dtype)
    halves = _SUM if dtype == "int16" else _SUM[:1]
    start = "mov r6, r1", "mov r7, r2", [f"movs {each}, #0" for each in halves]
    end = f"stm r0!, {{{', '.join(halves)}}}", add("r2", product["right"]["line_step"] * bits_of(dtype) // 8)
    body = repeated([start, dot, end], count, counter="r3")
    return routine("sum_columns", f"{count} sums of {product['depth']} products.", setup, body)


def _dot_with_helium(product: Product, dtype: str) -> tuple[Part, Part]:
    """Elements that are not adjacent are gathered into halfwords, where the zero point can be taken off."""
    steps, zero, size = (
        [product[side]["depth_step"] for side in ("left", "right")],
        product["left"]["zero"],
        bits_of(dtype) // 8,
    )
    lanes = Lanes(8 if dtype == "int8" and steps == [1, 1] else 16, pointers=8)
    vectors, bits = (lanes.vector(), lanes.vector()), lanes.lane_bits
    once: list[Part] = []
    for vector, pointer, step in zip(vectors, ("r6", "r7"), steps, strict=True):
        if step == 1:
            once.append(lanes.load(vector, dtype, pointer))
            continue
        places = lanes.vector()
        lanes.setup += ["movs r4, #0", f"vidup.u16 {places}, r4, #1", load("r4", step * size)]
        lanes.setup.append(f"vmul.i16 {places}, {places}, r4")
        once += [load_lanes(vector, dtype, f"[{pointer}, {places}]", bits), add(pointer, lanes.count * step * size)]
    if dtype == "int16":
        once.append("vmlaldava.s16 r4, r5, q0, q1")
    elif bits == 16:
        once += [[f"vsub.i16 q0, q0, {lanes.scalar(zero)}"] if zero else [], "vmladava.s16 r4, q0, q1"]
    else:  # 128 is no byte, but twice 64
        amounts = [64, 64] if zero == -128 else [-zero] if zero else []
        once += [f"vmladava.s8 r4, {left}, q1" for left in ("q0", *map(lanes.filled, amounts))]
    body = lanes.over(product["depth"], once, lanes.register())
    return lanes.setup, body


def _dot_with_dsp(product: Product, dtype: str) -> tuple[Part, Part]:
    zero, words = product["left"]["zero"], ["ldr r8, [r6], #4", "ldr r9, [r7], #4"]
    if dtype == "int16":
        words += ["smlald r4, r5, r8, r9"]
        one = ["ldrsh r8, [r6], #2", "ldrsh r9, [r7], #2", "smlalbb r4, r5, r8, r9"]
    else:
        words += ["sxtab16 r10, r5, r8", "sxtb16 r11, r9", "smlad r4, r10, r11, r4"]
        words += ["sxtab16 r8, r5, r8, ror #8", "sxtb16 r9, r9, ror #8", "smlad r4, r8, r9, r4"]
        one = ["ldrsb r8, [r6], #1", "ldrsb r9, [r7], #1", "add r8, r5", "smlabb r4, r8, r9, r4"]
    whole, rest = divmod(product["depth"], 32 // bits_of(dtype))
    return load("r5", -zero % 2**16 * 0x10001), [repeated(words, whole, counter="r12"), [one] * rest]
