"""Where a compiled model spends its instructions on the emulated board. A tool for those who write kernels."""

from argparse import ArgumentParser
from collections import Counter
from pathlib import Path

from engine.codegen.subject import Subject
from engine.deploy.compiled.work import PRODUCTS, terms
from engine.runtimes.compiled.chain import FIRST_STEP
from engine.runtimes.compiled.kernel_sets import KERNEL_SETS
from tests.codegen.board.emulator import instructions_by_step
from tests.codegen.running import plan_of


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("kernels", choices=KERNEL_SETS)
    parser.add_argument("--clang", action="store_true")
    parser.add_argument("--keep-channels", action="store_true")
    arguments = parser.parse_args()
    plan = plan_of(arguments.model.read_bytes(), kernels=arguments.kernels, keep_channels=arguments.keep_channels)
    subject, by_kind = Subject(plan, "model"), Counter[str]()
    estimates = subject.instructions
    print(f"step {'kernel':28} {'output':18} terms instructions  /output /product     estimate")
    for step, count in instructions_by_step(plan, "Clang" if arguments.clang else "GCC").items():
        layer, calls = subject.layer_at(step), subject.calls_at(step)
        by_kind[layer.operator.kind] += count
        each, depth = count / layer.output.count, terms(layer.operator)
        per_product = f"{each / depth:.3f}" if layer.operator.kind in PRODUCTS else ""
        estimate = f"{estimates[step - FIRST_STEP]:,}"
        kernel, shape = calls[-1].kernel if calls else "", "x".join(map(str, layer.output.shape))
        print(f"{step:4} {kernel:28} {shape:18} {depth:5} {count:12,} {each:8.1f} {per_product:>8} {estimate:>12}")
    for kind, count in [*by_kind.most_common(), ("all", by_kind.total())]:
        print(f"{kind:33} {count:14,} {count / by_kind.total():6.1%}")


if __name__ == "__main__":
    main()
