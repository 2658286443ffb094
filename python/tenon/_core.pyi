from collections.abc import Callable, Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from types import EllipsisType
from typing import (
    Any,
    Generic,
    Literal,
    Protocol,
    Self,
    SupportsIndex,
    TypeAlias,
    TypeVar,
    final,
    overload,
)

__version__: str

_Number: TypeAlias = bool | int | float | complex
_Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
# A name, or a dtype of NumPy or PyTorch.
_DType: TypeAlias = object
_Device: TypeAlias = Device | str | None
_Operand: TypeAlias = Tensor | _Number
_Fused: TypeAlias = Value | _Operand
_Index: TypeAlias = SupportsIndex | slice | EllipsisType | None
_Activation: TypeAlias = Literal["relu", "gelu", "gelu_tanh", "silu"]
_Other = TypeVar("_Other")
_Input = TypeVar("_Input", Tensor, Value)

class DeviceLostError(RuntimeError): ...
class CancelledError(RuntimeError): ...

@final
class MemoryUsage:
    @property
    def reserved_bytes(self) -> int: ...
    @property
    def cached_bytes(self) -> int: ...

@final
class Device:
    @property
    def name(self) -> str: ...
    @property
    def backend(self) -> str: ...
    @property
    def index(self) -> int: ...
    @property
    def description(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def instruction_set(self) -> str: ...
    @property
    def memory_bytes(self) -> int: ...
    @property
    def compute_units(self) -> int: ...
    def handles_natively(self, dtype: _DType) -> bool: ...
    def synchronize(self) -> None: ...
    def fallback_count(self, kind: str | None = None) -> int: ...
    def is_strict(self) -> bool: ...
    def set_strict(self, strict: bool) -> None: ...
    def set_memory_limit(self, bytes: int) -> None: ...
    def set_cache_capacity(self, bytes: int) -> None: ...
    def release_cached(self) -> None: ...
    def memory_usage(self) -> MemoryUsage: ...

@final
class Event:
    @property
    def native_handle(self) -> int | None: ...
    def wait(self) -> None: ...
    def done(self) -> bool: ...
    def seconds_since(self, earlier: Event) -> float: ...

@final
class Stream:
    def __init__(self, device: Device | str) -> None: ...
    @staticmethod
    def current(device: Device | str) -> Stream: ...
    @staticmethod
    def default_of(device: Device | str) -> Stream: ...
    @staticmethod
    def borrow(device: Device | str, native_handle: int) -> Stream: ...
    @property
    def device(self) -> Device: ...
    @property
    def native_handle(self) -> int | None: ...
    def synchronize(self) -> None: ...
    def record(self, *, timed: bool = False) -> Event: ...
    def wait(self, event: Event) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *error: object) -> None: ...

def device(name: Device | str) -> Device: ...
def devices() -> list[Device]: ...
def device_count(backend: str) -> int: ...
def release_cached() -> None: ...
def set_log_level(level: Literal["trace", "debug", "info", "warn", "error", "off"]) -> None: ...
def add_plugin_folder(folder: str | PathLike[str]) -> None: ...

class _Operators(Generic[_Other]):
    def __add__(self, other: _Other, /) -> Self: ...
    def __radd__(self, other: _Other, /) -> Self: ...
    def __sub__(self, other: _Other, /) -> Self: ...
    def __rsub__(self, other: _Other, /) -> Self: ...
    def __mul__(self, other: _Other, /) -> Self: ...
    def __rmul__(self, other: _Other, /) -> Self: ...
    def __truediv__(self, other: _Other, /) -> Self: ...
    def __rtruediv__(self, other: _Other, /) -> Self: ...
    def __floordiv__(self, other: _Other, /) -> Self: ...
    def __rfloordiv__(self, other: _Other, /) -> Self: ...
    def __mod__(self, other: _Other, /) -> Self: ...
    def __rmod__(self, other: _Other, /) -> Self: ...
    def __pow__(self, other: _Other, /) -> Self: ...
    def __rpow__(self, other: _Other, /) -> Self: ...
    def __and__(self, other: _Other, /) -> Self: ...
    def __rand__(self, other: _Other, /) -> Self: ...
    def __or__(self, other: _Other, /) -> Self: ...
    def __ror__(self, other: _Other, /) -> Self: ...
    def __xor__(self, other: _Other, /) -> Self: ...
    def __rxor__(self, other: _Other, /) -> Self: ...
    def __lshift__(self, other: _Other, /) -> Self: ...
    def __rlshift__(self, other: _Other, /) -> Self: ...
    def __rshift__(self, other: _Other, /) -> Self: ...
    def __rrshift__(self, other: _Other, /) -> Self: ...
    def __eq__(self, other: _Other, /) -> Self: ...  # type: ignore[override]
    def __ne__(self, other: _Other, /) -> Self: ...  # type: ignore[override]
    def __lt__(self, other: _Other, /) -> Self: ...
    def __le__(self, other: _Other, /) -> Self: ...
    def __gt__(self, other: _Other, /) -> Self: ...
    def __ge__(self, other: _Other, /) -> Self: ...
    def __neg__(self) -> Self: ...
    def __abs__(self) -> Self: ...
    def __invert__(self) -> Self: ...

