"""GGUF files against the gguf package, and PyTorch's against PyTorch."""

import argparse

import gguf
import numpy as np
import pytest
import torch
from peers import TORCH

import tenon

TYPES = gguf.GGMLQuantizationType
VALUES = gguf.GGUFValueType


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def fields_of(path):
    fields = gguf.GGUFReader(path).fields
    return {key: (each.types, each.contents()) for key, each in fields.items()}


def test_every_type_of_tensor_is_read_and_written_again(tmp_path, rng):
    writer, stored = gguf.GGUFWriter(tmp_path / "in.gguf", "test"), {}
    for kind in set(TYPES) - {TYPES.Q8_1}:
        # No byte is large enough to make a scale that is not finite.
        stored[kind] = rng.integers(0, 120, (3, 2 * gguf.GGML_QUANT_SIZES[kind][1]), np.uint8)
        writer.add_tensor(kind.name, stored[kind], raw_dtype=kind)
    finish(writer)

    weights = tenon.load(tmp_path / "in.gguf")
    floats = tenon.load(tmp_path / "in.gguf", dequantize=True, keep=weights.opaque)
    quantized = [name for name, each in weights.items() if isinstance(each, tenon.QuantizedTensor)]
    assert len(quantized) == 13
    for name in quantized:
        expected = gguf.dequantize(stored[TYPES[name]], TYPES[name])
        assert (weights[name].format, weights[name].shape) == (name.lower(), expected.shape)
        assert np.array_equal(floats[name], expected)

    tenon.save(tmp_path / "out.gguf", weights)
    again = gguf.GGUFReader(tmp_path / "out.gguf").tensors
    assert {each.tensor_type: each.data.tobytes() for each in again} == {
        kind: data.tobytes() for kind, data in stored.items()
    }


def test_metadata_is_plain_and_keeps_its_types(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "in.gguf", "test")
    plain = {"general.architecture": "test"}
    for kind in set(VALUES) - {VALUES.ARRAY}:
        value = {"STR": "é", "BOO": True, "FLO": 0.5}.get(kind.name[:3], 7)
        writer.add_key_value(kind.name, value, kind)
        writer.add_key_value(kind.name + "s", [value] * 2, VALUES.ARRAY, kind)
        plain |= {kind.name: value, kind.name + "s": [value] * 2}
    finish(writer)

    weights = tenon.load(tmp_path / "in.gguf").copy()
    assert repr(sorted(weights.metadata.items())) == repr(sorted(plain.items()))
    tenon.save(tmp_path / "out.gguf", weights)
    assert fields_of(tmp_path / "out.gguf") == fields_of(tmp_path / "in.gguf")


def test_new_metadata_gets_the_types_that_llama_cpp_expects(tmp_path):
    path = tmp_path / "a.gguf"
    cases = {
        "count": (7, "UINT32"),
        "negative": (-7, "INT32"),
        "large": (2**40, "INT64"),
        "half": (0.5, "FLOAT32"),
        "huge": (1e300, "FLOAT64"),
        "chosen": (np.int16(7), "INT16"),
        "ids": ([1, 2], "INT32"),
        "array": (np.ones(2, np.uint8), "UINT8"),
    }
    tenon.save(path, {}, metadata={key: value for key, (value, _) in cases.items()})
    fields = fields_of(path)
    for key, (value, kind) in cases.items():
        assert (fields[key][0][-1].name, fields[key][1]) == (kind, np.asarray(value).tolist())

    tenon.save(tmp_path, {}, metadata={"rate": 0.1})
    assert tenon.load(tmp_path).metadata == {"rate": "0.1"}

    odd = {"nested": [[1], ["a"], []], "token": "\udcff"}
    tenon.save(path, {}, metadata=odd)
    assert tenon.load(path).metadata == odd
    with pytest.raises(TypeError, match="'mixed'"):
        tenon.save(path, {}, metadata={"mixed": [1, "a"]})


def test_splits_go_both_ways(tmp_path, rng):
    arrays = {name: rng.standard_normal((2, 32), np.float32) for name in "abc"}
    writer = gguf.GGUFWriter(tmp_path / "in.gguf", "t", split_max_tensors=2, small_first_shard=True)
    for name, array in arrays.items():
        writer.add_tensor(name, array)
    finish(writer)

    source = tmp_path / "in-00001-of-00003.gguf"
    report = tenon.convert(source, tmp_path / "out.gguf", quantize="q8_0", max_shard_bytes=140)
    first = report.written
    assert first == tmp_path / "out-00001-of-00002.gguf"
    assert fields_of(first)["split.tensors.count"] == ([VALUES.INT32], 3)
    parts = [gguf.GGUFReader(path) for path in sorted(tmp_path.glob("out-*"))]
    tensors = [each for part in parts for each in part.tensors]
    assert [each.name for each in tensors] == list(arrays)
    for each in tensors:
        assert np.allclose(gguf.dequantize(each.data, TYPES.Q8_0), arrays[each.name], atol=0.02)


@pytest.mark.parametrize("protocol", [2, 5])
def test_what_pytorch_saves_loads(tmp_path, protocol):
    numbers = torch.arange(1, 25.0).view(2, 3, 4)
    tagged = numbers[1]
    tagged.note = "an attribute"
    views = {name: numbers.to(dtype).permute(2, 0, 1)[1:] for name, dtype in TORCH.items()}
    views |= {"expanded": numbers[0, :1].expand(5, 4), "none": numbers[:0], "tagged": tagged}
    norm = torch.nn.BatchNorm1d(2)
    saved = {"views": views, "norm": norm.state_dict(), "list": [{0: norm.weight}]}
    extras = {"epoch": 3, "seed": 2**64 - 1, "betas": (0.5, 0.25), "dtype": torch.float16}
    torch.save(saved | extras | {"unset": None}, tmp_path / "a.pth", pickle_protocol=protocol)

    expected = {f"views.{name}": each for name, each in views.items()}
    expected |= norm.state_dict(prefix="norm.") | {"list.0.0": norm.weight.detach()}
    for mapped in (False, True):
        weights = tenon.load(tmp_path / "a.pth", map=mapped)
        assert weights.keys() == expected.keys()
        for name, tensor in expected.items():
            found = torch.from_dlpack(weights[name])
            assert (found.dtype, found.tolist()) == (tensor.dtype, tensor.tolist()), name
    assert weights.metadata == extras | {"betas": [0.5, 0.25], "dtype": "torch.float16"}


@pytest.mark.parametrize(
    ("words", "saved", "options"),
    [
        ("argparse.Namespace", {"args": argparse.Namespace()}, {}),
        ("torch.nn.modules.linear.Linear", torch.nn.Linear(1, 1), {}),
        ("sparse", {"w": torch.ones(1).to_sparse()}, {}),
        ("negated", {"w": torch.tensor([1j]).conj().imag}, {}),
        ("before 1.6", {}, {"_use_new_zipfile_serialization": False}),
    ],
)
def test_other_pickles_are_refused_with_the_way_to_convert_them(tmp_path, words, saved, options):
    torch.save(saved, tmp_path / "a.pt", **options)
    with pytest.raises(RuntimeError, match=words + ".*torch.save"):
        tenon.load(tmp_path / "a.pt")
