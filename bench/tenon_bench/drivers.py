"""The libraries of bench/drivers, whose timing loops run in C++."""

import ctypes
import weakref
from collections.abc import Iterable
from pathlib import Path

from .cases import FILL_VALUE, Case
from .data import Buffers
from .dtypes import Array
from .op_cases import OpCase
from .views import View

_Axes = ctypes.c_int64 * 8


class DeclinedError(Exception):
    """A library could not do a job."""


class _View(ctypes.Structure):
    _fields_ = (
        ("buffer", ctypes.c_void_p),
        ("buffer_elements", ctypes.c_int64),
        ("touched_bytes", ctypes.c_int64),
        ("dtype", ctypes.c_char_p),
        ("offset", ctypes.c_int64),
        ("rank", ctypes.c_int64),
        ("extents", _Axes),
        ("steps", _Axes),
    )


class _Job(ctypes.Structure):
    _fields_ = (
        ("operation", ctypes.c_char_p),
        ("device", ctypes.c_char_p),
        ("path", ctypes.c_char_p),
        ("source", _View),
        ("destination", _View),
        ("axis", ctypes.c_int64),
        ("threads", ctypes.c_int64),
        ("variant", ctypes.c_int64),
        ("value", ctypes.c_double),
        ("fresh", ctypes.c_bool),
        ("inputs", _View * 3),
    )


def _view(buffer: Array, view: View, dtype: str, touched_bytes: int) -> _View:
    return _View(
        buffer.ctypes.data,
        view.buffer_elements,
        touched_bytes,
        dtype.encode(),
        view.offset,
        len(view.shape),
        _Axes(*view.shape),
        _Axes(*view.strides),
    )


class NativeTask:
    def __init__(self, library: ctypes.CDLL, job: _Job) -> None:
        self._library = library
        self._job = job
        self._task = ctypes.c_void_p(library.bench_prepare(ctypes.byref(job)))
        if not self._task:
            raise self._error()
        weakref.finalize(self, library.bench_release, self._task)

    def _error(self) -> DeclinedError:
        return DeclinedError(self._library.bench_error().decode().partition("\n")[0])

    def _checked(self, seconds: float) -> float:
        if seconds < 0:
            raise self._error()
        return seconds

    def time(self, calls: int) -> float:
        return self._checked(self._library.bench_time(self._task, ctypes.c_int64(calls)))

    def deliver(self) -> float:
        return self._checked(self._library.bench_deliver(self._task))


class Driver:
    def __init__(self, file: Path, buffers: Buffers, device: str, threads: int) -> None:
        self._library = ctypes.CDLL(str(file))
        self._library.bench_error.restype = ctypes.c_char_p
        self._library.bench_prepare.restype = ctypes.c_void_p
        self._library.bench_time.restype = ctypes.c_double
        self._library.bench_deliver.restype = ctypes.c_double
        self._buffers = buffers
        self._device = device
        self._threads = threads

    def prepare(
        self, case: Case, variant: int = 0, path: Path = Path(), source: Array | None = None
    ) -> NativeTask:
        buffers = self._buffers
        source = buffers.source if source is None else source
        job = _Job(
            case.operation.encode(),
            self._device.encode(),
            bytes(path),
            _view(source, case.source, case.source_dtype, case.read_bytes),
            _view(
                buffers.destination, case.destination, case.destination_dtype, case.written_bytes
            ),
            case.axis,
            self._threads,
            variant,
            FILL_VALUE,
            case.fresh,
        )
        return NativeTask(self._library, job)

    def prepare_op(self, case: OpCase, inputs: list[Array], variant: int = 0) -> NativeTask:
        operands = zip(inputs, case.inputs, case.input_dtypes, strict=True)
        operation = "op/" + case.recipe.operation
        return self.prepare_call(operation, operands, case.result, case.result_dtype, variant)

    def prepare_call(
        self,
        operation: str,
        operands: Iterable[tuple[Array, View, str]],
        result: View,
        result_dtype: str,
        variant: int = 0,
    ) -> NativeTask:
        """Each operand is a buffer, a view of it, and a dtype or a quantised format."""
        job = _Job(
            operation.encode(),
            self._device.encode(),
            destination=_view(self._buffers.destination, result, result_dtype, 0),
            threads=self._threads,
            variant=variant,
        )
        for i, operand in enumerate(operands):
            job.inputs[i] = _view(*operand, 0)
        return NativeTask(self._library, job)
