"""Loading and converting a checkpoint that is in the page cache, beside safetensors and PyTorch."""

import os
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from . import data
from .bandwidth import WrongResultError
from .cases import Case
from .dtypes import NUMPY, Array
from .results import PEER_TARGET, TENON, Cost
from .rig import Rig
from .timing import Entry
from .views import dense

PEER = "safetensors + PyTorch"
# Sixteen layers of a matrix, two larger ones and a bias: 113 million weights.
SHAPES = [(2304, 1024), (3072, 768), (768, 3072), (3072,)] * 16
ELEMENTS = sum(dense(*shape).elements for shape in SHAPES)


def _write_input(file: Path, values: Array) -> None:
    """The names sort as the values lie."""
    ends = np.cumsum([dense(*shape).elements for shape in SHAPES])
    parts = zip(np.split(values, ends)[:-1], SHAPES, strict=True)
    tensors = {f"w{i:03}": part.reshape(shape) for i, (part, shape) in enumerate(parts)}
    safetensors.numpy.save_file(tensors, file)


def _peer_load(file: Path, dtype: str) -> dict[str, Any]:
    import torch  # It takes a second, which other runs need not wait for.
    from safetensors.torch import load_file

    wanted = {"f32": torch.float32, "bf16": torch.bfloat16}[dtype]
    return {name: tensor.to(wanted) for name, tensor in load_file(file).items()}


def _output_of(file: Path) -> Path:
    return file.with_suffix(".out")  # As in drivers/checkpoint.cpp.


def _peer_convert(file: Path, dtype: str) -> None:
    from safetensors.torch import save_file

    save_file(_peer_load(file, dtype), _output_of(file))
    with _output_of(file).open("rb") as output:
        os.fsync(output.fileno())  # As Tenon does.


def _gather(tensors: dict[str, Array], buffer: Array) -> None:
    parts = [tensors[name].reshape(-1).view(np.uint8) for name in sorted(tensors)]
    np.concatenate(parts, out=buffer[: sum(map(len, parts))])


def _measure(operation: str, stored: str, wanted: str, name: str, rig: Rig) -> Iterator[Cost]:
    case = Case(name, "", operation, stored, wanted, dense(ELEMENTS), dense(ELEMENTS))
    check = data.set_up(case, rig.buffers, rig.seed)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.safetensors")
        _write_input(file, rig.buffers.source.view(NUMPY[stored]))
        task = rig.driver("checkpoint").prepare(case, path=file)
        peer = partial(_peer_load if operation == "load" else _peer_convert, file, wanted)

        def verify(contender: str, call: Callable[[], Any]) -> None:
            check.spoil(packed=False)
            loaded = call()
            if operation == "convert":
                _gather(safetensors.numpy.load_file(_output_of(file)), check.buffer)
                _output_of(file).unlink()
            elif contender == PEER:
                _gather({key: tensor.numpy() for key, tensor in loaded.items()}, check.buffer)
            if fault := check.fault(packed=False, exact=True):
                raise WrongResultError(f"{name} on {contender}: {fault}")

        verify(TENON, task.deliver)
        entries = [Entry(TENON, task.time)]
        if rig.with_peers:
            verify(PEER, peer)
            entries.append(Entry(PEER, timeit.Timer(peer).timeit))
        best = rig.timer.race(entries)
    peer_seconds = best[PEER].median if rig.with_peers else None
    yield Cost(name, "s", best[TENON].median, PEER, peer_seconds, PEER_TARGET)


MEASURES: dict[str, Callable[[str, Rig], Iterator[Cost]]] = {
    "checkpoint/load/bf16-to-f32": partial(_measure, "load", "bf16", "f32"),
    "checkpoint/convert/f32-to-bf16": partial(_measure, "convert", "f32", "bf16"),
}
