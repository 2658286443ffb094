"""Convolutions and fused products, against PyTorch."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import tenon

ACTIVATIONS = {
    None: lambda x: x,
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
}


def draw(seed, *shapes):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(shape, generator=generator) for shape in shapes]


def check(actual, expected):
    torch.testing.assert_close(torch.from_dlpack(actual), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    ("name", "image", "kernel", "channels", "arguments"),
    [
        ("conv1d", (2, 4, 11), (6, 2, 3), 6, (2, 3, 2, 2)),
        ("conv1d", (4, 11), (6, 4, 4), 6, (1, "same", 3)),
        ("conv2d", (2, 4, 9, 8), (6, 2, 3, 2), 6, ((2, 1), (1, 2), (1, 3), 2)),
        ("conv2d", (4, 9, 8), (8, 1, 2, 4), 8, (1, "same", 1, 4)),
        ("conv2d", (1, 4, 9, 8), (3, 4, 3, 3), 3, (2, "valid")),
        ("conv_transpose1d", (2, 4, 7), (4, 3, 5), 6, (3, 2, 1, 2, 2)),
        ("conv_transpose2d", (2, 4, 5, 6), (4, 3, 3, 2), 6, ((2, 4), (1, 0), (1, 2), 2, (3, 2))),
        ("conv_transpose2d", (4, 5, 6), (4, 3, 2, 2), 3, ()),
    ],
)
def test_convolutions_take_pytorchs_arguments(name, image, kernel, channels, arguments):
    tensors = draw(1, image, kernel, (channels,))
    actual = getattr(tenon, name)(*map(tenon.from_dlpack, tensors), *arguments)
    check(actual, getattr(functional, name)(*tensors, *arguments))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_an_epilogue_is_the_separate_ops(activation):
    tensors = x, weight, bias, skip = draw(2, (3, 5, 7), (4, 7), (4,), (5, 4))
    ours = [tenon.from_dlpack(each) for each in tensors]
    expected = ACTIVATIONS[activation](functional.linear(x, weight, bias) + skip)
    epilogue = {"residual": ours[3], "activation": activation}
    check(tenon.linear(*ours[:3], **epilogue), expected)
    check(tenon.matmul(ours[0], ours[1].transpose(), bias=ours[2], **epilogue), expected)
    epilogue["residual"] = ours[3].transpose()
    convolved = tenon.conv1d(ours[0].transpose(), ours[1].unsqueeze(-1), ours[2], **epilogue)
    check(convolved.transpose(), expected)


@pytest.mark.parametrize(("dtype", "limit"), [(torch.float32, 3e-6), (torch.bfloat16, 6e-3)])
def test_winograds_typical_error_is_as_documented(dtype, limit):
    x, weight = (each.to(dtype) for each in draw(3, (1, 128, 28, 28), (128, 128, 3, 3)))
    expected = functional.conv2d(x.double(), weight.double(), padding=1)
    actual = tenon.conv2d(tenon.from_dlpack(x), tenon.from_dlpack(weight), padding=1)
    error = torch.from_dlpack(actual).double() - expected
    assert np.linalg.norm(error) < limit * np.linalg.norm(expected)


def test_an_unknown_activation_is_refused():
    x = tenon.zeros((2, 2))
    with pytest.raises(ValueError, match='the activation is "swish"'):
        tenon.linear(x, x, activation="swish")
