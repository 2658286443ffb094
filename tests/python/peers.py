"""Tenon's dtypes in the other libraries, and random layouts."""

import ml_dtypes
import numpy as np
import torch

NUMPY = {
    "bool": np.bool_,
    "i4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
    **{f"i{bits}": getattr(np, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": getattr(np, f"uint{bits}") for bits in (8, 16, 32, 64)},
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
}
PACKED = ("i4", "u4", "f4_e2m1")
TORCH = {
    name: getattr(torch, np.dtype(dtype).name)
    for name, dtype in NUMPY.items()
    if name not in PACKED
}


def random_shape(rng):
    return tuple(int(each) for each in rng.choice([1, 2, 3, 5, 8, 17], rng.integers(1, 5)))


def scattered(array, rng, steps=(1, 1, 2, 3, -1, -2)):
    """The same values in a larger buffer, with the axes in a random order and random steps."""
    order = rng.permutation(array.ndim)
    chosen = rng.choice(steps, array.ndim)
    extents = [array.shape[axis] * abs(step) for axis, step in zip(order, chosen, strict=True)]
    buffer = np.zeros(extents, array.dtype)
    view = buffer[(*(slice(None, None, step) for step in chosen), ...)].transpose(np.argsort(order))
    view[...] = array
    return view


def assert_same_bits(actual, expected):
    actual = np.asarray(actual)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes(), f"{actual!r}\n{expected!r}"
