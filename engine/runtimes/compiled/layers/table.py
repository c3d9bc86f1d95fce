"""Every operator that can be compiled, with the function that makes its layers."""

from engine.runtimes.compiled.layer import Builder
from engine.runtimes.compiled.layers import (
    activations,
    arithmetic,
    conversions,
    convolutions,
    lookups,
    movement,
    pools,
    products,
    recurrent,
    reductions,
    resizing,
    softmax,
)

BUILDERS: dict[str, Builder] = {
    **activations.BUILDERS,
    **arithmetic.BUILDERS,
    **conversions.BUILDERS,
    **convolutions.BUILDERS,
    **lookups.BUILDERS,
    **movement.BUILDERS,
    **pools.BUILDERS,
    **products.BUILDERS,
    **recurrent.BUILDERS,
    **reductions.BUILDERS,
    **resizing.BUILDERS,
    **softmax.BUILDERS,
}
