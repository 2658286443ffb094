"""The dtypes, random values for them, and the reference that results are checked against."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]

# ml_dtypes gives a four-bit value a whole byte.
NUMPY: dict[str, np.dtype[Any]] = {
    name: np.dtype(scalar)
    for name, scalar in {
        "bool": np.bool_,
        "i4": ml_dtypes.int4,
        "u4": ml_dtypes.uint4,
        "i8": np.int8,
        "u8": np.uint8,
        "i16": np.int16,
        "u16": np.uint16,
        "i32": np.int32,
        "u32": np.uint32,
        "i64": np.int64,
        "u64": np.uint64,
        "f4_e2m1": ml_dtypes.float4_e2m1fn,
        "f8_e4m3": ml_dtypes.float8_e4m3fn,
        "f8_e5m2": ml_dtypes.float8_e5m2,
        "f8_e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
        "f8_e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
        "f8_e8m0": ml_dtypes.float8_e8m0fnu,
        "f16": np.float16,
        "bf16": ml_dtypes.bfloat16,
        "f32": np.float32,
        "f64": np.float64,
        "c64": np.complex64,
        "c128": np.complex128,
    }.items()
}


def is_packed(dtype: str) -> bool:
    return dtype in ("i4", "u4", "f4_e2m1")


def is_integer(dtype: str) -> bool:
    return dtype[0] in "iu"


def is_complex(dtype: str) -> bool:
    return dtype[0] == "c"


def bits(dtype: str) -> int:
    return 4 if is_packed(dtype) else 8 * NUMPY[dtype].itemsize


def codes(values: Array) -> Array:
    """The values' bits: a row for each, of two parts if it is complex and otherwise one."""
    parts = 2 if values.dtype.kind == "c" else 1
    return values.view(f"u{values.itemsize // parts}").reshape(-1, parts)


def _range(dtype: str) -> tuple[float, float]:
    if dtype == "bool":
        return -np.inf, np.inf
    info = ml_dtypes.iinfo(NUMPY[dtype]) if is_integer(dtype) else ml_dtypes.finfo(NUMPY[dtype])
    return float(info.min), float(info.max)


def _round_float(values: Array, dtype: str) -> Array:
    """One rounding, in f64: ml_dtypes itself goes through f32, and so rounds twice."""
    fraction, exponent = np.frexp(values)
    rounded: Array
    if dtype == "f8_e8m0":
        rounded = np.where(values == 0, 2.0**-127, np.ldexp(1.0, exponent - (fraction < 0.75)))
    else:
        info = ml_dtypes.finfo(NUMPY[dtype])
        step = np.maximum(exponent - 1, info.minexp) - info.nmant
        rounded = np.ldexp(np.rint(np.ldexp(values, -step)), step)
    return rounded


def convert(values: Array, dtype: str) -> Array:
    """By Tenon's rules, for values that lie in the range of `dtype`."""
    if values.dtype == NUMPY[dtype]:
        return values
    wide = values if values.dtype.kind == "c" else values.astype(np.float64)
    if is_integer(dtype):
        wide = wide.astype(np.int64)
    elif dtype != "bool" and not is_complex(dtype):
        wide = _round_float(wide, dtype)
    return wide.astype(NUMPY[dtype])


def random_values(source: str, destination: str, count: int, rng: np.random.Generator) -> Array:
    """Finite values of `source` in the range of both dtypes, where the libraries' rules agree."""
    ranges = _range(source), _range(destination), (-1000.0, 1000.0)
    low = max(each[0] for each in ranges)
    high = min(each[1] for each in ranges)
    if is_integer(source) or is_integer(destination):
        wide = rng.uniform(low, high, count)
    else:
        wide = rng.standard_normal(count)
        wide = np.clip(np.abs(wide) if low > 0 else wide, low, high)
    if "bool" in (source, destination) and low <= 0:
        wide *= rng.integers(0, 2, count)
    if is_complex(source):
        return convert(wide + 1j * rng.standard_normal(count), source)
    values = convert(wide, source)
    # Rounding may have left the destination's range, or given -0, whose sign oneDNN drops.
    rounded = values.astype(np.float64) + 0.0
    return convert(np.where((rounded < low) | (rounded > high), 1, rounded), source)
