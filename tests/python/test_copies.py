"""Copies and views, against NumPy and ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from peers import NUMPY, assert_same_bits, random_shape, scattered

import tenon

REAL = [name for name in NUMPY if name[0] != "c"]


def random_values(name, shape, rng):
    if name == "bool":
        return rng.random(shape) < 0.5
    if name[0] in "iu":
        bits = rng.integers(0, 2**64, shape, np.uint64).view(np.int64)
        return (bits >> rng.integers(0, 64, shape)).astype(NUMPY[name])
    values = rng.standard_normal(shape) * 2.0 ** rng.integers(-20, 20, shape)
    with np.errstate(all="ignore"):
        return (abs(values) if name == "f8_e8m0" else values).astype(NUMPY[name])


def agreed(values, target):
    """Where the peers convert as Tenon does: they do not saturate, and ml_dtypes rounds twice."""
    wide = values.astype(np.float64)
    if target[0] in "iu":
        limits = ml_dtypes.iinfo(NUMPY[target])
        return (wide >= limits.min) & (wide < limits.max)
    if target == "bool":
        return np.isfinite(wide)
    fits = abs(wide) <= float(ml_dtypes.finfo(NUMPY[target]).max)
    if target in ("f16", "f32", "f64"):
        return fits & (abs(wide) < 2**53)
    return fits & (wide == wide.astype(np.float32)) & (abs(wide) < 2**53)


@pytest.mark.parametrize("source", REAL)
def test_conversion_between_any_layouts(source, rng):
    # ml_dtypes breaks f8_e8m0's ties in another way.
    for target in (name for name in REAL if name != "f8_e8m0"):
        values = random_values(source, (*random_shape(rng), 19), rng)
        if source[0] in "iu" and target[0] in "iu":
            expected = values.astype(np.int64).astype(NUMPY[target])
        else:
            if source == "f64":
                values[..., ::2] = values[..., ::2].astype(np.float32)
            values[~agreed(values, target)] = 1
            wide = values.astype(np.float64)
            expected = (wide.astype(np.int64) if target[0] in "iu" else wide).astype(NUMPY[target])
        tensor = tenon.from_dlpack(scattered(values, rng))
        assert_same_bits(tensor.to(target), expected)
        written = scattered(np.zeros_like(expected), rng)
        tenon.copy(tensor, tenon.from_dlpack(written))
        assert_same_bits(written, expected)


def random_index(shape, rng):
    def bound():
        return None if rng.random() < 0.5 else int(rng.integers(-20, 20))

    def part(extent):
        if rng.random() < 0.3:
            return rng.integers(-extent, extent)
        return slice(bound(), bound(), int(rng.choice([1, 1, 2, 5, -1, -3])))

    parts = [part(extent) for extent in shape]
    first = rng.integers(len(parts) + 1)
    if rng.random() < 0.5:
        parts[first : rng.integers(first, len(parts) + 1)] = [...]
    else:
        del parts[first:]
    if rng.random() < 0.3:
        parts.insert(rng.integers(len(parts) + 1), None)
    return parts[0] if len(parts) == 1 else tuple(parts)


@pytest.mark.parametrize("device", ["cpu", "opaque"])
def test_subscripts_read_and_write_as_numpy_does(device, rng):
    for _ in range(300):
        expected = rng.integers(-99, 99, random_shape(rng), np.int32)
        tensor = tenon.from_dlpack(expected.copy()).to(device)
        index = random_index(expected.shape, rng)
        assert_same_bits(tensor[index], np.asarray(expected[index]))
        row = rng.integers(100, 200, expected[index].shape[-1:], np.int32)
        expected[index] = row
        tensor[index] = tenon.from_dlpack(np.asarray(row))
        index = random_index(expected.shape, rng)
        expected[index] = tensor[index] = 7
        assert_same_bits(tensor, expected)


@pytest.mark.parametrize("device", ["cpu", "opaque"])
def test_an_integer_tensor_with_no_axes_is_a_subscript(device):
    tensor = tenon.from_values([3, 9, 4, 1], device=device)
    top = tenon.argmax(tensor)
    assert tensor[top].item() == 9
    assert tensor[top:].tolist() == [9, 4, 1]
    tensor[-top] = 7
    assert tensor.tolist() == [3, 9, 4, 7]


def test_overlapping_copies_read_first(rng):
    for _ in range(50):
        expected = rng.random((9, 9))
        tensor = tenon.from_dlpack(expected.copy())
        a, b, c, d = rng.integers(0, 4, 4)
        expected[a : a + 6, b : b + 6] = expected[c : c + 6, d : d + 6].T.copy()
        tensor[a : a + 6, b : b + 6] = tensor[c : c + 6, d : d + 6].transpose()
        assert_same_bits(tensor, expected)


def test_views_are_numpys(rng):
    array = rng.random((2, 1, 6), np.float32)
    tensor = tenon.from_dlpack(array)
    for view, expected in [
        (tensor.permute(2, 0, 1), array.transpose(2, 0, 1)),
        (tensor.view((3, -1)), array.reshape(3, 4)),
        (tensor.reshape(-1), array.reshape(12)),
        (tensor.transpose(0, 2), array.swapaxes(0, 2)),
        (tensor.squeeze(), array.squeeze()),
        (tensor.squeeze(1).unsqueeze(0), array.squeeze(1)[None]),
        (tensor.broadcast_to([2, 4, 6]), np.broadcast_to(array, (2, 4, 6))),
        (tensor.flip(0, -1), np.flip(array, (0, -1))),
        (tensor.slice(2, 1, 6, 2), array[..., 1:6:2]),
        (tensor.select(2, -2), array[..., -2]),
        (tensor.bitcast("u16"), array.view(np.uint16)),
        (tensor.split(4, axis=2)[1], array[..., 4:]),
        (tensor.split_with_sizes([1, 5], -1)[1], array[..., 1:]),
        (list(tensor)[1], array[1]),
    ]:
        assert view.shares_storage_with(tensor)
        assert_same_bits(view, expected)
    assert_same_bits(tensor.transpose(0, 2).reshape(12), array.swapaxes(0, 2).reshape(12))
    assert_same_bits(tenon.cat([tensor, tensor.flip(2)], 1), np.hstack([array, array[..., ::-1]]))
