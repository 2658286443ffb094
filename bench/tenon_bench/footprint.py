"""What Tenon adds to a program: time to start, bytes on disk, time to compile."""

import statistics
import subprocess
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from .results import Cost
from .rig import BUILD, CORE, CPU_PLUGIN, PEERS_PREFIX, ROOT, Rig, cmake_setting
from .timing import Entry


def command_timer(*command: str | Path) -> Callable[[int], float]:
    run = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
    return timeit.Timer(run).timeit


def _start(name: str, rig: Rig) -> Iterator[Cost]:
    libraries = ["tenon", "libtorch"] if rig.with_peers else ["tenon"]
    timers = {each: command_timer(BUILD / "bench" / f"footprint_{each}") for each in libraries}
    best = rig.timer.race([Entry(*each) for each in timers.items()])
    peer = best["libtorch"].median if rig.with_peers else None
    yield Cost(name, "s", best["tenon"].median, "libtorch", peer, min_ratio=25)


def _stripped_bytes(*files: Path) -> int:
    with tempfile.TemporaryDirectory() as folder:
        for file in files:
            subprocess.run(["strip", "-o", Path(folder, file.name), file], check=True)
        return sum(file.stat().st_size for file in Path(folder).iterdir())


def _size(name: str, rig: Rig) -> Iterator[Cost]:
    libtorch = (PEERS_PREFIX / "lib" / file for file in ("libtorch_cpu.so", "libc10.so"))
    peer = _stripped_bytes(*libtorch) if rig.with_peers else None
    yield Cost(name, "B", _stripped_bytes(CORE, CPU_PLUGIN), "libtorch", peer, most=5e6)


def _compile_seconds(library: str, headers: Path, times: int) -> float:
    compiler = cmake_setting("CMAKE_CXX_COMPILER") or "c++"
    source = ROOT / "bench" / "footprint" / f"{library}.cpp"
    with tempfile.TemporaryDirectory() as folder:
        options = "-std=c++20", "-O2", f"-I{headers}", "-c", f"-o{folder}/program.o"
        timer = command_timer(compiler, *options, source)
        return statistics.median(timer(1) for _ in range(times))


def _compile(name: str, rig: Rig) -> Iterator[Cost]:
    peer = _compile_seconds("libtorch", PEERS_PREFIX / "include", 1) if rig.with_peers else None
    yield Cost(
        name, "s", _compile_seconds("tenon", ROOT / "include", 3), "libtorch", peer, most=1.5
    )


MEASURES: dict[str, Callable[[str, Rig], Iterator[Cost]]] = {
    "footprint/start-and-exit": _start,
    "footprint/stripped-size": _size,
    "footprint/compile": _compile,
}
