"""Seeded networks: the blocks of real models, with every operator that compiles mixed in by turns."""

import random

from engine.formats.tflite.editor import write_file
from engine.runtimes.tflm.libraries.table import library_named
from tests.codegen.networks import constants, filters, moves, state, values
from tests.codegen.networks.blocks import BLOCKS
from tests.codegen.networks.network import RandomNetwork

# By operator, or in words for a form of one that only LiteRT runs.
RECIPES = filters.RECIPES | values.RECIPES | moves.RECIPES | state.RECIPES | constants.RECIPES
_IN_MICRO = sorted(RECIPES.keys() & library_named("reference").kernels.keys())
_ONLY_IN_LITERT = sorted(RECIPES.keys() - set(_IN_MICRO))
_TYPES = ("int8", "float32", "int8", "int16", "int8")
_EVERY_FOR_LITERT = 8  # one seed in so many has operators that TFLite Micro lacks
_FEATURES = 5  # recipes in each network


def random_network(seed):
    """The bytes of a file. The first 24 seeds hold every operator of `RECIPES`."""
    d = RandomNetwork(seed, _TYPES[seed % len(_TYPES)], seed % _EVERY_FOR_LITERT == _EVERY_FOR_LITERT - 1)
    parts = [*_features(seed, d.is_for_litert), *(d.pick(*BLOCKS) for _ in range(d.pick(2, 3, 4, 6, 8)))]
    if d.chance(0.5):  # otherwise the blocks come first, and so make long regions
        d.random.shuffle(parts)
    x = _first_input(d)
    for part in reversed(parts):
        x = d.bounded(d.typed(x, d.dtype))
        d.made.append(x)
        y = RECIPES[part](d, part, x) if isinstance(part, str) else part(d, x)
        if d.chance(0.06) and y not in d.inputs:
            d.shown.append(y)
        x = y if d.is_lively(y) or d.chance(0.2) else x
    if d.dtype == "int8" and d.chance(0.2):
        d.new_result("QUANTIZE", [d.typed(x, "int8")], d.shape_of(x), "uint8", d.extent_of(x))
    return write_file(d.file())


def _features(seed, is_for_litert):
    """Dealt from a pack of all operators, which is shuffled anew when it runs out."""
    for_litert = seed // _EVERY_FOR_LITERT
    pack, hand = (_ONLY_IN_LITERT, for_litert) if is_for_litert else (_IN_MICRO, seed - for_litert)
    cards = (divmod(hand * _FEATURES + each, len(pack)) for each in range(_FEATURES))
    return [random.Random(shuffles).sample(pack, len(pack))[card] for shuffles, card in cards]


def _first_input(d):
    height, width, channels = d.between(9, 40), d.between(5, 24), d.pick(1, 1, 3, 3, 4, 7)
    shape = d.pick(
        *[(1, height, width, channels)] * 6,
        (d.between(2, 3), height // 2, width, channels),
        (1, 1, 2 * height, width),
        (d.between(1, 2), 2 * height, width),
    )
    if d.dtype == "int8" and d.chance(0.15):
        return d.new_input(shape, "uint8")
    return d.new_input(shape, "float32" if d.chance(0.1) else d.dtype)
