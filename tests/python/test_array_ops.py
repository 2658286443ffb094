"""Further functions, statistics, scatters and shape ops, against PyTorch."""

import itertools
import operator

import pytest
import torch
from peers import TORCH, random_shape
from test_ops import FLOATS, NUMBERS, check, draw, normal, shared, torch_op

import tenon

INTEGERS = ["u8", "i8", "i16", "i32", "i64"]
FUNCTIONS = """floor ceil round trunc sign isnan isinf isfinite square reciprocal log1p expm1 log2
    exp2 tan asin acos atan sinh cosh asinh acosh atanh"""
ACTIVATIONS = "leaky_relu elu celu selu softplus softsign mish hardsigmoid hardswish"


def compare(name, *arguments, **keywords):
    check(getattr(tenon, name), torch_op(name)(*arguments, **keywords), *arguments, **keywords)


def special(dtype):
    values = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 1e-4, 30.0, -30.0, torch.inf, torch.nan]
    return torch.tensor(values, dtype=TORCH[dtype])


@pytest.mark.parametrize("name", FUNCTIONS.split() + ACTIVATIONS.split())
def test_functions(name, rng):
    for dtype in ["f32", "f64"] if name in ACTIVATIONS.split() else NUMBERS:
        compare(name, draw(dtype, random_shape(rng), rng))
    compare(name, special("f32"))


def test_the_numbers_of_activations_and_bounds(rng):
    x = normal((3, 5), rng) * 4
    compare("leaky_relu", x, negative_slope=0.2)
    compare("elu", x, alpha=0.3)
    compare("celu", x, alpha=1.5)
    compare("softplus", x, beta=2, threshold=3)
    compare("clamp", x, min=-1)
    compare("clamp", x, max=x[0])
    compare("clamp", x, None, 2)
    compare("clamp_min", x, 1)
    compare("clamp_max", x, 1)
    compare("masked_fill", x, x[0] > 0, -torch.inf)
    compare("masked_fill", x.int(), x > 0, 2.5)
    with pytest.raises(ValueError, match="give min, max or both"):
        tenon.clamp(shared(x))


@pytest.mark.parametrize("name", ["fmod", "atan2", "copysign"])
def test_functions_of_two(name, rng):
    for first, second in itertools.product(NUMBERS, repeat=2):
        compare(name, draw(first, (4, 5), rng), draw(second, (5,), rng))


@pytest.mark.parametrize("name", ["and_", "or_", "xor", "lshift", "rshift"])
def test_bitwise_operators(name, rng):
    apply = getattr(operator, name)
    for dtype in INTEGERS if "shift" in name else [*INTEGERS, "bool"]:
        left, right = draw(dtype, (4, 5), rng), draw(dtype, (5,), rng, least=1)
        check(apply, apply(left, right), left, right)
        check(operator.invert, ~left, left)
    check(apply, apply(3, right.long()), 3, right.long())


@pytest.mark.parametrize("name", ["prod", "any", "all", "logsumexp", "var", "std"])
def test_reductions(name, rng):
    for dtype, keepdim in itertools.product(["f32", "f64", "i32", "bool"], [False, True]):
        if name in ("var", "std") and dtype not in FLOATS:
            continue
        x = (normal((3, 2, 9), rng) * 2).round().to(TORCH[dtype])
        for axis in (0, -1) if name == "prod" else (0, -1, (0, 2)):
            compare(name, x, axis, keepdim=keepdim)
        if name != "logsumexp":
            compare(name, x)
        if name in ("var", "std"):
            compare(name, x, 1, correction=0)


def test_rows(rng):
    for dtype, axis, descending in itertools.product(NUMBERS, [0, -1], [False, True]):
        x = draw(dtype, (5, 150), rng)
        expected = torch.sort(x, dim=axis, descending=descending, stable=True)
        for ours, theirs in zip(tenon.sort(shared(x), axis, descending), expected, strict=True):
            torch.testing.assert_close(torch.from_dlpack(ours), theirs)
        check(tenon.argsort, expected.indices, x, axis, descending)
    for axis in (0, -1):
        compare("log_softmax", normal((5, 70), rng) * 30, axis)
        compare("cumprod", normal((5, 9), rng), axis)
        compare("cumprod", draw("i32", (5, 9), rng), axis)


def test_closeness(rng):
    a = torch.cat([normal(50, rng), special("f32")])
    b = a + normal(a.shape, rng) * 1e-3
    for keywords in ({}, {"rtol": 1e-3}, {"atol": 1e-2, "equal_nan": True}):
        compare("isclose", a, b, **keywords)
        assert tenon.allclose(shared(a), shared(b), **keywords) == torch.allclose(a, b, **keywords)


def test_scatters(rng):
    for dtype, axis in itertools.product(["f32", "f64", "i32", "u8"], [0, -1]):
        x, source = draw(dtype, (6, 6), rng), draw(dtype, (6, 6), rng)
        repeating = torch.from_numpy(rng.integers(0, 6, (5, 4)))
        compare("scatter_add", x, axis, repeating, source)
        compare("scatter", x, axis, repeating, 5)
        compare("scatter", x, axis, normal((6, 6), rng).argsort(axis), source)
        compare("index_add", x, axis, torch.from_numpy(rng.integers(0, 6, 6)), source, alpha=2)
        compare("nonzero", x * (source > 2))
    compare("one_hot", repeating)
    compare("one_hot", repeating, num_classes=9)


def test_shapes(rng):
    for dtype in ("bf16", "i64", "bool"):
        x = draw(dtype, (2, 3, 4), rng)
        compare("tril", x)
        compare("triu", x, diagonal=-1)
        compare("flatten", x)
        compare("flatten", x, 0, 1)
        compare("roll", x, 5)
        compare("roll", x, (1, -2), (0, 2))
        compare("repeat_interleave", x, 2)
        compare("repeat_interleave", x, torch.tensor([2, 0, 3]), 1)
        check(tenon.repeat, x.repeat(2, 1, 2, 3), x, (2, 1, 2, 3))
        check(lambda a: a.repeat(1, 2, 3).flatten(1), x.repeat(1, 2, 3).flatten(1), x)
        check(lambda a: tenon.stack([a, a], -2), torch.stack([x, x], -2), x)
        out = torch.empty(2, 6, 4, dtype=x.dtype)
        tenon.cat([shared(x)] * 2, 1, out=shared(out))
        torch.testing.assert_close(out, torch.cat([x, x], 1))
        compare("zeros_like", x)
        compare("ones_like", x, dtype=torch.float16)
        compare("full_like", x, 1)
    check(tenon.ones, torch.ones(2, 3), (2, 3))


def test_random_makers_have_pytorchs_dtypes_shapes_and_distributions():
    tenon.manual_seed(16)
    torch.manual_seed(16)
    like = torch.empty(20000, dtype=torch.float64)
    weights = torch.tensor([1.0, 0.0, 5.0, 2.0])
    for name, *arguments in [
        ("rand_like", like),
        ("randn_like", like),
        ("randint", -3, 4, (20000,)),
        ("randint", 5, (100, 200)),
        ("multinomial", weights, 20000, True),
        ("multinomial", weights.expand(10000, 4), 2),
    ]:
        ours = torch.from_dlpack(getattr(tenon, name)(*map(shared, arguments)))
        theirs = getattr(torch, name)(*arguments)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        moments = [torch.std_mean(each.double()) for each in (ours, theirs)]
        torch.testing.assert_close(*moments, rtol=0, atol=0.08)
    assert tenon.empty_like(shared(like), "i8").dtype == "i8"
