import json
import struct

import numpy as np
import pytest
import torch
from peers import assert_same_bits

import tenon


def test_pytorch_weights_are_saved_and_load_converted(tmp_path, rng):
    state = {name: torch.from_numpy(rng.random((3, 5), np.float32)).T for name in ("w", "ln.w")}
    tenon.save(
        tmp_path, state | {"steps": torch.tensor(3)}, metadata={"é": "1"}, max_shard_bytes=64
    )
    assert (tmp_path / "model.safetensors.index.json").exists()
    weights = tenon.load(str(tmp_path), device="opaque:1", dtype=torch.bfloat16, keep="ln.*")
    assert {name: each.dtype for name, each in weights.items()} == {
        "ln.w": "f32",
        "steps": "i64",
        "w": "bf16",
    }
    assert weights["w"].device == tenon.device("opaque:1")
    assert torch.equal(torch.from_dlpack(weights["w"].to("cpu")), state["w"].bfloat16())
    assert weights.metadata["é"] == "1"


def test_numpy_reads_what_tenon_writes_and_back(tmp_path, rng):
    arrays = {"a": rng.random((2, 3)).T, "b": np.arange(3, dtype=np.int16)}
    np.savez_compressed(tmp_path / "in.npz", **arrays)
    tenon.save(tmp_path / "out.npz", tenon.load(tmp_path / "in.npz"))
    with np.load(tmp_path / "out.npz") as again:
        for name, array in arrays.items():
            assert_same_bits(again[name], array)


def test_a_round_trip_keeps_metadata_and_unknown_dtypes(tmp_path):
    header = {
        "__metadata__": {"format": "pt"},
        "six": {"dtype": "F6_E2M3", "shape": [4], "data_offsets": [0, 3]},
    }
    text = json.dumps(header).encode()
    path = tmp_path / "a.safetensors"
    path.write_bytes(struct.pack("<Q", len(text)) + text + b"xyz")
    weights = tenon.load(path)
    assert (weights, weights.opaque) == ({}, ["six"])
    tenon.save(path, weights)
    written = path.read_bytes()
    assert (json.loads(written[8:-3]), written[-3:]) == (header, b"xyz")


def test_errors_name_the_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        tenon.load(tmp_path / "absent")
    (tmp_path / "short.safetensors").write_bytes(b"123")
    with pytest.raises(RuntimeError, match="short"):
        tenon.load(tmp_path / "short.safetensors")
