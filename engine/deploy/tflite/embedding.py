"""Writes a plan into a model, once it is sure that TFLite Micro can follow it and needs no more RAM by doing so."""

from collections.abc import Iterator
from dataclasses import replace

from engine.base.errors import InputError, Remedy, VerdictError
from engine.deploy.results import FORCE, Embedded
from engine.formats.tflite.editor import write_file
from engine.formats.tflite.writer import with_order, with_plan
from engine.planning.as_given import DEMANDS, faults_in_file
from engine.planning.result import Plan, PlanOrigin
from engine.runtimes.runtime import Footprint
from engine.runtimes.tflm.planned import PlannedFile, obstacles
from engine.runtimes.tflm.runtime import MicroRuntime


def embed(plan: Plan, force: bool) -> Embedded:
    """The model with the plan as metadata. `force` accepts a worse plan, never one that the runtime cannot follow."""
    runtime = runtime_of(plan)
    if runtime.is_from_vela and not force:
        return _unchanged(plan, force, "Vela's plan stays in the file, because the NPU relies on its addresses.")
    plan = (
        replace(plan, is_left_to_runtime=False) if plan.is_left_to_runtime else plan
    )  # judged below like any larger plan
    planned = followable_file(plan)
    _require_tolerant_kernels(plan)
    if planned.orders and not plan.options.reorder:
        raise InputError("its operators are not in dependency order", remedy=Remedy("reorder", "writes them in one"))
    ram, flaw = runtime.footprint_of(planned), _flaw_as_given(plan)
    losses = list(_overwritten_kept_tensors(plan, ram))
    if ram.total > ram.as_given and not flaw:
        loss = f"this plan needs an arena of {ram.total:,} bytes, and the file as it is only {ram.as_given:,}"
        if not force and plan.origin is not PlanOrigin.SUPPLIED and DEMANDS.isdisjoint(plan.options.changed):
            return _unchanged(plan, force, f"The file stays as it is: {loss}.")
        losses.append(loss)
    if losses and not force:
        raise InputError(losses[0], remedy=FORCE)
    notes = [f"Written by force: {loss}." for loss in losses]
    if flaw:
        notes.append(f"This repairs the file, which was unsafe as it was: {flaw}.")
    return _embedded(plan, force, content_of(plan, planned), ram, *notes, *_cautions(plan, planned))


def runtime_of(plan: Plan) -> MicroRuntime:
    assert isinstance(plan.runtime, MicroRuntime)
    return plan.runtime


def followable_file(plan: Plan) -> PlannedFile:
    """The model with the plan in it, whether or not the plan is sound."""
    runtime = runtime_of(plan)
    if obstacle := next(obstacles(runtime.translation, plan.placed), None):
        raise InputError(obstacle)
    return runtime.planned(plan.placed)


def content_of(plan: Plan, planned: PlannedFile) -> bytes:
    """The old bytes are kept whole, unless weights have to move into the flatbuffer."""
    content, offsets = plan.model.source.content[:], planned.file.offsets
    if planned.file is runtime_of(plan).file or offsets is None:
        return content
    if any(tensor.is_outside and tensor.data for tensor in runtime_of(plan).file.tensors):
        return write_file(planned.file)
    return with_plan(with_order(content, planned.orders), offsets)


def _unchanged(plan: Plan, force: bool, reason: str) -> Embedded:
    runtime = runtime_of(plan)
    ram = runtime.footprint_of(PlannedFile(runtime.file, {}))
    return _embedded(plan, force, plan.model.source.content[:], ram, reason)


def _embedded(plan: Plan, force: bool, content: bytes, ram: Footprint, *notes: str) -> Embedded:
    head = ram.parts["tensors"] + ram.parts["scratch"]
    if (capacity := plan.options.capacity) is not None and head > capacity:
        cause = f"it does not fit {capacity:,} bytes: it needs room for tensors and scratch of {head:,} bytes"
        if not force:
            raise VerdictError(cause, remedy=FORCE)
        notes = (*notes, f"Written by force: {cause}.")
    return Embedded(content, notes, ram)


def _require_tolerant_kernels(plan: Plan) -> None:
    assert plan.program is not None
    rules, claimed = plan.runtime.in_place_rules(), plan.options.in_place_ops
    for node in (step.node for step in plan.program.steps):
        kind = rules[node.op].kind if node.op in rules else None
        if node.arrangement.virtual or (node.alias and (kind is None or claimed.get(node.op, kind) != kind)):
            raise InputError(
                f"node {node.name!r} works in place, but TFLite Micro's {node.op} kernel is not known to allow that "
                f"(only {', '.join(rules)} are, each in its own way)"
            )


def _flaw_as_given(plan: Plan) -> str:
    """Why the file as it is computes wrong results, in which case its small arena is nothing to preserve."""
    runtime = runtime_of(plan)
    if any(tensor.is_outside and tensor.data for tensor in runtime.file.tensors):
        return "its weights lay after the flatbuffer, where TFLite Micro does not find them"
    if runtime.translation.is_out_of_order:
        return "an operator read a tensor before it was written"
    if plan.model.stored is None:
        return ""
    model = replace(plan.model, stored=runtime.stored_plan())
    faults = faults_in_file(model, plan.options)
    return f"in its stored plan, {faults[0]}" if faults else ""


def _overwritten_kept_tensors(plan: Plan, ram: Footprint) -> Iterator[str]:
    """The runtime takes a tensor's bytes for free after its last use, kept or not."""
    assert plan.program is not None
    program = plan.program
    for name in (name for name, value in program.values.items() if value.spec.keep):
        address, size = plan.address(name), program.values[name].size
        for reserved in (reserved for reserved in ram.reserved if reserved.node and address):
            overlaps = address and address.offset - reserved.size < reserved.offset < address.offset + size
            if overlaps and program.step_of[reserved.node] > program.producer.get(name, -1):
                yield f"TFLite Micro would put the scratch of node {reserved.node!r} on the kept tensor {name!r}"
                break


def _cautions(plan: Plan, planned: PlannedFile) -> Iterator[str]:
    assert plan.program is not None
    if runtime_of(plan).is_from_vela and not plan.placed.is_stored:
        yield "The NPU's command stream still holds Vela's addresses; expect wrong results on an Ethos-U."
    if len(planned.file.subgraphs) > 1:
        yield (
            "The model has several subgraphs. Old releases of TFLite Micro apply the first subgraph's offsets to all "
            "of them; compare the outputs on your build."
        )
    if planned.orders:
        yield "The operators are written in the plan's order."
    yield from in_place_cautions(plan)


def in_place_cautions(plan: Plan) -> Iterator[str]:
    if plan.program and any(step.node.alias for step in plan.program.steps):
        yield (
            f"Some outputs lie on their operator's input, which the {runtime_of(plan).kernels} kernels allow and "
            "others may not."
        )
