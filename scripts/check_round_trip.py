#!/usr/bin/env python3
"""Checks that Tenon reads what the safetensors package and NumPy write, and the reverse.

Needs the numpy, torch, safetensors and huggingface_hub packages.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from huggingface_hub import save_torch_state_dict
from safetensors import safe_open
from safetensors.torch import load_file, save_file

SHAPES = [(), (0,), (2, 0), (7,), (3, 5, 4), (1021, 1031)]
NUMPY_DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8"]
TORCH_DTYPES = [
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu", "float4_e2m1fn_x2"),
    *("float16", "bfloat16", "float32", "float64", "complex64"),
]
METADATA = {"format": "pt", "note": 'é "quoted"\n'}

Tensors = Mapping[str, Any]
random = np.random.default_rng(7)


def random_array(dtype: str, shape: tuple[int, ...]) -> Any:
    """Any bits, NaNs included."""
    size = np.dtype(dtype).itemsize * int(np.prod(shape))
    raw = random.integers(0, 2 if dtype == "?" else 256, size, np.uint8)
    return raw.view(dtype).reshape(shape)


def random_tensor(name: str, shape: tuple[int, ...]) -> Any:
    dtype = getattr(torch, name)
    carrier = "?" if name == "bool" else f"i{dtype.itemsize}"
    return torch.from_numpy(random_array(carrier, shape)).view(dtype)


def contents(tensor: Any) -> tuple[str, tuple[int, ...], bytes]:
    if isinstance(tensor, np.ndarray):
        little = tensor.astype(tensor.dtype.newbyteorder("<"))
        return little.dtype.name, tensor.shape, little.tobytes("C")
    raw = tensor.flatten().view(torch.uint8).numpy().tobytes() if tensor.numel() else b""
    return str(tensor.dtype), tuple(tensor.shape), raw


def expect(what: str, found: Tensors, expected: Tensors) -> None:
    if sorted(found) != sorted(expected):
        sys.exit(f"{what}: the names differ")
    for name, tensor in expected.items():
        if contents(found[name]) != contents(tensor):
            sys.exit(f"{what}: {name!r} differs")
    print(f"{what}: {len(expected)} tensors are bit-equal")


class Checks:
    def __init__(self, tenon: str, folder: Path) -> None:
        self.tenon = tenon
        self.folder = folder

    def convert(self, source: Path, name: str, *options: str) -> Path:
        command = [self.tenon, "convert", str(source), f"{self.folder}/{name}", *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return self.folder / name

    def safetensors(self) -> None:
        tensors = {
            f"{name} é {shape}": random_tensor(name, shape)
            for name in TORCH_DTYPES
            for shape in SHAPES
            if shape or name != "float4_e2m1fn_x2"
        }
        save_file(tensors, self.folder / "theirs.safetensors", METADATA)
        ours = self.convert(self.folder / "theirs.safetensors", "ours.safetensors")
        expect("safetensors, there and back", load_file(ours), tensors)

        shards = self.convert(ours, "shards/", "--max-shard-size", "10MB")
        index = json.loads((shards / "model.safetensors.index.json").read_text())
        found = {}
        for name, shard in index["weight_map"].items():
            with safe_open(shards / shard, "pt") as file:
                if file.metadata() != METADATA:
                    sys.exit(f"{shard}: the metadata differs")
                found[name] = file.get_tensor(name)
        expect("Tenon's shards", found, tensors)

    def their_shards(self) -> None:
        tensors = {f"layer.{i}": random_tensor("bfloat16", (100, 100 + i)) for i in range(20)}
        (self.folder / "hub").mkdir()
        save_torch_state_dict(tensors, self.folder / "hub", max_shard_size="50KB")
        merged = self.convert(self.folder / "hub", "merged.safetensors")
        expect("huggingface_hub's shards", load_file(merged), tensors)

    def npz(self) -> None:
        plain = {f"{d} é/{s}": random_array(d, s) for d in NUMPY_DTYPES for s in SHAPES}
        arrays = dict(plain)
        for name, array in plain.items():
            arrays[f"{name} big"] = array.astype(array.dtype.newbyteorder(">"))
            arrays[f"{name} Fortran"] = array.copy("F")
        for save in (np.savez, np.savez_compressed):
            save(self.folder / "theirs.npz", **arrays)
            ours = self.convert(self.folder / "theirs.npz", "ours.safetensors")
            expect(f"numpy.{save.__name__}", safetensors.numpy.load_file(ours), arrays)

        # More entries than a zip without ZIP64 can count.
        plain |= {f"small{i}": np.array(i) for i in range(70_000)}
        safetensors.numpy.save_file(plain, self.folder / "theirs.safetensors", METADATA)
        ours = self.convert(self.folder / "theirs.safetensors", "ours.npz")
        expect("Tenon's .npz", dict(np.load(ours)), plain)
        expect("Tenon's .npz, again", dict(np.load(self.convert(ours, "again.npz"))), plain)

    def npy(self) -> None:
        found, arrays = {}, {}
        for dtype in [*NUMPY_DTYPES, "c16", ">c16", ">f4"]:
            for version, order in ((1, "C"), (2, "F"), (3, "C")):
                name = f"{dtype} {version} {order}"
                arrays[name] = random_array(dtype, (3, 5, 4)).copy(order)
                with (self.folder / "theirs.npy").open("wb") as file:
                    np.lib.format.write_array(file, arrays[name], (version, 0))
                found[name] = np.load(self.convert(self.folder / "theirs.npy", "ours.npy"))
        expect(".npy, there and back", found, arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenon", help="the tenon command")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        checks = Checks(arguments.tenon, Path(folder))
        for check in (checks.safetensors, checks.their_shards, checks.npz, checks.npy):
            check()


if __name__ == "__main__":
    main()
