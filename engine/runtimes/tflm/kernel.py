"""The terms in which a kernel library is described."""

import struct
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from engine.formats.tflite.file import ABSENT, FileOperator, FileTensor, ModelFile
from engine.runtimes.tflm.records import int_array, is_constant, scale_count

OUT = -1  # an operand is named by its position among the inputs, or by this for the first output


class KernelRefusalError(Exception):
    """The kernel would return an error. The message continues a sentence that starts with the operator."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise KernelRefusalError(complaint)


def refuse_defect(is_hit: object, effect: str, way_out: str = "use other kernels, or another shape") -> None:
    """A kernel that runs but goes wrong cannot run the model either. Call it once the kernel's requests are made."""
    if is_hit:
        raise KernelRefusalError(f"{effect}; {way_out}")


@dataclass
class Loading:
    """What kernels share while a model is prepared."""

    file: ModelFile
    tensors: tuple[FileTensor, ...]  # with the shapes that kernels set
    handles: dict[int, Hashable] = field(default_factory=dict)  # by tensor, the resource variable that it names
    allocated: set[Hashable] = field(default_factory=set)  # the resource variables that have their bytes


class KernelCall:
    """One operator as its kernel sees it while it prepares, and a record of what the kernel asks for."""

    __slots__ = ("caveats", "doubt", "loading", "opened", "operator", "persistent", "scratch", "variables")

    def __init__(self, loading: Loading, operator: FileOperator) -> None:
        self.loading = loading
        self.operator = operator
        self.persistent: list[int] = []
        self.scratch: list[int] = []
        self.opened: list[FileTensor] = []
        self.variables = 0  # of the persistent bytes, those that hold a resource variable
        self.doubt = ""  # why the needs are not known exactly; it continues a sentence that starts with the operator
        self.caveats: list[str] = []  # what the firmware must mind although the kernel runs; worded like the doubt

    def index(self, operand: int) -> int:
        indices, position = (self.operator.outputs, 0) if operand == OUT else (self.operator.inputs, operand)
        return indices[position] if position < len(indices) else ABSENT

    def optional(self, operand: int) -> FileTensor | None:
        index = self.index(operand)
        return None if index == ABSENT else self.loading.tensors[index]

    def __getitem__(self, operand: int) -> FileTensor:
        index = self.index(operand)
        if index == ABSENT:
            raise KernelRefusalError(f"lacks its {_label(operand)}")
        return self.loading.tensors[index]

    def shape(self, operand: int, rank: int) -> tuple[int, ...]:
        shape = self[operand].shape
        if len(shape) != rank or min(shape, default=1) < 1:
            raise KernelRefusalError(f"needs {rank} positive dimensions in its {_label(operand)}, not {list(shape)}")
        return shape

    def option(self, name: str, default: Any = 0) -> Any:
        return self.operator.options.get(name, default)

    def scaling(self, operand: int) -> tuple[float, int]:
        """The first scale and zero point; zeros for a tensor that is not quantized."""
        tensor = self[operand]
        if tensor.quantization is None or not scale_count(tensor):
            return 0.0, 0
        return float(tensor.quantization.scale[0]), int(tensor.quantization.zero_point[0])

    def open(self, *operands: int) -> None:
        """Borrow these operands' full records. The runtime takes none back before the kernel has finished."""
        self.opened += filter(None, map(self.optional, operands))

    def open_inputs(self) -> None:
        self.open(*range(len(self.operator.inputs)))

    @property
    def stored_shape(self) -> tuple[int, ...]:
        """The output's shape in the file, which a few kernels replace."""
        index = self.index(OUT)
        return () if index == ABSENT else self.loading.file.tensors[index].shape

    def copy_output_shape(self) -> None:
        """CreateWritableTensorDimsWithCopy: the file cannot be written, so a kernel that sets a shape keeps a copy."""
        self.persistent.append(int_array(len(self.stored_shape)))

    def require_type(self, operand: int, dtypes: str) -> None:
        dtype = self[operand].dtype
        if dtype not in dtypes.split():
            choices = " or ".join(dtypes.split())
            raise KernelRefusalError(f"has {dtype} for its {_label(operand)}, where the kernel takes {choices}")

    def require_rank(self, operand: int, least: int, most: int) -> None:
        rank = len(self[operand].shape)
        if not least <= rank <= most:
            raise KernelRefusalError(
                f"has {rank} dimensions in its {_label(operand)}, where the kernel takes {least} to {most}"
            )

    def require_constant(self, operand: int, meaning: str) -> None:
        require(is_constant(self[operand]), f"needs constant {meaning}")

    def integers(self, operand: int, meaning: str) -> tuple[int, ...]:
        """The values of an operand that must be a constant int32 tensor."""
        self.require_constant(operand, meaning)
        self.require_type(operand, "int32")
        data = self[operand].data or b""
        return struct.unpack_from(f"<{len(data) // 4}i", data)

    def require_output_shape(self, shape: tuple[int, ...]) -> None:
        if self[OUT].shape != shape:
            raise KernelRefusalError(f"gives the shape {list(shape)}, but its output has {list(self[OUT].shape)}")

    def require_symmetric(self, *operands: int) -> None:
        """Most int16 kernels take no zero point."""
        for operand in operands:
            if self[operand].dtype == "int16" and self.scaling(operand)[1]:
                raise KernelRefusalError(f"needs the zero point 0 in its int16 {_label(operand)}")


def _label(operand: int) -> str:
    return "output" if operand == OUT else f"input {operand}"


class Kernel(NamedTuple):
    """What one operator's kernel takes and asks for."""

    follows: str  # the file and the function of the library that this entry describes
    types: str = ""  # those that the kernel can run; empty for any
    typed: tuple[int, ...] = (0, OUT)  # the operands that must have one and the same of those types
    opens: tuple[int, ...] = (0, OUT)  # the operands whose full records it borrows, once for each time that it does
    state: int = 0  # the bytes that its Init function keeps
    prepare: Callable[[KernelCall], None] | None = None  # its other checks and requests

    def run(self, call: KernelCall) -> None:
        call.open(*self.opens)
        if self.types:
            call.require_type(self.typed[0], self.types)
        for operand in self.typed[1:]:
            if call[operand].dtype != call[self.typed[0]].dtype:
                call.require_type(operand, call[self.typed[0]].dtype)
        if self.prepare:
            self.prepare(call)
