"""Regions: steps that take turns, so that all that they touch is alive throughout, and outputs that overlap inputs."""

from engine.base.names import Names
from engine.ir.graph import names_beside
from engine.ir.rows import Overlap, Region
from engine.lowering.constraints import Constraints


def link_regions(constraints: Constraints) -> None:
    program = constraints.program
    if not program.regions:
        return
    fresh = names_beside(program.graph)
    for region in program.regions:
        steps = program.steps[region.first : region.last + 1]
        for name in {name for step in steps for name in step.inputs + step.outputs + step.workspaces}:
            constraints.accesses[name] = sorted({*constraints.accesses[name], region.first, region.last})
        for work in region.work:
            if constraints.size[work.output] < work.rows * work.row_bytes:
                constraints.kinds[work.output].add("ring")
        if region.overlap:
            _link_overlap(constraints, region, region.overlap, fresh)


def _link_overlap(constraints: Constraints, region: Region, overlap: Overlap, fresh: Names) -> None:
    """Two buffers that are alive together share no byte.

    So the input's buffer ends as the region starts. Its bytes live on in the output's buffer, and those past the
    output's end in a buffer of their own.
    """
    source, output, distance = overlap
    node = constraints.program.steps[region.first].name
    earlier = [step for step in constraints.accesses[source] if step < region.first]
    constraints.accesses[source] = sorted({*earlier, region.first - 1})
    constraints.same_group.join(output, source, distance, node)
    constraints.kinds[output].add("overlapping")
    covered = constraints.aligned_size(output)
    if (beyond := distance + constraints.size[source] - covered) > 0:
        rest = fresh.claim(f"{source}:rest")
        constraints.size[rest], constraints.space[rest] = beyond, constraints.space[source]
        constraints.accesses[rest] = sorted({region.first, region.last})
        constraints.kinds[rest].add("rest")
        constraints.same_group.join(output, rest, covered, node)
