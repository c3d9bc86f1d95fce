"""What builders require of their tensors. A cause that many operators share names no tensor, so it is said once."""

from engine.base.limits import MAX_COMPILED_BYTES
from engine.ops.operator import Operand, Shape
from engine.runtimes.compiled.layer import require


def require_sound(*tensors: Operand) -> None:
    """Before any table is made for them, or anything is divided by their lengths."""
    for tensor in tensors:
        require(min(tensor.shape, default=1) > 0, f"its tensor {tensor.name!r} is empty")
        require(tensor.count <= MAX_COMPILED_BYTES, f"its tensor {tensor.name!r} is too large")


def require_type(tensor: Operand, *dtypes: str) -> None:
    is_old = tensor.dtype == "uint8" and "int8" in dtypes and "uint8" not in dtypes
    cure = "convert the model again, to int8"
    require(not is_old, f"it computes in uint8, which TFLite Micro no longer runs either ({cure})")
    taken = " or ".join(filter(None, (", ".join(dtypes[:-1]), dtypes[-1])))
    require(tensor.dtype in dtypes, f"it has a tensor of {tensor.dtype}, where it takes {taken}")


def require_one_type(source: Operand, output: Operand, *dtypes: str) -> None:
    """Both are sound, and of the same one of these types."""
    require_sound(source, output)
    require_type(source, *dtypes)
    require(source.dtype == output.dtype, f"it makes {output.dtype} from {source.dtype}")


def require_shape(output: Operand, due: Shape) -> None:
    require(output.shape == due, f"its output has the shape {list(output.shape)}, where its inputs give {list(due)}")


def require_centred(*tensors: Operand) -> None:
    for tensor in tensors:
        require(not tensor.zero_point, f"the zero point of its {tensor.dtype} tensor {tensor.name!r} is not 0")