@final
class Tensor(_Operators[_Operand]):
    @property
    def dtype(self) -> str: ...
    @property
    def device(self) -> Device: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def rank(self) -> int: ...
    @property
    def ndim(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def name(self) -> str: ...
    @name.setter
    def name(self, name: str) -> None: ...
    def size(self, axis: int) -> int: ...
    def numel(self) -> int: ...
    def storage_bytes(self) -> int: ...
    def is_contiguous(self) -> bool: ...
    def is_read_only(self) -> bool: ...
    def shares_storage_with(self, other: Tensor) -> bool: ...
    def permute(self, *axes: _Integers) -> Tensor: ...
    def view(self, *shape: _Integers) -> Tensor: ...
    def reshape(self, *shape: _Integers) -> Tensor: ...
    def flatten(self, start_axis: int = 0, end_axis: int = -1) -> Tensor: ...
    def repeat(self, *repeats: _Integers) -> Tensor: ...
    def broadcast_to(self, *shape: _Integers) -> Tensor: ...
    def flip(self, *axes: _Integers) -> Tensor: ...
    def slice(self, axis: int, start: int, stop: int, step: int = 1) -> Tensor: ...
    def select(self, axis: int, index: int) -> Tensor: ...
    def transpose(self, first: int = -2, second: int = -1) -> Tensor: ...
    def squeeze(self, axis: int | None = None) -> Tensor: ...
    def unsqueeze(self, axis: int) -> Tensor: ...
    def split(self, size: int, axis: int = 0) -> list[Tensor]: ...
    def split_with_sizes(self, sizes: _Integers, axis: int = 0) -> list[Tensor]: ...
    def bitcast(self, dtype: _DType) -> Tensor: ...
    def read_only(self) -> Tensor: ...
    def contiguous(self) -> Tensor: ...
    def clone(self) -> Tensor: ...
    def pin_memory(self, device: Device | str) -> Tensor: ...
    def to(
        self, device: _Device | _DType = None, dtype: _DType = None, *, clamp: bool = False
    ) -> Tensor: ...
    def item(self) -> Any: ...
    def tolist(self) -> Any: ...
    def __getitem__(self, index: _Index | tuple[_Index, ...]) -> Tensor: ...
    def __setitem__(self, index: _Index | tuple[_Index, ...], value: _Operand) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Tensor]: ...
    def __bool__(self) -> bool: ...
    def __int__(self) -> int: ...
    def __index__(self) -> int: ...
    def __float__(self) -> float: ...
    def __matmul__(self, other: Tensor, /) -> Tensor: ...
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

@final
class Value(_Operators[_Fused]):
    def to(self, dtype: _DType) -> Value: ...

@final
class QuantizedTensor:
    def __init__(self, format: str, bytes: Tensor) -> None: ...
    @property
    def format(self) -> str: ...
    @property
    def bytes(self) -> Tensor: ...
    @property
    def device(self) -> Device: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def rank(self) -> int: ...
    def numel(self) -> int: ...
    def storage_bytes(self) -> int: ...
    def slice(self, axis: int, start: int, stop: int, step: int = 1) -> QuantizedTensor: ...
    def select(self, axis: int, index: int) -> QuantizedTensor: ...
    def unsqueeze(self, axis: int) -> QuantizedTensor: ...
    def contiguous(self) -> QuantizedTensor: ...
    def to(self, device: _Device) -> QuantizedTensor: ...
    def dequantize(self, dtype: _DType = None, *, out: Tensor | None = None) -> Tensor: ...
    def __getitem__(self, index: _Index | tuple[_Index, ...]) -> QuantizedTensor: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[QuantizedTensor]: ...

