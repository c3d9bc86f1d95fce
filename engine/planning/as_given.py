"""A new plan beside the file as it came, for a runtime that follows the plan in the file."""

from collections.abc import Callable
from dataclasses import replace

from engine.ir.fault import Fault
from engine.ir.model import Model
from engine.planning.manifests import with_manifest
from engine.planning.options import Options
from engine.planning.result import Plan
from engine.runtimes.table import runtime_class

# With one of these the user asks for a particular plan, so the runtime's own is no substitute.
DEMANDS = frozenset(("strategy", "align", "pins", "keep", "state"))


def faults_in_file(model: Model, options: Options) -> tuple[Fault, ...]:
    """In the plan that the model's file holds. The kernel library decides which operators may work in place."""
    if not model.stored or model.stale_plan or runtime_class(model.format, options.runtime).makes_schedule:
        return ()
    from engine.planning.verify.verifier import verify

    return verify(model, None, replace(options.for_runtime_alone, state=options.state)).faults


def judged_as_it_is(made: Plan) -> Plan:
    """The same plan, with the budgets held against the file as it is, for a user who will not embed it."""
    if made.model.given:  # it takes a new file anyway
        return made
    follows_stored_plan = made.ram.follows_plan or made.ram.ignores_plan
    if made.model.stored and not made.is_stored and follows_stored_plan:
        from engine.planning.verify.verifier import verify

        return replace(made, as_it_is=verify(made.model, None, made.options))
    if made.runtime.places_buffers_itself and not made.placed.is_stored:
        return replace(made, as_it_is=replace(made, is_left_to_runtime=True, faults=(), file_flaw=""))
    return made


def flaw_of_file(made: Plan) -> str:
    """What goes wrong if the file runs without this plan, for `Plan.file_flaw`."""
    if not made.ram.failure and replace(made, is_left_to_runtime=True).ram.failure:
        return "cannot run"
    faults = faults_in_file(made.model, made.options)
    return f"is unsafe with these kernels: {faults[0]}" if faults else ""


def beside_the_file(made: Plan) -> Plan:
    """The best plan never needs more than the file does as it is, unless the file is unsafe, which is then said."""
    if flaw := flaw_of_file(made):
        return replace(made, file_flaw=flaw).noting(
            f"Do not run the file as it is. Until a plan is embedded, it {flaw}."
        )
    options = made.options
    if made.ram.total <= made.own_ram.as_given:
        return made
    if made.model.stored is None:
        # The runtime frees an input that nothing reads before the first node, which no plan here does.
        if not DEMANDS.isdisjoint(options.changed):
            return made
        return replace(made, is_left_to_runtime=True).noting(
            "The runtime's own planner needs less, so its arena is given."
        )
    from engine.planning.verify.verifier import verify

    # A stored plan that works in place can need less than any new one.
    if options.strategy == "best" and not (stored := verify(made.model, None, options)).faults:
        return stored.noting("The file's own plan needs less than a new one, so it is kept.")
    return made


def plan_for_manifest(model: Model, options: Options, plan: Callable[[Model, Options], Plan]) -> Plan:
    """ESPHome loads the file as it is, so that is what the manifest's arena must hold."""
    made = plan(*with_manifest(model, options))
    if options.ram is not None or made.options.ram is None:
        return made
    made = judged_as_it_is(made)
    if made.judgement.is_too_large:
        return made.noting(f"For the file as it is, raise tensor_arena_size to {made.ram.as_given:,} or more.")
    return made
