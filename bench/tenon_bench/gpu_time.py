"""gpu_time DEVICE KIND SIZE SEED NAME...: times cases beside PyTorch, as a step of gpu-check.

It prints a row for each, and ends at the first that fails.
"""

import faulthandler
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from . import data, files, gpu_builds, gpu_cases, gpu_llama, gpu_verdicts
from .bandwidth import WrongResultError
from .cases import SIZES, Case
from .drivers import DeclinedError, Driver, NativeTask
from .dtypes import is_packed
from .gpu_verdicts import Measured, Samples
from .llama_shapes import LLAMA_1B
from .op_cases import OpCase
from .op_race import Operands
from .results import LIMIT, PYTORCH, TENON
from .timing import Entry, Timer
from .views import dense

ON_DEVICE = "device>device"
LIBTORCH_ON_DEVICE = 2  # Its driver's variant. Tenon's has only one.
# A case that takes longer has hung. The first one of a kind also waits for a compiler.
MAX_CASE_SECONDS = 150


def plain(route: str, count: int) -> Case:
    return Case(route, "", route, "u8", "u8", dense(count), dense(count))


def peer_device(device: str, kind: str) -> torch.device:
    """PyTorch reaches a card only through CUDA or ROCm, both of which it calls cuda."""
    if kind != "gpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    backend, index = device.split(":")
    return torch.device("cuda", int(index) if backend in ("cuda", "hip") else 0)


