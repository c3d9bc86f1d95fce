"""Models of operators that move data, with random settings."""

from math import prod

import numpy as np

from tests.codegen.drafts import RandomDraft
from tests.codegen.every_value import assert_as_litert
from tests.codegen.running import noise, plan_of


def kinds_of(plan):
    assert not plan.ram.failure, plan.ram.failure
    return [layer.operator.kind for layer in plan.runtime.chain.layers]


def assert_equals_litert(file, runs=2):
    """On noise. Gives the plan."""
    plan, random = plan_of(file), np.random.default_rng(2)
    assert_as_litert(file, [[noise(random, each) for each in plan.runtime.networks[0].inputs] for _ in range(runs)])
    return plan


def mask(flags):
    return sum(bool(flag) << position for position, flag in enumerate(flags))


class MovingDraft(RandomDraft):
    """A method with an operator's name adds it, and gives a result; None if it does not suit the source."""

    def any_shape(self, least=1, most=5):
        return [self.pick(1, 2, 3, 4, 4, 6) for _ in range(self.between(least, most))]

    def like(self, source, shape, is_constant=False):
        dtype, scaling = self.dtype_of(source), self.scaling_of(source)
        if is_constant:
            return self.tensor(shape, dtype, data=self.noise(shape, dtype).tobytes(), **scaling)
        return self.input(shape, dtype, **scaling)

    def any_axis(self, rank):
        """Counted from the start, and as the file says it."""
        axis = self.between(-rank, rank - 1)
        return axis % rank, axis

    def transposed(self, source, order):
        shape = [self.shape_of(source)[axis] for axis in order]
        return self.result_like("TRANSPOSE", [source, self.ints(order)], shape)

    def reshaped(self, source, shape):
        return self.result_like("RESHAPE", [source, self.ints(shape)], shape)

    def padded(self, source, paddings, op="PAD", *filler, **options):
        shape = np.add(self.shape_of(source), np.sum(paddings, 1)).tolist()
        return self.result_like(op, [source, self.ints(paddings), *filler], shape, **options)

    def sliced(self, source, starts, sizes):
        return self.result_like("SLICE", [source, self.ints(starts), self.ints(sizes)], sizes)

    def joined(self, parts, axis):
        shape = list(self.shape_of(parts[0]))
        shape[axis] = sum(self.shape_of(part)[axis] for part in parts)
        return self.result_like("CONCATENATION", parts, shape, axis=axis)

    def to_batch(self, source, block, paddings):
        batch, *lengths = self.shape_of(source)
        spatial = [(length + sum(added)) // step for length, added, step in zip(lengths, paddings, block, strict=False)]
        shape = (batch * prod(block), *spatial, lengths[-1])
        return self.result_like("SPACE_TO_BATCH_ND", [source, self.ints(block), self.ints(paddings)], shape)

    def to_space(self, source, block, crops):
        batch, *lengths = self.shape_of(source)
        spatial = [length * step - sum(cut) for length, cut, step in zip(lengths, crops, block, strict=False)]
        shape = (batch // prod(block), *spatial, lengths[-1])
        return self.result_like("BATCH_TO_SPACE_ND", [source, self.ints(block), self.ints(crops)], shape)

    def pad(self, source, op="PAD", *filler):
        paddings = [[self.pick(0, 0, 1, 2), self.pick(0, 0, 1)] for _ in self.shape_of(source)]
        return self.padded(source, paddings, op, *filler)

    def padv2(self, source):
        return self.pad(source, "PADV2", self.like(source, (), self.pick(True, True, False)))

    def mirror_pad(self, source):
        mode = self.pick(0, 1)
        paddings = [[self.between(0, min(2, length - 1 + mode)) for _ in "ab"] for length in self.shape_of(source)]
        return self.padded(source, paddings, "MIRROR_PAD", mode=mode)

    def slice(self, source):
        starts = [self.pick(0, self.between(0, length - 1)) for length in self.shape_of(source)]
        rests = np.subtract(self.shape_of(source), starts).tolist()
        sizes = [self.pick(-1, self.between(1, rest)) for rest in rests]
        shape = [rest if size < 0 else size for size, rest in zip(sizes, rests, strict=True)]
        return self.result_like("SLICE", [source, self.ints(starts), self.ints(sizes)], shape)

    def strided_slice(self, source, is_fancy=False):
        index = [self._index(length) for length in self.shape_of(source)]
        if is_fancy:
            first = self.between(0, len(index) - 1)
            index[first : first + self.between(1, 2)] = [...]
            if len(self.shape_of(source)) < 4:
                index.insert(self.between(0, len(index)), None)
        shape = np.empty(self.shape_of(source))[tuple(index)].shape
        parts = [
            each if isinstance(each, slice) else slice(each if isinstance(each, int) else 0, 0, 1) for each in index
        ]
        lists = [self.ints([getattr(each, name) or 0 for each in parts]) for name in ("start", "stop", "step")]
        options = {
            "begin_mask": mask(each.start is None for each in parts),
            "end_mask": mask(each.stop is None for each in parts),
            "shrink_axis_mask": mask(isinstance(each, int) for each in index),
            "ellipsis_mask": mask(each is ... for each in index),
            "new_axis_mask": mask(each is None for each in index),
        }
        return self.result_like("STRIDED_SLICE", [source, *lists], shape, **options) if shape else None

    def fancy_slice(self, source):
        return self.strided_slice(source, is_fancy=True)

    def _index(self, length):
        while True:
            ends = (self.pick(None, self.between(-length - 2, length + 2)) for _ in "ab")
            bounds = slice(*ends, self.pick(1, 1, 1, 2, 3, -1, -2))
            if range(length)[bounds]:
                return self.pick(bounds, bounds, bounds, self.between(-length, length - 1))

    def split(self, source):
        shape = self.shape_of(source)
        axis, said = self.any_axis(len(shape))
        count = self.pick(*(count for count in (1, 2, 3) if not shape[axis] % count))
        inputs = [self.ints(said), source]
        return self._parts("SPLIT", inputs, source, axis, [[shape[axis] // count]] * count, num_splits=count)

    def split_v(self, source):
        axis, said = self.any_axis(len(self.shape_of(source)))
        length = self.shape_of(source)[axis]
        sizes = np.diff(sorted({0, length, self.between(0, length), self.between(0, length)})).tolist()
        inputs = [source, self.ints(sizes), self.ints(said)]
        return self._parts("SPLIT_V", inputs, source, axis, [[size] for size in sizes], num_splits=len(sizes))

    def unpack(self, source):
        shape = self.shape_of(source)
        axis, said = self.any_axis(len(shape))
        if len(shape) == 1 or shape[axis] > 6:
            return None
        return self._parts("UNPACK", [source], source, axis, [[]] * shape[axis], axis=said, num=shape[axis])

    def _parts(self, op, inputs, source, along, lengths, **options):
        shape, dtype, scaling = self.shape_of(source), self.dtype_of(source), self.scaling_of(source)
        outputs = [self.tensor((*shape[:along], *each, *shape[along + 1 :]), dtype, **scaling) for each in lengths]
        self.add(op, inputs, outputs, **options)
        return self.pick(*outputs)

    def pack(self, source):
        shape = self.shape_of(source)
        axis, said = self.any_axis(len(shape) + 1)
        parts = [source, *(self.pick(source, self.like(source, shape, True)) for _ in range(self.between(0, 2)))]
        packed = (*shape[:axis], len(parts), *shape[axis:])
        return self.result_like("PACK", parts, packed, axis=said, values_count=len(parts)) if len(shape) < 4 else None

    def concatenation(self, source):
        shape = self.shape_of(source)
        axis, said = self.any_axis(len(shape))
        other = (*shape[:axis], self.between(1, 3), *shape[axis + 1 :])
        parts = [source, *(self.like(source, other, self.pick(True, False)) for _ in range(self.between(0, 2)))]
        parts += [source] * self.between(0, 1)
        self.random.shuffle(parts)
        return self.joined(parts, said)

    def transpose(self, source):
        rank = len(self.shape_of(source))
        return self.transposed(source, self.random.sample(range(rank), rank))

    def reshape(self, source):
        shape = list(self.shape_of(source))
        self.random.shuffle(shape)
        return self.reshaped(source, self.pick(shape, [prod(shape[:2]), *shape[2:]], [1] * (len(shape) < 4) + shape))

    def space_to_depth(self, source):
        if len(shape := self.shape_of(source)) != 4:
            return None
        block = self.pick(*(block for block in (1, 2, 2, 2, 3, 3) if not shape[1] % block + shape[2] % block))
        made = (shape[0], shape[1] // block, shape[2] // block, shape[3] * block**2)
        return self.result_like("SPACE_TO_DEPTH", [source], made, block_size=block)

    def depth_to_space(self, source):
        if len(shape := self.shape_of(source)) != 4:
            return None
        block = self.pick(*(block for block in (1, 2, 2, 2, 3, 3) if not shape[3] % block**2))
        made = (shape[0], shape[1] * block, shape[2] * block, shape[3] // block**2)
        return self.result_like("DEPTH_TO_SPACE", [source], made, block_size=block)

    def space_to_batch_nd(self, source):
        if len(shape := self.shape_of(source)) not in (3, 4):
            return None
        block, before = ([self.between(least, 3) for _ in shape[1:-1]] for least in (1, 0))
        after = -np.add(shape[1:-1], before) % block
        return self.to_batch(source, block, np.transpose([before, after]).tolist())

    def batch_to_space_nd(self, source):
        if len(shape := self.shape_of(source)) not in (3, 4):
            return None
        block = []
        for _ in shape[1:-1]:
            block.append(self.pick(*(step for step in (1, 2, 2, 3, 3) if not shape[0] // prod(block) % step)))
        most = [(length * step - 1) // 2 for length, step in zip(shape[1:-1], block, strict=True)]
        return self.to_space(source, block, [[self.between(0, each), self.between(0, each)] for each in most])

    def reverse_v2(self, source):
        shape = self.shape_of(source)
        first = self.between(0, len(shape) - 1)
        axes = list(range(first, self.between(first + 1, len(shape))))
        return self.result_like("REVERSE_V2", [source, self.ints(axes)], shape)

    def tile(self, source):
        times = [self.pick(1, 1, 2, 3) for _ in self.shape_of(source)]
        return self.result_like("TILE", [source, self.ints(times)], np.multiply(self.shape_of(source), times).tolist())

    def broadcast_to(self, source):
        own = self.shape_of(source)
        shape = [self.between(1, 3) if length == 1 else length for length in (1,) * (len(own) < 4) + own]
        return self.result_like("BROADCAST_TO", [source, self.ints(shape)], shape, version=2)

    def gather(self, source):
        shape = self.shape_of(source)
        axis, said = self.any_axis(len(shape))
        shared = self.pick(0, 0, self.between(0, axis))
        own = self.any_shape(len(shape) == 1, 1 if len(shape) > 3 else 2)
        indices = self.ints(self.numbers.integers(0, shape[axis], (*shape[:shared], *own)))
        made = (*shape[:axis], *own, *shape[axis + 1 :])
        return self.result_like("GATHER", [source, indices], made, axis=said, batch_dims=shared)
