"""What only compiled code has: rings, outputs that overwrite inputs, and the kernels' scratch."""

from typing import NamedTuple

from engine import Plan
from engine.facade import MAIN, format_size
from workbench.present.wording import steps_text


class Ring(NamedTuple):
    """Room for only the latest rows of a tensor."""

    room: int
    rows: int
    row_bytes: int

    @property
    def whole_size(self) -> int:
        return self.rows * self.row_bytes

    @property
    def share(self) -> str:
        return f"{self.room:,} of {self.rows:,} rows"


class Overwrite(NamedTuple):
    """An output that grows over its input. The input's own buffer ends as `steps` begin."""

    input: str
    output: str
    rest: str  # the buffer with those bytes of the input that lie past the output's end; empty if there are none
    steps: range


class ByRows:
    """Empty for any plan but one of compiled code. All is looked up by the name of a tensor or buffer."""

    def __init__(self, plan: Plan) -> None:
        self.rings: dict[str, Ring] = {}
        self.overwrites: list[Overwrite] = []
        self.scratch: dict[str, range] = {}  # with the steps that may use it
        self.regions: list[range] = []  # only those of several steps
        program, main = plan.program, plan.spaces[MAIN].space
        self.applies = bool(program and program.regions)
        if not (program and self.applies):
            return
        buffers = zip(main.problem.ids, main.problem.lower.tolist(), main.kinds, strict=True)
        rest_at = {lower: name for name, lower, kinds in buffers if "rest" in kinds}
        for region in program.regions:
            steps = range(region.first, region.last + 1)
            if len(steps) > 1:
                self.regions.append(steps)
            for step, work in zip(steps, region.work, strict=True):
                if (size := program.values[work.output].size) < work.rows * work.row_bytes:
                    self.rings[work.output] = Ring(size // work.row_bytes, work.rows, work.row_bytes)
                users = steps if step == region.first else range(step, step + 1)  # the first holds what all share
                self.scratch |= dict.fromkeys(program.steps[step].workspaces, users)
            if overlap := region.overlap:
                self.overwrites.append(Overwrite(overlap.input, overlap.output, rest_at.get(region.first, ""), steps))

    def region_at(self, step: int) -> range | None:
        return next((steps for steps in self.regions if step in steps), None)

    def notes(self) -> dict[str, str]:
        """A few words on each such buffer, as tables and lists show them."""
        notes = dict.fromkeys(self.scratch, "kernel scratch, no tensor")
        for name, ring in self.rings.items():
            notes[name] = f"ring: {ring.share} ({format_size(ring.whole_size)} whole)"
        for each in self.overwrites:
            notes[each.output] = "overwrites its input"
            if each.rest:
                notes[each.rest] = "rest of an overwritten input"
        for each in self.overwrites:
            if each.input in notes:
                notes[each.input] += ", then is overwritten"
            else:
                notes[each.input] = f"overwritten in {steps_text(each.steps.start, each.steps.stop)}"
        return notes
