"""Sharing memory with NumPy and PyTorch."""

import operator
import os
import sys
import weakref

import numpy as np
import pytest
import torch
from peers import NUMPY, PACKED, TORCH, assert_same_bits

import tenon

VALUES = [[1, 2, 4], [4, 1, 2]]  # Every dtype but bool holds them.


@pytest.mark.parametrize("name", TORCH)
def test_pytorch_shares_both_ways(name):
    original = torch.tensor(VALUES, dtype=torch.float32).to(TORCH[name]).T[1:]
    tensor = tenon.from_dlpack(original)
    assert (tensor.dtype, tensor.shape, tensor.strides) == (name, (2, 2), (1, 3))
    assert tensor.tolist() == ([[True] * 2] * 2 if name == "bool" else [[2, 1], [4, 2]])
    back = torch.from_dlpack(tensor, copy=False)
    assert (back.dtype, back.stride()) == (original.dtype, original.stride())
    assert back.data_ptr() == original.data_ptr()


def test_pytorch_has_pairs_of_four_bit_floats():
    raw = torch.tensor([[0x20, 0x42], [0x64, 0xF6]], dtype=torch.uint8)
    tensor = tenon.from_dlpack(raw.view(torch.float4_e2m1fn_x2))
    assert tensor.tolist() == [[0, 1, 1, 2], [2, 4, 4, -6]]
    back = torch.from_dlpack(tensor)
    assert (back.dtype, back.shape) == (torch.float4_e2m1fn_x2, (2, 2))
    assert back.data_ptr() == raw.data_ptr()


@pytest.mark.parametrize("name", NUMPY)
def test_numpy_shares_both_ways_with_negative_strides(name):
    original = np.array(VALUES).astype(NUMPY[name])[::-1, ::-2]
    tensor = tenon.from_dlpack(original)
    assert tensor.dtype == name
    assert tensor.tolist() == ([[True] * 2] * 2 if name == "bool" else [[2, 4], [4, 1]])
    tensor[0] = 0 if name == "bool" else 1
    assert original[0].astype(np.complex64).tolist() == [0 if name == "bool" else 1] * 2
    back = np.asarray(tensor)
    assert_same_bits(back, original)
    assert np.shares_memory(back, original) == (name not in PACKED)


def test_read_only_stays_read_only():
    original = np.arange(6)
    original.flags.writeable = False
    view = tenon.from_dlpack(original).view(2, 3)[:, 1:]
    with pytest.raises(ValueError, match="read-only"):
        view += 1
    back = np.from_dlpack(view)
    assert np.shares_memory(back, original)
    assert not back.flags.writeable
    # A consumer from before DLPack 1.0 could not be told.
    assert not tenon.from_dlpack(view.__dlpack__()).is_read_only()
    with pytest.raises(BufferError, match="read-only"):
        view.__dlpack__(copy=False)


def test_a_mapped_tensor_is_exported_as_a_copy(tmp_path):
    tenon.save(tmp_path / "a.safetensors", {"w": np.arange(4.0)})
    view = tenon.load(tmp_path / "a.safetensors", map=True)["w"][1:]
    assert torch.from_dlpack(view).add_(1).tolist() == [2, 3, 4]
    assert view.tolist() == [1, 2, 3]
    for library in (np, torch):
        with pytest.raises(BufferError, match="mapped from a file"):
            library.from_dlpack(view, copy=False)


def test_memory_lives_until_its_last_user_is_gone():
    original = np.arange(4)
    alive = weakref.ref(original)
    count = sys.getrefcount(original)
    tenon.from_dlpack(original).__dlpack__()  # Never consumed.
    assert sys.getrefcount(original) == count
    last = torch.from_dlpack(tenon.from_dlpack(original)[1:])
    del original
    assert alive() is not None
    del last
    assert alive() is None


def test_a_capsule_is_used_once():
    capsule = torch.arange(3).__dlpack__()
    assert tenon.from_dlpack(capsule).tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="has been used"):
        tenon.from_dlpack(capsule)


def test_a_producer_from_before_version_1():
    class Old:
        def __dlpack__(self, stream=None):
            return np.arange(3).__dlpack__()

        def __dlpack_device__(self):
            return 1, 0

    assert tenon.from_dlpack(Old()).tolist() == [0, 1, 2]


def test_copies_are_made_and_refused_as_asked():
    tensor = tenon.arange(4)
    assert not np.shares_memory(np.array(tensor), np.asarray(tensor, copy=False))
    assert_same_bits(np.asarray(tensor, np.float32), np.arange(4, dtype=np.float32))
    away = tensor.to("opaque")
    assert np.from_dlpack(away, device="cpu").tolist() == [0, 1, 2, 3]
    with pytest.raises(BufferError, match="opaque:0"):
        torch.from_dlpack(away)
    for refused in (away, tensor.to("i4")):
        with pytest.raises(ValueError, match="copy"):
            np.asarray(refused, copy=False)
    with pytest.raises(ValueError, match="stream"):
        tensor.__dlpack__(stream=5)


def test_from_dlpack_takes_the_arguments_of_the_array_api():
    array = np.arange(3)
    for copy, shares in [(None, True), (False, True), (True, False)]:
        tensor = tenon.from_dlpack(array, device="cpu", copy=copy)
        assert np.shares_memory(np.asarray(tensor), array) == shares
    away = tenon.from_dlpack(array, device="opaque")
    assert (away.device.name, away.tolist()) == ("opaque:0", [0, 1, 2])
    for source, device in [(array, "opaque"), (torch.tensor([1j]).conj().imag, None)]:
        with pytest.raises(BufferError):
            tenon.from_dlpack(source, device=device, copy=False)
    for absent in [(2, 99), (4, 99), (10, 0), (999, 0)]:
        with pytest.raises(BufferError):
            tenon.arange(3).__dlpack__(dl_device=absent)


@pytest.mark.parametrize("apply", [operator.eq, operator.ne, operator.lt, operator.mul])
def test_operators_give_a_tensor_or_refuse(apply):
    tensor = tenon.from_values([1.0, 2.0])
    result = apply(np.float64(2), tensor)
    assert (type(result), result.tolist()) == (tenon.Tensor, [apply(2, 1), apply(2, 2)])
    for other in (torch.ones(2), np.ones(2), [1.0, 2.0]):
        for operands in ((tensor, other), (other, tensor)):
            with pytest.raises(TypeError):
                apply(*operands)
    assert tensor not in (None, "text")


def test_a_long_chain_of_owners_is_released():
    first = array = np.arange(3)
    count = sys.getrefcount(first)
    for _ in range(100_000):
        array = np.asarray(tenon.from_dlpack(array))
    array = first
    assert sys.getrefcount(first) == count


@pytest.mark.skipif("TENON_CUDA_DOUBLE" not in os.environ, reason="there is no cuda backend")
def test_a_cuda_producer_is_given_a_stream():
    tensor = tenon.arange(4).to("cuda:1")
    streams = []

    class Producer:
        __dlpack_device__ = staticmethod(tensor.__dlpack_device__)

        def __dlpack__(self, **options):
            streams.append(options["stream"])
            return tensor.__dlpack__(**options)

    imported = tenon.from_dlpack(Producer())
    assert tensor.__dlpack_device__() == (2, 1)
    assert streams[0] > 2
    assert (imported.device.name, imported.tolist()) == ("cuda:1", [0, 1, 2, 3])
