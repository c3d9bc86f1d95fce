"""The stored plan of a hybrid model, in the names and spaces that partitioning gives its static parts."""

from engine.ir.graph import MAIN, Node
from engine.ir.model import Address, StoredPlan
from engine.ir.program import Program


def addresses_in_parts(program: Program, stored: StoredPlan) -> dict[str, Address]:
    """A part has its own copy of each tensor that enters or leaves it, and the stored offset is that of the copy."""
    if not program.parts:
        return dict(stored.addresses)
    copy_of: dict[str, str] = {}
    for call in _calls(program):
        (part,) = call.subgraphs
        copy_of |= zip(call.inputs + call.outputs, part.inputs + part.outputs, strict=True)
    addresses = {}
    for name, address in stored.addresses.items():
        value = program.values.get(copy_of.get(name, name))
        if value and not value.spec.external:
            addresses[value.name] = Address(value.spec.space or address.space, address.offset)
    return addresses


def declared_sizes(program: Program | None, stored: StoredPlan) -> dict[str, int]:
    """By space."""
    sizes = {MAIN: stored.peak} if stored.peak is not None and stored.is_peak_declared else {}
    for call in _calls(program) if program else ():
        declared = (stored.part_peaks.get(node.name) for node in call.subgraphs[0].nodes)
        sizes |= {f"{MAIN}/{call.name}": size for size in declared if size}
    return sizes


def _calls(program: Program) -> list[Node]:
    return [program.steps[program.step_of[part]].node for part in program.parts]
