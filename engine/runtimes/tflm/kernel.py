"""The terms in which a kernel library is described."""

import struct
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cache, cached_property
from math import inf, prod
from typing import Any, NamedTuple

from engine.formats.tflite.file import ABSENT, FileOperator, FileTensor, ModelFile
from engine.formats.tflite.operators import windows_of
from engine.ops.window import Window
from engine.runtimes.tflm.records import byte_count, int_array, is_constant, scale_count

OUT = -1  # an operand is named by its position among the inputs, or by this for the first output
MOST_UINT16 = 65_535
MOST_DIMENSIONS = 6  # RuntimeShape::kMaxSmallSize
FIXED_SHAPES = "convert the model with fixed shapes, a fixed batch size included"
NEEDS_NDEBUG = "runs only in a build with NDEBUG"
ON_THE_STACK = "bytes on the stack of the task that runs the model"  # ends a caveat that has no bearing on results
FORGETS_STATE = "starts each run from a zero state, where the reference kernel goes on from the last run's"
ROUNDS_OTHERWISE = "rounds some values otherwise than the reference kernel does, by at most 1"
# With these caveats the results are right only for some firmware. Each has the name under which a user accepts it.
PROVISOS = {"ndebug": NEEDS_NDEBUG, "zero-state": FORGETS_STATE, "rounding": ROUNDS_OTHERWISE}

_NUMBER_CODES = {"int8": "b", "int16": "h", "int32": "i", "int64": "q", "float32": "f"}
_SCALED_TYPES = ("int8", "int16", "uint8")


class KernelRefusalError(Exception):
    """The kernel would return an error. The message continues a sentence that starts with the operator."""


class TypeRefusalError(KernelRefusalError):
    """The kernel lacks the type of an operand."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise KernelRefusalError(complaint)


def refuse_defect(is_hit: object, effect: str, way_out: str = "use other kernels, or another shape") -> None:
    """A kernel that runs but goes wrong cannot run the model either. Call it once the kernel's requests are made."""
    if is_hit:
        raise KernelRefusalError(f"{effect}; {way_out}")


def check_16_bit_lengths(*lengths: int) -> None:
    """CMSIS-NN keeps many lengths in a uint16_t, and ESP-NN every one."""
    refuse_defect(
        max(lengths) > MOST_UINT16,
        f"gives wrong results, because it counts a length of {max(lengths):,} in 16 bits",
        f"split the tensor into parts no longer than {MOST_UINT16:,}",
    )


@dataclass
class Loading:
    """What kernels share while a model is prepared."""

    file: ModelFile
    tensors: tuple[FileTensor, ...]  # with the shapes that kernels set
    handles: dict[int, Hashable] = field(default_factory=dict)  # by tensor, the resource variable that it names
    allocated: set[Hashable] = field(default_factory=set)  # the resource variables that have their bytes
    scratch_requests: int = 0  # those of the operators before this one

    @cached_property
    def variable_bytes(self) -> dict[Hashable, int]:
        """A variable gets its bytes from the first assignment whose handle comes straight from a VAR_HANDLE."""
        names: dict[int, Hashable] = {}
        sizes: dict[Hashable, int] = {}
        for operator in (operator for subgraph in self.file.subgraphs for operator in subgraph.operators):
            if operator.op == "VAR_HANDLE" and operator.outputs:
                names[operator.outputs[0]] = variable_name(operator)
            elif operator.op == "ASSIGN_VARIABLE" and len(operator.inputs) == 2 and operator.inputs[0] in names:
                sizes.setdefault(names[operator.inputs[0]], byte_count(self.tensors[operator.inputs[1]]))
        return sizes


def variable_name(handle: FileOperator) -> Hashable:
    return handle.options.get("container") or "", handle.options.get("shared_name", "")


