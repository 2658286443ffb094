"""Quantised tensors, against the gguf package."""

import copy
import os
import pickle
import subprocess
import sys

import gguf
import numpy as np
import pytest

import tenon

FORMATS = [
    *("q4_0", "q4_1", "q5_0", "q5_1", "q8_0"),
    *("q2_k", "q3_k", "q4_k", "q5_k", "q6_k"),
    *("iq4_nl", "iq4_xs", "mxfp4"),
]
GGUF_QUANTISES = [*FORMATS[:5], "mxfp4"]
DEVICES = [name for name in ("cpu", "opaque", "opencl", "cuda") if tenon.device_count(name) > 0]

# Reads the work from its input, and writes the results. The instruction set is chosen at start-up.
CHILD = """
import pickle, sys, tenon
weights, values = pickle.load(sys.stdin.buffer)
results = [(each.dequantize(), tenon.quantize(values, each.format)) for each in weights]
pickle.dump(results, sys.stdout.buffer)
"""


def gguf_type(name):
    return gguf.GGMLQuantizationType[name.upper()]


def any_blocks(name, rng):
    _, block_bytes = gguf.GGML_QUANT_SIZES[gguf_type(name)]
    blocks = rng.integers(0, 256, (41, 5 * block_bytes), dtype=np.uint8)
    return tenon.QuantizedTensor(name, tenon.from_dlpack(blocks))


def decoded_by_gguf(weight):
    with np.errstate(all="ignore"):
        return gguf.dequantize(np.array(weight.bytes.to("cpu")), gguf_type(weight.format))


def assert_same_values(actual, expected):
    """The same bits, but for those of a NaN."""
    bits = [np.where(np.isnan(each), np.nan, each).view(np.uint32) for each in (actual, expected)]
    np.testing.assert_array_equal(*bits, strict=True)


def random_weights(rng):
    """Normal, heavy-tailed, offset and sparse rows."""
    shape = (8, 1024)
    normal = rng.normal(size=shape)
    kinds = [normal, rng.standard_t(3, shape), normal / 10 + 1, normal * (rng.random(shape) < 0.1)]
    return np.stack(kinds).astype(np.float32) / 50


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", FORMATS)
def test_any_bytes_decode_to_the_bits_of_gguf(name, device, rng):
    weight = any_blocks(name, rng).to(device)
    assert_same_values(np.asarray(weight.dequantize().to("cpu")), decoded_by_gguf(weight))


@pytest.mark.parametrize(
    ("instruction_set", "threads"), [("avx2", 1), ("sse4", 2), ("scalar", 3), ("", 1)]
)
def test_instruction_sets_and_threads_agree(instruction_set, threads, rng):
    weights = [any_blocks(name, rng) for name in FORMATS]
    values = random_weights(rng)
    values[0, 0], values[0, 1, :256] = values[0, 0] * 1e-38, -0.0
    values = tenon.from_dlpack(values)
    child = subprocess.run(
        [sys.executable, "-c", CHILD],
        input=pickle.dumps((weights, values)),
        env=os.environ | {"TENON_CPU_ISA": instruction_set, "TENON_NUM_THREADS": str(threads)},
        stdout=subprocess.PIPE,
        check=True,
    )
    for weight, (decoded, quantized) in zip(weights, pickle.loads(child.stdout), strict=True):
        assert_same_values(np.asarray(decoded), decoded_by_gguf(weight))
        here = tenon.quantize(values, weight.format)
        np.testing.assert_array_equal(np.asarray(quantized.bytes), np.asarray(here.bytes))


@pytest.mark.parametrize("name", GGUF_QUANTISES)
def test_quantize_errs_no_more_than_gguf(name, rng):
    for values in random_weights(rng):
        ours = decoded_by_gguf(tenon.quantize(tenon.from_dlpack(values), name))
        theirs = gguf.dequantize(gguf.quantize(values, gguf_type(name)), gguf_type(name))
        assert np.linalg.norm(ours - values) <= np.linalg.norm(theirs - values)


def test_the_ops_take_quantised_weights(rng):
    weight = tenon.quantize(tenon.from_dlpack(random_weights(rng)[0]), "Q4_K")
    assert (weight.format, weight.shape, len(weight)) == ("q4_k", (8, 1024), 8)
    assert repr(weight) == "QuantizedTensor(q4_k[8, 1024], cpu:0)"
    values = decoded_by_gguf(weight)
    x, bias = rng.normal(size=(3, 1024)).astype(np.float32), np.arange(8, dtype=np.float32)
    for exact, tolerance in [(True, 1e-5), (False, 0.03)]:
        result = tenon.linear(tenon.from_dlpack(x), weight, tenon.from_dlpack(bias), exact=exact)
        np.testing.assert_allclose(np.asarray(result), x @ values.T + bias, atol=tolerance)
    rows = tenon.index_select(weight, 0, tenon.from_values([7, 2]), dtype="f16")
    np.testing.assert_array_equal(np.asarray(rows), values[[7, 2]].astype(np.float16), strict=True)


def test_subscripts_and_copies(rng):
    experts = tenon.quantize(tenon.from_dlpack(random_weights(rng)), "q5_0")
    values = decoded_by_gguf(experts)
    for index in [1, np.s_[-1, 2:5], np.s_[::-2], np.s_[..., 32:96]]:
        for view in (experts[index], copy.deepcopy(experts[index])):
            assert_same_values(np.asarray(view.dequantize("f32")), values[index])
    assert [each.shape for each in experts] == [(8, 1024)] * 4
    with pytest.raises(ValueError, match="cuts the blocks"):
        experts[..., 1:33]
    with pytest.raises(IndexError, match="too many indices for q5_0"):
        experts[0, 0, 0, 0]


@pytest.mark.parametrize(("dtype", "offset"), [("f32", 0), ("f32", 1), ("f16", 0)])
def test_a_result_that_outgrows_the_caches(dtype, offset, rng):
    row = tenon.quantize(tenon.from_dlpack(random_weights(rng).ravel()[:4352]), "q6_k")
    weight = tenon.QuantizedTensor("q6_k", row.bytes.broadcast_to(6000, len(row.bytes)))
    out = tenon.empty(weight.numel() + offset, dtype)[offset:].view(weight.shape)
    values = np.asarray(weight.dequantize(dtype, out=out))
    assert (values == decoded_by_gguf(row).astype(values.dtype)).all()
