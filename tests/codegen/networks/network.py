"""A random network under construction, and the ways to make a tensor fit the next operator."""

from math import prod

import numpy as np

from engine.formats.tflite.editor import renumbered
from engine.formats.tflite.file import FileSubgraph, ModelFile
from tests.codegen.drafts import STEPS, RandomDraft
from tests.codegen.networks.dead import with_dead_channels

LARGEST = 5000  # elements that a recipe is handed; it may make a few times as many


class RandomNetwork(RandomDraft):
    def __init__(self, seed, dtype, is_for_litert=False):
        super().__init__(seed)
        self.dtype = dtype  # what it mostly computes in
        self.is_for_litert = is_for_litert  # it may have what TFLite Micro lacks
        self.made = []  # the tensors that blocks and recipes have started from
        self.shown = []  # inner tensors that are outputs too
        self.first_values = []  # for each resource variable that CALL_ONCE fills: its name, and the constant
        self.share_with_dead_channels = 0.4  # of its int8 layers with weights
        self.deaths = np.random.default_rng([seed, 1])

    def chance(self, probability):
        return self.random.random() < probability

    def is_lively(self, x):
        """Whether enough of it is left to go on from."""
        return prod(self.shape_of(x)) >= 48 and 0.05 < self.extent_of(x) < 200

    def weights(self, shape, dtype, axis=0, per_channel=True, gain=1.1):
        """A gain near 1 carries the input's signal through a deep chain."""
        return super().weights(shape, dtype, axis, per_channel, gain)

    def parameters(self, source, shape, axis=0, **form):
        weights, bias = super().parameters(source, shape, axis, **form)
        is_int8 = self.dtype_of(source) == self.dtype_of(weights) == "int8"
        if is_int8 and shape[axis] > 1 and self.deaths.random() < self.share_with_dead_channels:
            with_dead_channels(self, self.deaths, weights, bias, axis)
        return [weights, bias]

    def like(self, x, shape=None, dtype=None):
        """A tensor that is quantised as `x` is, for an operator with several outputs."""
        return self.tensor(
            self.shape_of(x) if shape is None else shape, dtype or self.dtype_of(x), **self.scaling_of(x)
        )

    def constant_like(self, x, shape):
        dtype = self.dtype_of(x)
        return self.tensor(shape, dtype, data=self.noise(shape, dtype).tobytes(), **self.scaling_of(x))

    def input_like(self, x, shape):
        return self.input(shape, self.dtype_of(x), **self.scaling_of(x))

    def floats(self, values):
        return self.stored(np.asarray(values, "float32"))

    def rescaled(self, op, inputs, shape=None, gain=1.0, **options):
        """With the type of the first input, and a quantisation of its own."""
        x = inputs[0]
        shape = self.shape_of(x) if shape is None else shape
        return self.new_result(op, inputs, shape, self.dtype_of(x), gain * self.extent_of(x), **options)

    def reshaped(self, x, shape):
        shape = tuple(shape)
        return x if self.shape_of(x) == shape else self.result_like("RESHAPE", [x, self.ints(shape)], shape)

    def with_rank(self, x, rank):
        shape = self.shape_of(x)
        if len(shape) > rank:
            return self.reshaped(x, (prod(shape[: len(shape) - rank + 1]), *shape[len(shape) - rank + 1 :]))
        if (len(shape), rank) == (3, 4):  # as converters write a one-dimensional convolution
            return self.reshaped(x, self.pick((shape[0], 1, *shape[1:]), (*shape[:2], 1, shape[2])))
        return self.reshaped(x, (1,) * (rank - len(shape)) + shape)

    def image(self, x):
        """Of four dimensions. A vector is folded, so that windows have something to slide over."""
        shape = self.shape_of(x)
        if len(shape) > 3 or (len(shape) == 3 and shape[1] > 1):
            return self.with_rank(x, 4)
        rest, lengths = prod(shape), []
        for _ in range(2):
            lengths.append(self.pick(*[length for length in range(2, 9) if rest % length == 0] or [1]))
            rest //= lengths[-1]
        return self.reshaped(x, (1, *lengths, rest))

    def typed(self, x, *dtypes):
        """In one of these types."""
        own, shape = self.dtype_of(x), self.shape_of(x)
        if own in dtypes:
            return x
        if own == "uint8":  # TFLite Micro does not turn it into int16
            return self.typed(self.new_result("QUANTIZE", [x], shape, "int8", self.extent_of(x)), *dtypes)
        dtype = self.dtype if self.dtype in dtypes else dtypes[0]
        op = "DEQUANTIZE" if dtype == "float32" else "QUANTIZE"
        return self.new_result(op, [x], shape, dtype, min(max(self.extent_of(x), 0.5), 8))

    def without_int16(self, x):
        """For an operator that has that type only in LiteRT."""
        return x if self.is_for_litert else self.typed(x, "int8", "float32")

    def matched(self, x, model):
        """With the type and the quantisation of `model`."""
        dtype, scaling = self.dtype_of(model), self.scaling_of(model)
        if dtype not in STEPS:
            return self.typed(x, dtype)
        if (self.dtype_of(x), self.scaling_of(x)) == (dtype, scaling):
            return x
        return self.result("QUANTIZE", [x], self.shape_of(x), dtype, **scaling)

    def sliced(self, x, shape, start=None):
        if self.shape_of(x) == tuple(shape):
            return x
        start = start or [self.between(0, whole - part) for whole, part in zip(self.shape_of(x), shape, strict=True)]
        return self.result_like("SLICE", [x, self.ints(start), self.ints(shape)], shape)

    def bounded(self, x, largest=LARGEST):
        """Of at most four dimensions, and cut down to at most this many elements."""
        x = self.with_rank(x, min(max(len(self.shape_of(x)), 2), 4))
        shape = list(self.shape_of(x))
        while prod(shape) > largest:
            shape[np.argmax(shape)] = max(shape) * 2 // 3
        return self.sliced(x, shape)

    def handle(self, name):
        return self.result("VAR_HANDLE", [], (), "resource", shared_name=name, container="")

    def file(self):
        def initialise():
            for name, value in self.first_values:
                self.add("ASSIGN_VARIABLE", [self.handle(name), value], [])
            return []

        read = {tensor for operator in self.operators for tensor in operator.inputs}
        ends = [tensor for operator in self.operators for tensor in operator.outputs if tensor not in read]
        outputs = list(dict.fromkeys([*ends, *self.shown]))
        self.random.shuffle(outputs)
        if self.first_values:
            self.add("CALL_ONCE", [], [], init_subgraph_index=self.subgraph(initialise))
            self.operators.insert(0, self.operators.pop())
        main = FileSubgraph("", 0, tuple(self.inputs), tuple(outputs), tuple(self.operators))
        return renumbered(ModelFile(tuple(self.tensors), (main, *self.callees)))
