"""A plan whose figure takes account of what a run was seen to need."""

from dataclasses import replace
from typing import Any

from engine.formats.onnx.reader import inference_of
from engine.planning.result import Plan
from engine.runtimes.onnxruntime.footprint import as_measured, depends_on_data
from engine.runtimes.onnxruntime.measuring import Measured
from engine.runtimes.onnxruntime.runtime import OnnxRuntime
from engine.runtimes.onnxruntime.settings import Settings
from engine.runtimes.runtime import Footprint, Placed, Runtime


class _Observed(OnnxRuntime):
    def __init__(self, runtime: Runtime, ram: Footprint) -> None:
        super().__init__(runtime.model, runtime.setup)
        self._known = runtime, ram

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._known

    def footprint(self, placed: Placed) -> Footprint:
        return self._known[1]


def with_measurement(plan: Plan, measured: Measured, *, judges: bool) -> Plan:
    """The figure is never below the measurement. With `judges`, it is the measurement."""
    ram = plan.ram
    if judges:
        may_grow = depends_on_data(inference_of(plan.model.source, plan.model.sizes))
        ram = as_measured(ram, measured, Settings.named(plan.options.session).threads, may_grow)
    elif measured.peak > ram.total:
        doubt = "A run took more than memplan's rules allow for, so another run may take more still."
        parts = {**ram.parts, "measured on top": measured.peak - ram.total}
        ram = replace(ram, parts=parts, as_given=measured.peak, unknown=(*ram.unknown, doubt), has_unknown_part=True)
    return replace(plan, runtime=_Observed(plan.runtime, ram))
