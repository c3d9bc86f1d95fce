"""Looking up a call in the table of measured costs."""

import re
from functools import cache
from statistics import fmean

from engine.codegen import library
from engine.codegen.costs.measured import COSTS
from engine.runtimes.compiled.layer import Call, Routine

SCHEDULE = "schedule"  # the entry for what lies around the calls
# In an entry, beside the instructions for a round of each loop: the code of a call, and of a function that calls share.
BYTES, OWN_BYTES = "bytes", "bytes of the function"
_TYPES = re.compile(r"(_[iuf]\d+)+\b")
_UNMEASURED = 4.0  # instructions for a round of a loop that no entry has


@cache
def is_inlined(kernel: str) -> bool:
    """Whether each call has a copy of it."""
    return bool(re.search(r"^INLINED ", library.definition(kernel) or "", re.MULTILINE))


def entry_name(call: Call) -> str:
    """Its kernel, and what chooses the innermost loop."""
    operation = call.settings.get("operation", call.settings.get("fold", {}).get("operation"))
    if any(isinstance(each, Routine) for each in call.arguments):
        return f"{call.kernel} assembly"
    if operation is None:
        return call.kernel
    return f"{call.kernel} {operation.name.lower()}"


def stem(name: str) -> str:
    """Without the element types."""
    return _TYPES.sub("", name)


@cache
def cost(core: str, name: str, loop: str) -> float:
    """Where an entry or a loop was not measured, the mean of the nearest kin stands in."""
    table = COSTS[core]
    kernel = name.split()[0]
    for kin in (
        [name] if name in table else [],
        [each for each in table if stem(each) == stem(name)],
        [each for each in table if each.split()[0] == kernel],
        [each for each in table if stem(each.split()[0]) == stem(kernel)],
    ):
        if found := [table[each][loop] for each in kin if loop in table[each]]:
            return fmean(found)
    return 1.0 if loop == "counted" else _UNMEASURED
