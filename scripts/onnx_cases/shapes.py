"""Ops that make, move and pick elements."""

import math
from typing import Any

import tenon
from tenon import Device, Tensor

from .common import Table, along, dtype_of, from_start, listed, require

_PAD_MODES: dict[str, Any] = {"edge": "replicate", "wrap": "circular"}


def reshape(x: Tensor, shape: Tensor, allowzero: int = 0) -> Tensor:
    extents = enumerate(shape.tolist())
    return x.reshape([each if each or allowzero else x.size(axis) for axis, each in extents])


def flatten(x: Tensor, axis: int = 1) -> Tensor:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def squeeze(x: Tensor, axes: Tensor) -> Tensor:
    dropped = {axis % x.rank for axis in axes.tolist()}
    return x.reshape([each for axis, each in enumerate(x.shape) if axis not in dropped])


def unsqueeze(x: Tensor, axes: Tensor) -> Tensor:
    for axis in sorted(each % (x.rank + len(axes)) for each in axes.tolist()):
        x = x.unsqueeze(axis)
    return x


def expand(x: Tensor, shape: Tensor) -> Tensor:
    extents = [1] * (x.rank - len(shape)) + shape.tolist()
    own = [1] * (len(extents) - x.rank) + list(x.shape)
    return x.broadcast_to([a if b == 1 else b for a, b in zip(own, extents, strict=True)])


def slice_of(
    x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None = None, steps: Tensor | None = None
) -> Tensor:
    count = len(starts)
    lists = listed(axes, range(count)), listed(starts), listed(ends), listed(steps, [1] * count)
    for numbers in zip(*lists, strict=True):
        x = x.slice(*numbers)
    return x


def split(
    x: Tensor, sizes: Tensor | None = None, *, axis: int = 0, num_outputs: int = 0, outputs: int
) -> list[Tensor]:
    if sizes is None:
        return x.split(math.ceil(x.size(axis) / (num_outputs or outputs)), axis)
    return x.split_with_sizes(sizes.tolist(), axis)


def pad_axes(x: Tensor, amounts: dict[int, tuple[int, int]], *how: Any) -> Tensor:
    """`amounts` has what goes before and after some of the axes."""
    pairs = {axis % x.rank: pair for axis, pair in amounts.items()}
    return tenon.pad(x, [n for axis in range(x.rank)[::-1] for n in pairs.get(axis, (0, 0))], *how)


def pad(
    x: Tensor,
    pads: Tensor,
    value: Tensor | None = None,
    axes: Tensor | None = None,
    mode: str = "constant",
) -> Tensor:
    require(mode != "symmetric", "Pad's symmetric mode")
    pairs = zip(*pads.view(2, -1).tolist(), strict=True)
    amounts = dict(zip(listed(axes, range(x.rank)), pairs, strict=True))
    return pad_axes(x, amounts, _PAD_MODES.get(mode, mode), None if value is None else value.item())


def center_crop_pad(x: Tensor, shape: Tensor, axes: list[int] | None = None) -> Tensor:
    wanted = zip(axes or range(x.rank), shape.tolist(), strict=True)
    gains = {axis: extent - x.size(axis) for axis, extent in wanted}
    return pad_axes(x, {axis: (int(n / 2), n - int(n / 2)) for axis, n in gains.items()})


def depth_to_space(x: Tensor, blocksize: int, mode: str = "DCR") -> Tensor:
    (n, _, h, w), b = x.shape, blocksize
    if mode == "DCR":
        blocks = x.reshape(n, b, b, -1, h, w).permute(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(n, -1, b, b, h, w).permute(0, 1, 4, 2, 5, 3)
    return blocks.reshape(n, -1, h * b, w * b)


def space_to_depth(x: Tensor, blocksize: int, mode: str = "DCR") -> Tensor:
    n, c, h, w = x.shape
    blocks = tenon.unfold(x, blocksize, stride=blocksize).view(n, c, blocksize**2, -1)
    blocks = blocks.transpose(1, 2) if mode == "DCR" else blocks
    return blocks.reshape(n, -1, h // blocksize, w // blocksize)


def scatter(
    x: Tensor, at: Tensor, values: Tensor, axis: int = 0, reduction: str = "none"
) -> Tensor:
    require(reduction in ("none", "add"), "a scatter by product, minimum or maximum")
    op = tenon.scatter if reduction == "none" else tenon.scatter_add
    return op(x, axis, from_start(at, x.size(axis)), values)


def compress(x: Tensor, condition: Tensor, axis: int | None = None) -> Tensor:
    rows = x.reshape(-1) if axis is None else x
    return tenon.index_select(rows, axis or 0, tenon.nonzero(condition)[:, 0])


def one_hot(at: Tensor, depth: Tensor, values: Tensor, axis: int = -1) -> Tensor:
    classes = along(tenon.arange(int(depth), device=at.device), axis, at.rank + 1)
    is_hot = from_start(at.to("i64"), int(depth)).unsqueeze(axis) == classes
    return tenon.where(is_hot, values[1], values[0])


def eye_like(x: Tensor, dtype: int = 0, k: int = 0) -> Tensor:
    ones = tenon.ones(x.shape, dtype_of(dtype) if dtype else x.dtype, x.device)
    return tenon.tril(tenon.triu(ones, k), k)


def dropout(
    x: Tensor, ratio: Any = 0.5, training: Tensor | None = None, seed: int = 0
) -> tuple[Tensor, Tensor]:
    require(training is None or not training or not ratio, "NumPy's random numbers")
    return x, tenon.ones(x.shape, "bool", x.device)


def integers(values: Any, device: Device) -> Tensor:
    return tenon.from_values(values, dtype="i64", device=device)


OPS: Table = {
    "Identity": lambda x: x,
    "Dropout": dropout,
    "Constant": lambda value: value,
    "ConstantOfShape": lambda shape, value: value.reshape(()).broadcast_to(shape.tolist()),
    "Range": lambda *numbers: tenon.arange(
        *(each.item() for each in numbers), dtype=numbers[0].dtype, device=numbers[0].device
    ),
    "EyeLike": eye_like,
    "OneHot": one_hot,
    "Shape": lambda x, start=0, end=None: integers(x.shape[start:end], x.device),
    "Size": lambda x: integers([x.numel()], x.device)[0],
    "Reshape": reshape,
    "Flatten": flatten,
    "Squeeze": squeeze,
    "Unsqueeze": unsqueeze,
    "Expand": expand,
    "Transpose": lambda x, perm=None: x.permute(perm or range(x.rank)[::-1]),
    "Slice": slice_of,
    "Split": split,
    "Concat": lambda *all, axis: tenon.cat(all, axis),
    "Tile": lambda x, repeats: tenon.repeat(x, repeats.tolist()),
    "Pad": pad,
    "CenterCropPad": center_crop_pad,
    "DepthToSpace": depth_to_space,
    "SpaceToDepth": space_to_depth,
    "Trilu": lambda x, k=None, upper=1: (tenon.triu if upper else tenon.tril)(x, listed(k, 0)),
    "Gather": lambda x, at, axis=0: tenon.index_select(x, axis, from_start(at, x.size(axis))),
    "GatherElements": lambda x, at, axis=0: tenon.gather(x, axis, from_start(at, x.size(axis))),
    "Scatter": scatter,
    "ScatterElements": scatter,
    "Compress": compress,
    "NonZero": lambda x: tenon.nonzero(x).transpose(),
}
