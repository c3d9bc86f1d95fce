"""Compiling a model, and running the result beside TFLite Micro's interpreter."""

import numpy as np
from tflite_micro import runtime

import engine
from engine.base.processes import temporary_folder
from engine.codegen.header import header_of
from engine.codegen.source import source_of
from engine.codegen.subject import Subject
from engine.deploy.compiled.executable import Executable
from engine.deploy.compiled.inputs import Run
from engine.formats.tflite.editor import write_file

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-ffp-contract=off"]


def plan_of(file, **options):
    """`file` is a `ModelFile`, or its bytes."""
    model = engine.load(file if isinstance(file, bytes) else write_file(file), name="model.tflite")
    return engine.plan(model, engine.Options(runtime="compiled", **options))


def refusal(file):
    return plan_of(file).ram.failure


def noise(random, tensor):
    if tensor.dtype == "float32":
        return random.standard_normal(tensor.shape).astype("float32")
    if tensor.dtype == "bool":
        return random.integers(0, 2, tensor.shape).astype(bool)
    limits = np.iinfo(tensor.dtype if tensor.dtype != "int32" else "int16")
    return random.integers(limits.min, limits.max, tensor.shape, endpoint=True).astype(tensor.dtype)


def code_of(plan, name="model"):
    """The name, the source and the header."""
    assert not plan.ram.failure, plan.ram.failure
    subject = Subject(plan, name)
    return name, source_of(subject), header_of(subject)


def outputs_of(plan, feeds):
    """For each run's list of inputs, the list of outputs. The arena is full of noise before each, and has guards."""
    with temporary_folder() as folder:
        executable = Executable(plan, *code_of(plan), folder, is_traced=False)
        executable.build(["gcc", *STRICT, "-O1"])
        return [trace.outputs for trace in executable.run([Run(feed, not run) for run, feed in enumerate(feeds)])]


def assert_exact(file, feeds=None, runs=3, **options):
    """The outputs equal the interpreter's, bit for bit unless they are floats. Gives the plan."""
    plan, random = plan_of(file, **options), np.random.default_rng(1)
    feeds = feeds or [[noise(random, each) for each in plan.runtime.networks[0].inputs] for _ in range(runs)]
    interpreter = runtime.Interpreter.from_bytes(bytes(plan.model.source.content), arena_size=2**25)
    for run, (feed, outputs) in enumerate(zip(feeds, outputs_of(plan, feeds), strict=True)):
        for index, values in enumerate(feed):
            interpreter.set_input(values, index)
        interpreter.invoke()
        for index, found in enumerate(outputs):
            due, place = interpreter.get_output(index).ravel(), f"run {run}, output {index}"
            if due.dtype.kind == "f":
                np.testing.assert_allclose(found, due, rtol=1e-4, atol=1e-5, err_msg=place)
            else:
                np.testing.assert_array_equal(found, due, err_msg=place)
    return plan