class KernelCall:
    """One operator as its kernel sees it while it prepares, and a record of what the kernel asks for."""

    __slots__ = ("caveats", "doubt", "loading", "opened", "operands", "operator", "persistent", "scratch", "variables")

    def __init__(self, loading: Loading, operator: FileOperator) -> None:
        self.loading = loading
        self.operator = operator
        positions = (*enumerate(operator.inputs), (OUT, self.index(OUT)))
        self.operands = {operand: loading.tensors[index] for operand, index in positions if index != ABSENT}
        self.persistent: list[int] = []
        self.scratch: list[int] = []
        self.opened: list[FileTensor] = []
        self.variables = 0  # of the persistent bytes, those that hold a resource variable
        self.doubt = ""  # why the needs are not known exactly; it continues a sentence that starts with the operator
        self.caveats: list[str] = []  # what the firmware must mind although the kernel runs; worded like the doubt

    def trips_assertion(self, is_hit: object, cause: str) -> None:
        """For an assertion that is itself mistaken, in a kernel whose results are right without it."""
        if is_hit:
            self.caveats.append(f"{NEEDS_NDEBUG}, because {cause}")

    def index(self, operand: int) -> int:
        indices, position = (self.operator.outputs, 0) if operand == OUT else (self.operator.inputs, operand)
        return indices[position] if position < len(indices) else ABSENT

    def optional(self, operand: int) -> FileTensor | None:
        return self.operands.get(operand)

    def __getitem__(self, operand: int) -> FileTensor:
        if operand not in self.operands:
            raise KernelRefusalError(f"lacks its {_label(operand)}")
        return self.operands[operand]

    def shape(self, operand: int, rank: int) -> tuple[int, ...]:
        shape = self[operand].shape
        if len(shape) != rank or min(shape, default=1) < 1:
            raise KernelRefusalError(f"needs {rank} positive dimensions in its {_label(operand)}, not {list(shape)}")
        return shape

    @property
    def windows(self) -> tuple[Window, ...]:
        return windows_of(self.operator, lambda index: self.loading.tensors[index].shape)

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

    def copy_output_shape(self, rank: int | None = None) -> None:
        """CreateWritableTensorDimsWithCopy: the file cannot be written, so a kernel that sets a shape keeps a copy.

        The copy has room for the stored dimensions. A kernel that gives `rank` leaves their number as it is.
        """
        stored, result = self.stored_shape, self[OUT].shape
        self.persistent.append(int_array(len(stored)))
        if len(result) > len(stored) or rank not in (None, len(stored)):
            raise shape_refusal(result, stored)
        if prod(result) != prod(stored) > 0 and self.index(OUT) in self.loading.file.subgraphs[0].outputs:
            if prod(result) < prod(stored):  # the firmware would be told of more bytes than there are
                raise shape_refusal(result, stored)
            self.caveats.append("resizes an output of the model, whose `bytes` stay as stored; go by its `dims`")

    def require_type(self, operand: int, dtypes: str) -> None:
        tensor, choices = self[operand], dtypes.split()
        if tensor.dtype not in choices:
            complaint = f"has {tensor.dtype} for its {_label(operand)}, where the kernel takes {' or '.join(choices)}"
            raise TypeRefusalError(f"{complaint}; {_way_to_another_type(tensor, choices)}")

    def require_rank(self, operand: int, least: int, most: int) -> None:
        rank = len(self[operand].shape)
        if not least <= rank <= most:
            raise KernelRefusalError(
                f"has {rank} dimensions in its {_label(operand)}, where the kernel takes {least} to {most}; "
                "reshape before and after it"
            )

    @property
    def shape_cure(self) -> str:
        """The end of a complaint about shapes, where the converter has left some of them open."""
        return f"; {FIXED_SHAPES}" if any(tensor.is_resizable for tensor in self.operands.values()) else ""

    def require_constant(self, operand: int, meaning: str) -> None:
        if not is_constant(self[operand]):
            raise KernelRefusalError(f"needs constant {meaning}{self.shape_cure}")

    def values(self, operand: int) -> tuple[Any, ...] | None:
        """None unless the operand is a constant."""
        tensor = self[operand]
        if not is_constant(tensor) or tensor.dtype not in _NUMBER_CODES:
            return None
        data, code = tensor.data or b"", _NUMBER_CODES[tensor.dtype]
        return struct.unpack_from(f"<{len(data) // struct.calcsize(code)}{code}", data)

    def integers(self, operand: int, meaning: str) -> tuple[int, ...]:
        """The values of an operand that must be a constant int32 tensor."""
        self.require_constant(operand, meaning)
        self.require_type(operand, "int32")
        return self.values(operand) or ()

    def require_output_shape(self, shape: tuple[int, ...]) -> None:
        if self[OUT].shape != shape:
            raise shape_refusal(shape, self[OUT].shape)

    def require_shape(self, operand: int, shape: tuple[int, ...]) -> None:
        if (found := self[operand].shape) != shape:
            complaint = f"needs the shape {list(shape)} in its {_label(operand)}, not {list(found)}"
            raise KernelRefusalError(complaint + self.shape_cure)

    def require_one_scale(self, *operands: int) -> None:
        """A kernel that computes with small integers takes them for quantized, and reads only their first scale."""
        for operand in operands:
            tensor = self[operand]
            if tensor.dtype not in _SCALED_TYPES:
                continue
            scaling = tensor.quantization
            if not (scaling and scale_count(tensor) and 0 < scaling.scale[0] < inf):
                raise KernelRefusalError(
                    f"has plain {tensor.dtype} for its {_label(operand)}, where the kernel needs a scale above 0; "
                    "quantize it, or compute in int32 or float32"
                )
            if len(scaling.scale) > 1 and len(set(scaling.scale)) + len(set(scaling.zero_point)) > 2:
                raise KernelRefusalError(
                    f"gives wrong results, because it uses only the first of the scales of its {_label(operand)}; "
                    "give that tensor one scale"
                )

    def require_symmetric(self, *operands: int) -> None:
        """Most int16 kernels take no zero point."""
        for operand in operands:
            if self[operand].dtype == "int16" and self.scaling(operand)[1]:
                raise KernelRefusalError(f"needs the zero point 0 in its int16 {_label(operand)}")


