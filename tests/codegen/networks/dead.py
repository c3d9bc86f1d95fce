"""Channels such as training leaves behind: constant for one of several causes, or never read."""

import numpy as np

from engine.formats.tflite.file import ABSENT


def with_dead_channels(d, random, weights, bias, axis):
    """Changes these int8 parameters of a draft. `axis` of the weights counts the output's channels."""
    stored = d.tensors[weights]
    values = np.frombuffer(stored.data, np.int8).reshape(stored.shape).copy()
    by_output, scales = np.moveaxis(values, axis, 0), np.array(stored.quantization.scale)
    offsets = np.zeros(len(by_output), np.int32) if bias == ABSENT else np.frombuffer(d.tensors[bias].data, "i4").copy()
    for channel in np.flatnonzero(random.random(len(by_output)) < random.uniform(0.2, 0.7)):
        reach = 255 * int(abs(by_output[channel].astype(int)).sum())
        cause = random.choice(["no weights", "nothing", "no multiplier", "saturated", "nearly", "wrapping"])
        if cause in ("no weights", "nothing"):
            by_output[channel] = 0
            offsets[channel] *= cause == "no weights"
        elif cause == "no multiplier" and len(scales) > 1:
            scales[channel] *= 2.0 ** -random.integers(12, 40)
        elif cause == "nearly":
            offsets[channel] = random.choice([-1, 1]) * reach * random.uniform(0.05, 0.6)
        else:
            offsets[channel] = random.choice([-1, -1, 1]) * (2**30 if cause == "saturated" else 2**31 - 1 - reach // 20)
    if axis == 0:
        period = random.choice([each for each in (values.shape[-1], 8, 12, 16) if not values.shape[-1] % each])
        values.reshape(-1, period)[:, random.random(period) < random.choice([0, 0.3, 0.6])] = 0
    quantization = stored.quantization._replace(scale=tuple(np.float32(scales).tolist()))
    d.tensors[weights] = stored._replace(data=values.tobytes(), quantization=quantization)
    if bias != ABSENT:
        d.tensors[bias] = d.tensors[bias]._replace(data=offsets.tobytes())
