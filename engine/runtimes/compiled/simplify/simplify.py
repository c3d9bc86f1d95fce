"""The passes, in their order."""

from collections.abc import Sequence

from engine.ops.operator import Network
from engine.runtimes.compiled.simplify.views import without_views


def simplified(networks: Sequence[Network]) -> Network:
    """The first of a model's subgraphs, with the same inputs and outputs. What cannot be simplified stays in it."""
    return without_views(networks[0])
