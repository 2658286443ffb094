"""Elementwise ops, conversions and reductions."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import tenon
from tenon import Tensor

from .common import Table, along, dtype_of, is_float, listed, require

# The same name, in lower case.
_SAME = """Abs Acos Acosh Add Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor HardSwish
IsNaN Log Log1p Mish Mul Neg Reciprocal Relu Round Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub
Tan Tanh Where"""


def div(a: Tensor, b: Tensor) -> Tensor:
    """Integers are rounded toward zero."""
    return a / b if is_float(a) else (a - tenon.fmod(a, b)) // b


def power(a: Tensor, b: Tensor) -> Tensor:
    return (a.to("f64") ** b.to("f64") if a.dtype != b.dtype else a**b).to(a.dtype)


def clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    x = x if low is None else tenon.maximum(x, low)
    return x if high is None else tenon.minimum(x, high)


def gelu(x: Any, approximate: str = "none") -> Any:
    return tenon.gelu(x) if approximate == "none" else tenon.gelu_tanh(x)


def geglu(a: Tensor, b: Tensor, approximate: str = "none") -> Tensor:
    """In f64: the cases bound the error by the result, and `gelu` only by its argument."""
    return tenon.fuse(lambda x: (gelu(x.to("f64"), approximate) * b).to(a.dtype), a)


def cast(x: Tensor, to: Any, saturate: int = 1, round_mode: str = "up") -> Tensor:
    dtype = to if isinstance(to, str) else dtype_of(to)
    require(dtype != "f8_e8m0" or round_mode == "nearest", "a cast that rounds up")
    is_fp8 = dtype.startswith("f8")
    require(saturate or not is_fp8 or dtype == "f8_e5m2", "a cast that overflows to NaN")
    if is_float(x) and dtype in ("i4", "u4"):  # ONNX wraps, as Tenon does between integers.
        x = x.to("i32")
    return x.to(dtype, clamp=is_fp8 and bool(saturate))


def _per_element(factor: Tensor, x: Tensor, axis: int, block_size: int) -> Tensor:
    factor = factor.to("f32")
    if block_size:
        return tenon.repeat_interleave(factor, block_size, axis).slice(axis, 0, x.size(axis))
    return along(factor, axis, x.rank) if factor.numel() > 1 else factor.reshape(())


def dequantize(
    x: Tensor, scale: Tensor, zero: Tensor | None = None, axis: int = 1, block_size: int = 0
) -> Tensor:
    offset = 0 if zero is None else _per_element(zero, x, axis, block_size)
    return ((x.to("f32") - offset) * _per_element(scale, x, axis, block_size)).to(scale.dtype)


def quantize(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 2,
) -> Tensor:
    dtype = dtype_of(output_dtype) if zero is None else zero.dtype
    y = x / _per_element(scale, x, axis, block_size)
    y = y if "f" in dtype else tenon.round(y)
    y = y if zero is None else y + _per_element(zero, x, axis, block_size)
    return y.to(dtype, clamp=True)


def reduction(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def run(
        x: Tensor, axes: Tensor | None = None, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Tensor:
        chosen = listed(axes, [])
        if noop_with_empty_axes and not chosen:
            return op(x.unsqueeze(0), 0, keepdim=False).to(x.dtype)
        return op(x, chosen or None, keepdim=bool(keepdims)).to(x.dtype)

    return run


def extreme(op: Callable[..., Tensor], x: Tensor, axes: Any, keepdim: bool) -> Tensor:
    require(x.numel(), "the least or greatest of no elements")
    return op(x, axes, keepdim=keepdim)


def position(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def run(x: Tensor, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
        if select_last_index:
            return x.size(axis) - 1 - op(x.flip(axis), axis, keepdim=bool(keepdims))
        return op(x, axis, keepdim=bool(keepdims))

    return run


def scan(op: Callable[..., Tensor], start: int) -> Callable[..., Tensor]:
    def run(x: Tensor, axis: Tensor, exclusive: int = 0, reverse: int = 0) -> Tensor:
        def turned(y: Tensor) -> Tensor:
            return (y.flip(int(axis)) if reverse else y).transpose(int(axis), -1)

        rows = tenon.pad(turned(x), (1, -1), value=start) if exclusive else turned(x)
        y = op(rows, -1).transpose(int(axis), -1).to(x.dtype)
        return y.flip(int(axis)) if reverse else y

    return run


def hardmax(x: Tensor, axis: int = -1) -> Tensor:
    positions = along(tenon.arange(x.size(axis), device=x.device), axis, x.rank)
    return (positions == tenon.argmax(x, axis, keepdim=True)).to(x.dtype)


OPS: Table = {name: getattr(tenon, name.lower()) for name in _SAME.split()} | {
    "And": tenon.logical_and,
    "Or": tenon.logical_or,
    "Xor": tenon.logical_xor,
    "Not": tenon.logical_not,
    "BitwiseAnd": tenon.bitwise_and,
    "BitwiseOr": tenon.bitwise_or,
    "BitwiseXor": tenon.bitwise_xor,
    "BitwiseNot": tenon.bitwise_not,
    "BitShift": lambda a, b, direction: a << b if direction == "LEFT" else a >> b,
    "Equal": tenon.eq,
    "Greater": tenon.gt,
    "GreaterOrEqual": tenon.ge,
    "Less": tenon.lt,
    "LessOrEqual": tenon.le,
    "Div": div,
    "Mod": lambda a, b, fmod=0: tenon.fmod(a, b) if fmod else a % b,
    "Pow": power,
    "Clip": clip,
    "Max": lambda *all: reduce(tenon.maximum, all),
    "Min": lambda *all: reduce(tenon.minimum, all),
    "Sum": lambda *all: reduce(tenon.add, all),
    "Mean": lambda *all: reduce(tenon.add, all) / len(all),
    "IsInf": lambda x, detect_negative=1, detect_positive=1: (
        tenon.isinf(x) & tenon.where(x < 0, bool(detect_negative), bool(detect_positive))
    ),
    "Celu": lambda x, alpha=1.0: tenon.celu(x, alpha),
    "Elu": lambda x, alpha=1.0: tenon.elu(x, alpha),
    "Selu": lambda x, alpha=1.6732632, gamma=1.050701: gamma * tenon.elu(x, alpha),
    "LeakyRelu": lambda x, alpha=0.01: tenon.leaky_relu(x, alpha),
    "PRelu": tenon.leaky_relu,
    "ThresholdedRelu": lambda x, alpha=1.0: tenon.where(x > alpha, x, 0),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: tenon.clamp(alpha * x + beta, 0, 1),
    "Shrink": lambda x, bias=0.0, lambd=0.5: tenon.where(
        abs(x) > lambd, x - bias * tenon.sign(x), 0
    ),
    "Gelu": gelu,
    "GeGLU": geglu,
    "Swish": lambda x, alpha=1.0: x * tenon.sigmoid(alpha * x),
    "SwiGLU": lambda a, b, alpha=1.0: tenon.fuse(lambda x: x * tenon.sigmoid(alpha * x) * b, a),
    "Cast": cast,
    "CastLike": lambda x, like, saturate=1: cast(x, like.dtype, saturate),
    "BitCast": lambda x, to: x.bitcast(dtype_of(to)),
    "QuantizeLinear": quantize,
    "DequantizeLinear": dequantize,
    "ReduceSum": reduction(tenon.sum),
    "ReduceMean": reduction(tenon.mean),
    "ReduceProd": reduction(tenon.prod),
    "ReduceMax": reduction(partial(extreme, tenon.max)),
    "ReduceMin": reduction(partial(extreme, tenon.min)),
    "ReduceLogSumExp": reduction(tenon.logsumexp),
    "ReduceL1": reduction(lambda x, *axes, **more: tenon.sum(abs(x), *axes, **more)),
    "ReduceL2": reduction(lambda x, *axes, **more: tenon.sum(x * x, *axes, **more) ** 0.5),
    "ReduceSumSquare": reduction(lambda x, *axes, **more: tenon.sum(x * x, *axes, **more)),
    "ReduceLogSum": reduction(lambda x, *axes, **more: tenon.log(tenon.sum(x, *axes, **more))),
    "ArgMax": position(tenon.argmax),
    "ArgMin": position(tenon.argmin),
    "CumSum": scan(tenon.cumsum, 0),
    "CumProd": scan(tenon.cumprod, 1),
    "TopK": lambda x, k, axis=-1, largest=1, sorted=1: tenon.topk(
        x, int(k), axis, largest=bool(largest)
    ),
    "Softmax": lambda x, axis=-1: tenon.softmax(x, axis),
    "LogSoftmax": lambda x, axis=-1: tenon.log_softmax(x, axis),
    "Hardmax": hardmax,
}
