"""Checks and times one op on every contender."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from . import bandwidth, data
from .cases import Case
from .drivers import DeclinedError, NativeTask
from .dtypes import NUMPY as DTYPES
from .dtypes import Array
from .numpy_peer import NumpyTask, array_of
from .op_cases import OpCase
from .results import LIMIT, NUMPY, ONEDNN, TENON, Bandwidth
from .rig import Rig
from .timing import Entry
from .views import dense

# Of the result's largest magnitude. They catch a wrong op; the conformance suite bounds the errors.
TOLERANCES = {"f32": 1e-4, "bf16": 2e-2, "f16": 4e-3, "i64": 0}
# The mean and the standard deviation.
MOMENTS = {"uniform": (0.5, 12**-0.5), "normal": (0.0, 1.0)}
CHECKED_ROWS = 16
ARITHMETIC = "arithmetic"


class Operands:
    """The inputs, one after the other in the source buffer, and the right result."""

    def __init__(self, case: OpCase, buffers: data.Buffers, seed: int) -> None:
        self._case = case
        rng = np.random.default_rng(seed)
        self.inputs: list[Array] = []
        free = buffers.source
        for view, dtype in zip(case.inputs, case.input_dtypes, strict=True):
            count = view.buffer_elements
            if dtype != "i64":
                values = rng.standard_normal(min(count, data.PERIOD)).astype(DTYPES[dtype])
            elif case.recipe.indices == 0:
                values = rng.permutation(count)
            else:
                values = rng.integers(0, view.shape[1], min(count, data.PERIOD))
            data.repeat_into(free[: count * values.itemsize], values.view(np.uint8))
            self.inputs.append(array_of(free, view, dtype))
            free = free[-(-count * values.itemsize // 64) * 64 :]
        buffers.back_destination(case.written_bytes)
        self.result = array_of(buffers.destination, case.result, case.result_dtype)
        self._rows, self._expected = self._reference(rng)

    def _reference(self, rng: np.random.Generator) -> tuple[Array | tuple[()], Array]:
        recipe, shape = self._case.recipe, self._case.result.shape
        if not self.inputs:
            rows = rng.integers(0, shape[0], 4096)
            return rows, rows
        sample = rng.integers(0, shape[0], CHECKED_ROWS) if recipe.by_rows else ()
        parts = [each[sample] if i < recipe.by_rows else each for i, each in enumerate(self.inputs)]
        if recipe.indices is None:
            parts = [each.astype(np.float64) for each in parts]
        expected = np.asarray(recipe.formula(*parts))
        if recipe.indices == 0:
            sample = rng.integers(0, shape[0], CHECKED_ROWS)
            expected = expected[sample]
        return sample, expected.astype(np.float64)

    def spoil(self) -> None:
        self.result[self._rows] = -1 if self._case.result_dtype == "i64" else np.nan

    def is_right(self) -> bool:
        actual = self.result[self._rows].astype(np.float64)
        if moments := MOMENTS.get(self._case.recipe.operation):
            return bool(np.allclose((actual.mean(), actual.std()), moments, atol=0.2))
        scale = np.abs(self._expected).max()
        if self._case.recipe.operation == "sum":  # The terms may cancel.
            scale = max(scale, math.sqrt(self.inputs[0].size))
        tolerance = TOLERANCES[self._case.result_dtype] * scale
        return bool(np.abs(actual - self._expected).max() <= tolerance)

    def numpy_call(self) -> Callable[[], Array]:
        recipe = self._case.recipe
        if not self.inputs:
            return partial(recipe.formula, self.result.size, self.result.dtype)
        into = [self.result] if recipe.operation.endswith("_into") else []
        return partial(recipe.formula, *self.inputs, *into)


def checked_entry(
    rig: Rig, contender: str, case: OpCase, operands: Operands, variant: int = 0
) -> tuple[Entry, float]:
    """Also returns the seconds of the call that was checked."""
    task: NativeTask | NumpyTask
    if contender == ONEDNN or (contender == NUMPY and not case.recipe.in_numpy):
        raise DeclinedError("it has no fast call for this")
    if contender == NUMPY:
        task = NumpyTask(operands.numpy_call(), operands.result)
    else:
        task = rig.driver(bandwidth.DRIVERS[contender]).prepare_op(case, operands.inputs, variant)
    operands.spoil()
    rig.timer.settle()
    seconds = task.deliver()
    if not operands.is_right():
        raise bandwidth.WrongResultError(f"{case.recipe.name} {case.size} is wrong on {contender}")
    entry = Entry(contender, task.time, rationed=contender != TENON)
    if entry.rationed and seconds > bandwidth.SLOW_CALL:
        entry.record(seconds)
    return entry, seconds


def _limits(rig: Rig, case: OpCase) -> Iterator[Entry]:
    """The memory bounds every op, and arithmetic also bounds a product."""
    if rig.on_host and case.multiply_adds:
        work = dense(case.multiply_adds)
        dtype = case.recipe.dtype
        job = Case("", case.size, "multiply_adds", dtype, dtype, work, work)
        for variant, name in enumerate(("one thread", "all threads")):
            task = rig.driver("limit").prepare(job, variant)
            yield Entry(ARITHMETIC, task.time, f"registers, {name}")
    operation = "copy" if case.inputs else "fill"
    views = dense(max(case.read_bytes, 1)), dense(case.written_bytes)
    yield from bandwidth.limit_entries(rig, Case("", case.size, operation, "u8", "u8", *views))


def measure(rig: Rig, case: OpCase, smaller: Bandwidth | None) -> Bandwidth:
    """`smaller` is the same case at an earlier size, if it was run."""
    operands = Operands(case, rig.buffers, rig.seed)
    work = 2 * case.multiply_adds or case.read_bytes + case.written_bytes
    tenon, _ = checked_entry(rig, TENON, case, operands)
    peers, absent = bandwidth.peer_entries(
        rig, lambda peer: checked_entry(rig, peer, case, operands), work, smaller
    )
    best = rig.timer.race([tenon, *peers, *_limits(rig, case)])
    best[LIMIT] = max(best[LIMIT], best.pop(ARITHMETIC, best[LIMIT]), key=lambda each: each.median)
    first = case.inputs[0] if case.inputs else case.result
    return Bandwidth(
        case.recipe.name,
        case.size,
        [*first.shape, *(case.result.shape[-1:] if case.multiply_adds else ())],
        list(first.strides),
        list(case.result.strides),
        work,
        {contender: entry.samples for contender, entry in best.items()},
        best[LIMIT].variant,
        absent,
    )
