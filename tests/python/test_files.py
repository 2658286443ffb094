import copy
import json
import pickle
import signal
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


@pytest.mark.parametrize(
    "copy_of",
    [
        lambda w: w,
        lambda w: w.copy(),
        lambda w: w | {},
        lambda w: {} | w,
        tenon.Weights,
        copy.copy,
        copy.deepcopy,
        lambda w: pickle.loads(pickle.dumps(w)),
    ],
)
def test_a_round_trip_keeps_metadata_and_unknown_dtypes(tmp_path, copy_of):
    header = {
        "__metadata__": {"format": "pt"},
        "six": {"dtype": "F6_E2M3", "shape": [4], "data_offsets": [0, 3]},
    }
    text = json.dumps(header).encode()
    path = tmp_path / "a.safetensors"
    path.write_bytes(struct.pack("<Q", len(text)) + text + b"xyz")
    weights = tenon.load(path)
    assert (weights, weights.opaque) == ({}, ["six"])
    tenon.save(path, copy_of(weights))
    written = path.read_bytes()
    assert (json.loads(written[8:-3]), written[-3:]) == (header, b"xyz")


def test_a_copy_of_weights_is_independent():
    weights = tenon.Weights()
    weights.copy().metadata["k"] = "v"
    assert weights.metadata == {}


def test_whatever_holds_numbers_is_saved_as_its_values(tmp_path):
    records = np.array([(1, 2), (3, 4)], dtype="u1, <i4")
    arrays = {
        "parameter": (torch.nn.Parameter(torch.ones(2)), [1, 1]),
        "scalar": (np.float64(0.1), 0.1),
        "big_endian": (np.array([1, 258], ">i2"), [1, 258]),
        "field": (records["f1"], [2, 4]),
        "negated": (torch.tensor([1 + 2j]).conj().imag, [-2]),
        "conjugated": (torch.tensor([1 + 2j]).conj(), [1 - 2j]),
    }
    tenon.save(tmp_path, {name: array for name, (array, _) in arrays.items()})
    assert {name: each.tolist() for name, each in tenon.load(tmp_path).items()} == {
        name: values for name, (_, values) in arrays.items()
    }
    for refused in ("text", np.array(["text"])):
        with pytest.raises((TypeError, BufferError), match="'label'"):
            tenon.save(tmp_path, {"label": refused})


def test_loss_is_refused_unless_it_is_asked_for(tmp_path):
    tenon.save(tmp_path, {"w": np.array([1, 70000], np.float32)})
    with pytest.raises(OverflowError, match="70000"):
        tenon.load(tmp_path, dtype="f16")
    assert tenon.load(tmp_path, dtype="f16", allow_overflow=True)["w"].tolist() == [1, np.inf]
    with pytest.raises(RuntimeError, match="force"):
        tenon.save(tmp_path, {"v": np.zeros(1)})
    tenon.save(tmp_path, {"v": np.zeros(1)}, force=True)
    assert list(tenon.load(tmp_path)) == ["v"]


def test_an_interrupt_stops_a_save_and_the_old_file_stays(tmp_path):
    path = tmp_path / "a.safetensors"
    path.write_bytes(b"old")
    weights = {"w": tenon.zeros(1).broadcast_to(2**29)}
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        tenon.save(path, weights)
    signal.signal(signal.SIGALRM, before)
    assert path.read_bytes() == b"old"


def test_errors_name_the_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        tenon.load(tmp_path / "absent")
    (tmp_path / "short.safetensors").write_bytes(b"123")
    with pytest.raises(RuntimeError, match="short"):
        tenon.load(tmp_path / "short.safetensors")
