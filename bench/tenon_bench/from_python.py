"""What bench/python runs: each statement is timed as it is written, in turns with PyTorch's."""

import random
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import tenon

from . import files, report, shapes
from .cases import Case
from .results import PEER_TARGET, PYTORCH, TENON, Cost, Results
from .rig import Rig
from .timing import Entry
from .views import dense

SIDE = 8192
# Tenon's statement and PyTorch's. These touch no element.
SMALL = [
    ("tenon.empty((4, 4)).shape", "torch.empty((4, 4)).shape"),
    ("a.shape", "a.shape"),
    ("a.view(16)", "a.view(16)"),
    ("a[1:3, 2]", "a[1:3, 2]"),
    ("a[1, 2].item()", "a[1, 2].item()"),
    ("a.to('cpu')", "a.to('cpu')"),
    ("tenon.from_dlpack(array)", "torch.from_dlpack(array)"),
    ("np.from_dlpack(a)", "np.from_dlpack(a)"),
]
# These are also timed on large tensors. `row` is a vector, `at` has an index for each row, and
# `weight` has a row for each of at most 256 outputs.
ANY_SIZE = [
    ("a.to('f16')", "a.to(torch.float16)"),
    ("tenon.copy(a, b) or b", "b.copy_(a)"),
    ("a.transpose(0, 1).contiguous()", "a.transpose(0, 1).contiguous()"),
    ("tenon.cat([a, b], 1)", "torch.cat([a, b], 1)"),
    ("a + b", "a + b"),
    ("a * 2", "a * 2"),
    ("tenon.gelu(a)", "F.gelu(a)"),
    ("tenon.fuse(gate, a, b)", "F.silu(a) * b"),
    ("tenon.sum(a)", "torch.sum(a)"),
    ("tenon.argmax(a, 1)", "torch.argmax(a, 1)"),
    ("tenon.cumsum(a, 1)", "torch.cumsum(a, 1)"),
    ("tenon.topk(a, 2)[0]", "torch.topk(a, 2)[0]"),
    ("tenon.randn(a.shape).shape", "torch.randn(a.shape).shape"),
    ("tenon.index_select(a, 0, at)", "torch.index_select(a, 0, at)"),
    ("tenon.softmax(a)", "torch.softmax(a, -1)"),
    ("tenon.layer_norm(a, row.shape, row)", "F.layer_norm(a, row.shape, row)"),
    ("tenon.linear(a, weight)", "F.linear(a, weight)"),
]
# Copies of SIDE x SIDE f32: the name, whether the source is transposed, and the result's dtype.
LARGE = [
    ("copy", False, "f32", torch.float32),
    ("convert to bf16", False, "bf16", torch.bfloat16),
    ("convert to f8_e4m3", False, "f8_e4m3", torch.float8_e4m3fn),
    ("transpose", True, "f32", torch.float32),
]


MODULES = {"np": np, "tenon": tenon, "torch": torch, "F": torch.nn.functional}


def _entry(contender: str, statement: str, **names: Any) -> Entry:
    return Entry(contender, timeit.Timer(statement, globals=MODULES | names).timeit)


def _statements(rig: Rig, pairs: list[tuple[str, str]], rows: int, columns: int) -> Iterator[Cost]:
    theirs = {
        "a": torch.randn(rows, columns),
        "b": torch.randn(rows, columns),
        "row": torch.randn(columns),
        "at": torch.randperm(rows),
        "weight": torch.randn(min(rows, 256), columns),
    }
    ours: dict[str, Any] = {name: tenon.from_dlpack(each).clone() for name, each in theirs.items()}
    ours["gate"] = lambda a, b: tenon.silu(a) * b
    array = np.ones((4, 4), np.float32)
    for statement, peer_statement in pairs:
        actual, expected = (
            np.asarray(eval(text, MODULES | names | {"array": array})).astype(float)
            for text, names in ((statement, ours), (peer_statement, theirs))
        )
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)
        entry = _entry(TENON, statement, array=array, **ours)
        peer = _entry(PYTORCH, peer_statement, array=array, **theirs)
        rig.timer.race([entry, peer])
        name = f"{statement}, {rows}x{columns}"
        yield Cost(name, "s", entry.median, PYTORCH, peer.median, 1 if rows == 4 else PEER_TARGET)


