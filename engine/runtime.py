"""Taking a plan to the model's runtime: writing it into the file, and running the model on it."""

from engine.errors import InputError, about
from engine.formats.table import FORMATS, function
from engine.model import Embedded, RunResult
from engine.result import Plan


def embed(plan: Plan, *, force: bool = False) -> Embedded:
    """The model's file with the plan written in. `force` writes it even over a better one."""
    entry = FORMATS[plan.model.format]
    with about(plan.model.name):
        if entry.embed is None:
            raise InputError(f"a plan cannot be embedded in a {entry.title}; export it with --csv or --header")
        if plan.faults:
            raise InputError(f"the plan fails the check, so it is not embedded: {plan.faults[0]}")
        return function(entry.embed)(plan, force)


def run(plan: Plan) -> RunResult:
    """Execute the model with its tensors at the planned addresses, and compare with an ordinary run."""
    entry = FORMATS[plan.model.format]
    with about(plan.model.name):
        if entry.run is None:
            raise InputError(f"--run needs an ONNX or TensorFlow Lite model, and this is a {entry.title}")
        return function(entry.run)(plan)