def quantize(input: Tensor, format: str) -> QuantizedTensor: ...
def empty(shape: _Integers, dtype: _DType = None, device: _Device = None) -> Tensor: ...
def zeros(shape: _Integers, dtype: _DType = None, device: _Device = None) -> Tensor: ...
def ones(shape: _Integers, dtype: _DType = None, device: _Device = None) -> Tensor: ...
def rand(
    shape: _Integers,
    dtype: _DType = None,
    device: _Device = None,
    *,
    generator: Generator | None = None,
) -> Tensor: ...
def randn(
    shape: _Integers,
    dtype: _DType = None,
    device: _Device = None,
    *,
    generator: Generator | None = None,
) -> Tensor: ...
def full(
    shape: _Integers, value: _Number, dtype: _DType = None, device: _Device = None
) -> Tensor: ...
def empty_like(input: Tensor, dtype: _DType = None, device: _Device = None) -> Tensor: ...
def zeros_like(input: Tensor, dtype: _DType = None, device: _Device = None) -> Tensor: ...
def ones_like(input: Tensor, dtype: _DType = None, device: _Device = None) -> Tensor: ...
def rand_like(
    input: Tensor,
    dtype: _DType = None,
    device: _Device = None,
    *,
    generator: Generator | None = None,
) -> Tensor: ...
def randn_like(
    input: Tensor,
    dtype: _DType = None,
    device: _Device = None,
    *,
    generator: Generator | None = None,
) -> Tensor: ...
def full_like(
    input: Tensor, value: _Number, dtype: _DType = None, device: _Device = None
) -> Tensor: ...
@overload
def randint(
    high: int,
    shape: _Integers,
    *,
    dtype: _DType = None,
    device: _Device = None,
    generator: Generator | None = None,
) -> Tensor: ...
@overload
def randint(
    low: int,
    high: int,
    shape: _Integers,
    dtype: _DType = None,
    device: _Device = None,
    *,
    generator: Generator | None = None,
) -> Tensor: ...
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
) -> Tensor: ...
def from_values(
    values: Iterable[_Number],
    shape: _Integers | None = None,
    dtype: _DType = None,
    device: _Device = None,
) -> Tensor: ...
def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: _DType = None,
    device: _Device = None,
) -> Tensor: ...
def cat(tensors: Sequence[Tensor], axis: int = 0, *, out: Tensor | None = None) -> Tensor: ...
def stack(tensors: Sequence[Tensor], axis: int = 0, *, out: Tensor | None = None) -> Tensor: ...
def flatten(input: Tensor, start_axis: int = 0, end_axis: int = -1) -> Tensor: ...
def repeat(input: Tensor, repeats: _Integers, *, out: Tensor | None = None) -> Tensor: ...
def repeat_interleave(
    input: Tensor, repeats: int | Tensor, axis: int | None = None, *, out: Tensor | None = None
) -> Tensor: ...
def roll(
    input: Tensor, shifts: _Integers, axes: _Integers | None = None, *, out: Tensor | None = None
) -> Tensor: ...
def tril(input: Tensor, diagonal: int = 0, *, out: Tensor | None = None) -> Tensor: ...
def triu(input: Tensor, diagonal: int = 0, *, out: Tensor | None = None) -> Tensor: ...
def copy(source: Tensor, destination: Tensor, *, clamp: bool = False) -> None: ...
def copy_async(source: Tensor, destination: Tensor, *, clamp: bool = False) -> Event: ...
def fill(destination: Tensor, value: _Number) -> None: ...
def fill_uniform(
    destination: Tensor, low: float = 0.0, high: float = 1.0, *, generator: Generator | None = None
) -> None: ...
def fill_normal(
    destination: Tensor,
    mean: float = 0.0,
    deviation: float = 1.0,
    *,
    generator: Generator | None = None,
) -> None: ...
def manual_seed(seed: int) -> None: ...

@final
class Generator:
    def __init__(self, seed: int = ...) -> None: ...
    def manual_seed(self, seed: int) -> None: ...
    def seed(self) -> int: ...

def default_generator() -> Generator: ...

@final
class Recording:
    @property
    def device(self) -> Device: ...
    def replay(self) -> None: ...

def record(device: Device | str, function: Callable[[], object]) -> Recording: ...

