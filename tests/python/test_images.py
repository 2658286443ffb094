"""Pooling, resizing, padding and the norms over channels, against PyTorch."""

import itertools

import numpy as np
import pytest
import torch
from test_ops import normal, shared
from torch.nn import functional

import tenon


def image(rng, axes=2, dtype="f32"):
    """Row-major or channels-last."""
    x = normal((2, int(rng.choice([3, 18])), *rng.integers(5, 24, axes)), rng, dtype)
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if rng.integers(2) else x


def compare(name, x, *arguments, tolerance=1e-5, **keywords):
    """Both refuse the arguments, or give the same values. Images have the same layout too."""
    ours = getattr(tenon, name)
    theirs = getattr(functional, name)
    given = [*map(shared, (x, *arguments))]
    try:
        expected = theirs(x, *arguments, **keywords)
    except RuntimeError:
        with pytest.raises(ValueError, match=name):
            ours(*given, **keywords)
        return
    result = torch.from_dlpack(ours(*given, **keywords))
    torch.testing.assert_close(
        result,
        expected,
        atol=tolerance,
        rtol=0,
        msg=lambda text: f"{text}\nfor {x.shape} {x.stride()} {arguments} {keywords}",
    )
    if x.dim() == result.dim() == 4 and "circular" not in arguments:
        assert result.is_contiguous() == expected.is_contiguous()


def numbers(rng, low, high, count):
    return rng.integers(low, high, count, endpoint=True).tolist()


@pytest.mark.parametrize("axes", [1, 2])
def test_pooling(axes, rng):
    for _ in range(100):
        x = image(rng, axes)
        x = x[0].contiguous() if rng.integers(4) == 0 else x
        window = numbers(rng, 1, 6, axes), numbers(rng, 1, 4, axes), numbers(rng, 0, 1, axes)
        ceil_mode, counts_padding = map(bool, rng.integers(2, size=2))
        compare(f"max_pool{axes}d", x, *window, numbers(rng, 1, 2, axes), ceil_mode, tolerance=0)
        compare(f"avg_pool{axes}d", x, *window, ceil_mode, counts_padding)
        size = numbers(rng, 1, 9, axes)
        compare(f"adaptive_avg_pool{axes}d", x, size)
        compare(f"adaptive_max_pool{axes}d", x, size, tolerance=0)


def test_the_defaults_of_pooling(rng):
    x = image(rng)
    compare("max_pool2d", x, 2)
    compare("max_pool2d", (x * 40).to(torch.int16), 3, padding=1)
    compare("avg_pool2d", x, 3, padding=1)
    compare("avg_pool2d", x, 3, ceil_mode=True, divisor_override=5)
    compare("adaptive_avg_pool2d", x, (None, 3))
    compare("adaptive_avg_pool2d", x, 1)
    compare("max_pool2d", x[:0], 2)


FILTERS = [
    {"mode": mode, "align_corners": corners, "antialias": antialias}
    for mode in ("bilinear", "bicubic")
    for corners, antialias in itertools.product([False, True], repeat=2)
]


@pytest.mark.parametrize(
    "options",
    [
        *({"mode": mode} for mode in ("nearest", "nearest-exact", "area")),
        *({"mode": "linear", "align_corners": corners} for corners in (False, True)),
        *FILTERS,
    ],
    ids=str,
)
def test_interpolate(options, rng):
    axes = 1 if options["mode"] == "linear" else 2
    for dtype, tolerance in [("f32", 3e-5)] * 10 + [("f64", 1e-12)] * 2:
        x = image(rng, axes, dtype)
        compare("interpolate", x, numbers(rng, 2, 40, axes), **options, tolerance=tolerance)
        factors = rng.choice([0.5, 0.6, 1.3, 2, 3.7], axes).tolist()
        recompute = {"recompute_scale_factor": bool(rng.integers(2))}
        compare("interpolate", x, None, factors, **options, **recompute, tolerance=tolerance)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_result_that_outgrows_the_caches(layout, rng):
    x = normal((1, 16, 64, 64), rng).contiguous(memory_format=layout)
    result = torch.from_dlpack(tenon.interpolate(shared(x), scale_factor=13))
    assert torch.equal(result, functional.interpolate(x, scale_factor=13))


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_interpolate_of_u8(mode, antialias, rng):
    """PyTorch rounds and clamps between its two passes, so these values do not overshoot."""
    photo = torch.from_numpy(rng.integers(50, 200, (1, 45, 60, 3), np.uint8)).permute(0, 3, 1, 2)
    for size in [(20, 31), (64, 77)]:
        compare("interpolate", photo, size, mode=mode, antialias=antialias, tolerance=1)


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
def test_pad(mode, rng):
    for axes in [1, 2, 3] * 15:
        compare("pad", image(rng, axes), numbers(rng, -2, 3, 2 * axes), mode, tolerance=0)
    compare("pad", image(rng), (1, 2), value=-1.5)
    compare("pad", normal((1, 2, 4), rng), (5, 0), mode)


