"""Taking a plan to the model's runtime: writing it into the file, and running the model on it."""

from dataclasses import replace
from pkgutil import resolve_name
from typing import NamedTuple

from engine.base.errors import InputError, about
from engine.deploy.results import Embedded, NotWrittenError, RunResult
from engine.formats.table import FORMATS
from engine.planning.loading import load
from engine.planning.result import Plan


class Deployment(NamedTuple):
    """Each function is given as module:name within this package, and imported when first used."""

    embed: str
    run: str


DEPLOYMENTS = {
    "onnx": Deployment("onnx.embedding:embed", "onnx.proof:run"),
    "tflite": Deployment("tflite.embedding:embed", "tflite.proof:run"),
}
_COMPILED = (
    "a plan for compiled code lives in that code, and not in the model's file; compile writes the code, and runs it"
)


def embedding_objection(plan: Plan) -> str | None:
    """Why this plan cannot be written into its model, even by force, as far as that is known without trying."""
    if plan.model.format not in DEPLOYMENTS:
        return f"a plan cannot be embedded in a {FORMATS[plan.model.format].title}; export it as a CSV or a C header"
    if plan.runtime.makes_schedule:
        return _COMPILED
    if plan.faults:
        return f"the plan fails the check, so it is not embedded: {plan.faults[0]}"
    return next(filter(None, map(plan.runtime.objection, plan.options.changed)), None) or plan.ram.failure or None


def embed(plan: Plan, *, force: bool = False) -> Embedded:
    """The model's file with the plan written in. `force` writes it even over a better one, or over budget."""
    with about(plan.model.name):
        plan = as_written(plan)
        if (objection := embedding_objection(plan)) and (plan.runtime.makes_schedule or not plan.ram.failure):
            raise InputError(objection)
        require_passing(plan, force)
        embedded: Embedded = resolve_name(f"{__package__}.{DEPLOYMENTS[plan.model.format].embed}")(plan, force)
        if embedded.ram and embedded.ram.total != plan.ram.total:  # the file has kept a plan of its own, or lost it
            plan = _plan_in(embedded.content, plan)
            require_passing(plan, force)
        embedded.plan = plan.noting(*embedded.notes)
        return embedded


def require_passing(plan: Plan, force: bool) -> None:
    if plan.judgement.passed is False and not (force and plan.judgement.is_too_large):
        raise NotWrittenError(plan)


def as_written(plan: Plan) -> Plan:
    """The plan as the new file will have it: embedded, and in flash."""
    if not (plan.model.source.is_in_ram or plan.as_it_is):
        return plan
    return replace(plan, model=replace(plan.model, source=replace(plan.model.source, is_in_ram=False)), as_it_is=None)


def _plan_in(content: bytes, made: Plan) -> Plan:
    from engine.planning.verify.verifier import verify

    written = load(content, name=made.model.name, dims=made.model.formulas)
    written = replace(written, ends=made.model.ends, given=made.model.given)
    return verify(written, None, made.options) if written.stored else replace(made, is_left_to_runtime=True)


def run(plan: Plan) -> RunResult:
    """Execute the model with its tensors at the planned addresses, and compare with an ordinary run."""
    entry, title = DEPLOYMENTS.get(plan.model.format), FORMATS[plan.model.format].title
    with about(plan.model.name):
        if entry is None:
            raise InputError(f"needs an ONNX or TensorFlow Lite model, and this is a {title}", option="run")
        if plan.runtime.makes_schedule:
            raise InputError(f"does not apply: {_COMPILED}", option="run")
        return resolve_name(f"{__package__}.{entry.run}")(plan)
