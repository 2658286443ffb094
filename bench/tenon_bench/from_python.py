"""What bench/python runs: each statement is timed as it is written, in turns with PyTorch's."""

import random
import timeit
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

import tenon

from . import report
from .cases import Case
from .results import PYTORCH, TENON, Cost, Results
from .rig import Rig
from .timing import Entry
from .views import dense

SIDE = 8192
# Tenon's statement and PyTorch's, on 4x4 tensors.
SMALL = [
    ("tenon.empty((4, 4)).shape", "torch.empty((4, 4)).shape"),
    ("a.shape", "a.shape"),
    ("a.view(16)", "a.view(16)"),
    ("a[1:3, 2]", "a[1:3, 2]"),
    ("a[1, 2].item()", "a[1, 2].item()"),
    ("a.to('cpu')", "a.to('cpu')"),
    ("a.to('f16')", "a.to(torch.float16)"),
    ("tenon.copy(a, b) or b", "b.copy_(a)"),
    ("a + b", "a + b"),
    ("a * 2", "a * 2"),
    ("tenon.sum(a)", "torch.sum(a)"),
    ("a @ b", "a @ b"),
    ("tenon.softmax(a)", "torch.softmax(a, -1)"),
    ("tenon.from_dlpack(array)", "torch.from_dlpack(array)"),
    ("np.from_dlpack(a)", "np.from_dlpack(a)"),
]
# Copies of SIDE x SIDE f32: the name, whether the source is transposed, and the result's dtype.
LARGE = [
    ("copy", False, "f32", torch.float32),
    ("convert to bf16", False, "bf16", torch.bfloat16),
    ("convert to f8_e4m3", False, "f8_e4m3", torch.float8_e4m3fn),
    ("transpose", True, "f32", torch.float32),
]


def _entry(contender: str, statement: str, **names: Any) -> Entry:
    scope = {"np": np, "tenon": tenon, "torch": torch, **names}
    return Entry(contender, timeit.Timer(statement, globals=scope).timeit)


def _small_calls(rig: Rig) -> Iterator[Cost]:
    theirs = {"a": torch.randn(4, 4), "b": torch.randn(4, 4)}
    ours = {name: tenon.from_dlpack(each).clone() for name, each in theirs.items()}
    array = np.ones((4, 4), np.float32)
    for statement, peer_statement in SMALL:
        actual, expected = (
            np.asarray(eval(text, globals(), {**names, "array": array})).astype(float)
            for text, names in ((statement, ours), (peer_statement, theirs))
        )
        np.testing.assert_allclose(actual, expected, atol=1e-5)
        entry = _entry(TENON, statement, array=array, **ours)
        peer = _entry(PYTORCH, peer_statement, array=array, **theirs)
        rig.timer.race([entry, peer])
        yield Cost(statement, "s", entry.median, PYTORCH, peer.median, least_ratio=1)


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
        yield Cost(name, "s", entry.median, native.contender, native.median, least_ratio=0.95)
        yield Cost(name, "s", entry.median, PYTORCH, peer.median)


def main() -> None:
    rig = Rig("cpu", random.randrange(10**6), with_peers=True, rounds=9, sample_seconds=0.005)
    torch.manual_seed(rig.seed)
    torch.set_num_threads(rig.threads)
    with torch.inference_mode():
        costs = [*_small_calls(rig), *_large_copies(rig)]
    print(report.markdown(Results(rig.describe(), costs=costs)))


if __name__ == "__main__":
    main()