def _label(operand: int) -> str:
    return "output" if operand == OUT else f"input {operand}"


def shape_refusal(result: tuple[int, ...], stored: tuple[int, ...]) -> KernelRefusalError:
    return KernelRefusalError(f"gives the shape {list(result)}, but its output has {list(stored)}; {FIXED_SHAPES}")


def _way_to_another_type(tensor: FileTensor, choices: list[str]) -> str:
    if scale_count(tensor) and choices == ["float32"]:
        return "keep it in float32, by naming it in the denylisted_ops of the converter's QuantizationDebugger"
    return f"convert the model with {choices[0] if len(choices) == 1 else 'one of these'} there"


Step = Callable[[KernelCall], None]


class Kernel(NamedTuple):
    """What one operator's kernel takes and asks for.

    A library with a kernel of its own replaces `prepare`. The other fields hold for every library.
    """

    follows: str  # the file and the function of the library that this entry describes
    types: str = ""  # those that the kernel can run; empty for any
    typed: tuple[int, ...] = (0, OUT)  # the operands that must have one and the same of those types
    opens: tuple[int, ...] = (0, OUT)  # the operands whose full records it borrows, once for each time that it does
    state: int = 0  # the bytes that its Init function keeps
    prepare: Step | None = None  # its other checks and requests
    check: Step | None = None  # what the operator needs with any library; it asks for nothing
    rescales: tuple[int, ...] = ()  # the operands whose one scale it computes with
    takes_any_rank: bool = False  # it puts no shape into a RuntimeShape

    def run(self, call: KernelCall) -> None:
        call.open(*self.opens)
        if self.types:
            call.require_type(self.typed[0], self.types)
        for operand in self.typed[1:]:
            if call[operand].dtype != call[self.typed[0]].dtype:
                call.require_type(operand, call[self.typed[0]].dtype)
        if self.prepare:
            self.prepare(call)
        self._check_storage(call)
        call.require_one_scale(*self.rescales)
        if self.check:
            self.check(call)

    def _check_storage(self, call: KernelCall) -> None:
        for operand, tensor in call.operands.items():
            if len(tensor.shape) > MOST_DIMENSIONS and not self.takes_any_rank:
                call.require_rank(operand, 0, MOST_DIMENSIONS)
            if tensor.rest.get("sparsity"):
                raise KernelRefusalError(
                    f"gives wrong results, because it reads its sparse {_label(operand)} as if it were dense; "
                    "convert the model without EXPERIMENTAL_SPARSITY in its optimizations"
                )


@cache  # releases share the kernels that did not change, so that each is replayed once
def followed_by(kernel: Kernel, step: Callable[..., None], *leading: Hashable, **named: Hashable) -> Kernel:
    """The kernel with one more step of preparation, which gets the call between these arguments."""

    def prepare(call: KernelCall) -> None:
        if kernel.prepare:
            kernel.prepare(call)
        step(*leading, call, **named)

    return kernel._replace(prepare=prepare)
