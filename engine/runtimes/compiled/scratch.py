"""How much of compiled code's arena is there only for the kernels' scratch."""

from collections.abc import Iterable

from engine.base.units import align_up
from engine.ir.spaces import MAIN
from engine.runtimes.runtime import Placed


def scratch_bytes(placed: Placed) -> int:
    """By how much the fullest region, with its scratch, passes the fullest with its tensors alone."""
    program = placed.program
    assert program
    last_use = {name: at for at, step in enumerate(program.steps) for name in step.inputs + step.outputs}
    last_use |= dict.fromkeys(program.graph.outputs, len(program.steps))

    def covered(names: Iterable[str]) -> int:
        """An output may overlap an input, so sizes do not add up."""
        addresses = ((placed.addresses.get(name), program.values[name].size) for name in names)
        total = end = 0
        for start, size in sorted((at.offset, size) for at, size in addresses if at and at.space == MAIN):
            stop = max(end, align_up(start + size, program.target.alignment))
            total, end = total + stop - max(start, end), stop
        return total

    alive, most_alone, most = set(program.graph.inputs), 0, 0
    for region in program.regions:
        steps = program.steps[region.first : region.last + 1]
        alive = {name for name in alive if last_use.get(name, 0) >= region.first}
        alive.update(name for step in steps for name in step.outputs)
        most_alone = max(most_alone, covered(alive))
        most = max(most, covered(alive.union(*(step.workspaces for step in steps))))
    return most - most_alone
