"""ggml's cpu backend, through ctypes. A timed call is one graph of many nodes, as in llama.cpp."""

import ctypes
import itertools
import mmap
import sys
import time
import weakref
from collections.abc import Iterator
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from .data import HUGE_PAGE
from .drivers import DeclinedError
from .dtypes import Array

F32 = 0
WARNING, ERROR = 3, 4
# Tenon's name for each format, and its number and name in ggml.
TYPES = {
    "q4_0": (2, "q4_0"),
    "q4_1": (3, "q4_1"),
    "q5_0": (6, "q5_0"),
    "q5_1": (7, "q5_1"),
    "q8_0": (8, "q8_0"),
    "q2_k": (10, "q2_K"),
    "q3_k": (11, "q3_K"),
    "q4_k": (12, "q4_K"),
    "q5_k": (13, "q5_K"),
    "q6_k": (14, "q6_K"),
    "iq4_nl": (20, "iq4_nl"),
    "iq4_xs": (23, "iq4_xs"),
    "mxfp4": (39, "mxfp4"),
}


class _InitParams(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


@ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)  # type: ignore[untyped-decorator]
def _log_problems(level: int, text: bytes, _context: int) -> None:
    if level in (WARNING, ERROR):
        sys.stderr.write(text.decode())


class Ggml:
    def __init__(self, prefix: Path, threads: int) -> None:
        ctypes.CDLL(str(prefix / "lib" / "libggml-base.so"))
        # Its symbols include those of the library above.
        self._library = ctypes.CDLL(str(prefix / "lib" / "libggml-cpu.so"))
        self.call("ggml_log_set", _log_problems, 0)
        self.backend = self.call("ggml_backend_cpu_init")
        self.call("ggml_backend_cpu_set_n_threads", self.backend, threads)
        self.device = self.call("ggml_backend_get_device", self.backend)

    def call(self, name: str, *arguments: Any, returns: Any = c_int64) -> Any:
        """Integers and pointers are both passed as 64 bits, and an array as its address."""
        function = getattr(self._library, name)
        function.restype = returns
        plain = (each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments)
        return function(*(c_int64(each) if isinstance(each, int) else each for each in plain))

    def version(self) -> str:
        return str(self.call("ggml_version", returns=c_char_p).decode())

    def block_elements(self, format_name: str) -> int:
        return int(self.call("ggml_blck_size", TYPES[format_name][0]))

    def quantize(self, format_name: str, values: Array) -> Array:
        """From an f32 matrix to one of bytes."""
        number, (rows, depth) = TYPES[format_name][0], values.shape
        blocks = np.empty((rows, self.call("ggml_row_size", number, depth)), np.uint8)
        self.call("ggml_quantize_chunk", number, values, blocks, 0, rows, depth, 0)
        return blocks

    def dequantize(self, format_name: str, blocks: Array, depth: int) -> Array:
        values = np.empty((len(blocks), depth), np.float32)
        self.call(f"dequantize_row_{TYPES[format_name][1]}", blocks, values, values.size)
        return values

    def context(self, owner: object, tensors: int) -> int:
        """With room for so many tensors, without their data, and for a graph of them."""
        size = tensors * self.call("ggml_tensor_overhead")
        size += self.call("ggml_graph_overhead_custom", tensors, 0)
        context = int(self.call("ggml_init", _InitParams(size, None, True)))
        weakref.finalize(owner, self.call, "ggml_free", context)
        return context

    def buffer_over(self, owner: object, array: Array) -> int:
        span = array.strides[0] * len(array)
        return self._owned(owner, self.call("ggml_backend_cpu_buffer_from_ptr", array, span))

    def repacking_buffer(self, owner: object, size: int) -> int:
        """It gets huge pages, as the other contenders' buffers do."""
        find = self.call(
            "ggml_backend_reg_get_proc_address",
            self.call("ggml_backend_cpu_reg"),
            b"ggml_backend_dev_get_extra_bufts",
        )
        kinds = ctypes.CFUNCTYPE(ctypes.POINTER(c_void_p), c_void_p)(find)(self.device)
        if not kinds[0]:
            raise DeclinedError("it has no buffer that repacks")
        buffer = self.call("ggml_backend_buft_alloc_buffer", kinds[0], size)
        base = self.call("ggml_backend_buffer_get_base", buffer)
        skipped = -base % HUGE_PAGE
        ctypes.CDLL(None).madvise(
            c_void_p(base + skipped), c_size_t(max(size - skipped, 0)), mmap.MADV_HUGEPAGE
        )
        return self._owned(owner, buffer)

    def _owned(self, owner: object, buffer: int) -> int:
        weakref.finalize(owner, self.call, "ggml_backend_buffer_free", buffer)
        return buffer


class Weights:
    """A stack of matrices, either in place or repacked into ggml's own layout."""

    def __init__(self, ggml: Ggml, format_name: str, stack: Array, depth: int, repack: bool):
        self.ggml = ggml
        call = ggml.call
        context = ggml.context(self, len(stack) + 2)
        step = stack.strides[0]
        buffer = (
            ggml.repacking_buffer(self, step * len(stack))
            if repack
            else ggml.buffer_over(self, stack)
        )
        base = call("ggml_backend_buffer_get_base", buffer)
        self.matrices = []
        for i, blocks in enumerate(stack):
            matrix = call("ggml_new_tensor_2d", context, TYPES[format_name][0], depth, len(blocks))
            call("ggml_backend_tensor_alloc", buffer, matrix, base + i * step)
            if i == 0:
                row = call("ggml_new_tensor_2d", context, F32, depth, 1)
                node = call("ggml_mul_mat", context, matrix, row)
                if not call("ggml_backend_dev_supports_op", ggml.device, node, returns=c_bool):
                    raise DeclinedError("it does not repack this format and shape")
            if repack:
                call("ggml_backend_tensor_set", matrix, blocks, 0, blocks.nbytes)
            self.matrices.append(matrix)


class Products:
    """Each call multiplies `activations` by the next matrix of `weights`, into `result`."""

    def __init__(self, weights: Weights, activations: Array, result: Array) -> None:
        self._weights = weights
        ggml = weights.ggml
        tensors = 2 * len(weights.matrices) + 2
        context = ggml.context(self, tensors)
        self._graph = ggml.call("ggml_new_graph_custom", context, tensors, 0)
        right = ggml.call("ggml_new_tensor_2d", context, F32, *activations.shape[::-1])
        ggml.call(
            "ggml_backend_tensor_alloc", ggml.buffer_over(self, activations), right, activations
        )
        out = ggml.buffer_over(self, result)
        nodes = [ggml.call("ggml_mul_mat", context, each, right) for each in weights.matrices]
        for node in nodes:
            ggml.call("ggml_backend_tensor_alloc", out, node, result)
        self._nodes: Iterator[int] = itertools.cycle(nodes)

    def time(self, calls: int) -> float:
        ggml, seconds = self._weights.ggml, 0.0
        for done in range(0, calls, len(self._weights.matrices)):
            ggml.call("ggml_graph_clear", self._graph)
            for _ in range(min(calls - done, len(self._weights.matrices))):
                ggml.call("ggml_build_forward_expand", self._graph, next(self._nodes))
            start = time.perf_counter()
            status = ggml.call(
                "ggml_backend_graph_compute", ggml.backend, self._graph, returns=c_int
            )
            seconds += time.perf_counter() - start
            if status != 0:
                raise DeclinedError(f"its graph failed with status {status}")
        return seconds
