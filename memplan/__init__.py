"""Static memory planning for neural networks. These are the names of `engine`, each loaded when it is first used."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine import *  # noqa: F403
else:
    from engine import __dir__, __getattr__  # noqa: F401
