"""Caches and streaming state: which outputs look like the next run's inputs, and which kernels update them in place."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

from engine.base.errors import InputError, Remedy
from engine.formats.onnx.attention import GROUPED, caches_of, has_full_size_cache
from engine.formats.onnx.facts import Fact, outline_of
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import Body, Op

# The words by which the two names of a pair usually differ.
_ROLE_WORDS = re.compile(r"past|present|new|next|prev(ious)?|updated|out(put)?|in(put)?")
_EXTENDING = ("Cast", "Concat", "Identity")
_STATE_WORDS = re.compile(r"past|cache|state|hidden|memory|^(h|c)[0n]?$")


def updated_in_place(op: Op) -> dict[str, str]:
    """By output, the input that the kernel can extend where it lies, if the caller binds both to one buffer."""
    if op.type == "TensorScatter":
        return {op.outputs[0]: op.inputs[0]}
    caches = caches_of(op)
    return caches if caches and (op.type == GROUPED or has_full_size_cache(op)) else {}


def copied_state(state: Mapping[str, str], main: Body) -> set[str]:
    """The outputs that need a second buffer. A kernel can reuse the old one only if no other node reads it."""
    ops = main.ops if state else ()
    readers = Counter(name for op in ops for name in op.reads)
    updated = {pair for op in ops for pair in updated_in_place(op).items() if readers[pair[1]] == 1}
    return {new for new, old in state.items() - updated if new != old}


def require_room_for_new_rows(op: Op, inference: Inference, state: Mapping[str, str]) -> None:
    """A total length within the cache is right for a shared buffer. Otherwise the given lengths do not add up."""
    caches = caches_of(op)
    if op.type != GROUPED or has_full_size_cache(op) or caches.keys() <= state.keys():
        return
    total, past = inference.facts[op.inputs[6]], inference.facts[op.inputs[3]]
    declared = outline_of(op.inputs[3], inference.network.declared.get(op.inputs[3]), {})
    is_users_length = declared.shape and declared.shape[2:3] == (None,) and not (past.bounded or total.constant)
    if is_users_length and total.exact_value is not None and (length := total.exact_value.item()) <= past.shape[2]:
        new = inference.facts[op.inputs[0]].shape[1]
        raise InputError(
            f"{op}: the total length, as the mask gives it, is {length:,}, but {past.shape[2]:,} cached and {new:,} "
            f"new make {past.shape[2] + new:,}",
            remedy=Remedy("state", "makes the cache one buffer, which may be longer than what it holds"),
        )


def likely_pairs(inference: Inference) -> dict[str, str]:
    """From output to input. Pairs are found by what the operators do with them, and then by name and shape."""
    main, facts = inference.network.main, inference.facts
    inputs, outputs = set(main.inputs), dict.fromkeys(main.outputs)
    pairs: dict[str, str] = {}
    origin = {name: name for name in inputs if _is_state_name(name)}  # the input that a tensor copies or extends
    for op in main.ops:
        carried = [origin[name] for name in op.inputs if name in origin]
        if op.type in _EXTENDING and len(carried) == 1:
            origin[op.outputs[0]] = carried[0]
        pairs |= {new: old for new, old in (caches_of(op) | updated_in_place(op)).items() if old in inputs}
    for new in origin.keys() - inputs:
        if _may_follow(facts[new], facts[origin[new]]):
            pairs[new] = origin[new]
    pairs = {new: old for new, old in pairs.items() if new in outputs}
    by_stem = defaultdict(list)
    for name in main.inputs:
        by_stem[_stem(name)].append(name)
    for output in outputs.keys() - pairs.keys() - inputs:
        alike = [name for name in by_stem[_stem(output)] if _may_follow(facts[output], facts[name])]
        if len(alike) == 1 and (_is_state_name(alike[0]) or _is_state_name(output)):
            pairs[output] = alike[0]
    sources = Counter(pairs.values())
    return {output: pairs[output] for output in outputs if output in pairs and sources[pairs[output]] == 1}


def _stem(name: str) -> str:
    words = re.split(r"[\W_]+", re.sub(r"_key_values?", "", name.lower()))
    stem = ".".join(word for word in words if not _ROLE_WORDS.fullmatch(word))
    return re.sub(r"(?<=\b[hc])[0n]$|(?<=state)n$", "", stem)  # as in `h0` and `hn`, or `state` and `stateN`


def _is_state_name(name: str) -> bool:
    return bool(_STATE_WORDS.search(name.lower()))


def _may_follow(new: Fact, old: Fact) -> bool:
    """A cache may have grown along one axis."""
    if new.dtype != old.dtype or len(new.shape) != len(old.shape):
        return False
    changes = [after - before for after, before in zip(new.shape, old.shape, strict=True) if after != before]
    return len(changes) <= 1 and all(change > 0 for change in changes)