@final
class OpProfile:
    @property
    def op(self) -> str: ...
    @property
    def device(self) -> str: ...
    @property
    def calls(self) -> int: ...
    @property
    def seconds(self) -> float: ...
    @property
    def bytes(self) -> float: ...
    @property
    def flops(self) -> float: ...
    @property
    def fallbacks(self) -> int: ...
    @property
    def peak_bytes(self) -> int: ...

@final
class Profiler:
    def __init__(self) -> None: ...
    def __enter__(self) -> Profiler: ...
    def __exit__(self, *exception: object) -> None: ...
    def stop(self) -> None: ...
    def ops(self) -> list[OpProfile]: ...
    def table(self) -> str: ...
    def save_trace(self, path: str | PathLike[str]) -> None: ...

class _Unary(Protocol):
    @overload
    def __call__(self, a: _Operand, *, out: Tensor | None = None) -> Tensor: ...
    @overload
    def __call__(self, a: Value) -> Value: ...

class _Binary(Protocol):
    @overload
    def __call__(self, a: _Operand, b: _Operand, *, out: Tensor | None = None) -> Tensor: ...
    @overload
    def __call__(self, a: _Fused, b: _Fused) -> Any: ...

class _Ternary(Protocol):
    @overload
    def __call__(
        self, a: _Operand, b: _Operand, c: _Operand, *, out: Tensor | None = None
    ) -> Tensor: ...
    @overload
    def __call__(self, a: _Fused, b: _Fused, c: _Fused) -> Any: ...

neg: _Unary
abs: _Unary
logical_not: _Unary
sqrt: _Unary
rsqrt: _Unary
exp: _Unary
log: _Unary
sin: _Unary
cos: _Unary
tanh: _Unary
erf: _Unary
sigmoid: _Unary
relu: _Unary
silu: _Unary
gelu: _Unary
gelu_tanh: _Unary
log1p: _Unary
expm1: _Unary
log2: _Unary
exp2: _Unary
reciprocal: _Unary
square: _Unary
tan: _Unary
asin: _Unary
acos: _Unary
atan: _Unary
sinh: _Unary
cosh: _Unary
asinh: _Unary
acosh: _Unary
atanh: _Unary
selu: _Unary
mish: _Unary
softsign: _Unary
hardsigmoid: _Unary
hardswish: _Unary
sign: _Unary
floor: _Unary
ceil: _Unary
round: _Unary
trunc: _Unary
isnan: _Unary
isinf: _Unary
isfinite: _Unary
bitwise_not: _Unary
add: _Binary
sub: _Binary
mul: _Binary
div: _Binary
floor_divide: _Binary
remainder: _Binary
pow: _Binary
minimum: _Binary
maximum: _Binary
eq: _Binary
ne: _Binary
lt: _Binary
le: _Binary
gt: _Binary
ge: _Binary
logical_and: _Binary
logical_or: _Binary
logical_xor: _Binary
fmod: _Binary
atan2: _Binary
copysign: _Binary
clamp_min: _Binary
clamp_max: _Binary
bitwise_and: _Binary
bitwise_or: _Binary
bitwise_xor: _Binary
bitwise_left_shift: _Binary
bitwise_right_shift: _Binary
masked_fill: _Ternary
where: _Ternary

def clamp(
    input: _Input,
    min: _Fused | None = None,
    max: _Fused | None = None,
    *,
    out: Tensor | None = None,
) -> _Input: ...
def leaky_relu(
    input: _Input, negative_slope: _Fused = 0.01, *, out: Tensor | None = None
) -> _Input: ...
def elu(input: _Input, alpha: _Fused = 1.0, *, out: Tensor | None = None) -> _Input: ...
def celu(input: _Input, alpha: _Fused = 1.0, *, out: Tensor | None = None) -> _Input: ...
def softplus(
    input: _Input, beta: _Fused = 1.0, threshold: _Fused = 20.0, *, out: Tensor | None = None
) -> _Input: ...
def fuse(function: Callable[..., Any], *inputs: Tensor, out: Tensor | None = None) -> Tensor: ...

class _Reduction(Protocol):
    def __call__(
        self,
        input: Tensor,
        axes: _Integers | None = None,
        *,
        keepdim: bool = False,
        out: Tensor | None = None,
    ) -> Tensor: ...

class _Variance(Protocol):
    def __call__(
        self,
        input: Tensor,
        axes: _Integers | None = None,
        *,
        correction: float = 1.0,
        keepdim: bool = False,
        out: Tensor | None = None,
    ) -> Tensor: ...

