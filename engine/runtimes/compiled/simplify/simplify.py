"""The passes, in their order."""

from collections.abc import Sequence

from engine.base.names import Names
from engine.ops.operator import Network
from engine.runtimes.compiled.simplify.constants import with_constants_folded
from engine.runtimes.compiled.simplify.dilations import with_dilated_convolutions
from engine.runtimes.compiled.simplify.padding import with_padding_in_windows
from engine.runtimes.compiled.simplify.splits import with_slices_for_splits
from engine.runtimes.compiled.simplify.state import with_variables
from engine.runtimes.compiled.simplify.state_copies import without_copies_of_state
from engine.runtimes.compiled.simplify.tensors import with_plain_tensors
from engine.runtimes.compiled.simplify.transposes import with_fewer_transposes
from engine.runtimes.compiled.simplify.unused import without_unused
from engine.runtimes.compiled.simplify.uses import operands
from engine.runtimes.compiled.simplify.views import without_views


def simplified(networks: Sequence[Network]) -> Network:
    """The first of a model's subgraphs, with the same inputs and outputs. What cannot be simplified stays in it.

    A tensor keeps its name only while it holds the bytes that it holds in the file.
    """
    names = Names(taken=(each.name for network in networks for each in operands(network)))

    def initializer(number: int) -> Network:
        return with_constants_folded(with_plain_tensors(networks[number]), names)

    network = with_variables(with_plain_tensors(networks[0]), initializer, names)
    network = with_constants_folded(network, names)
    network = without_unused(with_slices_for_splits(network, names))
    network = without_unused(with_fewer_transposes(network, names))
    network = without_views(network)
    network = with_padding_in_windows(with_dilated_convolutions(network))
    return without_copies_of_state(network)
