"""The lines that call a compiled model, as a file that builds beside it."""

from engine.codegen.subject import Subject


def example_of(subject: Subject) -> str:
    """One function that takes the inputs, runs the model and copies the outputs."""
    macro, prefix, chain = subject.macro, subject.macro.lower(), subject.chain
    state = "state" if subject.state_bytes else "NULL"
    inputs, outputs = range(subject.is_by_rows, len(chain.inputs)), range(len(chain.outputs))
    parameters = [
        *(f"const {macro}_INPUT{index}_TYPE *input{index}" for index in range(len(chain.inputs))),
        *(f"{macro}_OUTPUT{index}_TYPE *output{index}" for index in outputs),
    ]
    run = f"run_rows(arena, {state}, read_row, (void *)input0)" if subject.is_by_rows else f"run(arena, {state})"
    body = [
        *(f"memcpy({prefix}_input(arena, {at}), input{at}, {macro}_INPUT{at}_BYTES);" for at in inputs),
        f"{prefix}_{run};",
        *(f"memcpy(output{at}, {prefix}_output(arena, {at}), {macro}_OUTPUT{at}_BYTES);" for at in outputs),
    ]
    blocks = [f"alignas({macro}_ALIGNMENT) static uint8_t arena[{macro}_ARENA_BYTES];"]
    functions = []
    if subject.state_bytes:
        blocks.append(f"alignas({macro}_ALIGNMENT) static uint8_t state[{macro}_STATE_BYTES];")
        start = _function(f"void {prefix}_start(void)", [f"{prefix}_reset(state);"])
        functions.append(f"/* Call it before the first run, and to start a new stream. */\n{start}")
    if subject.is_by_rows:
        row = f"{macro}_INPUT0_ROW_BYTES"
        copy = f"memcpy(bytes, (const uint8_t *)context + (size_t)row * {row}, {row});"
        reader = _function("static void read_row(void *context, int row, void *bytes)", [copy])
        functions.append(f"/* Fetch each row from your camera here, so that no whole image lies in RAM. */\n{reader}")
    functions.append(_function(f"void {prefix}_predict({', '.join(parameters) or 'void'})", body))
    includes = f'#include <stdalign.h>\n#include <string.h>\n#include "{subject.header_name}"'
    return "\n\n".join([includes, "\n".join(blocks), *functions]) + "\n"


def _function(signature: str, statements: list[str]) -> str:
    return "\n".join([signature, "{", *(f"    {each}" for each in statements), "}"])
