"""Measures generated layers on the emulated board, and writes engine/codegen/costs/measured.py from them.

Run `python -m benchmarks.compiled_costs` after a change to a kernel. It prints how well each entry fits.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from engine.codegen.costs import measured
from engine.codegen.costs.entries import BYTES
from engine.runtimes.compiled.kernel_sets import KERNEL_SETS
from tests.codegen.board.samples import Sample, all_samples

_SLACK = 100  # instructions or bytes; an error of a few in a tiny layer matters to nobody
_RIDGE = 1e-7
_HEAD = '''"""By core and entry: the instructions for a round of each loop in loops.py, and the bytes of code.

`python -m benchmarks.compiled_costs` writes this file, from generated layers on an emulated board with GCC 12 at -O2.
"""

COSTS: dict[str, dict[str, dict[str, float]]] = {
'''
Key = tuple[str, str]


def fitted(equations: Sequence[tuple[Mapping[Key, float], int]]) -> dict[Key, float]:
    """The costs, none below zero, with the least squares of relative errors."""
    keys = sorted({key for terms, _ in equations for key in terms})
    place, matrix = {key: at for at, key in enumerate(keys)}, np.zeros((len(equations), len(keys)))
    for row, (terms, found) in zip(matrix, equations, strict=True):
        row[[place[key] for key in terms]] = np.array(list(terms.values())) / (found + _SLACK)
    norms = np.linalg.norm(matrix, axis=0)
    matrix /= norms
    gram, right = matrix.T @ matrix + _RIDGE * np.eye(len(keys)), matrix.T @ [n / (n + _SLACK) for _, n in equations]
    is_free = np.ones(len(keys), bool)
    while True:
        costs = np.zeros(len(keys))
        costs[is_free] = np.linalg.solve(gram[np.ix_(is_free, is_free)], right[is_free])
        if costs.min() >= 0:
            return dict(zip(keys, (costs / norms).tolist(), strict=True))
        worst = {keys[at][0]: at for at in np.argsort(-costs) if costs[at] < 0}  # of each entry
        is_free[list(worst.values())] = False


def _entry_lines(costs: Mapping[Key, float]) -> Iterator[str]:
    entries = defaultdict[str, list[str]](list)
    for (name, loop), cost in sorted(costs.items()):
        entries[name].append(f'"{loop}": {round(cost) if loop.startswith(BYTES) or cost >= 100 else round(cost, 2):g}')
    for name, parts in entries.items():
        line = f'        "{name}": {{'
        for part in parts:
            if len(line) + len(part) > 118:
                yield line.rstrip()
                line = " " * 12
            line += f"{part}, "
        yield line.rstrip(", ") + "},"


def _report(core: str, samples: Sequence[Sample], costs: Mapping[Key, float]) -> None:
    errors = defaultdict[str, list[float]](list)
    for sample in (each for each in samples if each.terms):
        shares = Counter[str]()
        for key, count in sample.terms.items():
            shares[key[0]] += costs[key] * count  # type: ignore[assignment]
        errors[max(shares, key=shares.__getitem__)].append(
            (shares.total() - sample.instructions) / (sample.instructions + _SLACK)
        )
    for name, own in sorted(errors.items()):
        typical, worst = np.median(np.abs(own)), max(own, key=abs)
        print(f"{core} {name:44} {len(own):4} layers, typical error {typical:4.0%}, worst {worst:+5.0%}")


def main() -> None:
    lines = []
    for core in dict.fromkeys(each.core for each in KERNEL_SETS.values()):
        samples = all_samples(core)
        costs = fitted([(each.terms, each.instructions) for each in samples if each.terms])
        sizes = fitted([(each.parts, each.code_bytes) for each in samples if each.code_bytes])
        _report(core, samples, costs)
        lines += [f'    "{core}": {{', *_entry_lines(costs | sizes), "    },"]
    Path(measured.__file__).write_text(_HEAD + "\n".join([*lines, "}  # fmt: skip\n"]), "utf-8")


if __name__ == "__main__":
    main()
