"""`quantize` and `dequantize` beside ggml's, on the same threads, and the errors of both."""

import re
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from . import data, ggml, report
from .bandwidth import WrongResultError
from .cases import Case
from .drivers import NativeTask
from .dtypes import Array
from .results import GGML, LIMIT, TENON, margin_of
from .rig import Rig
from .timing import Entry
from .views import dense

DEPTH = 2048
TIMED_ROWS = 8192
SAMPLE_ROWS = 256


def _samples(seed: int, checkpoint: Path | None) -> dict[str, Array]:
    rng = np.random.default_rng(seed)
    size = SAMPLE_ROWS * DEPTH
    samples = {"normal": 0.02 * rng.normal(size=size), "t(3)": 0.02 * rng.standard_t(3, size)}
    if checkpoint is not None:
        from safetensors.torch import load_file

        matrices = [each for each in load_file(checkpoint).values() if each.ndim == 2]
        pieces = [each.flatten()[:DEPTH].float().numpy() for each in matrices]
        samples["real"] = np.concatenate([each for each in pieces if each.size == DEPTH])
    return {name: each.astype(np.float32).reshape(-1, DEPTH) for name, each in samples.items()}


class Codec:
    def __init__(self, rig: Rig, peer: ggml.Ggml, pool: ThreadPoolExecutor, name: str) -> None:
        self._rig, self._peer, self._pool, self._name = rig, peer, pool, name
        self._number, self._peer_name = ggml.TYPES[name]
        self._row_bytes = peer.call("ggml_row_size", self._number, DEPTH)

    def error_ratio(self, values: Array) -> float:
        """Tenon's root mean square error over ggml's. Both are decoded by ggml."""
        task, blocks = self._prepare_quantize(values)
        task.deliver()
        ours, theirs = (
            np.square(self._peer.dequantize(self._name, each, DEPTH) - values).mean(dtype=float)
            for each in (blocks, self._peer.quantize(self._name, values))
        )
        return float(np.sqrt(ours / theirs))

    def time_quantize(self, sample: Array) -> dict[str, Entry]:
        values = _matrix(self._rig.buffers.source, TIMED_ROWS, 4 * DEPTH).view(np.float32)
        data.repeat_into(values.reshape(-1), sample.reshape(-1))
        task, blocks = self._prepare_quantize(values)

        def by_ggml(rows: slice) -> None:
            place = rows.start * DEPTH, rows.stop - rows.start, DEPTH
            self._peer.call("ggml_quantize_chunk", self._number, values, blocks, *place, 0)

        return self._rig.timer.race([Entry(TENON, task.time), self._on_threads(by_ggml)])

    def time_dequantize(self, sample: Array) -> dict[str, Entry]:
        rig = self._rig
        blocks = _matrix(rig.buffers.source, TIMED_ROWS, self._row_bytes)
        data.repeat_into(blocks.reshape(-1), self._peer.quantize(self._name, sample).reshape(-1))
        values = _matrix(rig.buffers.destination, TIMED_ROWS, 4 * DEPTH).view(np.float32)
        operand = blocks, dense(*blocks.shape), self._name
        task = rig.driver("tenon").prepare_call(
            "dequantize", [operand], dense(*values.shape), "f32"
        )
        task.deliver()
        if not np.array_equal(values, self._peer.dequantize(self._name, blocks, DEPTH)):
            raise WrongResultError(f"dequantize of {self._name} differs from ggml's")

        def by_ggml(rows: slice) -> None:
            function = f"dequantize_row_{self._peer_name}"
            self._peer.call(function, blocks[rows], values[rows], values[rows].size)

        # The limit writes the result and reads nothing, by ordinary or by streaming stores.
        fill = Case("", "", "fill", "f32", "f32", dense(1), dense(values.size))
        limits = [Entry(LIMIT, rig.driver("limit").prepare(fill, each).time) for each in (1, 3)]
        return rig.timer.race([Entry(TENON, task.time), self._on_threads(by_ggml), *limits])

    def _prepare_quantize(self, values: Array) -> tuple[NativeTask, Array]:
        blocks = _matrix(self._rig.buffers.destination, len(values), self._row_bytes)
        operand = values, dense(*values.shape), "f32"
        operation, driver = f"quantize/{self._name}", self._rig.driver("tenon")
        return driver.prepare_call(operation, [operand], dense(*blocks.shape), "u8"), blocks

    def _on_threads(self, work: Callable[[slice], None]) -> Entry:
        """ggml's functions take one thread each, so every thread gets a share of the rows."""
        bounds = [TIMED_ROWS * i // self._rig.threads for i in range(self._rig.threads + 1)]

        def call() -> None:
            list(self._pool.map(work, map(slice, bounds, bounds[1:])))

        return Entry(GGML, timeit.Timer(call).timeit, rationed=True)


def _matrix(buffer: Array, rows: int, row_bytes: int) -> Array:
    return buffer[: rows * row_bytes].reshape(rows, row_bytes)


def _speeds(best: dict[str, Entry]) -> list[str]:
    seconds = best[TENON].median
    speedup = best[GGML].median / seconds
    share = best[LIMIT].median / seconds if LIMIT in best else None
    return [
        *(f"{TIMED_ROWS * DEPTH / best[each].median / 1e6:.0f}" for each in (TENON, GGML)),
        report.number(speedup),
        report.percent(share),
        report.verdict(margin_of(speedup, share or 0) >= 1),
    ]


def table(rig: Rig, peer: ggml.Ggml, pattern: re.Pattern[str], checkpoint: Path | None) -> str:
    samples = _samples(rig.seed, checkpoint)

    def rows(pool: ThreadPoolExecutor) -> Iterator[list[str]]:
        for name in ggml.TYPES:
            codec = Codec(rig, peer, pool, name)
            if re.search(pattern, case := f"quantize/{name}"):
                errors = [f"{codec.error_ratio(each):.3f}" for each in samples.values()]
                yield [case, *_speeds(codec.time_quantize(samples["normal"])), *errors]
            if re.search(pattern, case := f"dequantize/{name}"):
                speeds = _speeds(codec.time_dequantize(samples["normal"]))
                yield [case, *speeds, *[report.ABSENT] * len(samples)]

    header = ["Million values/s", TENON, GGML, "x ggml", "Of limit", "Rule"]
    with ThreadPoolExecutor(rig.threads) as pool:
        return report.table([*header, *(f"Error, {each}" for each in samples)], rows(pool), {0, 5})
