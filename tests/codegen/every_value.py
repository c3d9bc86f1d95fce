"""Drafts whose inputs take every value of their type, and LiteRT as the judge of what TFLite Micro lacks."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.codegen.drafts import STEPS, RandomDraft
from tests.codegen.running import outputs_of, plan_of


class EveryValue(RandomDraft):
    def __init__(self, seed=0):
        super().__init__(seed)
        self.feed = []

    def any_scaling(self, dtype, least=0.05, most=100):
        """Its extent is anywhere between these, and its zero point anywhere that converters put one."""
        scaling = self.scaling(dtype, least * (most / least) ** self.random.random())
        if dtype == "int8":
            scaling["zero"] = self.pick(-128, 127, 0, *(self.between(-128, 127) for _ in range(5)))
        return scaling

    def fed(self, values, **scaling):
        """An input with these values."""
        self.feed.append(values)
        return self.input(values.shape, values.dtype.name, **scaling)

    def every(self, dtype, least=None, **scaling):
        """Floats and int32 take a spread of values. None lies below `least`."""
        if dtype in STEPS:
            limits = np.iinfo(dtype)
            values = np.arange(limits.min, limits.max + 1).astype(dtype)
        elif dtype == "float32":
            values = np.append(np.arange(-64, 64) / 2, self.noise(128, dtype) * 3).astype(dtype)
        else:
            values = self.noise(256, dtype) * 17
        return self.fed((values if least is None else np.maximum(values, least)).reshape(1, 16, -1), **scaling)

    def feeds(self):
        return [self.feed]


def assert_as_litert(file, feeds):
    """The outputs equal those of LiteRT's reference kernels, bit for bit unless they are floats."""
    plan = plan_of(file)
    content = bytes(plan.model.source.content)
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    for feed, outputs in zip(feeds, outputs_of(plan, feeds), strict=True):
        for details, values in zip(interpreter.get_input_details(), feed, strict=True):
            interpreter.set_tensor(details["index"], values)
        interpreter.invoke()
        for details, found in zip(interpreter.get_output_details(), outputs, strict=True):
            due = interpreter.get_tensor(details["index"]).ravel()
            if due.dtype.kind == "f":
                np.testing.assert_allclose(found, due, rtol=1e-4, atol=1e-5, err_msg=details["name"])
            else:
                np.testing.assert_array_equal(found, due, err_msg=details["name"])
