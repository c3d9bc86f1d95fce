"""ONNX Runtime, reduced to what a proof needs: a whole model or a single node, run on plain bytes."""

import ctypes
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, ValueInfoProto, helper, numpy_helper

from engine.base.errors import InputError
from engine.formats.onnx.facts import Shape
from engine.formats.onnx.network import Op
from engine.runtimes.onnxruntime.settings import Settings

# The same kernels in the whole model and alone, each summing in one order, give the same bits.
_AS_WRITTEN = Settings(optimises=False, prepacking=False)


class RuntimeRefusalError(Exception):
    """ONNX Runtime could not load or run something."""


class Data(NamedTuple):
    """A tensor's contents, as bytes so that every element type is handled alike."""

    dtype: int
    shape: Shape
    raw: NDArray[np.uint8]

    @staticmethod
    def of(array: np.ndarray) -> "Data":
        packed = numpy_helper.from_array(array)
        return Data(packed.data_type, array.shape, np.frombuffer(packed.raw_data, dtype=np.uint8))

    def array(self) -> np.ndarray:
        return numpy_helper.to_array(helper.make_tensor("", self.dtype, self.shape, self.raw.tobytes(), raw=True))

    def cut_to(self, shape: Shape) -> "Data":
        """A copy of its last rows along each axis that is longer than that."""
        if self.shape == shape:
            return self.copy()
        return Data.of(
            self.array()[tuple(slice(max(0, have - want), None) for have, want in zip(self.shape, shape, strict=True))]
        )

    def copy(self) -> "Data":
        return self._replace(raw=self.raw.copy())

    def distance(self, found: "Data") -> tuple[float, float]:
        """The largest difference from this: as a share of its largest element, and as an amount."""
        if (self.dtype, self.shape) != (found.dtype, found.shape):
            return math.inf, math.inf
        if np.array_equal(self.raw, found.raw):
            return 0.0, 0.0
        ours, theirs = (data.array().astype(np.float64) for data in (self, found))
        finite = np.isfinite(ours)
        if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True) or not np.isfinite(theirs[finite]).all():
            return math.inf, math.inf
        amount, scale = (float(np.abs(each).max(initial=0)) for each in (ours[finite] - theirs[finite], ours[finite]))
        return amount / scale if scale else amount, amount


class Session:
    def __init__(self, model: ModelProto, folder: Path | None = None, *, settings: Settings = _AS_WRITTEN) -> None:
        """With `settings`, the model runs as it would be deployed."""
        require_runtime()
        import onnxruntime

        options = onnxruntime.SessionOptions()
        if not settings.optimises:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        if not settings.prepacking:
            options.add_session_config_entry("session.disable_prepacking", "1")
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        if folder:
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder))
        with _refusals():
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
            )

    def run(self, inputs: Mapping[str, Data], into: Mapping[str, Data] | None = None) -> dict[str, Data]:
        """The kernels read the inputs where they lie, and write each output named in `into` straight there."""
        into = into or {}
        names = list(dict.fromkeys(output.name for output in self._session.get_outputs()))
        binding = self._session.io_binding()
        with _refusals():
            for name, data in inputs.items():
                binding.bind_input(name, "cpu", 0, data.dtype, data.shape, data.raw.ctypes.data)
            for name in names:
                if name in into:
                    data = into[name]
                    binding.bind_output(name, "cpu", 0, data.dtype, data.shape, data.raw.ctypes.data)
                else:
                    binding.bind_output(name)
            self._session.run_with_iobinding(binding)
        results = zip(names, binding.get_outputs(), strict=True)
        return {name: into[name] if name in into else _copy_out(value) for name, value in results}


def node_model(op: Op, inputs: Sequence[Data | None], opsets: Mapping[str, int], ir_version: int) -> ModelProto:
    """A model of this node alone, free of its names so that nodes which are alike can share a session."""
    node = op.detached()
    graph = GraphProto(name="node", node=[node], output=[ValueInfoProto(name=name) for name in node.output if name])
    for name, data in zip(node.input, inputs, strict=True):
        if data:
            graph.input.append(helper.make_tensor_value_info(name, data.dtype, data.shape))
    imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]
    return ModelProto(ir_version=ir_version, opset_import=imports, graph=graph)


def require_runtime() -> None:
    if find_spec("onnxruntime") is None:
        raise InputError('needs ONNX Runtime; install it with: pip install ".[run-onnx]"', option="run")


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # its exceptions share no base class of their own
        raise RuntimeRefusalError(" ".join(str(error).split())) from error


def _copy_out(value: Any) -> Data:
    size = value.tensor_size_in_bytes()
    raw = np.empty(size, dtype=np.uint8)
    if size:
        ctypes.memmove(raw.ctypes.data, value.data_ptr(), size)
    return Data(value.element_type(), tuple(value.shape()), raw)
