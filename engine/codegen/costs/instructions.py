"""An estimate of the instructions that compiled code executes, when GCC has built it with -O2."""

from collections import Counter
from collections.abc import Iterator, Sequence

from engine.codegen.costs.entries import SCHEDULE, cost, entry_name
from engine.codegen.costs.loops import rounds_of
from engine.ir.program import Program
from engine.runtimes.compiled.chain import FIRST_STEP
from engine.runtimes.compiled.layer import Call, Layer

Terms = Counter[tuple[str, str]]  # by entry of the table and by loop, the rounds in one run


def terms_of_calls(layer: Layer, calls: Sequence[Call]) -> Terms:
    terms = Terms()
    for call in calls:
        name = entry_name(call)
        terms.update(
            {(name, loop): count * layer.work.turns for loop, count in rounds_of(call, layer).items() if count}
        )
    return terms


def terms_by_layer(program: Program, layers: Sequence[Layer], calls: Sequence[Sequence[Call]]) -> Iterator[Terms]:
    """Each with its share of the schedule."""
    for region in program.regions:
        for at, work in enumerate(region.work, region.first - FIRST_STEP):
            sizes = [(work.output, work.rows * work.row_bytes), *((r.tensor, r.rows * r.row_bytes) for r in work.reads)]
            rings = sum(program.values[name].size < size for name, size in sizes)
            around = {"turn": 1, "turn in a region": len(region.work) > 1, "ring": rings}
            terms = terms_of_calls(layers[at], calls[at])
            terms.update({(SCHEDULE, loop): count * work.turns for loop, count in around.items() if count})
            yield terms


def instructions_of(terms: Terms, core: str) -> int:
    return round(sum(count * cost(core, name, loop) for (name, loop), count in terms.items()))
