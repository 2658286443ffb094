"""Views of a buffer of about `n` elements, as the cases need them."""

import itertools
import math
import random

from .views import View, dense


def square(n: int) -> View:
    """Powers of two, whose rows fall into the same cache sets."""
    rows = 1 << (n.bit_length() - 1) // 2
    return dense(rows, n // rows)


def odd_matrix(n: int, rng: random.Random) -> View:
    rows = int(math.sqrt(n) * rng.uniform(0.6, 1.6)) | 1
    return dense(rows, (n // rows - 1) | 1)


def permutation(n: int, rank: int, rng: random.Random) -> View:
    """No two axes stay neighbours, so none can be merged."""
    extents: list[int] = []
    for left in range(rank, 1, -1):
        rest = n / math.prod(extents)
        extent = round((rest ** (1 / left)) ** rng.uniform(0.6, 1.4))
        extents.append(max(2, min(extent, int(rest / 2 ** (left - 1)))))
    extents.append(n // math.prod(extents))
    rng.shuffle(extents)
    axes = list(range(rank))
    while any(second == first + 1 for first, second in itertools.pairwise(axes)):
        rng.shuffle(axes)
    return dense(*extents).permute(*axes)


def _batch(n: int, channels: int, side: int) -> tuple[int, int, int]:
    """As many images of `side` by `side` as fit, or else one smaller image."""
    pixels = n // channels
    side = min(side, math.isqrt(pixels))
    count = pixels // side**2
    return count, pixels // (count * side), side


def to_planar(n: int, channels: int, side: int = 224) -> View:
    """NHWC, seen as NCHW."""
    return dense(*_batch(n, channels, side), channels).permute(0, 3, 1, 2)


def to_interleaved(n: int, channels: int, side: int = 224) -> View:
    """NCHW, seen as NHWC."""
    count, height, width = _batch(n, channels, side)
    return dense(count, channels, height, width).permute(0, 2, 3, 1)


def patches(n: int, patch: int) -> View:
    """NCHW images, seen as [images, rows, columns, channels, patch, patch]."""
    side = max(1, min(224, math.isqrt(n // 3)) // patch)
    count = n // (3 * (side * patch) ** 2)
    return dense(count, 3, side, patch, side, patch).permute(0, 2, 4, 1, 3, 5)


def heads(n: int, width: int) -> View:
    """[batch, tokens, heads, width]."""
    count = min(32, math.isqrt(n // width))
    tokens = min(2048, n // (width * count))
    return dense(n // (width * count * tokens), tokens, count, width)


def broadcast(n: int, axis: int, rng: random.Random) -> View:
    """A row (`axis` 0) or a column (`axis` 1), repeated."""
    rows, columns = odd_matrix(n, rng).shape
    return (dense(rows, 1) if axis else dense(1, columns)).broadcast_to(rows, columns)


def pieces(n: int, count: int, axis: int, rng: random.Random) -> View:
    """`count` separate matrices, whose index is `axis`: the order in which `cat` writes them."""
    stacked = dense(count, *odd_matrix(n // count, rng).shape)
    return stacked.permute(1, 0, 2) if axis else stacked
