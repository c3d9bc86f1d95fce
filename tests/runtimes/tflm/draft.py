"""A .tflite model under construction, with seeded choices."""

import random
from math import prod

import numpy as np

from engine.formats.tflite.editor import new_operator, renumbered
from engine.formats.tflite.file import ABSENT, FileSubgraph, FileTensor, ModelFile, Quantization

# Around the counts at which a kernel library changes its method.
CHANNELS = (1, 1, 2, 3, 4, 5, 7, 8, 12, 15, 16, 17, 20, 24, 32, 40, 64, 130)
LENGTHS = (1, 1, 2, 3, 4, 5, 6, 8, 9, 12)
SCALE = 1 / 32
LARGEST_REUSED = 4096  # elements; so that chains stay quick to emulate


class Draft:
    def __init__(self, seed=0, is_daring=False):
        """A daring draft also makes operators at the edges of what kernels take, on either side."""
        self.is_daring = is_daring
        self.random = random.Random(seed)
        self.tensors = []
        self.callees = []  # the subgraphs after the first
        self.inputs, self.operators, self.values = [], [], []

    def pick(self, *choices):
        return self.random.choice(choices)

    def dare(self, usual, *others):
        """A daring draft takes one of the others half of the time."""
        return self.pick(*others) if self.is_daring and self.between(0, 1) else usual

    def between(self, least, most):
        return self.random.randint(least, most)

    def shape_of(self, tensor):
        return self.tensors[tensor].shape

    def tensor(self, shape, dtype, scale=SCALE, zero=0, scales=1, axis=0, **fields):
        """int8 and int16 tensors are quantized unless `scale` is None; other types only with their own scale."""
        is_quantized = scale is not None and (dtype in ("int8", "int16") or scale != SCALE) and dtype != "float32"
        quantization = Quantization((scale,) * scales, (zero,) * scales, axis) if is_quantized else None
        name = f"t{len(self.tensors)}"
        self.tensors.append(FileTensor(name, tuple(shape), dtype, quantization=quantization, **fields))
        return len(self.tensors) - 1

    def input(self, shape, dtype, **scaling):
        self.inputs.append(self.tensor(shape, dtype, **scaling))
        return self.inputs[-1]

    def source(self, dtype, *ranks):
        """An earlier value of this type and one of these ranks if there is any, or else a new input."""
        ranks = ranks or (1, 2, 3, 4)
        suitable = [value for value in self.values if self.tensors[value].dtype == dtype]
        if suitable := [value for value in suitable if len(self.shape_of(value)) in ranks]:
            return self.pick(*suitable[-3:])
        rank = self.pick(*ranks)
        shape = [self.pick(1, 1, 1, 2), *(self.pick(*LENGTHS) for _ in range(rank - 2)), self.pick(*CHANNELS)]
        self.values.append(self.input(shape[-rank:], dtype))
        return self.values[-1]

    def any_source(self, dtype, least=1, most=4):
        """For an operator that means something at any rank. A daring draft goes up to seven dimensions."""
        rank = self.dare(None, least, 5, 5, 6, 7)
        if rank is None:
            return self.source(dtype, *range(max(least, 1), most + 1))
        return self.input([self.pick(1, 2, 2, 3) for _ in range(rank)], dtype)

    def axis(self, rank):
        """The last one, unless the draft dares another or counts from the end."""
        return self.dare(rank - 1, *range(-rank, rank))

    def constant(self, shape, dtype, **scaling):
        count = (prod(shape) + 1) // 2 if dtype == "int4" else prod(shape)
        values = np.arange(count) % 3 + 1
        return self.tensor(shape, dtype, data=values.astype(dtype.replace("int4", "int8")).tobytes(), **scaling)

    def ints(self, values):
        array = np.array(values, "<i4")
        return self.tensor(array.shape, "int32", data=array.tobytes())

    def add(self, op, inputs, outputs, **options):
        self.operators.append(new_operator(op, inputs, outputs, **options))

    def result(self, op, inputs, shape, dtype, scale=SCALE, zero=0, **options):
        """Add an operator with one new output."""
        output = self.tensor(shape, dtype, scale, zero)
        self.add(op, inputs, [output], **options)
        if (scale, zero) == (SCALE, 0) and prod(shape) <= LARGEST_REUSED and dtype != "int32":  # no division by zero
            self.values.append(output)
        return output

    def subgraph(self, fill):
        """Add a subgraph to call, and give its number. `fill` adds its inputs and operators and gives its outputs."""
        outer = self.inputs, self.operators, self.values
        self.inputs, self.operators, self.values = [], [], []
        outputs = tuple(fill())
        self.callees.append(FileSubgraph("", 0, tuple(self.inputs), outputs, tuple(self.operators)))
        self.inputs, self.operators, self.values = outer
        return len(self.callees)

    def file(self):
        """Every result that nothing reads is an output."""
        read = {ABSENT, *(tensor for operator in self.operators for tensor in operator.inputs)}
        outputs = tuple(tensor for operator in self.operators for tensor in operator.outputs if tensor not in read)
        main = FileSubgraph("", 0, tuple(self.inputs), outputs, tuple(self.operators))
        return renumbered(ModelFile(tuple(self.tensors), (main, *self.callees)))
