"""Thumb-2 assembly with its size and the number of instructions that it executes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from engine.runtimes.compiled.layer import Routine

REGISTERS = (*(f"r{number}" for number in range(13)), "lr")  # all that a routine may use, as ldm and stm order them
_SAVED = (*REGISTERS[4:12], "lr")  # what C expects back
_UNROLLED = 64  # instructions in the body of a loop, beside which counting costs little
_WIDE = 4  # bytes of an instruction; a few take only 2
_LARGEST_IMMEDIATE = 4095
SCALAR_REACH, SCALAR_STEP = 4095, 255  # the largest offset of ldr or str, and the largest step after one


@dataclass(frozen=True)
class Code:
    lines: tuple[str, ...] = ()
    executed: int = 0
    levels: int = 0  # of loops within loops
    slots: int = 0  # words of the stack in which loops count

    @property
    def length(self) -> int:
        return sum(not line.endswith(":") for line in self.lines)


Part = Code | str | Iterable["Part"]


def code(*parts: Part) -> Code:
    """One after the other. A string is an instruction that is executed once, or a label."""
    lines: list[str] = []
    executed = levels = slots = 0
    waiting: list[Iterator[Part]] = [iter(parts)]
    while waiting:
        for part in waiting[-1]:
            if isinstance(part, str):
                lines.append(part)
                executed += not part.endswith(":")
            elif isinstance(part, Code):
                lines += part.lines
                executed, levels, slots = executed + part.executed, max(levels, part.levels), max(slots, part.slots)
            else:
                waiting.append(iter(part))
                break
        else:
            waiting.pop()
    return Code(tuple(lines), executed, levels, slots)


def repeated(body: Part, times: int, *, counter: str = "", spare: str = "", unrolled: int = _UNROLLED) -> Code:
    """The body must move its own pointers on. Short ones are unrolled, to about `unrolled` instructions.

    It counts in the register `counter`, which the body leaves alone. Without one it counts on the stack, through the
    register `spare`, which holds nothing between two rounds.
    """
    body = code(body)
    most = 1 if body.levels else max(1, unrolled // max(body.length, 1))
    if times <= most or (not body.levels and times * body.length <= unrolled * 3 // 2):
        return code([body] * times)
    copies = min(range(most, most // 2, -1), key=lambda each: times % each)
    rounds, rest = divmod(times, copies)
    label, slots = body.levels + 1, body.slots
    if counter:
        start, count = load(counter, rounds), code(f"subs {counter}, #1")
    else:
        slot, slots = f"[sp, #{4 * slots}]", slots + 1
        start = code(load(spare, rounds), f"str {spare}, {slot}")
        count = code(f"ldr {spare}, {slot}", f"subs {spare}, #1", f"str {spare}, {slot}")
    once = code(f"{label}:", [body] * copies, count, f"bne {label}b")
    return code(start, Code(once.lines, once.executed * rounds, label, slots), [body] * rest)


def rolled(bodies: Iterable[Part], *, counter: str = "", spare: str = "", unrolled: int = _UNROLLED) -> Code:
    """One after the other, with a loop wherever equal ones follow each other."""
    runs = groupby(map(code, bodies))
    return code(repeated(body, len(list(run)), counter=counter, spare=spare, unrolled=unrolled) for body, run in runs)


class Unrolling(NamedTuple):
    """`repeated` and `rolled` for code that may have to be short."""

    most: int = 2**31  # instructions

    def repeated(
        self, body: Part, times: int, *, counter: str = "", spare: str = "", unrolled: int = _UNROLLED
    ) -> Code:
        return repeated(body, times, counter=counter, spare=spare, unrolled=min(unrolled, self.most))

    def rolled(self, bodies: Iterable[Part], *, counter: str = "", spare: str = "", unrolled: int = _UNROLLED) -> Code:
        return rolled(bodies, counter=counter, spare=spare, unrolled=min(unrolled, self.most))


def load(register: str, value: int) -> Code:
    """Any 32-bit number. The flags stay as they are."""
    high, low = divmod(value % 2**32, 2**16)
    return code(f"movw {register}, #{low}", [f"movt {register}, #{high}"] if high else [])


def add(register: str, amount: int, source: str = "") -> Code:
    """Adds to `source`, or to the register itself. It needs no other register, and the flags stay as they are."""
    operation, source = "add" if amount >= 0 else "sub", source or register
    rest, lines = abs(amount), []
    while rest > _LARGEST_IMMEDIATE:
        shift = rest.bit_length() - 8  # an instruction holds any eight adjacent bits
        lines.append(f"{operation} {register}, {source}, #{rest >> shift << shift}")
        rest, source = rest % (1 << shift), register
    if rest or source != register:
        lines.append(f"{operation}w {register}, {source}, #{rest}")
    return code(lines)


def load_words(registers: Sequence[str], pointer: str) -> str:
    """From a pointer aligned to 4, which moves past them."""
    if len(registers) == 1:
        return f"ldr {registers[0]}, [{pointer}], #4"
    return f"ldm {pointer}!, {_listed(registers)}"


def peek_words(registers: Sequence[str], pointer: str) -> str:
    """Likewise, but the pointer stays. An ldm of one register is undefined."""
    return f"ldm {pointer}, {_listed(registers)}" if len(registers) > 1 else f"ldr {registers[0]}, [{pointer}]"


def store_words(registers: Sequence[str], pointer: str) -> str:
    """The pointer moves past them."""
    if len(registers) == 1:
        return f"str {registers[0]}, [{pointer}], #4"
    return f"stm {pointer}!, {_listed(registers)}"


def _listed(registers: Sequence[str]) -> str:
    assert list(registers) == sorted(set(registers), key=REGISTERS.index), f"{registers} do not rise"
    return "{" + ", ".join(registers) + "}"


def routine(name: str, comment: str, *parts: Part) -> Routine:
    """A function of the type `loop`, which gets its pointers in r0 to r3. It saves what it must."""
    body = code(*parts)
    words = set(re.findall(r"\w+", " ".join(set(body.lines))))
    saved = [each for each in _SAVED if each in words]
    vectors = [number for number in range(4, 8) if f"q{number}" in words]
    halves = f"{{d8-d{2 * vectors[-1] + 1}}}" if vectors else ""
    pairs = [
        *([(f"push {_listed(saved)}", f"pop {_listed(saved)}")] if saved else []),
        *([(f"vpush {halves}", f"vpop {halves}")] if vectors else []),
        *([(f"sub sp, #{4 * body.slots}", f"add sp, #{4 * body.slots}")] if body.slots else []),
    ]
    closing = [undo for _, undo in reversed(pairs)]
    closing = [*closing[:-1], closing[-1].replace("lr", "pc")] if "lr" in saved else [*closing, "bx lr"]
    whole = code([do for do, _ in pairs], body, closing)
    return Routine(name, comment, whole.lines, _WIDE * whole.length, whole.executed)
