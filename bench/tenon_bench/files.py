"""Checkpoints to time with: making them, checking them, and timing calls that write one."""

import math
import mmap
import os
import timeit
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from .bandwidth import WrongResultError
from .dtypes import NUMPY, Array
from .timing import LONG_CALL, Entry

WITH_TORCH, WITH_NUMPY = "safetensors + PyTorch", "safetensors + NumPy"
COUNTS = {"large": 60, "small": 100_000}
LARGE_BYTES = 2 << 30
SMALL_SHAPE = (16, 32)
POOL_BYTES = 64 << 20
# For a peer's objects, beside its input and its output.
SPARE_BYTES = 512 << 20
TOUCHING_THREADS = 8
# Two samples agree if the longer is within this factor of the shorter.
AGREEMENT = 1.1

Tensors = Mapping[str, Any]


def make_tensors(kind: str, count: int, dtype: str, seed: int) -> dict[str, Array]:
    """Windows of one pool of random values. A large tensor's shape is odd, and from the seed."""
    random = np.random.default_rng(seed)
    width = np.dtype(NUMPY[dtype]).itemsize
    pool = random.standard_normal(POOL_BYTES // width, np.float32).astype(NUMPY[dtype])
    shape: tuple[int, ...] = SMALL_SHAPE
    if kind == "large":
        columns = int(random.integers(1000, 8000))
        shape = (round(LARGE_BYTES / COUNTS[kind] / width / columns), columns)
    size = math.prod(shape)
    starts = random.integers(0, len(pool) - size, count).tolist()
    return {f"w{i:07}": pool[at : at + size].reshape(shape) for i, at in enumerate(starts)}


def read(file: Path) -> Tensors:
    if file.suffix == ".npz":
        with np.load(file) as archive:
            return dict(archive)
    return dict(safetensors.numpy.load_file(file))


def write(tensors: Tensors, file: Path) -> None:
    if file.suffix == ".npz":
        np.savez(file, **tensors)
    else:
        safetensors.numpy.save_file(dict(tensors), file)


def synced(save: Callable[[], None], output: Path) -> None:
    save()
    with output.open("rb") as file:
        os.fsync(file.fileno())  # As Tenon does.


def _as_bytes(tensor: Any) -> Array:
    if isinstance(tensor, np.ndarray):
        return tensor.view(np.uint8)
    import torch

    return np.asarray(tensor.view(torch.uint8).numpy())


def verify(who: str, found: Tensors, stored: Tensors, dtype: str) -> None:
    if found.keys() != stored.keys():
        raise WrongResultError(f"{who}: the names differ")
    for name, values in stored.items():
        if not np.array_equal(
            _as_bytes(found[name]), _as_bytes(values.astype(NUMPY[dtype], copy=False))
        ):
            raise WrongResultError(f"{who}: tensor {name} differs")


def timer(call: Callable[[], object], output: Path) -> Callable[[int], float]:
    """As in drivers/checkpoint.cpp, removing the output and freeing the result are not timed."""

    def once() -> float:
        output.unlink(missing_ok=True)
        os.sync()
        results = []
        return timeit.Timer(lambda: results.append(call())).timeit(1)

    return lambda calls: sum(once() for _ in range(calls))


def touch_memory(size: int) -> None:
    """A virtual machine may hand free memory to its host, and then pay many times over to touch it.

    This takes that memory back, so that no contender pays for its place in the order.
    """
    memory = mmap.mmap(-1, size + SPARE_BYTES, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    parts = np.array_split(np.frombuffer(memory, np.uint8)[:: mmap.PAGESIZE], TOUCHING_THREADS)
    with ThreadPoolExecutor(TOUCHING_THREADS) as pool:
        list(pool.map(partial(np.copyto, src=1), parts))


def race(entries: Sequence[Entry], before: Callable[[], None]) -> dict[str, float]:
    """Each contender's best median of three turns. `before` is called before each.

    The median lies between the first two samples, so the third is not taken if they agree.
    """
    for turn in range(3):
        for entry in entries:
            if turn == 2 and max(entry.samples) < AGREEMENT * min(entry.samples):
                continue
            before()
            seconds, calls = entry.time(1), 1
            if seconds < LONG_CALL:
                calls = math.ceil(LONG_CALL / seconds)
                seconds = entry.time(calls)
            entry.record(seconds, calls)
    slowest_first = sorted(entries, key=lambda entry: -entry.median)
    return {entry.contender: entry.median for entry in slowest_first}
