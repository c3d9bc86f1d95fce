"""The .c file of a compiled model: kernels, then each layer with its constants, then the schedule."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.base.c_text import c_comment
from engine.codegen import library, literals
from engine.codegen.literals import C_TYPES
from engine.codegen.subject import Subject
from engine.ir.rows import Region
from engine.ops.operator import Operand
from engine.runtimes.compiled.chain import READ_ROW
from engine.runtimes.compiled.kernel_sets import KernelSet
from engine.runtimes.compiled.layer import Argument, Call, Read, Routine, Scratch, State, TurnScratch

_MATH = re.compile(
    r"INFINITY|NAN|(exp|expm1|log|log1p|tanh|sqrt|round|floor|ceil|fabs|pow|sin|cos|erf|fmod|nearbyint)f?"
)
_WIDTH = 120
_MOST_CALLS = 6  # in one function, or the stack of a debug build would grow with their number
# What a function of the schedule can take, by name. Each takes those that it uses.
_PARAMETERS = {
    "arena": "uint8_t *arena",
    "state": "uint8_t *state",
    "read_row": "void (*read_row)(void *, int, void *)",
    "context": "void *context",
    "turn": "int32_t turn",
}
_LOCALS = {
    "arena": "uint8_t *arena = (uint8_t *)arena_bytes;",
    "state": "uint8_t *state = (uint8_t *)state_bytes;",
    "turn": "int32_t turn;",  # one for all loops, or the stack of a debug build would grow with the model
}
_PRELUDE = """\
/* Define this to see each row as it is made. The step is that of the plan. */
#ifndef MEMPLAN_ROW_MADE
#define MEMPLAN_ROW_MADE(step, row, bytes, size) ((void)(row), (void)(bytes))
#endif

/* A layer that is not inlined gives its stack back before the next one starts. GCC must not look into it either:
 * version 12 can mistake a loop over two parts of one arena for one without effects, and drop the call. */
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 8
#define MEMPLAN_LAYER static __attribute__((noipa))
#elif defined(__GNUC__)
#define MEMPLAN_LAYER static __attribute__((noinline))
#else
#define MEMPLAN_LAYER static
#endif

#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define MEMPLAN_ALWAYS_INLINE __attribute__((always_inline))
#else
#define MEMPLAN_ALWAYS_INLINE
#endif"""
_LONG_STRINGS = """\
#ifdef __clang__
#pragma clang diagnostic ignored "-Woverlength-strings" /* of assembly */
#endif"""


def source_of(subject: Subject) -> str:
    writer = _Writer(subject)
    for region in subject.program.regions:
        writer.add_region(region)
    writer.add_interface()
    kernels = library.needed_by(writer.code)
    names = {name for text in (*kernels, *writer.code) for name in library.identifiers(text)}
    needs_math = writer.has_special_floats or any(map(_MATH.fullmatch, names))
    headers = ["stddef.h", "stdint.h", "string.h"] + (["math.h"] if needs_math else [])
    opening = [
        f"/* The model {subject.title}, compiled by memplan. {c_comment(subject.header_name)} says how to call it. */",
        f'#include "{subject.header_name}"',
        "\n".join(f"#include <{name}>" for name in sorted(headers)),
        *_guard(subject.runtime.kernel_set),
        _PRELUDE,
    ]
    return "\n\n".join([*opening, *kernels, *writer.paragraphs]) + "\n"


def _guard(kernels: KernelSet) -> list[str]:
    if not kernels.condition:
        return []
    message = f"These {kernels.name} kernels need {kernels.needs}. For this build, ask memplan for portable ones."
    return [f'#if !({kernels.condition})\n#error "{message}"\n#endif', _LONG_STRINGS]


