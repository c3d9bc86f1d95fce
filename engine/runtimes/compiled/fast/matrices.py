"""A faster form of BATCH_MATMUL. Both sides may be computed, so the routines take them as they lie.

Each stands in for `sum_columns`. It gets the left side's line in r1, and the first column in r2.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from engine.base.units import align_up
from engine.runtimes.compiled.fast.assembly import Code, Part, add, code, load, repeated, routine
from engine.runtimes.compiled.fast.lanes import Lanes, bits_of, load_lanes
from engine.runtimes.compiled.kernel_sets import DSP, HELIUM, KernelSet
from engine.runtimes.compiled.layer import Call, FastForm, Layer, Routine

Product = Mapping[str, Any]  # a `struct matmul`
_LONGEST_STEP = {HELIUM: 4096, DSP: 1024}  # elements, so that the places of lanes and the offsets of loads fit
_LEAST_DEPTH = 8
_PER_LINE, _PER_DEPTH, _PER_OUTPUT = 40, 3, 14  # instructions of the C around the routines
_SUMS = {"int8": ("r4", "r6", "r8", "r10"), "int16": ("r8, r9", "r10, r11")}  # that are kept at once


def tune_matmul(layer: Layer, kernels: KernelSet) -> FastForm | None:
    product, dtype = layer.calls[0].settings, layer.output.dtype
    left, right = product["left"], product["right"]
    longest = max(left["depth_step"], right["depth_step"], right["line_step"] if kernels == DSP else 1)
    if dtype == "float32" or product["depth"] < _LEAST_DEPTH or longest > _LONGEST_STEP.get(kernels, 0):
        return None
    if kernels == DSP and (left["depth_step"] > 1 or (right["depth_step"] > 1 and dtype != "int8")):
        return None
    return FastForm(lambda: [_call(layer.calls[0], dtype, kernels)])


def _call(call: Call, dtype: str, kernels: KernelSet) -> Call:
    product = call.settings
    blocks, rest = divmod(product["width"], 4)
    four, last = (_columns(product, dtype, count, kernels) if count else None for count in (min(blocks, 1) * 4, rest))
    per_line = _PER_LINE + product["width"] * _PER_OUTPUT + (blocks * four.instructions if four else 0)
    per_line += last.instructions if last else rest * product["depth"] * _PER_DEPTH
    per_line += product["depth"] * _PER_DEPTH if product["right"]["zero"] else 0
    kernel = call.kernel.replace("batch_matmul", "multiply_lines")
    return Call(kernel, product, (*call.arguments, four, last), product["lines"] * per_line)


def _columns(product: Product, dtype: str, count: int, kernels: KernelSet) -> Routine | None:
    size, at_once, right = bits_of(dtype) // 8, len(_SUMS[dtype]), product["right"]
    parts: list[Part] = []
    for first in range(0, count, at_once):
        sums = _SUMS[dtype][: count - first]
        if kernels == HELIUM:
            dots, passed = _with_helium(product, dtype, sums)
        elif right["depth_step"] == 1:
            dots, passed = _along_with_dsp(product, dtype, sums), product["depth"]
        elif count == 4:
            dots, passed = _across_with_dsp(product), product["depth"]
        else:
            return None
        listed = ", ".join(sums)
        parts += [[f"mov {each}, #0" for each in listed.split(", ")], dots, f"stm r0!, {{{listed}}}"]
        if first + at_once < count:
            parts.append(add("r1", -passed * product["left"]["depth_step"] * size))
            parts.append(add("r2", (at_once * right["line_step"] - passed * right["depth_step"]) * size))
    return routine("sum_columns", f"{count} sums of {product['depth']} products.", parts)


def _with_helium(product: Product, dtype: str, sums: Sequence[str]) -> tuple[Code, int]:
    """With the depth that its pointers pass. Elements that are not adjacent are gathered into halfwords."""
    left, right, size = product["left"], product["right"], bits_of(dtype) // 8
    is_narrow = dtype == "int8" and left["depth_step"] == right["depth_step"] == 1
    lanes, pointers = Lanes(8 if is_narrow else 16), ("r2", "r3", "r5", "r7")[: len(sums)]
    values, column, bits, zero = lanes.vector(), lanes.vector(), lanes.lane_bits, left["zero"]
    lanes.setup += [add(each, (at + 1) * right["line_step"] * size, "r2") for at, each in enumerate(pointers[1:])]
    places = {step: lanes.vector() for step in sorted({left["depth_step"], right["depth_step"]} - {1})}
    for step, vector in places.items():
        lanes.setup += ["mov r12, #0", f"vidup.u16 {vector}, r12, #1", load("r12", step * size)]
        lanes.setup.append(f"vmul.i16 {vector}, {vector}, r12")

    def loading(vector: str, pointer: str, step: int) -> Part:
        if step == 1:
            return lanes.load(vector, dtype, pointer)
        return [
            load_lanes(vector, dtype, f"[{pointer}, {places[step]}]", bits),
            add(pointer, lanes.count * step * size),
        ]

    once, factors = [loading(values, "r1", left["depth_step"])], [values]
    if zero and is_narrow:  # the zero point becomes a product of its own; 128 is no byte, but twice 64
        factors += [lanes.vector()] * (2 if zero == -128 else 1)
        lanes.setup += [load("r12", 64 if zero == -128 else -zero), f"vdup.8 {factors[1]}, r12"]
    elif zero:
        lanes.setup.append(load("r9", zero))
        once.append(f"vsub.i16 {values}, {values}, r9")
    name = "vmladava" if dtype == "int8" else "vmlaldava"
    for total, pointer in zip(sums, pointers, strict=True):
        products = [f"{name}.s{bits} {total}, {factor}, {column}" for factor in factors]
        once += [loading(column, pointer, right["depth_step"]), products]
    body = lanes.over(product["depth"], once, "r12", 64)
    return code(lanes.setup, body), align_up(product["depth"], lanes.count)


def _along_with_dsp(product: Product, dtype: str, sums: Sequence[str]) -> Code:
    """Both sides have their depth adjacent. r3 has the zero point twice, negated."""
    size, letter = (1, "b") if dtype == "int8" else (2, "h")
    word, one = ["ldr r5, [r1], #4"], [f"ldrs{letter} r5, [r1], #{size}"]
    if dtype == "int8":
        word, one = [*word, "sxtab16 r9, r3, r5", "sxtab16 r5, r3, r5, ror #8"], [*one, "add r5, r3"]
    for at, total in reversed(list(enumerate(sums))):
        far = f"[r2, #{at * product['right']['line_step'] * size}]"
        word.append(f"ldr r7, {far if at else '[r2], #4'}")
        one.append(f"ldrs{letter} r7, {far if at else f'[r2], #{size}'}")
        if dtype == "int8":
            word += ["sxtb16 r11, r7", f"smlad {total}, r9, r11, {total}"]
            word += ["sxtb16 r7, r7, ror #8", f"smlad {total}, r5, r7, {total}"]
            one.append(f"smlabb {total}, r5, r7, {total}")
        else:
            word.append(f"smlald {total}, r5, r7")
            one.append(f"smlalbb {total}, r5, r7")
    words, rest = divmod(product["depth"], 4 // size)
    return code(_negated_zero(product), repeated(word, words, counter="r12"), [one] * rest)


def _across_with_dsp(product: Product) -> Code:
    """Four columns of bytes lie in a word. Two such words are sorted into the pairs that `smlad` takes."""
    step, products = product["right"]["depth_step"], list[str]()
    for pairs, even, odd in (("r11", *_SUMS["int8"][:2]), ("r9", *_SUMS["int8"][2:])):
        products += [f"sxtb16 r7, {pairs}", f"smlad {even}, r5, r7, {even}"]
        products += [f"sxtb16 r7, {pairs}, ror #8", f"smlad {odd}, r5, r7, {odd}"]
    sorting = "pkhbt r11, r7, r9, lsl #16", "pkhtb r9, r9, r7, asr #16"
    values = "ldrh r5, [r1], #2", "pkhbt r5, r5, r5, lsl #8", "sxtab16 r5, r3, r5"
    two = values, "ldr r7, [r2]", f"ldr r9, [r2, #{step}]", add("r2", 2 * step), sorting, products
    last = "ldrsb r5, [r1]", "sadd16 r5, r5, r3", "ldr r7, [r2]", "mov r9, #0", sorting, products
    rounds, rest = divmod(product["depth"], 2)
    return code(_negated_zero(product), repeated(two, rounds, counter="r12"), [last] * rest)


def _negated_zero(product: Product) -> Code:
    return load("r3", -product["left"]["zero"] % 2**16 * 0x10001)