class Bench:
    def __init__(self, device: str, peer: torch.device, size: str, seed: int) -> None:
        self._device = device
        self._peer = peer
        self._size = size
        self._seed = seed
        self._buffers = data.Buffers()
        self._timer = Timer(rounds=7, sample_seconds=0.005)
        self._threads = len(os.sched_getaffinity(0))
        file = gpu_builds.BUNDLE / "lib/libbench_tenon.so"
        self._tenon = Driver(file, self._buffers, device, self._threads)

    @cached_property
    def _drivers(self) -> dict[str, Driver]:
        file = gpu_builds.libtorch_driver()
        return {
            TENON: self._tenon,
            PYTORCH: Driver(file, self._buffers, str(self._peer), self._threads),
        }

    def _checked(
        self, name: str, attempt: Callable[[str], tuple[NativeTask, str | None]]
    ) -> Iterator[Entry]:
        """`attempt` gives a contender's task, and what is wrong with its result."""
        for contender in self._drivers:
            try:
                task, fault = attempt(contender)
            except DeclinedError as error:
                fault = str(error)
            if fault is None:
                yield Entry(contender, task.time)
            elif contender == TENON:
                raise WrongResultError(f"{name}: {fault}")
            else:
                print(f"{name}: {contender} is left out: {fault}", file=sys.stderr)

    def _race(self, entries: list[Entry], limit: Case | None) -> Samples:
        if limit:
            entries = [*entries, Entry(LIMIT, self._tenon.prepare(limit).time)]
        return {who: entry.samples for who, entry in self._timer.race(entries).items()}

    def _race_copy(self, case: Case, limit: Case | None) -> Samples:
        check = data.set_up(case, self._buffers, self._seed)
        packed = is_packed(case.destination_dtype)

        def attempt(contender: str) -> tuple[NativeTask, str | None]:
            task = self._drivers[contender].prepare(case, LIBTORCH_ON_DEVICE)
            check.spoil(packed)
            task.deliver()
            return task, check.fault(packed, exact=contender == TENON)

        return self._race(list(self._checked(case.name, attempt)), limit)

    def _race_op(self, case: OpCase, limit: Case | None) -> Samples:
        operands = Operands(case, self._buffers, self._seed)

        def attempt(contender: str) -> tuple[NativeTask, str | None]:
            task = self._drivers[contender].prepare_op(case, operands.inputs, LIBTORCH_ON_DEVICE)
            operands.spoil()
            task.deliver()
            return task, None if operands.is_right() else "the result is wrong"

        return self._race(list(self._checked(case.recipe.name, attempt)), limit)

    def _plain_seconds(self, route: str, moved_bytes: float) -> list[float]:
        """What so many bytes take at the rate of a plain copy."""
        count = SIZES[self._size]
        per_call = 2 * count if route == ON_DEVICE else count
        return [
            each * moved_bytes / per_call for each in self._race([], plain(route, count))[LIMIT]
        ]

    def _small_call(self, name: str) -> Measured:
        tiny = dense(4, 4)
        if name == gpu_cases.SMALL_COPY:
            samples = self._race_copy(Case(name, "", ON_DEVICE, "f32", "f16", tiny, tiny), None)
        else:
            add = gpu_cases.OPS["elementwise/add/bf16"]
            samples = self._race_op(OpCase(add, "", tiny, [tiny, tiny]), None)
        return Measured(tiny.shape, "calls/ms", 1e-3, gpu_verdicts.TWICE, samples)

    def _transfer(self, route: str) -> Measured:
        count = SIZES[self._size]
        samples = self._race_copy(
            plain(route, count), plain(route.replace("pageable", "pinned"), count)
        )
        target = gpu_verdicts.TWICE if "pageable" in route else gpu_verdicts.BANDWIDTH
        return Measured([count], "GB/s", count / 1e9, target, samples)

    def _copy(self, name: str) -> Measured:
        case = replace(gpu_cases.COPIES[name].at(self._size, self._seed), operation=ON_DEVICE)
        samples = self._race_copy(case, plain(ON_DEVICE, case.moved_bytes // 2))
        return Measured(
            case.source.shape, "GB/s", case.moved_bytes / 1e9, gpu_verdicts.BANDWIDTH, samples
        )

    def _op(self, name: str) -> Measured:
        recipe = gpu_cases.OPS[name]
        case = recipe.at(min(self._size, recipe.largest, key=SIZES.__getitem__), self._seed)
        shape = (case.inputs[0] if case.inputs else case.result).shape
        moved = case.read_bytes + case.written_bytes
        # A product of a few rows is bound by the memory.
        if case.multiply_adds > 4 * moved:
            samples = self._race_op(case, None)
            return Measured(
                shape, "GFLOP/s", case.multiply_adds / 5e8, gpu_verdicts.NO_SLOWER, samples
            )
        samples = self._race_op(case, plain(ON_DEVICE, moved // 2))
        return Measured(shape, "GB/s", moved / 1e9, gpu_verdicts.BANDWIDTH, samples)

    def _loading(self, folder: Path) -> Measured:
        """From the page cache, into memory that no cache holds."""
        tenon = gpu_builds.python_package()
        count = max(files.COUNTS["large"] * SIZES[self._size] // SIZES["256M"], 1)
        stored = files.make_tensors("large", count, "bf16", self._seed)
        file = folder / "model.safetensors"
        files.write(stored, file)
        found = {
            name: np.asarray(each) for name, each in tenon.load(file, device=self._device).items()
        }
        files.verify(TENON, found, stored, "bf16")

        def load_in_tenon() -> object:
            weights = tenon.load(file, device=self._device)
            tenon.device(self._device).synchronize()
            return weights

        def load_in_pytorch() -> object:
            # Its loader maps the file, so only a copy reads it.
            return [each.to(self._peer, copy=True) for each in load_file(file).values()]

        def entry(contender: str, load: Callable[[], object]) -> Entry:
            def once() -> float:
                tenon.release_cached()
                torch.cuda.empty_cache()
                start = time.perf_counter()
                _kept = load()
                return time.perf_counter() - start

            return Entry(contender, lambda calls: sum(once() for _ in range(calls)))

        size = file.stat().st_size
        samples = self._race([entry(TENON, load_in_tenon), entry(PYTORCH, load_in_pytorch)], None)
        limit = self._plain_seconds("pinned>device", size)
        return Measured([size], "GB/s", size / 1e9, gpu_verdicts.LOADING, {**samples, LIMIT: limit})

    def _decoding(self, recipe: str, folder: Path) -> Measured:
        """A token reads each weight once, and the embeddings are the output's weights too."""
        config, tokens = (LLAMA_1B, 128) if self._size == "256M" else (gpu_llama.SMALL, 8)
        file = folder / "model.gguf"
        gpu_llama.write_model(file, config, recipe, self._seed)
        gpu_llama.check_tokens(file, self._device, 3, 4)
        samples = {
            TENON: gpu_llama.time_example(file, self._device, tokens, self._timer.rounds),
            PYTORCH: gpu_llama.time_pytorch(config, self._peer, tokens, self._timer.rounds),
            LIMIT: self._plain_seconds(ON_DEVICE, file.stat().st_size),
        }
        shape = [int(config["num_hidden_layers"]), int(config["hidden_size"])]
        return Measured(shape, "tokens/s", 1, gpu_verdicts.DECODING, samples)

    def measure(self, name: str) -> Measured:
        if name in gpu_cases.COPIES:
            return self._copy(name)
        if name in gpu_cases.OPS:
            return self._op(name)
        if name in gpu_cases.TRANSFERS:
            return self._transfer(gpu_cases.TRANSFERS[name])
        if name in (gpu_cases.SMALL_COPY, gpu_cases.SMALL_OP):
            return self._small_call(name)
        with tempfile.TemporaryDirectory() as folder:
            if name == gpu_cases.LOADING:
                return self._loading(Path(folder))
            return self._decoding(gpu_cases.DECODING[name], Path(folder))


def main() -> None:
    device, kind, size, seed, *names = sys.argv[1:]
    faulthandler.enable()
    peer = peer_device(device, kind)
    if peer.type == "cuda":
        torch.cuda.set_device(peer)
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    print(f"{device} beside PyTorch {torch.__version__} on {peer}")
    bench = Bench(device, peer, size, int(seed))
    for name in names:
        faulthandler.dump_traceback_later(MAX_CASE_SECONDS, exit=True)
        print(bench.measure(name).row(name))


if __name__ == "__main__":
    main()
