"""Tenon beside PyTorch on the same GPU. scripts/gpu-check runs this."""

import argparse
import os
import random
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import torch
from torch.utils import cpp_extension

from . import data, op_cases
from .cases import SIZES, Case, recipes
from .drivers import DeclinedError, Driver, NativeTask
from .dtypes import is_packed
from .op_cases import OpCase
from .op_race import Operands
from .results import LIMIT, PEER_TARGET, PYTORCH, TENON, Bandwidth
from .timing import Entry, Timer
from .views import dense

FAMILIES = ("convert", "transpose", "permute", "image", "channels", "heads", "thin", "fused")
TRANSFERS = ("pageable>device", "device>pageable", "pinned>device", "device>pinned")
ON_DEVICE = "device>device"
LIBTORCH_ON_DEVICE = 2  # Its driver's variant. Tenon's has only one.
SOURCES = Path(__file__).resolve().parents[1] / "drivers"
TABLE_HEAD = "| Case, GB/s or GFLOP/s | Tenon | PyTorch | Limit | Rule |\n|---|--:|--:|--:|---|"


def build_libtorch_driver(file: Path) -> None:
    """Against this Python's PyTorch, and so on the machine that has it."""
    command = ["c++", "-std=c++20", "-O2", "-shared", "-fPIC", "-o", str(file)]
    command += [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
    command += [f"-I{folder}" for folder in cpp_extension.include_paths()]
    command += [str(SOURCES / name) for name in ("libtorch.cpp", "exports.cpp")]
    command += [f"-L{folder}" for folder in cpp_extension.library_paths()]
    subprocess.run([*command, "-ltorch_cpu", "-lc10"], check=True)


def plain(route: str, count: int) -> Case:
    name = f"transfer/{route.replace('>', '-to-')}"
    return Case(name, "", route, "u8", "u8", dense(count), dense(count))


class Bench:
    def __init__(self, device: str, folder: Path, size: str, seed: int) -> None:
        self._buffers = data.Buffers()
        self._size = size
        self._seed = seed
        self._timer = Timer(rounds=7, sample_seconds=0.005)
        self._drivers = {
            name: Driver(folder / file, self._buffers, device, len(os.sched_getaffinity(0)))
            for name, file in ((TENON, "libbench_tenon.so"), (PYTORCH, "libbench_libtorch.so"))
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
                sys.exit(f"{name}: {fault}")
            else:
                print(f"{name}: {contender} is left out: {fault}", file=sys.stderr)

    def _copy_entries(self, case: Case) -> list[Entry]:
        check = data.set_up(case, self._buffers, self._seed)
        packed = is_packed(case.destination_dtype)

        def attempt(contender: str) -> tuple[NativeTask, str | None]:
            task = self._drivers[contender].prepare(case, LIBTORCH_ON_DEVICE)
            check.spoil(packed)
            task.deliver()
            return task, check.fault(packed, exact=contender == TENON)

        return list(self._checked(case.name, attempt))

    def _op_entries(self, case: OpCase) -> list[Entry]:
        operands = Operands(case, self._buffers, self._seed)

        def attempt(contender: str) -> tuple[NativeTask, str | None]:
            task = self._drivers[contender].prepare_op(case, operands.inputs, LIBTORCH_ON_DEVICE)
            operands.spoil()
            task.deliver()
            return task, None if operands.is_right() else "the result is wrong"

        return list(self._checked(case.recipe.name, attempt))

    def _report_rate(self, name: str, work: int, entries: list[Entry], limit: Case | None) -> None:
        if limit:
            entries = [*entries, Entry(LIMIT, self._drivers[TENON].prepare(limit).time)]
        samples = {each: entry.samples for each, entry in self._timer.race(entries).items()}
        result = Bandwidth(name, self._size, [], [], [], work, samples, "", {})
        rates = (result.rate(each) for each in (TENON, PYTORCH, LIMIT))
        cells = " | ".join("-" if rate is None else f"{rate:.1f}" for rate in rates)
        verdict = "-" if not limit else "pass" if result.margin >= 1 else "MISS"
        print(f"| {name} | {cells} | {verdict} |", flush=True)

    def _report_call(self, title: str, entries: list[Entry]) -> None:
        best = self._timer.race(entries)
        times = ", ".join(f"{name} {entry.median * 1e6:.2f} us" for name, entry in best.items())
        passes = PYTORCH in best and best[PYTORCH].median >= PEER_TARGET * best[TENON].median
        print(f"{title}, back to back: {times}: {'pass' if passes else 'MISS'}\n", flush=True)

    def report_copies(self) -> None:
        small = Case("call", "4x4", ON_DEVICE, "f32", "f16", dense(4, 4), dense(4, 4))
        self._report_call("A converting copy of 4x4", self._copy_entries(small))
        print(TABLE_HEAD)
        count = SIZES[self._size]
        for route in TRANSFERS:
            case, limit = plain(route, count), plain(route.replace("pageable", "pinned"), count)
            self._report_rate(case.name, count, self._copy_entries(case), limit)
        for recipe in recipes(all_pairs=False):
            if recipe.name.startswith(FAMILIES) and not recipe.fresh:
                case = replace(recipe.at(self._size, self._seed), operation=ON_DEVICE)
                limit = plain(ON_DEVICE, case.moved_bytes // 2)
                self._report_rate(case.name, case.moved_bytes, self._copy_entries(case), limit)

    def report_ops(self) -> None:
        add = next(each for each in op_cases.recipes() if each.name == "elementwise/add/f32")
        small = OpCase(add, "4x4", dense(4, 4), [dense(4, 4)] * 2)
        self._report_call("An addition of 4x4", self._op_entries(small))
        print(TABLE_HEAD)
        for recipe in op_cases.recipes():
            if recipe.dtype == "bf16":
                case = recipe.at(min(self._size, recipe.largest, key=SIZES.__getitem__), self._seed)
                work = case.read_bytes + case.written_bytes
                limit = plain(ON_DEVICE, work // 2) if case.multiply_adds <= work else None
                work = 2 * case.multiply_adds if limit is None else work
                self._report_rate(recipe.name, work, self._op_entries(case), limit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("build", "copies", "ops"), help="build: PyTorch's driver")
    parser.add_argument("folder", type=Path, help="of libbench_tenon.so; PyTorch's driver joins it")
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--size", choices=SIZES, default="256M")
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 20))
    options = parser.parse_args()
    folder = options.folder.resolve()
    if options.step == "build":
        build_libtorch_driver(folder / "libbench_libtorch.so")
        return

    print(f"{options.device}, {options.size}, PyTorch {torch.__version__}, seed {options.seed}\n")
    bench = Bench(options.device, folder, options.size, options.seed)
    if options.step == "copies":
        bench.report_copies()
    else:
        bench.report_ops()


if __name__ == "__main__":
    main()
