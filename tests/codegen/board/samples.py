"""Generated layers with what they take on the board, from which the table of costs is fitted."""

import re
from collections import Counter
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from engine.codegen.costs.entries import BYTES, OWN_BYTES, SCHEDULE, entry_name
from engine.codegen.costs.instructions import terms_by_layer, terms_of_calls
from engine.codegen.header import header_of
from engine.codegen.source import source_of
from engine.codegen.subject import Subject
from engine.formats.tflite.editor import write_file
from engine.formats.tflite.file import read_file
from engine.formats.tflite.graph import translate
from engine.formats.tflite.network import networks
from engine.runtimes.compiled.chain import FIRST_STEP, chain_of
from engine.runtimes.compiled.fast.table import tuned
from engine.runtimes.compiled.kernel_sets import KERNEL_SETS
from engine.runtimes.compiled.simplify.simplify import simplified
from tests.codegen.board.emulator import profile
from tests.codegen.drafts import TYPES
from tests.codegen.networks import strained
from tests.codegen.networks.generate import RECIPES, random_network
from tests.codegen.networks.network import RandomNetwork
from tests.codegen.running import plan_of

_ATTEMPTS = 40  # of each recipe with each type
_MISSES = 3  # attempts in a row that bring nothing new
_FILTERS = 4  # times as many for these, where most of the time goes
_BATCH = 150  # parts in a build
_PER_LOOP = 3  # layers that are sought for each loop of an entry
_NETWORKS = 6  # whole ones, for the costs of regions and rings
_ALL_RECIPES = RECIPES | strained.RECIPES


class Sample(NamedTuple):
    terms: Counter
    instructions: int
    parts: Counter  # of its code
    code_bytes: int  # 0 if the compiler has merged it with another layer


class _Fast(Subject):
    """With no regard to flash."""

    @staticmethod
    def calls_of(layer):
        return layer.fast.calls if layer.fast else layer.calls

    @cached_property
    def calls(self):
        return list(map(self.calls_of, self.chain.layers))


class _General(_Fast):
    @staticmethod
    def calls_of(layer):
        return layer.calls


def side_by_side(parts):
    """A file with a recipe, a type and a seed for each part."""
    d = RandomNetwork(0, "int8")
    d.share_with_dead_channels = 0
    for part in parts:
        name, d.dtype, attempt = part
        d.random.seed(str(part))
        d.numbers = np.random.default_rng(attempt)
        shape = 1, d.between(2, 6), d.pick(1, 2, 3, 5, 8, 12, 16, 24), d.pick(1, 3, 4, 8, 10, 16, 24, 32, 64)
        _ALL_RECIPES[name](d, name, d.new_input(shape, d.dtype))
    return write_file(d.file())


def subject_of(content, kernels, form=_Fast, **options):
    return form(plan_of(content, kernels=kernels, keep_channels=True, **options), "model")


def samples_of(subject):
    found, sizes = profile(subject.plan, code=(subject.name, source_of(subject), header_of(subject))), Counter()
    named = (each for own in subject.calls for call in own for each in (call.kernel, *call.arguments))
    functions = {each for each in named if isinstance(each, str)}
    for symbol, size in found.sizes.items():
        if own := re.fullmatch(r"layer_(\d+)(_\d+)?(_settings)?(\..*)?", symbol):
            sizes[int(own[1])] += size
        elif (name := symbol.partition(".")[0]) in functions:
            yield Sample(Counter(), 0, Counter({(name, OWN_BYTES): 1}), size)
    terms = terms_by_layer(subject.program, subject.chain.layers, subject.calls)
    for step, own in enumerate(terms, FIRST_STEP):
        parts = Counter({(SCHEDULE, BYTES): 1})
        parts.update((entry_name(call), BYTES) for call in subject.calls_at(step))
        yield Sample(own, found.instructions[step], parts, sizes[step])


def _sought(kernels, seen):
    """By form, the parts that bring a loop with too few layers so far."""
    sought = {_Fast: [], _General: []}
    for name, dtype in product(_ALL_RECIPES, reversed(TYPES)):
        misses = 0
        for attempt in range(_ATTEMPTS):
            file = read_file(side_by_side([(name, dtype, attempt)]))
            chain = chain_of(simplified(networks(file, translate(file))), input_by_rows=False)
            layers, misses = tuned(chain, kernels).layers, misses + 1
            for form, parts in sought.items():
                calls = list(map(form.calls_of, layers))
                needs = {key for pair in zip(layers, calls, strict=True) for key in terms_of_calls(*pair)}
                loops = Counter(entry for entry, _ in needs)
                most = _PER_LOOP * (_FILTERS if name in strained.RECIPES and form is _Fast else 1)
                if any(seen[key] < most * min(loops[key[0]], 6) for key in needs):
                    seen.update(needs)
                    parts.append((name, dtype, attempt))
                    misses = 0
            if misses == _MISSES:
                break
    return sought


def all_samples(core):
    samples, seen = [], Counter()
    for kernels in (each for each in KERNEL_SETS.values() if each.core == core):
        for seed in range(_NETWORKS):
            content = strained.strained_network(seed) if seed % 3 else random_network(seed)
            samples += samples_of(subject_of(content, kernels.name))
        for form, parts in _sought(kernels, seen).items():
            for start in range(0, len(parts), _BATCH):
                samples += samples_of(
                    subject_of(side_by_side(parts[start : start + _BATCH]), kernels.name, form, ram=2**30)
                )
    return samples
