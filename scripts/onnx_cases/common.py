"""What the tables of ops share. An op's function takes its inputs in order, and its attributes as
keywords. Only shapes, axes and single numbers are read on the host."""

from collections.abc import Callable
from typing import Any

import onnx

import tenon
from tenon import Tensor

Table = dict[str, Callable[..., Any]]


class UnsupportedError(Exception):
    """Its text is the reason, by which the cases are counted."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise UnsupportedError(reason)


def dtype_of(kind: Any) -> str:
    """From ONNX's number for a type, or NumPy's dtype."""
    if isinstance(kind, int):
        kind = onnx.helper.tensor_dtype_to_np_dtype(kind)
    try:
        return tenon.empty(0, kind).dtype
    except ValueError:
        raise UnsupportedError("a dtype that Tenon lacks: strings, or 2 or 6 bits") from None


def is_float(x: Tensor) -> bool:
    return "f" in x.dtype


def widened(x: Tensor) -> Tensor:
    """For a formula of several ops, which should round once."""
    return x.to("f32") if x.dtype in ("f16", "bf16") else x


def listed(numbers: Tensor | None, otherwise: Any = None) -> Any:
    return otherwise if numbers is None else numbers.tolist()


def from_start(indices: Tensor, extent: int) -> Tensor:
    """ONNX's indices may count from the end."""
    return tenon.where(indices < 0, indices + extent, indices)


def along(row: Tensor, axis: int, rank: int) -> Tensor:
    """A vector that broadcasts along `axis` of a tensor of `rank`."""
    return row.reshape([-1] + [1] * (rank - 1 - axis % rank))
