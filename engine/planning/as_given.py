"""A new plan beside the file as it came, for a runtime that follows the plan in the file."""

from dataclasses import replace

from engine.planning.result import Plan

# With one of these the user asks for a particular plan, so the runtime's own is no substitute.
DEMANDS = frozenset(("strategy", "align", "pins", "keep", "state"))


def beside_the_file(made: Plan) -> Plan:
    """The best plan never needs more than the file does as it is, unless the file is unsafe, which is then said."""
    model, options = made.model, made.options
    is_larger = made.ram.total > made.ram.as_given
    if model.stored is None:
        # The runtime frees an input that nothing reads before the first node, which no plan here does.
        if is_larger and DEMANDS.isdisjoint(options.changed):
            return replace(made, leaves_file=True).noting(
                "The runtime's own planner needs less, so its arena is given."
            )
        return made
    from engine.planning.verifier import verify

    if faults := verify(model, None, options.for_runtime_alone).faults:
        return made.noting(
            f"The plan in the file is unsafe with these kernels: {faults[0]}. "
            "Do not run the file as it is; embedding replaces that plan."
        )
    # A stored plan that works in place can need less than any new one.
    if is_larger and options.strategy == "best" and not (stored := verify(model, None, options)).faults:
        return stored.noting("The file's own plan needs less than a new one, so it is kept.")
    return made
