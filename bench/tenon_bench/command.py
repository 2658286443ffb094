"""The `tenon` command, beside the Python scripts that do its jobs. Whole processes are timed."""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from . import files
from .bandwidth import WrongResultError
from .results import PEER_TARGET, TENON, Cost
from .rig import BUILD, Rig, output_of
from .timing import Entry

COMMAND = BUILD / "bin" / "tenon"
COUNTS = {"one": 1, **files.COUNTS}
# NumPy, because importing PyTorch alone takes longer than most of these.
OPENING = """
import os, sys, ml_dtypes, numpy as np, safetensors, safetensors.numpy
file = safetensors.safe_open(sys.argv[1], "numpy")
"""
SCRIPTS = {
    "inspect": """
for name in file.keys():
    each = file.get_slice(name)
    print(each.get_dtype(), each.get_shape(), name)
""",
    "inspect-stats": """
for name in file.keys():
    each = file.get_tensor(name)
    print(each.dtype, each.shape, np.nanmin(each), np.nanmax(each), np.isnan(each).sum(), name)
""",
    "convert": """
narrow = {name: file.get_tensor(name).astype(ml_dtypes.bfloat16) for name in file.keys()}
safetensors.numpy.save_file(narrow, sys.argv[2])
os.fsync(os.open(sys.argv[2], os.O_RDONLY))
""",
}


def _check(name: str, file: Path, output: Path, tensors: files.Tensors) -> None:
    output_of(COMMAND, "convert", file, output, "--dtype", "bf16")
    files.verify(name, files.read(output), tensors, "bf16")
    listed = json.loads(output_of(COMMAND, "inspect", file, "--json", "--stats"))["tensors"]
    if {each["name"]: each["stats"]["max"] for each in listed} != {
        key: float(values.max()) for key, values in tensors.items()
    }:
        raise WrongResultError(f"{name}: the statistics differ")


def _race(kind: str, name: str, rig: Rig) -> Iterator[Cost]:
    tensors = files.make_tensors(kind, COUNTS[kind], "f32", rig.seed)
    with tempfile.TemporaryDirectory() as folder:
        file, output = Path(folder, "in.safetensors"), Path(folder, "out.safetensors")
        files.write(tensors, file)
        _check(name, file, output, tensors)
        arguments: dict[str, tuple[str | Path, ...]] = {
            "inspect": ("inspect", file),
            "inspect-stats": ("inspect", file, "--stats"),
            "convert": ("convert", file, output, "--dtype", "bf16"),
        }
        for job, script in SCRIPTS.items():
            calls = {TENON: partial(output_of, COMMAND, *arguments[job])}
            if rig.with_peers:
                program = OPENING + script
                calls[files.WITH_NUMPY] = partial(
                    output_of, sys.executable, "-c", program, file, output
                )
            entries = [Entry(who, files.timer(call, output)) for who, call in calls.items()]
            best = {who: entry.median for who, entry in rig.timer.race(entries).items()}
            peer = best.get(files.WITH_NUMPY)
            yield Cost(f"{name}/{job}", "s", best[TENON], files.WITH_NUMPY, peer, PEER_TARGET)


MEASURES: dict[str, Callable[[str, Rig], Iterator[Cost]]] = {
    f"command/{kind}": partial(_race, kind) for kind in COUNTS
}