def _checkpoints(rig: Rig, kind: str) -> Iterator[Cost]:
    tensors = files.make_tensors(kind, files.COUNTS[kind], "bf16", rig.seed)
    with tempfile.TemporaryDirectory() as folder:
        file, output = Path(folder, "in.safetensors"), Path(folder, "out.safetensors")
        files.write(tensors, file)
        weights = tenon.load(file)
        tenon.save(output, weights)
        files.verify(f"{kind} checkpoint", files.read(output), tensors, "bf16")

        def load() -> object:
            tenon.release_cached()  # A program loads its weights once.
            return tenon.load(file)

        jobs: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
            "load": (load, partial(files.read, file)),
            "save": (
                partial(tenon.save, output, weights),
                partial(files.synced, partial(files.write, tensors, output), output),
            ),
        }
        for job, calls in jobs.items():
            entries = [
                Entry(who, files.timer(call, output))
                for who, call in zip((TENON, files.WITH_NUMPY), calls, strict=True)
            ]
            best = files.race(entries, partial(files.touch_memory, 2 * file.stat().st_size))
            name = f"tenon.{job}, {len(tensors)} tensors"
            peer = files.WITH_NUMPY
            yield Cost(name, "s", best[TENON], peer, best[peer], PEER_TARGET)


def _large_copies(rig: Rig) -> Iterator[Cost]:
    block = dense(SIDE, SIDE)
    matrix = torch.from_numpy(rig.buffers.source).view(torch.float32)[: SIDE**2].view(SIDE, SIDE)
    matrix.normal_()
    for name, transposed, dtype, torch_dtype in LARGE:
        source = matrix.T if transposed else matrix
        room = torch.from_numpy(rig.buffers.destination).view(torch_dtype)
        destination = room[: SIDE**2].view(SIDE, SIDE)
        a, b = tenon.from_dlpack(source), tenon.from_dlpack(destination)
        tenon.copy(a, b)
        expected = source[::97].contiguous().to(torch_dtype)
        torch.testing.assert_close(destination[::97].float(), expected.float(), rtol=0, atol=0)

        view = block.permute(1, 0) if transposed else block
        case = Case(name, "256M", "copy", "f32", dtype, view, block)
        entry = _entry(TENON, "tenon.copy(a, b)", a=a, b=b)
        native = Entry("Tenon from C++", rig.driver("tenon").prepare(case).time)
        peer = _entry(PYTORCH, "b.copy_(a)", a=source, b=destination)
        rig.timer.race([entry, native, peer])
        yield Cost(name, "s", entry.median, native.contender, native.median, min_ratio=0.95)
        yield Cost(name, "s", entry.median, PYTORCH, peer.median)


def main() -> None:
    rig = Rig("cpu", random.randrange(10**6), with_peers=True, rounds=9, sample_seconds=0.005)
    torch.manual_seed(rig.seed)
    torch.set_num_threads(rig.threads)
    with torch.inference_mode():
        rows, columns = shapes.odd_matrix(16 << 20, random.Random(rig.seed)).shape
        costs = [
            *_statements(rig, SMALL + ANY_SIZE, 4, 4),
            *_statements(rig, ANY_SIZE, rows, columns),
            *_large_copies(rig),
        ]
    rig.timer.rounds = 3
    costs += [cost for kind in files.COUNTS for cost in _checkpoints(rig, kind)]
    print(report.markdown(Results(rig.describe(), costs=costs)))


if __name__ == "__main__":
    main()