class _Writer:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.paragraphs: list[str] = []
        self.code: list[str] = []  # the paragraphs without the arrays, which are long and use nothing
        self.has_special_floats = False
        self._arrays: dict[tuple[str, bytes], str] = {}
        self._routines: dict[tuple[str, ...], str] = {}
        self._region_start = 0
        self._run: list[str] = []

    def add_region(self, region: Region) -> None:
        self._region_start = region.first
        calls = [self._add_layer(step) for step in range(region.first, region.last + 1)]
        if region.overlap:
            source, output, distance = region.overlap
            self._run.append(f"/* {c_comment(output)} starts {distance} bytes below {c_comment(source)}. */")
        if len(calls) == 1:
            loop = f"for (turn = 0; turn < {len(region.order)}; turn++) {calls[0]}"
            self._run.append(loop if len(region.order) > 1 else calls[0].replace("turn", "0"))
            return
        order = self._array(np.frombuffer(region.order, np.uint8), f"region_{region.first}_order")
        counter = "uint16_t" if max(work.turns for work in region.work) < 2**16 else "int32_t"
        body = [
            f"    {counter} turns[{len(calls)}] = {{0}};",
            f"    for (int32_t at = 0; at < {len(region.order)}; at++) {{",
            f"        const int32_t whose = {order}[at], done = turns[whose]++;",
            "        switch (whose) {",
            *(f"        case {at}: {call.replace('turn', 'done')} break;" for at, call in enumerate(calls)),
            "        }",
            "    }",
        ]
        comment = f"Layers {region.first} to {region.last} take turns, and make each row just before it is needed."
        self._run.append(self._add_function(f"region_{region.first}", comment, body))

    def add_interface(self) -> None:
        subject = self.subject
        chain, signatures = subject.chain, subject.signatures
        fills = [self._fill(variable) for variable in chain.variables]
        self._add_public(signatures["reset"], [_LOCALS["state"], *fills] if fills else [])
        filled = {index: each for index, each in enumerate(chain.inputs) if each.name in chain.filled_inputs}
        self._add_public(signatures["input"], self._choice(filled, "uint8_t"))
        own = [_LOCALS[name] for name in _used("\n".join(self._run), *_LOCALS)]
        self._add_public(signatures["run"], [*own, *self._run])
        self._add_public(signatures["output"], self._choice(dict(enumerate(chain.outputs)), "const uint8_t"))

    def _add_layer(self, step: int) -> str:
        """Gives the statement that runs one turn."""
        subject, layer = self.subject, self.subject.layer_at(step)
        work, name = layer.work, f"layer_{step}"
        room = subject.room(work.output, work.row_bytes)
        row = "turn" if work.turns_per_row == 1 else f"turn / {work.turns_per_row}"
        place = "" if room == 1 else f" + {row if room == work.rows else f'{row} % {room}'} * {work.row_bytes}"
        out = f"    void *out = {self._address(work.output)}{place};"
        parts = subject.calls_at(step)
        names = [name] if len(parts) == 1 else [f"{name}_{number}" for number in range(len(parts))]
        if layer.operator.kind == READ_ROW:
            calls = ["    read_row(context, (int)turn, out);"]
        elif len(parts) <= _MOST_CALLS:
            calls = [self._call(step, call, own) for own, call in zip(names, parts, strict=True)]
        else:
            comment = f"A part of each row of layer {step}."
            calls = [
                f"    {self._add_function(own, comment, [out, self._call(step, call, own)])}"
                for own, call in zip(names, parts, strict=True)
            ]
        made = f"MEMPLAN_ROW_MADE({step}, {row}, out, {work.row_bytes});"
        if work.turns_per_row > 1:
            made = f"if ((turn + 1) % {work.turns_per_row} == 0) {{ {made} }}"
        kept = f", in a ring of {room}" if room < work.rows else ""
        comment = f"{c_comment(subject.program.steps[step].name)} makes {c_comment(work.output)}\n"
        comment += f" * of shape {list(layer.output.shape)}, as {work.rows} x {work.row_bytes} bytes{kept}."
        return self._add_function(name, comment, [out, *calls, f"    {made}"])

    def _call(self, step: int, call: Call, prefix: str) -> str:
        self._add(literals.struct(f"{prefix}_settings", library.settings_struct(call.kernel), call.settings))
        names = library.parameters(call.kernel)[2:]
        own = [self._argument(step, each, f"{prefix}_{names[at]}") for at, each in enumerate(call.arguments)]
        out = f"({C_TYPES[self.subject.layer_at(step).output.dtype]} *)out"
        arguments = [f"&{prefix}_settings", "turn", *own, out]
        line = f"    {call.kernel}({', '.join(arguments)});"
        return line if len(line) <= _WIDTH else f"    {call.kernel}(\n        " + ",\n        ".join(arguments) + ");"

    def _argument(self, step: int, argument: Argument, name: str) -> str:
        if argument is None:
            return "NULL"
        if isinstance(argument, str):
            return argument
        if isinstance(argument, Routine):
            return self._routine(argument)
        if isinstance(argument, Scratch | TurnScratch):
            steps = self.subject.program.steps
            is_own = isinstance(argument, Scratch)
            workspace = steps[step].workspaces[0] if is_own else steps[self._region_start].workspaces[-1]
            return f"({C_TYPES[argument.dtype]} *)(void *)({self._address(workspace, argument.offset)})"
        if isinstance(argument, State):
            return f"({C_TYPES[argument.tensor.dtype]} *)(void *)({self._address(argument.tensor.name)})"
        if not isinstance(argument, Read):
            return self._array(argument, name)
        tensor, row_bytes = argument.tensor, argument.tensor.size // argument.rows
        if tensor.is_constant and tensor.values is not None:
            return f"rows_at({self._array(tensor.values, name)}, {row_bytes}, {argument.rows})"
        return f"rows_at({self._address(tensor.name)}, {row_bytes}, {self.subject.room(tensor.name, row_bytes)})"

    def _fill(self, variable: Operand) -> str:
        start, content = self._address(variable.name), bytes(variable.data or b"\0")
        if len(set(content)) == 1:
            return f"memset({start}, {content[0]}, {variable.size});"
        values = self._array(np.frombuffer(content, np.uint8), f"state_{self.subject.offset(variable.name)}_values")
        return f"memcpy({start}, {values}, {variable.size});"

    def _choice(self, tensors: dict[int, Operand], byte: str) -> list[str]:
        cases = [
            f"case {index}: return ({byte} *)arena_bytes + {self.subject.offset(tensor.name)};"
            for index, tensor in tensors.items()
        ]
        return ["switch (index) {", *cases, "default: return NULL;", "}"]

    def _address(self, tensor: str, offset: int = 0) -> str:
        is_state = self.subject.program.values[tensor].spec.kind == "variable"
        return f"{'state' if is_state else 'arena'} + {self.subject.offset(tensor) + offset}"

    def _array(self, values: NDArray[Any], name: str) -> str:
        """Equal arrays are written once."""
        key = values.dtype.name, values.tobytes()
        if key not in self._arrays:
            self._arrays[key] = name
            self.paragraphs.append(
                literals.array(name, values, is_in_words=bool(self.subject.runtime.kernel_set.condition))
            )
            self.has_special_floats |= values.dtype.kind == "f" and not np.isfinite(values).all()
        return self._arrays[key]

    def _routine(self, routine: Routine) -> str:
        """Equal routines are written once."""
        if routine.lines not in self._routines:
            name = self._routines[routine.lines] = f"{routine.name}_{len(self._routines)}"
            self.paragraphs.append(literals.routine(name, routine))
            self.code.append("ROUTINE")
        return self._routines[routine.lines]

    def _add_function(self, name: str, comment: str, body: list[str]) -> str:
        """Gives the statement that calls it."""
        used = _used("\n".join(body), *_PARAMETERS)
        signature = f"MEMPLAN_LAYER void {name}({', '.join(_PARAMETERS[each] for each in used)})"
        self._add("\n".join([f"/* {comment} */", signature, "{", *body, "}"]))
        return f"{name}({', '.join(used)});"

    def _add_public(self, signature: str, body: list[str]) -> None:
        signature = re.sub(r"\*(arena|state)\b", r"*\1_bytes", signature)
        declared = [name for name in ("arena_bytes", "state_bytes") if _used(signature, name)]
        unused = [f"(void){name};" for name in declared if not _used("\n".join(body), name)]
        self._add("\n".join([signature, "{", *(f"    {line}" for line in (*unused, *body)), "}"]))

    def _add(self, paragraph: str) -> None:
        self.paragraphs.append(paragraph)
        self.code.append(paragraph)


def _used(code: str, *names: str) -> list[str]:
    found = set(library.identifiers(code))
    return [name for name in names if name in found]
