"""Checkpoints that are in the page cache, beside the safetensors package and NumPy."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from . import files
from .cases import Case
from .dtypes import NUMPY
from .files import COUNTS, POOL_BYTES, WITH_NUMPY, WITH_TORCH, Tensors
from .results import LIMIT, PEER_TARGET, TENON, Cost
from .rig import BUILD, Rig, output_of
from .timing import Entry
from .views import dense

MEMORY_BOUND = 256 << 20
# Ten times the size may take this much more than ten times the time.
LINEAR_SLACK = 1.3
# 1 GiB is far beyond any cache.
RACE_COUNTS = COUNTS | {"large": COUNTS["large"] // 2}
# Linux starts to report free memory to a host after 2 s.
PAUSE_SECONDS = 8

# Its imports are not timed, and come before the pause.
TORCH_FIRST_LOAD = f"""
import sys, time, torch, safetensors.torch
time.sleep({PAUSE_SECONDS})
start = time.perf_counter()
mapped = safetensors.torch.load_file(sys.argv[1])
weights = {{name: each.to(torch.float32) for name, each in mapped.items()}}
print(time.perf_counter() - start)
"""


def _peers(case: Case, file: Path, output: Path) -> dict[str, Callable[[], Tensors | None]]:
    """Each returns what it has loaded, or None once it has written `output`."""
    import torch  # It takes a second, which other runs need not wait for.
    from safetensors.torch import load_file, save_file

    dtype = case.destination_dtype
    torch_dtype = {"f32": torch.float32, "bf16": torch.bfloat16}[dtype]

    # PyTorch's loader maps the file, so only a copy reads it.
    def torch_load() -> dict[str, Any]:
        return {name: each.to(torch_dtype, copy=True) for name, each in load_file(file).items()}

    def numpy_load() -> Tensors:
        return {
            name: each.astype(NUMPY[dtype], copy=False) for name, each in files.read(file).items()
        }

    numpy_peer = "NumPy" if file.suffix == ".npz" else WITH_NUMPY
    peers: dict[str, Callable[[], Tensors | None]]
    if case.operation == "map":
        peers = {WITH_TORCH: partial(load_file, file)}
    elif case.operation == "load":
        peers = {numpy_peer: numpy_load, WITH_TORCH: torch_load}
    elif case.operation == "convert":
        peers = {WITH_TORCH: partial(files.synced, lambda: save_file(torch_load(), output), output)}
    else:
        peers = {
            numpy_peer: partial(
                files.synced, partial(files.write, files.read(file), output), output
            )
        }
        if numpy_peer == WITH_NUMPY:
            peers[WITH_TORCH] = partial(
                files.synced, partial(save_file, torch_load(), output), output
            )
    return peers if numpy_peer == WITH_NUMPY else {numpy_peer: peers[numpy_peer]}


def _case(name: str, operation: str, stored: str, wanted: str) -> Case:
    elements = dense(POOL_BYTES // np.dtype(NUMPY[stored]).itemsize)
    return Case(name, "", operation, stored, wanted, elements, elements)


def _limits(case: Case, file: Path, rig: Rig) -> list[Entry]:
    if case.operation == "map":
        return []
    operation, variants = ("read", 1) if case.operation == "load" else ("write", 2)
    plain = _case(case.name, operation, case.source_dtype, case.destination_dtype)
    rig.buffers.source[:POOL_BYTES] = np.frombuffer(np.random.default_rng().bytes(POOL_BYTES), "u1")
    prepare = rig.driver("checkpoint").prepare
    return [Entry(LIMIT, prepare(plain, each, file).time, str(each)) for each in range(variants)]


def _race(job: tuple[str, str, str, str], kind: str, name: str, rig: Rig) -> Iterator[Cost]:
    operation, stored, wanted, suffix = job
    case = _case(name, operation, stored, wanted)
    tensors = files.make_tensors(kind, RACE_COUNTS[kind], stored, rig.seed)
    with tempfile.TemporaryDirectory() as folder:
        file, output = Path(folder, "in" + suffix), Path(folder, "out" + suffix)
        files.write(tensors, file)
        task = rig.driver("checkpoint").prepare(case, path=file)
        task.deliver()
        files.verify(f"{name} on {TENON}", files.read(output), tensors, wanted)
        entries = [Entry(TENON, task.time), *_limits(case, file, rig)]
        peers = _peers(case, file, output) if rig.with_peers else {}
        for peer, call in peers.items():
            output.unlink(missing_ok=True)
            files.verify(f"{name} on {peer}", call() or files.read(output), tensors, wanted)
            entries.append(Entry(peer, files.timer(call, output)))
        growth = np.dtype(NUMPY[wanted]).itemsize / np.dtype(NUMPY[stored]).itemsize
        needed = 0 if operation == "map" else round(file.stat().st_size * (1 + growth))

        def before() -> None:
            files.touch_memory(needed)
            rig.timer.settle()

        best = files.race(entries, before)
    fastest = min(peers, key=best.__getitem__, default="")
    yield Cost(
        name, "s", best[TENON], fastest, best.get(fastest), PEER_TARGET, limit=best.get(LIMIT)
    )


def _first_load(name: str, rig: Rig) -> Iterator[Cost]:
    """1 GiB of bf16 as f32 in a new process, after a pause in which a VM may return its memory."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "in.safetensors")
        files.write(files.make_tensors("large", RACE_COUNTS["large"], "bf16", rig.seed), file)
        os.sync()

        def ours(_calls: int) -> float:
            time.sleep(PAUSE_SECONDS)
            return float(output_of(BUILD / "bench" / "footprint_first_load", file))

        def theirs(_calls: int) -> float:
            return float(output_of(sys.executable, "-s", "-c", TORCH_FIRST_LOAD, file))

        # The peer goes first, so any memory that earlier cases left at hand is in its favour.
        best = files.race([Entry(WITH_TORCH, theirs), Entry(TENON, ours)], rig.timer.settle)
    yield Cost(name, "s", best[TENON], WITH_TORCH, best[WITH_TORCH], 1)


