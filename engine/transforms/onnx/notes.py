"""What the user of a rewritten ONNX model has to know."""

from collections.abc import Iterator

from engine.formats.onnx.facts import format_shape
from engine.ir.model import Sizes
from engine.transforms.onnx.files import FileMaker, recipe_of
from engine.transforms.onnx.weights import weight_files
from engine.transforms.rewriter import Rewritten

_UNSIGNED = (
    "Activations of type int8 are now uint8, with the same results. ONNX Runtime makes that change itself on x86-64, "
    "but could not across a cut."
)
_BESIDE = (
    "The weights are in a file of their own. Keep it beside the model, and open the model by its path. A process holds "
    "only the part that it has read, such as the rows of the tokens that it has seen; the figure counts all of it."
)
_MOST_LISTED = 3


def notes_on(rewritten: Rewritten, maker: FileMaker, unmeasured: str) -> Iterator[str]:
    recipe = recipe_of(rewritten)
    yield from _on_sizes(maker.model.sizes, are_fixed=rewritten.usage.fixes_sizes)
    if rewritten.weights:
        yield _BESIDE
    elif not recipe.unsaved and (files := weight_files(maker.as_read.network.model)):
        listed = ", ".join(map(repr, files[:_MOST_LISTED]))
        more = f" and {len(files) - _MOST_LISTED:,} more files" if len(files) > _MOST_LISTED else ""
        yield f"The weights stay in external data, which the new model needs too: {listed}{more}."
    if rewritten.plan.model is maker.model:
        yield "The file is written as it is, without the plan, which only embedding adds."
    if recipe.inference is not maker.as_read:
        yield _UNSIGNED
    if unmeasured:
        yield f"Nothing was measured, so the computed figures alone have decided: {unmeasured.removesuffix('.')}."


def _on_sizes(sizes: Sizes, are_fixed: bool) -> Iterator[str]:
    listed_sizes = [f"{name}={length}" for name, length in sizes.dims.items()]
    listed_sizes += [f"{name}={format_shape(shape)}" for name, shape in sizes.shapes.items()]
    if are_fixed:
        yield (
            f"These sizes are now fixed, and the new model takes no others: {', '.join(listed_sizes)}. "
            "A smaller input must be padded, and then takes as long as a full one."
        )
    elif listed_sizes:
        yield f"The sizes stay open. The figures are for {', '.join(listed_sizes)}."