sum: _Reduction
prod: _Reduction
mean: _Reduction
min: _Reduction
max: _Reduction
argmin: _Reduction
argmax: _Reduction
any: _Reduction
all: _Reduction
logsumexp: _Reduction
var: _Variance
std: _Variance

def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor: ...
def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool: ...
def sort(
    input: Tensor,
    axis: int = -1,
    descending: bool = False,
    *,
    stable: bool = True,
    out: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]: ...
def argsort(
    input: Tensor,
    axis: int = -1,
    descending: bool = False,
    *,
    stable: bool = True,
    out: Tensor | None = None,
) -> Tensor: ...
def cumprod(input: Tensor, axis: int = -1, *, out: Tensor | None = None) -> Tensor: ...
def log_softmax(input: Tensor, axis: int = -1, *, out: Tensor | None = None) -> Tensor: ...
def cumsum(input: Tensor, axis: int = -1, *, out: Tensor | None = None) -> Tensor: ...
def softmax(input: Tensor, axis: int = -1, *, out: Tensor | None = None) -> Tensor: ...
def topk(
    input: Tensor,
    k: int,
    axis: int = -1,
    *,
    largest: bool = True,
    out: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]: ...
@overload
def index_select(
    input: QuantizedTensor,
    axis: int,
    indices: Tensor,
    *,
    dtype: _DType = None,
    out: Tensor | None = None,
) -> Tensor: ...
@overload
def index_select(
    input: Tensor, axis: int, indices: Tensor, *, out: Tensor | None = None
) -> Tensor: ...
def gather(input: Tensor, axis: int, indices: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def index_copy(destination: Tensor, axis: int, indices: Tensor, source: Tensor) -> None: ...
def scatter(
    input: Tensor, axis: int, indices: Tensor, source: _Operand, *, out: Tensor | None = None
) -> Tensor: ...
def scatter_add(
    input: Tensor, axis: int, indices: Tensor, source: Tensor, *, out: Tensor | None = None
) -> Tensor: ...
def index_add(
    input: Tensor,
    axis: int,
    indices: Tensor,
    source: Tensor,
    *,
    alpha: float = 1,
    out: Tensor | None = None,
) -> Tensor: ...
def nonzero(input: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def one_hot(indices: Tensor, num_classes: int = -1, *, out: Tensor | None = None) -> Tensor: ...
def layer_norm(
    input: Tensor,
    normalized_shape: _Integers,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor: ...
def rms_norm(
    input: Tensor,
    normalized_shape: _Integers,
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    bias: Tensor | None = None,
    out: Tensor | None = None,
) -> Tensor: ...
def matmul(
    left: Tensor,
    right: Tensor,
    *,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    activation: _Activation | None = None,
    out: Tensor | None = None,
) -> Tensor: ...
@overload
def linear(
    input: Tensor,
    weight: QuantizedTensor,
    bias: Tensor | None = None,
    *,
    exact: bool = False,
    out: Tensor | None = None,
) -> Tensor: ...
@overload
def linear(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    residual: Tensor | None = None,
    activation: _Activation | None = None,
    out: Tensor | None = None,
) -> Tensor: ...
def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: _Integers = 1,
    padding: _Integers | Literal["same", "valid"] = 0,
    dilation: _Integers = 1,
    groups: int = 1,
    *,
    residual: Tensor | None = None,
    activation: _Activation | None = None,
    exact: bool = False,
    out: Tensor | None = None,
) -> Tensor: ...
def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: _Integers = 1,
    padding: _Integers | Literal["same", "valid"] = 0,
    dilation: _Integers = 1,
    groups: int = 1,
    *,
    residual: Tensor | None = None,
    activation: _Activation | None = None,
    exact: bool = False,
    out: Tensor | None = None,
) -> Tensor: ...
def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: _Integers = 1,
    padding: _Integers = 0,
    output_padding: _Integers = 0,
    groups: int = 1,
    dilation: _Integers = 1,
    *,
    residual: Tensor | None = None,
    activation: _Activation | None = None,
    exact: bool = False,
    out: Tensor | None = None,
) -> Tensor: ...
def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: _Integers = 1,
    padding: _Integers = 0,
    output_padding: _Integers = 0,
    groups: int = 1,
    dilation: _Integers = 1,
    *,
    residual: Tensor | None = None,
    activation: _Activation | None = None,
    exact: bool = False,
    out: Tensor | None = None,
) -> Tensor: ...
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    mask: Tensor | None = None,
    is_causal: bool = False,
    past: int | Tensor = 0,
    scale: float | None = None,
    window: int | None = None,
    softcap: float | None = None,
    out: Tensor | None = None,
) -> Tensor: ...
def rope(
    input: Tensor,
    positions: Tensor,
    *,
    base: float = 10000.0,
    frequencies: Tensor | None = None,
    interleaved: bool = False,
    out: Tensor | None = None,
) -> Tensor: ...