def _run_alone(*paths: Path) -> tuple[float, int]:
    """The median seconds of a whole process, and its memory beyond the result."""
    peaks = []

    def before() -> None:
        for output in paths[1:]:
            output.unlink(missing_ok=True)
        os.sync()
        files.touch_memory(paths[0].stat().st_size)

    def run(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            peaks.append(int(output_of(BUILD / "bench" / "footprint_checkpoint", *paths)))
        return time.perf_counter() - start

    return files.race([Entry(TENON, run)], before)[TENON], max(peaks)


def _scale(kind: str, count: int, name: str, rig: Rig) -> Iterator[Cost]:
    """Compares `count` tensors with a tenth as many."""
    runs: dict[str, list[tuple[float, int]]] = {"load": [], "convert": []}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "in.safetensors")
        for tensors in (count // 10, count):
            files.write(files.make_tensors(kind, tensors, "bf16", rig.seed), file)
            runs["load"].append(_run_alone(file))
            runs["convert"].append(_run_alone(file, Path(folder, "out.safetensors")))
    tenth = "ten times a tenth"
    for job, ((few_seconds, few_bytes), (seconds, peak)) in runs.items():
        yield Cost(
            f"{name}/{job}", "s", seconds, tenth, 10 * few_seconds, round(1 / LINEAR_SLACK, 2)
        )
        yield Cost(f"{name}/{job}", "B", peak, tenth, 10 * few_bytes, most=MEMORY_BOUND)


JOBS = {
    "load": ("load", "bf16", "bf16", ".safetensors"),
    "load-as-f32": ("load", "bf16", "f32", ".safetensors"),
    "map": ("map", "bf16", "bf16", ".safetensors"),
    "save": ("save", "bf16", "bf16", ".safetensors"),
    "convert-to-bf16": ("convert", "f32", "bf16", ".safetensors"),
    "load-npz": ("load", "f32", "f32", ".npz"),
    "save-npz": ("save", "f32", "f32", ".npz"),
}

MEASURES: dict[str, Callable[[str, Rig], Iterator[Cost]]] = {
    **{
        f"checkpoint/{name}/{kind}": partial(_race, job, kind)
        for name, job in JOBS.items()
        for kind in COUNTS
    },
    "checkpoint/first-load": _first_load,
    "checkpoint/scale/large": partial(_scale, "large", COUNTS["large"]),
    "checkpoint/scale/small": partial(_scale, "small", 10 * COUNTS["small"]),
}