def test_unfold(rng):
    for _ in range(20):
        arguments = [numbers(rng, low, 3, 2) for low in (1, 1, 0, 1)]
        compare("unfold", image(rng), *arguments, tolerance=0)
    compare("unfold", image(rng)[0], 2)


@pytest.mark.parametrize(("dtype", "tolerance"), [("f32", 1e-5), ("bf16", 0.13)])
def test_norms_over_channels(dtype, tolerance, rng):
    for axes in [0, 1, 2, 2, 2, 3]:
        x = image(rng, axes, dtype)
        mean, variance, weight, bias = normal((4, x.shape[1]), rng, dtype)
        variance = variance.abs() + 1
        compare("group_norm", x, 1, tolerance=tolerance)
        compare("batch_norm", x, mean, variance, tolerance=tolerance)
        compare("batch_norm", x, mean, variance, weight, bias, False, 0.1, 0.5, tolerance=tolerance)
        if axes:
            compare("group_norm", x, 3, weight, bias, 0.5, tolerance=tolerance)


X = tenon.zeros((1, 4, 6, 2))
ROW = tenon.zeros(4)


@pytest.mark.parametrize(
    ("words", "call"),
    [
        (r"must be \[batch, channels, length\]", lambda: tenon.max_pool1d(X, 2)),
        ("at least one pixel", lambda: tenon.adaptive_avg_pool2d(X[:, :, :0], 1)),
        ("stride is", lambda: tenon.max_pool2d(X, 2, 0)),
        ("one or two numbers", lambda: tenon.avg_pool2d(X, (1, 1, 1))),
        ("window of 3 does not fit axis 3", lambda: tenon.max_pool2d(X, 3)),
        ("only padding", lambda: tenon.max_pool2d(X, 2, 1, 1, 3)),
        ("not of floats", lambda: tenon.avg_pool2d(X.to("u8"), 2)),
        ("divisor_override", lambda: tenon.avg_pool2d(X, 2, divisor_override=0)),
        ("either a size or a scale", lambda: tenon.interpolate(X)),
        ("either a size or a scale", lambda: tenon.interpolate(X, 2, 2)),
        ("scale factor of nan", lambda: tenon.interpolate(X, None, float("nan"))),
        ("scale factor of 0.1", lambda: tenon.interpolate(X, None, 0.1)),
        ("linear takes 3 axes", lambda: tenon.interpolate(X, 2, mode="linear")),
        ("antialias are for", lambda: tenon.interpolate(X, 2, antialias=True)),
        ('one of "nearest"', lambda: tenon.interpolate(X, 2, mode="lanczos")),
        ("a pair for each", lambda: tenon.pad(X, (1, 1, 1))),
        ("crops more", lambda: tenon.pad(X, (-2, -1))),
        ("too large", lambda: tenon.pad(X, (2**62, 2**62))),
        ("only the constant mode", lambda: tenon.pad(X, (1, 1), "reflect", 1)),
        ("3 equal groups", lambda: tenon.group_norm(X, 3)),
        ("the variance is", lambda: tenon.batch_norm(X, ROW, ROW[1:])),
        ("training", lambda: tenon.batch_norm(X, ROW, ROW, training=True)),
        ("cannot write", lambda: tenon.adaptive_avg_pool2d(X, 1, out=ROW)),
    ],
)
def test_bad_arguments_are_named(words, call):
    with pytest.raises(ValueError, match=words):
        call()
