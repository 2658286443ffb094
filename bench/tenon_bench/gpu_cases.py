"""The cases that gpu-check times."""

import random
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from . import cases, op_cases
from .dtypes import Array
from .op_cases import OpRecipe
from .views import View, dense

COPY_FAMILIES = ("convert", "transpose", "permute", "image", "channels", "heads", "thin", "fused")
ROUTES = ("pageable>device", "device>pageable", "pinned>device", "device>pinned")
TRANSFERS = {f"transfer/{route.replace('>', '-to-')}": route for route in ROUTES}
DECODING = {f"decode/{recipe}": recipe for recipe in ("bf16", "q4_k_m")}
SMALL_COPY, SMALL_OP, LOADING = "call/convert", "call/add", "checkpoint/load"


def _convolve_nhwc(images: Array, weight: Array, bias: Array) -> Array:
    side, (height, width) = weight.shape[1], images.shape[1:3]
    padded = np.pad(images, [(0, 0), *[(side // 2, side // 2)] * 2, (0, 0)])
    taps = np.ndindex(side, side)
    terms = (padded[:, y : y + height, x : x + width] @ weight[:, y, x].T for y, x in taps)
    return np.asarray(sum(terms) + bias)


def _convolve(images: Array, weight: Array, bias: Array) -> Array:
    result = _convolve_nhwc(np.moveaxis(images, 1, -1), np.moveaxis(weight, 1, -1), bias)
    return np.moveaxis(result, -1, 1)


def _convolution(side: int, channels: int, pixels: int, is_nhwc: bool) -> OpRecipe:
    def layouts(n: int, _: random.Random) -> list[View]:
        def planes(count: int, extent: int) -> View:
            square = extent, extent
            return dense(count, *square, channels) if is_nhwc else dense(count, channels, *square)

        images = planes(max(n // (4 * channels * pixels**2), 1), pixels)
        return [images, images, planes(channels, side), dense(channels)]

    title = f"conv/{side}x{side}-{channels}-{'nhwc' if is_nhwc else 'nchw'}"
    operation, formula = ("conv2d_nhwc", _convolve_nhwc) if is_nhwc else ("conv2d", _convolve)
    return OpRecipe(title, operation, layouts, formula, "bf16", by_rows=1)


def _long_heads(n: int, _: random.Random) -> list[View]:
    tokens = max(min(1024, n // 1024), 1)
    return [dense(max(n // (4 * 128 * tokens), 1), 1, tokens, 128)] * 4


def _op_recipes() -> Iterator[OpRecipe]:
    for recipe in op_cases.recipes():
        if recipe.title in ("product/square", "product/linear"):
            yield replace(recipe, largest="256M")
        elif recipe.dtype == "bf16":
            yield recipe
        if recipe.name == "product/attention/bf16":
            title = "product/attention_long"
            yield replace(recipe, title=title, layouts=_long_heads, by_rows=3, largest="256M")
    for side, channels, pixels in ((3, 64, 56), (3, 256, 14), (1, 256, 56)):
        yield _convolution(side, channels, pixels, is_nhwc=True)
    yield _convolution(3, 64, 56, is_nhwc=False)


OPS = {recipe.name: recipe for recipe in _op_recipes()}
COPIES = {
    recipe.name: recipe
    for recipe in cases.recipes(all_pairs=False)
    if recipe.name.startswith(COPY_FAMILIES) and not recipe.fresh
}


def names() -> list[str]:
    """If time runs out, it is among the many copies."""
    return [SMALL_COPY, SMALL_OP, *TRANSFERS, LOADING, *DECODING, *OPS, *COPIES]
