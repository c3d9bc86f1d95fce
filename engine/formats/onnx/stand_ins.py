def stand_in(op, inputs):
    return op, inputs