class _MaxPool(Protocol):
    def __call__(
        self,
        input: Tensor,
        kernel_size: _Integers,
        stride: _Integers | None = None,
        padding: _Integers = 0,
        dilation: _Integers = 1,
        ceil_mode: bool = False,
        *,
        out: Tensor | None = None,
    ) -> Tensor: ...

class _AvgPool(Protocol):
    def __call__(
        self,
        input: Tensor,
        kernel_size: _Integers,
        stride: _Integers | None = None,
        padding: _Integers = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
        *,
        out: Tensor | None = None,
    ) -> Tensor: ...

class _AdaptivePool(Protocol):
    def __call__(
        self, input: Tensor, output_size: int | Sequence[int | None], *, out: Tensor | None = None
    ) -> Tensor: ...

max_pool1d: _MaxPool
max_pool2d: _MaxPool
avg_pool1d: _AvgPool
avg_pool2d: _AvgPool
adaptive_max_pool1d: _AdaptivePool
adaptive_max_pool2d: _AdaptivePool
adaptive_avg_pool1d: _AdaptivePool
adaptive_avg_pool2d: _AdaptivePool

def interpolate(
    input: Tensor,
    size: _Integers | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: Literal["nearest", "nearest-exact", "linear", "bilinear", "bicubic", "area"] = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor: ...
def pad(
    input: Tensor,
    pad: Sequence[SupportsIndex],
    mode: Literal["constant", "reflect", "replicate", "circular"] = "constant",
    value: _Number | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor: ...
def unfold(
    input: Tensor,
    kernel_size: _Integers,
    dilation: _Integers = 1,
    padding: _Integers = 0,
    stride: _Integers = 1,
    *,
    out: Tensor | None = None,
) -> Tensor: ...
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    out: Tensor | None = None,
) -> Tensor: ...
def batch_norm(
    input: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: Literal[False] = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
    *,
    out: Tensor | None = None,
) -> Tensor: ...

@final
class TensorEntry:
    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> str | None: ...
    @property
    def stored_dtype(self) -> str: ...
    @property
    def quant_format(self) -> str | None: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def file(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def bytes(self) -> int: ...

@final
class TensorStatistics:
    @property
    def min(self) -> float: ...
    @property
    def max(self) -> float: ...
    @property
    def nan_count(self) -> int: ...

@final
class ConvertReport:
    @property
    def written(self) -> Path: ...
    @property
    def tensors(self) -> int: ...
    @property
    def converted(self) -> int: ...
    @property
    def input_bytes(self) -> int: ...
    @property
    def output_bytes(self) -> int: ...
    @property
    def shards(self) -> int: ...
    @property
    def unmatched_keep(self) -> list[str]: ...
    @property
    def dropped_metadata(self) -> bool: ...
    @property
    def side_files(self) -> list[str]: ...
    @property
    def skipped_files(self) -> list[str]: ...
    @property
    def quantize(self) -> dict[str, int]: ...

# For the package's own modules.

def _from_dlpack(source: object) -> Tensor: ...
def _suggest_name(missing: str, names: list[str]) -> str: ...

_LoadOptions: Any
_Checkpoint: Any

def _convert(
    input: str | PathLike[str],
    output: str | PathLike[str],
    dtype: _DType,
    keep: list[str],
    quantize: str | None,
    dequantize: bool,
    allow_overflow: bool,
    max_shard_bytes: int | None,
    force: bool,
    device: _Device,
    progress: object,
) -> ConvertReport: ...
def _save(
    path: str | PathLike[str],
    tensors: dict[str, Tensor | QuantizedTensor],
    metadata: dict[str, Any],
    opaque: dict[str, Any],
    max_shard_bytes: int | None,
    force: bool,
    progress: object,
) -> None: ...
