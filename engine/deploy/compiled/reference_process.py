"""What `references.py` runs in a process of its own. Each function gives, run by run, the outputs of a model."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

Results = list[list[NDArray[Any]]]
Runs = Sequence[tuple[Sequence[NDArray[Any]], bool]]  # the inputs, and whether a new stream starts


def in_micro(content: bytes, runs: Runs, outputs: int, arena: int) -> Results:
    from tflite_micro import runtime

    results = []
    for inputs, is_first in runs:
        if is_first:  # its own reset does not run CALL_ONCE again
            interpreter = runtime.Interpreter.from_bytes(content, arena_size=arena)
        for index, values in enumerate(inputs):
            interpreter.set_input(values, index)
        interpreter.invoke()
        results.append([interpreter.get_output(index).ravel() for index in range(outputs)])
    return results


def in_litert(content: bytes, runs: Runs, outputs: int, arena: int, kernels: str = "BUILTIN_REF") -> Results:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    results = []
    for inputs, is_first in runs:
        if is_first:
            interpreter = Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType[kernels])
            interpreter.allocate_tensors()
            ends = interpreter.get_input_details(), interpreter.get_output_details()
        for details, values in zip(ends[0], inputs, strict=True):
            interpreter.set_tensor(details["index"], values)
        interpreter.invoke()
        results.append([interpreter.get_tensor(details["index"]).ravel() for details in ends[1]])
    return results
