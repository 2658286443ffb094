"""Ops, against PyTorch: the result's dtype, its shape and its values."""

import itertools
import operator
from functools import partial

import numpy as np
import pytest
import torch
from peers import TORCH, random_shape
from torch.nn import functional

import tenon

FLOATS = ["f16", "bf16", "f32", "f64"]
NUMBERS = ["u8", "i8", "i16", "i32", "i64", *FLOATS]


def draw(name, shape, rng, least=-8):
    """Exact in every dtype, and never 0. The axes lie in a random order."""
    values = rng.integers(max(least, 0) if name == "u8" else least, 8, shape).astype(np.float64)
    values[values == 0] = 3
    if name in FLOATS:
        values /= rng.choice([1, 2, 4], shape)
    order = tuple(int(axis) for axis in rng.permutation(len(shape)))
    laid_out = torch.from_numpy(values).permute(order).contiguous()
    return laid_out.permute(tuple(np.argsort(order))).to(TORCH[name])


def normal(shape, rng, dtype="f32"):
    return torch.from_numpy(rng.standard_normal(shape)).to(TORCH[dtype])


def shared(value):
    return tenon.from_dlpack(value) if isinstance(value, torch.Tensor) else value


def check(ours, expected, *arguments, **keywords):
    result = ours(*map(shared, arguments), **{key: shared(each) for key, each in keywords.items()})
    torch.testing.assert_close(
        torch.from_dlpack(result),
        expected,
        equal_nan=True,
        msg=lambda text: f"{text}\nfor {arguments} {keywords}",
    )


def torch_op(name):
    if name == "gelu_tanh":
        return partial(functional.gelu, approximate="tanh")
    return getattr(torch, name, None) or getattr(functional, name)


@pytest.mark.parametrize(
    "name",
    [
        "neg",
        "abs",
        "logical_not",
        "sqrt",
        "rsqrt",
        "exp",
        "log",
        "sin",
        "cos",
        "tanh",
        "erf",
        "sigmoid",
        "relu",
        "silu",
        "gelu",
        "gelu_tanh",
    ],
)
def test_unary(name, rng):
    for dtype in FLOATS if name in ("silu", "gelu", "gelu_tanh") else NUMBERS:
        value = draw(dtype, random_shape(rng), rng)
        check(getattr(tenon, name), torch_op(name)(value), value)


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "sub",
        "mul",
        "div",
        "floor_divide",
        "remainder",
        "pow",
        "minimum",
        "maximum",
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
        "logical_and",
        "logical_or",
        "logical_xor",
    ],
)
def test_binary_with_broadcasting_and_promotion(name, rng):
    for first, second in itertools.product(NUMBERS, repeat=2):
        shape = random_shape(rng)
        smaller = [
            extent if rng.random() < 0.7 else 1 for extent in shape[rng.integers(len(shape)) :]
        ]
        left = draw(first, shape, rng)
        right = draw(second, smaller, rng, least=1 if name == "pow" else -8)
        check(getattr(tenon, name), torch_op(name)(left, right), left, right)


@pytest.mark.parametrize(
    "name",
    ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "eq", "ne", "lt", "le", "gt", "ge"],
)
def test_operators_with_numbers_on_either_side(name, rng):
    apply = getattr(operator, name)
    for dtype, number in itertools.product(["i32", "i64", "f32", "f64"], [3, 2.5]):
        value = draw(dtype, (3, 4), rng, least=1)
        check(apply, apply(value, number), value, number)
        check(apply, apply(number, value), number, value)
        check(apply, apply(value, value.flip(0)), value, value.flip(0))
    if in_place := getattr(operator, f"i{name}", None):
        expected = apply(value, 2)
        tensor = shared(value)
        assert in_place(tensor, np.float32(2)) is tensor
        torch.testing.assert_close(value, expected)


def test_ternary_and_fused(rng):
    a, b = normal((4, 9), rng), normal((9,), rng)
    check(tenon.where, torch.where(a > 0, a, b), a > 0, a, b)
    check(tenon.clamp, a.clamp(-0.5, 1), a, -0.5, 1)
    check(lambda x: -abs(x), -abs(a), a)
    out = torch.empty(9, 4).T
    gated = partial(tenon.fuse, lambda x, y: (2 - tenon.silu(x) * y + shared(b)).to("bf16"))
    check(gated, (2 - functional.silu(a) * b + b).bfloat16(), a, b)
    tenon.fuse(lambda x: x * x, shared(a), out=shared(out))
    assert torch.equal(out, a * a)
    tenon.sub(shared(a), shared(b), out=shared(out))
    assert torch.equal(out, a - b)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_reductions(dtype, rng):
    for _ in range(5):
        value = draw(dtype, random_shape(rng), rng)
        axes = [int(each) for each in rng.permutation(value.ndim)[: rng.integers(value.ndim) + 1]]
        axis, keepdim = axes[0], bool(rng.integers(2))
        # PyTorch rounds some narrow sums on the way.
        wide = value.double() if dtype in FLOATS else value
        narrow = (lambda each: each.to(TORCH[dtype])) if dtype in FLOATS else (lambda each: each)
        check(tenon.sum, narrow(wide.sum()), value)
        check(tenon.sum, narrow(wide.sum(axes, keepdim)), value, axes, keepdim=keepdim)
        check(tenon.cumsum, narrow(wide.cumsum(axis)), value, axis)
        check(tenon.min, value.amin(axes), value, axes)
        check(tenon.max, value.amax(axes), value, axes)
        check(tenon.argmin, value.argmin(axis), value, axis)
        check(tenon.argmax, value.argmax(), value)
        if dtype in FLOATS:
            check(tenon.mean, narrow(wide.mean(axes)), value, axes)


