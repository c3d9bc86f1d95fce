"""A plan as a C header: the size of each memory, and the offset and size of each tensor in it."""

import math
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from engine.base.c_text import c_comment, c_identifier, c_symbol
from engine.base.errors import InputError, about
from engine.base.names import Names
from engine.deploy.scaling import scaling_macros
from engine.ir.graph import MAIN
from engine.planning.result import Plan
from engine.planning.together import SharedPlan
from engine.runtimes.runtime import Footprint


class _Entry(NamedTuple):
    name: str
    offset: int
    size: int


def header_objection(plan: Plan) -> str | None:
    """Why no runtime at all may follow these offsets."""
    if plan.model.overlaps_on_purpose and not plan.is_stored:
        return "this model runs only with the plan that its compiler stored, so no header is written for another"
    return None


def c_header(plan: Plan | SharedPlan) -> str:
    """Macros only, named after the model, so that the headers of several models fit in one program."""
    for each in (plan,) if isinstance(plan, Plan) else plan.plans:
        if objection := header_objection(each):
            with about(each.model.name):
                raise InputError(f"{objection}; memplan check writes that of the stored plan")
    if isinstance(plan, Plan):
        return _header(plan, c_symbol(PurePath(plan.model.name).stem))
    stems = Names("_", taken=["SHARED"])
    parts = [_header(each, stems.claim(c_symbol(PurePath(each.model.name).stem))) for each in plan.plans]
    lines = [
        "/* One arena in which the models below take turns, written by memplan.",
        " * A run destroys the other models' inputs and outputs, but not their variables.",
        *(f" * {c_comment(caution)}" for caution in _ram_cautions(plan.ram)),
        " */",
        "#ifndef MEMPLAN_SHARED_H",
        "#define MEMPLAN_SHARED_H",
        *_arena_lines("MEMPLAN_SHARED", plan.plans, plan.ram),
        "#endif /* MEMPLAN_SHARED_H */",
        "",
    ]
    return "\n".join(["\n".join(lines), *parts])


def _arena_lines(prefix: str, plans: Sequence[Plan], ram: Footprint) -> Iterator[str]:
    if not plans[0].options.pools:  # their sum is the size of no memory
        yield f"#define {prefix}_ARENA_SIZE {_arena_size(max(plan.peak for plan in plans), ram)}"
        yield f"#define {prefix}_ARENA_ALIGNMENT {math.lcm(*(_alignment(plan, MAIN) for plan in plans))}u"
    if ram.is_one_array and not ram.failure:
        meaning = f"the tensor arena to give {ram.runtime} with {ram.kernels} kernels, once the plan is embedded"
        yield f"#define {prefix}_RAM_SIZE {ram.arena}u /* {c_comment(meaning)} */"


def _arena_size(peak: int, ram: Footprint) -> str:
    """An array of this size is never too small: neither for the runtime, nor for the offsets."""
    if ram.is_plan_alone:
        return f"{peak}u"
    if not ram.is_one_array or ram.failure:
        return f"{peak}u /* for the offsets below alone, and not the whole RAM */"
    if peak > ram.arena:
        return f"{peak}u /* for the offsets below, which {c_comment(ram.runtime)} does not follow */"
    return f"{ram.arena}u /* the whole arena; the offsets below take its first {peak} bytes */"


def _ram_cautions(ram: Footprint) -> Iterator[str]:
    if ram.is_one_array:
        yield from filter(None, [ram.failure, *ram.unknown])


def _header(plan: Plan, stem: str) -> str:
    file, prefix = PurePath(plan.model.name), f"MEMPLAN_{stem}"
    lines = [
        f"/* The memory plan of {c_comment(file.name)}, written by memplan.",
        f" * Strategy {plan.strategy}, target {plan.target.name}. Offsets are bytes from the start of their space.",
        *(f" * {c_comment(caution)}" for caution in (*_cautions(plan), *_ram_cautions(plan.ram))),
        " */",
        f"#ifndef {prefix}_H",
        f"#define {prefix}_H",
        "",
        "#include <stddef.h> /* ISO C forbids a file without a declaration */",
        "",
        *_arena_lines(prefix, [plan], plan.ram),
        *(scaling_macros(prefix, plan.model.ends) if plan.model.ends else ()),
    ]
    # The word after the prefix says what a macro is, so a tensor's can never be taken for a space's.
    space_stems, tensor_stems = Names("_"), Names("_")
    for space, entries in _entries(plan).items():
        stem = space_stems.claim(c_identifier(space))
        lines += [
            "",
            f"/* Space {c_comment(space)} */",
            f"#define {prefix}_SPACE_SIZE_{stem} {plan.spaces[space].peak}u",
            f"#define {prefix}_SPACE_ALIGNMENT_{stem} {_alignment(plan, space)}u",
        ]
        for entry in entries:
            stem = tensor_stems.claim(c_identifier(entry.name))
            lines.append(f"#define {prefix}_OFFSET_{stem} {entry.offset}u /* {c_comment(entry.name)} */")
            lines.append(f"#define {prefix}_SIZE_{stem} {entry.size}u")
    return "\n".join([*lines, "", f"#endif /* {prefix}_H */", ""])


def _entries(plan: Plan) -> dict[str, list[_Entry]]:
    if plan.program is None:
        return {
            name: [
                _Entry(*entry)
                for row, entry in enumerate(
                    zip(each.space.problem.ids, each.offsets.tolist(), each.space.stored.tolist(), strict=True)
                )
                if row not in each.unplaced
            ]
            for name, each in plan.spaces.items()
        }
    entries: dict[str, list[_Entry]] = {name: [] for name in plan.spaces}
    for name, value in plan.program.values.items():
        if address := plan.address(name):
            entries[address.space].append(_Entry(name, address.offset, value.size))
    return entries


def _alignment(plan: Plan, space: str) -> int:
    """What the start of a space must be a multiple of, for every buffer in it to be aligned."""
    alignments = np.unique(plan.spaces[space].space.problem.alignment).tolist()
    return math.lcm(plan.target.alignment_in(space), *alignments)


def _cautions(plan: Plan) -> Iterator[str]:
    if plan.faults:
        yield f"UNSAFE: this plan fails the check: {plan.faults[0]}"
    sizes = plan.model.sizes
    for name, value in (*sizes.dims.items(), *sizes.shapes.items()):
        yield f"Only for {name} = {value}."
    for name, shape in sizes.bounds.items():
        yield f"Only for {name} up to {shape}."
    if plan.model.given:
        yield "Only for the model without the conversions at its inputs and outputs."
    if plan.is_reordered:
        yield "The nodes must run in the planned order, which the nodes CSV gives."
    if plan.options.in_place:
        yield "Some outputs lie on their node's input; the kernels must allow that."
    for sentence in plan.not_counted:
        yield f"Not counted: {sentence}"
