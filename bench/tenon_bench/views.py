"""Strided views, with no data."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .dtypes import Array, bits

LINE_BITS = 512


@dataclass(frozen=True)
class View:
    """A view of a buffer of `buffer_elements`. The offset and the strides count elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    buffer_elements: int

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    def permute(self, *axes: int) -> "View":
        shape = tuple(self.shape[axis] for axis in axes)
        return replace(self, shape=shape, strides=tuple(self.strides[axis] for axis in axes))

    def __getitem__(self, slices: slice | tuple[slice, ...]) -> "View":
        shape, strides, offset = list(self.shape), list(self.strides), self.offset
        for axis, each in enumerate(slices if isinstance(slices, tuple) else (slices,)):
            kept = range(shape[axis])[each]
            offset += kept.start * strides[axis]
            shape[axis] = len(kept)
            strides[axis] *= kept.step
        return replace(self, shape=tuple(shape), strides=tuple(strides), offset=offset)

    def broadcast_to(self, *shape: int) -> "View":
        """`shape` has this view's rank."""
        axes = zip(self.shape, self.strides, shape, strict=True)
        return replace(self, shape=shape, strides=tuple(s if n == m else 0 for n, s, m in axes))

    def positions(self, indices: Array) -> Array:
        """Where in the buffer the elements with these row-major indices lie."""
        result = np.full(len(indices), self.offset, np.int64)
        for index, stride in zip(np.unravel_index(indices, self.shape), self.strides, strict=True):
            result += index * stride
        return result

    def touched_bytes(self, dtype: str) -> int:
        """Counts each byte once, and also the gaps that are too short to skip a cache line."""
        run, runs = bits(dtype), 1
        for stride, extent in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if runs == 1 and stride * bits(dtype) - run < LINE_BITS:
                run += (extent - 1) * stride * bits(dtype)
            else:
                runs *= extent
        return math.ceil(runs * (run if runs == 1 else max(run, LINE_BITS)) / 8)


def dense(*shape: int) -> View:
    strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return View(shape, strides, 0, math.prod(shape))