def test_topk_and_indexing(rng):
    value = normal((5, 40, 3), rng)
    for largest in (True, False):
        found = tenon.topk(shared(value), 4, 1, largest=largest)
        for ours, expected in zip(found, value.topk(4, 1, largest), strict=True):
            assert torch.equal(torch.from_dlpack(ours), expected)
    rows = torch.from_numpy(rng.permutation(40)[:7])
    check(tenon.index_select, value.index_select(1, rows), value, 1, rows)
    places = torch.from_numpy(rng.integers(0, 40, (4, 6, 3)))
    check(tenon.gather, value.gather(1, places), value, 1, places)
    source = normal((5, 7, 3), rng)
    expected = value.index_copy(1, rows, source)
    tenon.index_copy(shared(value), 1, shared(rows), shared(source))
    assert torch.equal(value, expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_rows_and_products(dtype, rng):
    def exactly(function, *tensors, **keywords):
        return function(*(each.double() for each in tensors), **keywords).to(TORCH[dtype])

    def layer_norm(x, weight, bias):
        return functional.layer_norm(x, x.shape[-1:], weight, bias)

    def rms_norm(x, weight):
        return functional.rms_norm(x, x.shape[-1:], weight, 0.1)

    for _ in range(5):
        rows, depth, columns = (int(each) for each in rng.integers(2, 70, 3))
        x = draw(dtype, (2, rows, depth), rng)
        matrix = draw(dtype, (columns, depth), rng)
        scale, shift, bias = (draw(dtype, (n,), rng) for n in (depth, depth, columns))
        check(tenon.softmax, exactly(torch.softmax, x, dim=1), x, 1)
        check(
            tenon.layer_norm,
            exactly(layer_norm, x, scale, shift),
            x,
            depth,
            weight=scale,
            bias=shift,
        )
        check(tenon.rms_norm, exactly(rms_norm, x, scale), x, [depth], scale, 0.1)
        check(operator.matmul, exactly(torch.matmul, x, matrix.T), x, matrix.T)
        check(tenon.matmul, exactly(torch.matmul, x, scale), x, scale)
        check(tenon.linear, exactly(functional.linear, x, matrix, bias), x, matrix, bias)


def test_attention(rng):
    inputs = [normal((2, 3, 7, 8), rng) for _ in range(3)]
    attend = partial(functional.scaled_dot_product_attention, *inputs)
    ours = tenon.scaled_dot_product_attention
    mask = normal((7, 7), rng)
    check(ours, attend(is_causal=True), *inputs, is_causal=True)
    check(ours, attend(mask, scale=0.5), *inputs, mask=mask, scale=0.5)
    later = inputs[0][..., 4:, :]
    check(ours, attend(is_causal=True)[..., 4:, :], later, *inputs[1:], is_causal=True, past=4)


def test_attention_with_a_cache(rng):
    query, key, value = normal((6, 2, 8), rng), normal((2, 9, 8), rng), normal((2, 9, 8), rng)
    scores = query @ key.repeat_interleave(3, 0).mT / 8**0.5
    behind = 4 + torch.arange(2)[:, None] - torch.arange(9)
    capped = (2 * torch.tanh(scores / 2)).masked_fill((behind < 0) | (behind >= 3), -torch.inf)
    expected = capped.softmax(-1) @ value.repeat_interleave(3, 0)
    attend = partial(tenon.scaled_dot_product_attention, window=3, softcap=2)
    for past in (4, torch.tensor(4)):
        check(attend, expected, query, key, value, past=past)


def test_rope_is_a_complex_rotation(rng):
    x, positions = normal((5, 8), rng), torch.arange(5)
    angles = positions[:, None] * 100 ** (-torch.arange(4) / 4)
    turned = torch.view_as_complex(x.view(5, 4, 2)) * torch.polar(torch.ones(1), angles)
    expected = torch.view_as_real(turned).reshape(5, 8)
    check(tenon.rope, expected, x, positions, base=100, interleaved=True)


def test_making_tensors():
    for arguments in [(5,), (2, 11, 3), (1, 0, -0.25)]:
        check(tenon.arange, torch.arange(*arguments), *arguments)
    for number in (True, 3, 2.5, 1j):
        check(tenon.full, torch.full((2, 3), number), (2, 3), number)
        check(tenon.from_values, torch.tensor([False, number]), [False, number])
    check(tenon.zeros, torch.zeros(3, dtype=torch.int16), 3, torch.int16)
    check(tenon.from_values, torch.tensor([[1.0], [2.0]]).half(), range(1, 3), (2, 1), np.float16)


def test_random_fills_repeat_with_their_seed():
    tenon.manual_seed(5)
    first, second = tenon.randn(4000).tolist(), tenon.rand(4000).tolist()
    tenon.manual_seed(5)
    tensor = tenon.empty(4000)
    tenon.fill_normal(tensor, mean=1, deviation=2)
    np.testing.assert_allclose(tensor, 1 + 2 * np.array(first), atol=1e-5)
    tenon.fill_uniform(tensor, low=2, high=6)
    np.testing.assert_allclose(tensor, 2 + 4 * np.array(second), atol=1e-5)
    np.testing.assert_allclose([np.std(first), np.mean(second)], [1, 0.5], atol=0.05)
