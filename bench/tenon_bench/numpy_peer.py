"""NumPy with ml_dtypes, timed from Python. Its four-bit arrays have a byte to each element."""

import time
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np

from .cases import FILL_VALUE, Case
from .data import Buffers
from .dtypes import NUMPY, Array, is_packed
from .views import View

np.seterr(all="ignore")  # Or a cast that raises a floating-point flag pays for a warning.


def array_of(buffer: Array, view: View, dtype: str) -> Array:
    size = NUMPY[dtype].itemsize
    strides = [stride * size for stride in view.strides]
    return np.ndarray(view.shape, NUMPY[dtype], buffer.data, view.offset * size, strides)


def _call(case: Case, source: Array, destination: Array) -> Callable[[], Array | None]:
    """Bound methods where there are any: a lambda would add a Python frame to each call."""
    if case.operation == "cat":
        return partial(np.concatenate, list(np.moveaxis(source, case.axis, 0)), case.axis)
    if case.operation == "fill":
        if case.fresh:
            return partial(np.full, destination.shape, FILL_VALUE, destination.dtype)
        return partial(destination.fill, FILL_VALUE)
    if not np.can_cast(source.dtype, destination.dtype, "unsafe"):
        return lambda: np.copyto(destination, source.astype(np.float32), "unsafe")
    if case.fresh:
        return partial(source.astype, destination.dtype, "C")
    return partial(destination.__setitem__, ..., source)


class NumpyTask:
    def __init__(self, call: Callable[[], Array | None], destination: Array) -> None:
        self._call = call
        self._destination = destination
        self._timer = timeit.Timer(call)

    def time(self, calls: int) -> float:
        return self._timer.timeit(calls)

    def deliver(self) -> float:
        start = time.perf_counter()
        result = self._call()
        seconds = time.perf_counter() - start
        if result is not None:
            self._destination[...] = result.reshape(self._destination.shape)
        return seconds


def copying_task(case: Case, buffers: Buffers) -> NumpyTask:
    buffer = buffers.unpacked_source if is_packed(case.source_dtype) else buffers.source
    source = array_of(buffer, case.source, case.source_dtype)
    destination = array_of(buffers.destination, case.destination, case.destination_dtype)
    return NumpyTask(_call(case, source, destination), destination)
