"""The buffers that all contenders share, and the check of what they write there."""

import mmap
from dataclasses import dataclass

import numpy as np

from . import dtypes
from .cases import FILL_VALUE, SIZES, Case
from .dtypes import Array

HUGE_PAGE = 2 << 20
# A longer source repeats. The period is a prime, too long for a branch predictor to learn.
PERIOD = 262_147
CHECKED_ELEMENTS = 1 << 16
CHECKED_AT_EACH_END = 1 << 12


def _huge_pages(size: int) -> Array:
    memory = mmap.mmap(-1, size + HUGE_PAGE, flags=mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    array = np.frombuffer(memory, np.uint8)
    return array[-array.ctypes.data % HUGE_PAGE :][:size]


class Buffers:
    """Room for any case. Pages that no case uses are never backed."""

    def __init__(self) -> None:
        size = 4 * max(SIZES.values())
        self.source = _huge_pages(size)
        self.unpacked_source = _huge_pages(size)
        self.destination = _huge_pages(size)
        self._backed = 0

    def back_destination(self, size: int) -> None:
        self.destination[self._backed : size] = 0
        self._backed = max(self._backed, size)


def repeat_into(buffer: Array, block: Array) -> None:
    whole = len(buffer) // len(block) * len(block)
    buffer[:whole].reshape(-1, len(block))[:] = block
    buffer[whole:] = block[: len(buffer) - whole]


def _checked_indices(elements: int, rng: np.random.Generator) -> Array:
    if elements <= CHECKED_ELEMENTS:
        return np.arange(elements)
    end = np.arange(CHECKED_AT_EACH_END)
    drawn = rng.integers(0, elements, CHECKED_ELEMENTS - 2 * len(end))
    return np.concatenate([end, drawn, elements - 1 - end])


@dataclass(frozen=True)
class Check:
    """Elements of the destination, and their right bits. `packed`: two elements to a byte."""

    case: Case
    buffer: Array
    positions: Array
    expected: Array

    def _elements(self) -> Array:
        return self.buffer.view(self.expected.dtype).reshape(-1, self.expected.shape[1])

    def spoil(self, packed: bool) -> None:
        """Makes the elements wrong, so that an earlier contender's result cannot pass."""
        if packed:
            self.buffer[self.positions // 2] = (self.expected[:, 0] ^ 4) * 0x11
        else:
            self._elements()[self.positions] = self.expected ^ 4

    def fault(self, packed: bool, exact: bool) -> str | None:
        """Unless `exact`, a conversion may give a neighbouring value: peers round differently."""
        if packed:
            actual = self.buffer[self.positions // 2] >> (self.positions % 2 * 4).astype(np.uint8)
            actual = actual.reshape(-1, 1) & 0xF
        else:
            actual = self._elements()[self.positions]
        dtype = self.case.destination_dtype
        slack = int(not exact and dtype not in (self.case.source_dtype, "bool"))
        distance = actual - self.expected + slack
        if dtypes.is_packed(dtype):
            distance &= 0xF
        wrong = np.flatnonzero((distance > 2 * slack).any(axis=1))
        if len(wrong) == 0:
            return None
        first = wrong[0]
        return (
            f"{len(wrong)} of {len(actual)} checked elements are wrong; at {self.positions[first]}"
            f" the bits are {actual[first].tolist()}, not {self.expected[first].tolist()}"
        )


def set_up(case: Case, buffers: Buffers, seed: int) -> Check:
    """Writes the case's source. A four-bit one is also written with a byte to each element."""
    rng = np.random.default_rng(seed)
    count = case.source.buffer_elements
    if case.operation == "fill":
        values = dtypes.convert(np.array([FILL_VALUE]), case.source_dtype)
    else:
        pair = case.source_dtype, case.destination_dtype
        values = dtypes.random_values(*pair, min(count, PERIOD), rng)
    block = values.view(np.uint8)
    if dtypes.is_packed(case.source_dtype):
        repeat_into(buffers.unpacked_source[:count], block)
        nibbles = np.tile(block & 0xF, 2)
        repeat_into(buffers.source[: (count + 1) // 2], nibbles[::2] | nibbles[1::2] << 4)
    else:
        repeat_into(buffers.source[: count * values.itemsize], block)

    indices = _checked_indices(case.source.elements, rng)
    read = values[case.source.positions(indices) % len(values)]
    expected = dtypes.convert(read, case.destination_dtype)
    buffers.back_destination(case.destination.buffer_elements * expected.itemsize)
    positions = case.destination.positions(indices)
    return Check(case, buffers.destination, positions, dtypes.codes(expected))
