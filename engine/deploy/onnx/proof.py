"""Proof by running: the model through the planned arena, against an ordinary run in ONNX Runtime."""

import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import ml_dtypes
import numpy as np
from onnx import NodeProto, helper

from engine.base.errors import InputError
from engine.base.processes import CrashedError, RunSize, call, demanded_by
from engine.deploy.onnx.arena import BrokenPlanError, OutgrownError
from engine.deploy.onnx.interpreter import Interpreter
from engine.deploy.onnx.runtime import Data, RuntimeRefusalError, Session, require_runtime
from engine.deploy.results import RunResult
from engine.formats.onnx.external import require_external_data
from engine.formats.onnx.facts import OBJECTS, format_shape
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import Network
from engine.formats.onnx.operators import RANDOM, TRAINING_SWITCH
from engine.formats.onnx.samples import sample_inputs
from engine.formats.onnx.wire import load_whole
from engine.ir.graph import walk
from engine.planning.result import Plan

STEPS_WITH_STATE = 3
_COPIES_OF_ENDS = 4  # of each input and output: on its way, for either run, and while it is compared
_COPIES_OF_WEIGHTS = 4  # in the file, parsed, in the arena and in the ordinary session


@demanded_by("run")
def run(plan: Plan) -> RunResult:
    require_runtime()
    try:
        result: RunResult = call(run_trials, plan, size=_size(plan))
    except CrashedError as error:
        raise InputError(f"failed in ONNX Runtime: {error}", option="run") from error
    return result


def _size(plan: Plan) -> RunSize:
    assert plan.program
    values, graph = plan.program.values, plan.program.graph
    weights = sum(value.raw_size for value in values.values() if value.spec.kind == "constant")
    ends = sum(values[name].raw_size for name in {*graph.inputs, *graph.outputs} if name in values)
    both_runs = 2 * plan.peak
    return RunSize(
        both_runs + _COPIES_OF_ENDS * ends, _COPIES_OF_WEIGHTS * max(weights, len(plan.model.source.content))
    )


def run_trials(plan: Plan) -> RunResult:
    """The run itself, with no bounds. Further inputs are tried only while some nodes have not run."""
    assert plan.program
    folder = plan.model.path.resolve().parent if plan.model.path else Path.cwd()
    model = load_whole(plan.model.source)
    require_external_data(model, folder)
    _seed_random_nodes([*model.graph.node, *(node for function in model.functions for node in function.node)])
    inference = Inference(Network(model), plan.model.sizes)
    if held := next((name for name, fact in inference.facts.items() if fact.dtype == OBJECTS), None):
        raise InputError(f"cannot run this model in an arena: {held!r} holds strings or maps", option="run")
    nodes = {node.name for node in walk(plan.program.graph.nodes)}

    ran: set[str] = set()
    differences: list[float] = []
    obstacles: list[Exception] = []
    steps = STEPS_WITH_STATE if plan.program.state else 1
    for trial in zip(*(sample_inputs(inference, plan.options.seed + step) for step in range(steps)), strict=True):
        try:
            interpreter = Interpreter(plan, inference, model.ir_version, folder)
            differences.append(_run_steps(interpreter, Session(model, folder), trial))
        except (RuntimeRefusalError, OutgrownError) as error:
            obstacles.append(error)
            continue
        except BrokenPlanError as error:
            return RunResult(False, str(error))
        ran |= interpreter.ran
        if ran >= nodes:
            break
    outgrown = next((error for error in obstacles if isinstance(error, OutgrownError)), None)
    if outgrown and not (differences and plan.model.sizes.bounds):
        return RunResult(False, f"on seeded inputs, {outgrown}")
    if not differences:
        raise InputError(f"ONNX Runtime cannot run this model on seeded inputs, with or without a plan: {obstacles[0]}")
    message = _success(len(ran), len(nodes), max(differences), outgrown)
    return RunResult(True, message + (f"; the state was carried through {steps} runs" if steps > 1 else ""))


def _run_steps(interpreter: Interpreter, ordinary: Session, trial: Sequence[dict[str, np.ndarray]]) -> float:
    """Runs the plan and the ordinary session side by side, each with its own state. Gives the largest difference."""
    facts, program = interpreter.inference.facts, interpreter.program
    # Unused rows keep their bytes in a shared cache and are zero in a new one, so the session must share them too.
    shared = {
        new: old
        for node in program.graph.nodes
        for new, old in node.may_alias.items()
        if interpreter.in_place.get(new) == old and facts[new].shape == facts[old].shape
    }
    carried: dict[str, Data] = {}
    differences = []
    for arrays in trial:
        inputs = {name: Data.of(array) for name, array in arrays.items()}
        feeds = {name: data.copy() for name, data in inputs.items()} | carried
        expected = ordinary.run(feeds, {new: feeds[old] for new, old in shared.items()})
        found = interpreter.run({name: data for name, data in inputs.items() if name not in carried})
        outputs = zip(interpreter.inference.network.main.outputs, found, strict=True)
        differences += [_compare(name, data, expected[name]) for name, data in outputs]
        interpreter.carry_state()
        carried = {state.input: expected[state.output].cut_to(facts[state.input].shape) for state in program.state}
    return max(differences, default=0.0)


def _success(ran: int, nodes: int, difference: float, outgrown: Exception | None) -> str:
    message = f"{ran:,} nodes ran in ONNX Runtime at the planned addresses, with outputs "
    if difference:
        message += f"that differ from an ordinary run's only by rounding (at most {difference:.1e} of their range)"
    else:
        message += "identical to an ordinary run's"
    if ran < nodes:
        message += f"; no seeded input reached the other {nodes - ran:,}"
    if outgrown:
        message += f"; other seeded inputs were set aside as they pass a bound: {outgrown}"
    return message


def _seed_random_nodes(nodes: Iterable[NodeProto]) -> None:
    """Both runs then draw the same numbers."""
    for node in nodes:
        for attribute in node.attribute:
            _seed_random_nodes(attribute.g.node)
        has_switch = node.op_type == "Dropout" and len(node.input) > TRAINING_SWITCH["Dropout"]
        if (has_switch or node.op_type in RANDOM) and all(entry.name != "seed" for entry in node.attribute):
            seed = zlib.crc32(repr(list(node.output)).encode()) % 2**20
            node.attribute.append(helper.make_attribute("seed", seed if has_switch else float(seed)))


def _compare(name: str, found: Data, expected: Data) -> float:
    """The largest difference as a share of the output's range, if rounding explains it.

    Between half-precision nodes an ordinary run keeps single precision, which the arena cannot hold. Damage does not
    hide in this margin: the arena checks every tensor to the bit each time that it is read.
    """
    if not found.raw.size and not expected.raw.size:
        return 0.0
    if found.shape != expected.shape:
        shapes = f"{format_shape(found.shape)}, not {format_shape(expected.shape)}"
        raise BrokenPlanError(f"output {name!r} has shape {shapes} as in an ordinary run")
    ours, theirs = found.array(), expected.array()
    if ours.tobytes() == theirs.tobytes():
        return 0.0
    if "float" in ours.dtype.name:
        share, _ = expected.distance(found)
        if share <= float(ml_dtypes.finfo(ours.dtype).eps) ** 0.5:
            return share
    raise BrokenPlanError(f"output {name!r} differs from that of an ordinary run")
