"""The networks that bench/models times, each written once for every runtime. Weights are random."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .dtypes import Array

Activations = Any  # A runtime's tensor, or the name of one in a graph.


@dataclass(frozen=True)
class Layer:
    weight: Array
    bias: Array
    stride: int = 1
    groups: int = 1

    @property
    def padding(self) -> int:
        return int(self.weight.shape[-1] // 2)


class Ops(Protocol):
    def conv(
        self, x: Activations, layer: Layer, relu: bool, residual: Activations = None
    ) -> Activations: ...
    def linear(
        self, x: Activations, layer: Layer, gelu: bool = False, residual: Activations = None
    ) -> Activations: ...
    def max_pool(self, x: Activations) -> Activations: ...
    def mean_of_pixels(self, x: Activations) -> Activations: ...
    def embed(self, ids: Activations, words: Array, positions: Array) -> Activations: ...
    def layer_norm(self, x: Activations, layer: Layer) -> Activations: ...
    def attend(
        self, x: Activations, qkv: Layer, heads: int, is_real: Activations
    ) -> Activations: ...


@dataclass(frozen=True)
class Network:
    inputs: list[Array]
    forward: Callable[..., Activations]  # Of `Ops` and the inputs.
    is_one_layer: bool = False  # Each runtime then gets the input in its own dtype and layout.


class Weights:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def values(self, *shape: int, deviation: float = 1) -> Array:
        return (self.rng.random(shape, np.float32) - 0.5) * (deviation * math.sqrt(12))

    def layer(self, *shape: int, stride: int = 1, groups: int = 1) -> Layer:
        weight = self.values(*shape, deviation=math.prod(shape[1:]) ** -0.5)
        return Layer(weight, self.values(shape[0], deviation=0.1), stride, groups)

    def norm(self, width: int) -> Layer:
        return Layer(1 + self.values(width, deviation=0.1), self.values(width, deviation=0.1))


def resnet18(weights: Weights) -> Network:
    """With its batch norms folded into the convolutions."""
    stem = weights.layer(64, 3, 7, 7, stride=2)
    blocks, channels = [], 64
    for width in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = width // channels
        shortcut = weights.layer(width, channels, 1, 1, stride=2) if stride == 2 else None
        first = weights.layer(width, channels, 3, 3, stride=stride)
        blocks.append((first, weights.layer(width, width, 3, 3), shortcut))
        channels = width
    classifier = weights.layer(1000, 512)

    def forward(ops: Ops, image: Activations) -> Activations:
        x = ops.max_pool(ops.conv(image, stem, True))
        for first, second, shortcut in blocks:
            skip = x if shortcut is None else ops.conv(x, shortcut, False)
            x = ops.conv(ops.conv(x, first, True), second, True, skip)
        return ops.linear(ops.mean_of_pixels(x), classifier)

    return Network([weights.values(1, 3, 224, 224)], forward)


def minilm(weights: Weights, batch: int, tokens: int) -> Network:
    """all-MiniLM-L6-v2's shapes, from ids and a padding mask to the last hidden states."""
    width, hidden, heads = 384, 1536, 12
    words, positions = weights.values(30522, width), weights.values(tokens, width)
    first_norm = weights.norm(width)
    shapes = (3 * width, width), (width, width), (hidden, width), (width, hidden)
    layers = [
        [*(weights.layer(*each) for each in shapes), weights.norm(width), weights.norm(width)]
        for _ in range(6)
    ]

    def forward(ops: Ops, ids: Activations, is_real: Activations) -> Activations:
        x = ops.layer_norm(ops.embed(ids, words, positions), first_norm)
        for qkv, mix, up, down, middle_norm, last_norm in layers:
            attended = ops.attend(x, qkv, heads, is_real)
            x = ops.layer_norm(ops.linear(attended, mix, residual=x), middle_norm)
            x = ops.layer_norm(ops.linear(ops.linear(x, up, True), down, residual=x), last_norm)
        return x

    is_real = np.arange(tokens) < tokens - np.arange(batch).reshape(-1, 1, 1, 1)
    return Network([weights.rng.integers(0, len(words), (batch, tokens)), is_real], forward)


@dataclass(frozen=True)
class Convolution:
    """Of one square image, with "same" padding, a bias and ReLU."""

    side: int
    inputs: int
    outputs: int
    kernel: int
    stride: int = 1
    groups: int = 1

    @property
    def name(self) -> str:
        kind = "conv" if self.groups == 1 else "depthwise"
        return f"{kind}/{self.side}px/{self.inputs}to{self.outputs}/k{self.kernel}s{self.stride}"

    def __call__(self, weights: Weights) -> Network:
        shape = self.outputs, self.inputs // self.groups, self.kernel, self.kernel
        layer = weights.layer(*shape, stride=self.stride, groups=self.groups)
        image = weights.values(1, self.inputs, self.side, self.side)
        return Network([image], lambda ops, x: ops.conv(x, layer, True), is_one_layer=True)


def networks(seed: int) -> Iterator[tuple[str, Callable[[Weights], Network]]]:
    yield "resnet18", resnet18
    yield "minilm/8x128", lambda weights: minilm(weights, 8, 128)
    yield "minilm/1x16", lambda weights: minilm(weights, 1, 16)
    drawn = map(int, np.random.default_rng(seed).integers((20, 24, 24), (70, 150, 150)))
    for each in (
        Convolution(224, 3, 64, 7, 2),
        Convolution(56, 64, 64, 3),
        Convolution(28, 128, 128, 3),
        Convolution(14, 256, 256, 3),
        Convolution(7, 512, 512, 3),
        Convolution(28, 128, 256, 3, 2),
        Convolution(56, 64, 256, 1),
        Convolution(56, 144, 144, 3, groups=144),
        Convolution(14, 384, 384, 7, groups=384),
        Convolution(next(drawn), next(drawn), next(drawn), 3),
    ):
        yield each.name, each
