"""State as the user names it, and as a plan from elsewhere places it."""

from collections.abc import Mapping
from dataclasses import replace

from engine.base.errors import InputError, suggestion
from engine.base.names import wildcard
from engine.ir.graph import Graph
from engine.ir.model import Address
from engine.ir.program import Program


def state_pairs(graph: Graph, patterns: Mapping[str, str]) -> dict[str, str]:
    """The graph's own pairs and the user's. Each `*` in an input stands for what that `*` matched in the output."""
    pairs = dict(graph.state)
    source_of = {input_: output for output, input_ in pairs.items()}
    for output_pattern, input_pattern in patterns.items():
        pair_text = f"{output_pattern}={input_pattern}"
        for output, input_ in _expanded(graph, output_pattern, input_pattern).items():
            if input_ not in graph.inputs:
                raise _refusal(pair_text, f"the model has no input {input_!r}{suggestion(input_, graph.inputs)}")
            if pairs.setdefault(output, input_) != input_:
                raise _refusal(pair_text, f"output {output!r} already feeds {pairs[output]!r}")
            if source_of.setdefault(input_, output) != output:
                raise _refusal(pair_text, f"input {input_!r} is already fed by {source_of[input_]!r}")
    return pairs


def _expanded(graph: Graph, output: str, input_: str) -> dict[str, str]:
    if output in graph.outputs:
        return {output: input_}
    pair_text, fixed_parts = f"{output}={input_}", input_.split("*")
    if output in graph.inputs and input_ in graph.outputs:
        raise _refusal(pair_text, f"the output comes first, as in {input_}={output}")
    if "*" not in output:
        raise _refusal(pair_text, f"the model has no output {output!r}{suggestion(output, graph.outputs)}")
    if output.count("*") != input_.count("*"):
        raise _refusal(pair_text, "both sides need the same number of *")
    pattern = wildcard(output)
    pairs = {
        name: "".join(fixed + matched for fixed, matched in zip(fixed_parts, (*match.groups(), ""), strict=True))
        for name in graph.outputs
        if (match := pattern.fullmatch(name))
    }
    if not pairs:
        is_reversed = any(map(pattern.fullmatch, graph.inputs))
        hint = "; the output comes first" if is_reversed else suggestion(output, graph.outputs)
        raise _refusal(pair_text, f"no output of the model matches {output!r}{hint}")
    return pairs


def _refusal(pair_text: str, cause: str) -> InputError:
    return InputError(f"{pair_text}: {cause}", option="state")


def with_claimed_state(program: Program, addresses: Mapping[str, Address]) -> Program:
    """A plan may keep the new value apart and copy it, even where it need not."""

    def is_apart(output: str, input_: str) -> bool:
        return output in addresses and input_ in addresses and addresses[output].offset != addresses[input_].offset

    states = tuple(
        state._replace(update="copied") if state.update == "in place" and is_apart(state.output, state.input) else state
        for state in program.state
    )
    return program if states == program.state else replace(program, state=states)
