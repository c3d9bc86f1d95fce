"""What a plan needs for its tensors."""


def ram_of_tensors(plan):
    """Without the scratch that faster forms of layers share."""
    return plan.ram.total - max(layer.turn_scratch for layer in plan.runtime.chain.layers)
