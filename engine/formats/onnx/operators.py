"""What planning must know about single operators, beyond their schemas."""

from engine.ops.kinds import ONNX_REDUCTIONS

# The inputs whose values, and not only whose shapes, decide the shape of an output.
SHAPE_OPERANDS: dict[str, tuple[int, ...]] = {
    "AffineGrid": (1,),
    "BlackmanWindow": (0,),
    "CenterCropPad": (1,),
    "Col2Im": (1, 2),
    "Compress": (1,),
    "ConstantOfShape": (0,),
    "DFT": (1, 2),
    "Expand": (1,),
    "HammingWindow": (0,),
    "HannWindow": (0,),
    "If": (0,),
    "ImageDecoder": (0,),
    "Loop": (0, 1),
    "MaxUnpool": (2,),
    "MelWeightMatrix": (0, 1),
    "NonMaxSuppression": (0, 1, 2, 3, 4),
    "NonZero": (0,),
    "OneHot": (1,),
    "Pad": (1, 3),
    "Range": (0, 1, 2),
    "Reshape": (1,),
    "Resize": (1, 2, 3),
    "STFT": (1, 3),
    "Slice": (1, 2, 3, 4),
    "Split": (1,),
    "Squeeze": (1,),
    "Tile": (1,),
    "TopK": (1,),
    "Unique": (0,),
    "Unpack": (1,),
    "Unsqueeze": (1,),
    "Upsample": (1,),
    "com.microsoft.ExpandDims": (1,),
    "com.microsoft.GroupQueryAttention": (6,),
    "com.microsoft.MultiHeadAttention": (8,),
    "com.microsoft.DecoderMaskedMultiHeadAttention": (7,),
    "com.microsoft.Range": (0, 1, 2),
    "com.microsoft.RemovePadding": (1,),
    "com.microsoft.Unique": (0,),
} | dict.fromkeys(ONNX_REDUCTIONS, (1,))

# The inputs whose values an operator checks against its other inputs, in `demands.py`.
CHECKED_OPERANDS = {"Gather": (1,)}

READS_ONLY_SHAPE = ("Shape", "Size")
SELECTS = ("Compress", "NonZero", "Unique")  # on constants, these are evaluated to find their shapes

# An operator of any other domain may have hidden state.
KNOWN_DOMAINS = ("", "ai.onnx.ml", "com.microsoft", "com.microsoft.nchwc")
RANDOM = ("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
TRAINING_SWITCH = {"Dropout": 2, "com.microsoft.BiasDropout": 4}  # random while this input is true
