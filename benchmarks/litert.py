"""TensorFlow Lite's own interpreter, as the judge of what a model means. It gets the inputs that the board does."""

from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from multiprocessing import get_context

import numpy as np

_STEPS = {np.dtype("int8"): 2, np.dtype("uint8"): 2, np.dtype("int16"): 64}  # by which two roundings may differ


def agrees(content: bytes, outputs: bytes) -> bool | None:
    """Whether these bytes are close to the outputs of the model's first run. None if the interpreter refuses it."""
    try:
        expected = _worker().submit(_first_outputs, content).result()
    except (RuntimeError, ValueError) as error:
        if isinstance(error, BrokenProcessPool):  # it crashes on some unsound models
            _worker.cache_clear()
        return None
    if sum(each.nbytes for each in expected) != len(outputs):
        return False
    starts = np.cumsum([0, *(each.nbytes for each in expected)])
    found = (
        np.frombuffer(outputs, each.dtype, each.size, start) for each, start in zip(expected, starts, strict=False)
    )
    return all(map(_is_close, found, expected))


def _is_close(found: np.ndarray, expected: np.ndarray) -> bool:
    tolerance = 1e-3 if expected.dtype.kind == "f" else 0
    absolute = _STEPS.get(expected.dtype, tolerance)
    return bool(np.allclose(found.astype(float), expected.ravel().astype(float), tolerance, absolute, equal_nan=True))


@cache
def _worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("fork"))


def _first_outputs(content: bytes) -> list[np.ndarray]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    state = 1
    for details in interpreter.get_input_details():
        values = np.zeros(details["shape"], details["dtype"])
        if values.dtype == np.float32 or values.dtype in _STEPS:
            count = values.size if values.dtype == np.float32 else values.nbytes
            words = np.array([state := (state * 1664525 + 1013904223) % 2**32 for _ in range(count)], np.uint32)
            noise = words.view(np.int32)
            noise = ((noise >> 16) / 32768).astype("f") if values.dtype == np.float32 else (noise >> 24).astype("b")
            values = noise.view(values.dtype).reshape(values.shape)
        interpreter.set_tensor(details["index"], values)
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]
