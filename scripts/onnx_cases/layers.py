"""Products, convolutions, pooling, resizing, norms, attention and losses."""

import math
from collections.abc import Callable
from typing import Any

import tenon
from tenon import Tensor

from .common import Table, listed, require, widened
from .shapes import pad_axes

Numbers = list[int] | None


def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,  # noqa: N803
    transB: int = 0,  # noqa: N803
) -> Tensor:
    require("f" in a.dtype, "products of integers")
    y = alpha * (widened(a.transpose() if transA else a) @ (b.transpose() if transB else b))
    return (y if c is None else y + beta * widened(c)).to(a.dtype)


class Windows:
    """ONNX's attributes of a sliding window, with the padding on each side of each spatial axis."""

    def __init__(
        self, x: Tensor, kernel: Any, strides: Numbers, dilations: Numbers, pads: Numbers, auto: str
    ) -> None:
        count = x.rank - 2
        self.kernel = list(kernel)
        self.strides, self.dilations = strides or [1] * count, dilations or [1] * count
        self.spans = [(k - 1) * d + 1 for k, d in zip(self.kernel, self.dilations, strict=True)]
        pads = pads or [0] * 2 * count
        self.pads = {2 + i: (pads[i], pads[count + i]) for i in range(count)}
        if auto.startswith("SAME"):
            ends = zip(x.shape[2:], self.strides, self.spans, strict=True)
            self.share([max(span - 1 - (n - 1) % step, 0) for n, step, span in ends], auto)

    def share(self, totals: list[int], auto: str) -> None:
        order = 1 if auto == "SAME_UPPER" else -1
        halves = ((n // 2, n - n // 2)[::order] for n in totals)
        self.pads = {2 + i: (before, after) for i, (before, after) in enumerate(halves)}


def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    auto_pad: str = "",
    dilations: Numbers = None,
    group: int = 1,
    kernel_shape: Numbers = None,
    pads: Numbers = None,
    strides: Numbers = None,
) -> Tensor:
    require(x.rank < 5, "three spatial axes")
    w = Windows(x, weight.shape[2:], strides, dilations, pads, auto_pad)
    op = tenon.conv1d if x.rank == 3 else tenon.conv2d
    return op(pad_axes(x, w.pads), weight, bias, w.strides, 0, w.dilations, group)


def conv_transpose(
    x: Tensor,
    weight: Tensor,
    auto_pad: str = "",
    dilations: Numbers = None,
    group: int = 1,
    kernel_shape: Numbers = None,
    output_padding: Numbers = None,
    output_shape: Numbers = None,
    pads: Numbers = None,
    strides: Numbers = None,
) -> Tensor:
    require(x.rank < 5, "three spatial axes")
    w = Windows(x, weight.shape[2:], strides, dilations, pads, "")
    op = tenon.conv_transpose1d if x.rank == 3 else tenon.conv_transpose2d
    y = op(x, weight, None, w.strides, 0, output_padding or 0, group, w.dilations)
    if auto_pad.startswith("SAME") or output_shape:
        wanted = output_shape or [n * step for n, step in zip(x.shape[2:], w.strides, strict=True)]
        w.share([n - m for n, m in zip(y.shape[2:], wanted, strict=True)], auto_pad)
    return pad_axes(y, {axis: (-before, -after) for axis, (before, after) in w.pads.items()})


def pooling(is_max: bool) -> Callable[..., Tensor]:
    def run(
        x: Tensor,
        kernel_shape: list[int],
        auto_pad: str = "",
        ceil_mode: int = 0,
        count_include_pad: int = 0,
        dilations: Numbers = None,
        pads: Numbers = None,
        storage_order: int = 0,
        strides: Numbers = None,
    ) -> Tensor:
        require(x.rank < 5, "three spatial axes")
        w = Windows(x, kernel_shape, strides, dilations, pads, auto_pad)
        require(is_max or max(w.dilations) == 1, "a dilated average")
        op: Callable[..., Tensor] = getattr(
            tenon, f"{'max' if is_max else 'avg'}_pool{x.rank - 2}d"
        )
        options: dict[str, Any] = {"ceil_mode": bool(ceil_mode)}
        options |= (
            {"dilation": w.dilations} if is_max else {"count_include_pad": bool(count_include_pad)}
        )
        sides = [(*w.pads[2 + i], k) for i, k in enumerate(w.kernel)]
        if all(before == after <= k // 2 for before, after, k in sides):
            return op(x, w.kernel, w.strides, [each[0] for each in sides], **options)

        def padded(values: Tensor, filler: float) -> Tensor:
            return op(pad_axes(values, w.pads, "constant", filler), w.kernel, w.strides, **options)

        y = padded(x, -math.inf if is_max else 0)
        return y if is_max or count_include_pad else y / padded(tenon.ones_like(x), 0)

    return run


def resize(
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    antialias: int = 0,
    axes: Numbers = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Tensor:
    reason = "a resizing rule that PyTorch lacks"
    given = dict(zip(axes or range(4), listed(sizes) or listed(scales), strict=True))
    size, factors = (
        ([given[2], given[3]], None) if sizes is not None else (None, [given[2], given[3]])
    )
    rule = coordinate_transformation_mode
    if mode == "nearest":
        if (rule, nearest_mode) == ("asymmetric", "floor"):
            return tenon.interpolate(x, size, factors)
        require(rule == "half_pixel" and nearest_mode.startswith("round_prefer"), reason)
        if nearest_mode == "round_prefer_ceil":
            return tenon.interpolate(x, size, factors, "nearest-exact")
        # Mirrored, ties go the other way. That needs the two far edges to line up.
        extents = size or [x.size(axis) * given[axis] for axis in (2, 3)]
        require(all(each % 1 == 0 for each in extents), reason)
        return tenon.interpolate(x.flip(2, 3), size, factors, "nearest-exact").flip(2, 3)
    corners = rule == "align_corners"
    require(corners or rule == "half_pixel", reason)
    # PyTorch drops the taps outside exactly when it antialiases, and then takes Pillow's cubic.
    require(antialias == exclude_outside, reason)
    require(mode == "linear" or cubic_coeff_a == (-0.5 if antialias else -0.75), reason)
    require(not corners or size or all(x.size(i) * given[i] % 1 == 0 for i in (2, 3)), reason)
    name: Any = f"bi{mode}"
    return tenon.interpolate(x, size, factors, name, corners, antialias=bool(antialias))


def layer_norm(
    x: Tensor, weight: Tensor, bias: Tensor, axis: int = -1, epsilon: float = 1e-5
) -> tuple[Tensor, ...]:
    axes = range(axis % x.rank, x.rank)
    return (
        tenon.layer_norm(x, x.shape[axis:], weight, bias, epsilon),
        tenon.mean(x, axes, keepdim=True),
        tenon.rsqrt(tenon.var(x, axes, correction=0, keepdim=True) + epsilon),
    )


def lp_norm(x: Tensor, axis: int = -1, p: int = 2) -> Tensor:
    norm = tenon.sum(abs(x) ** p, axis, keepdim=True) ** (1 / p)
    return tenon.where(norm == 0, 0, x / norm)


def _heads(x: Tensor, count: int) -> Tensor:
    """From [batch, tokens, features] to [batch, heads, tokens, features], if it is not yet."""
    return x if x.rank == 4 else x.reshape(*x.shape[:2], count, -1).transpose(1, 2)


def _laid_out_as(y: Tensor, x: Tensor) -> Tensor:
    return y if x.rank == 4 else y.transpose(1, 2).reshape(*x.shape[:2], -1)


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    lengths: Tensor | None = None,
    is_causal: int = 0,
    kv_num_heads: int = 0,
    left_window_size: int = -1,
    q_num_heads: int = 0,
    qk_matmul_output_mode: int = 0,
    right_window_size: int = -1,
    scale: float | None = None,
    softcap: float = 0,
    softmax_precision: int = 0,
) -> tuple[Tensor, ...]:
    require(lengths is None, "attention with a length for each item")
    causal = bool(is_causal) or right_window_size == 0
    require(causal or max(left_window_size, right_window_size) < 0, "a window that looks ahead")
    key, value = _heads(key, kv_num_heads), _heads(value, kv_num_heads)
    if past_key is not None and past_value is not None:
        key, value = tenon.cat([past_key, key], 2), tenon.cat([past_value, value], 2)
    if mask is not None:
        hidden = False if mask.dtype == "bool" else -math.inf
        mask = tenon.pad(mask, (0, key.size(2) - mask.size(-1)), value=hidden)
    y = tenon.scaled_dot_product_attention(
        _heads(query, q_num_heads),
        key,
        value,
        mask=mask,
        is_causal=causal,
        past=past_key.size(2) if past_key is not None and causal else 0,
        scale=scale,
        window=left_window_size + 1 or None,
        softcap=softcap or None,
    )
    return _laid_out_as(y, query), key, value


def nll_loss(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int | None = None,
    reduction: str = "mean",
) -> Tensor:
    counts = tenon.ones_like(target) == 1 if ignore_index is None else target != ignore_index
    classes = tenon.where(counts, target, 0)
    factors = counts if weight is None else counts * tenon.index_select(weight, 0, classes)
    losses = -tenon.gather(widened(x), 1, classes.unsqueeze(1)).squeeze(1) * factors
    if reduction != "none":
        losses = tenon.sum(losses) / (tenon.sum(factors) if reduction == "mean" else 1)
    return losses.to(x.dtype)


def cross_entropy(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int | None = None,
    reduction: str = "mean",
) -> tuple[Tensor, Tensor]:
    logs = tenon.log_softmax(widened(x), 1)
    return nll_loss(logs, target, weight, ignore_index, reduction).to(x.dtype), logs.to(x.dtype)


def _pixels(x: Tensor) -> Tensor:
    return x.reshape(*x.shape[:2], -1)


def _as_one_pixel(y: Tensor, x: Tensor) -> Tensor:
    return y.reshape([*x.shape[:2]] + [1] * (x.rank - 2))


OPS: Table = {
    "MatMul": tenon.matmul,
    "Gemm": gemm,
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "MaxPool": pooling(is_max=True),
    "AveragePool": pooling(is_max=False),
    "GlobalMaxPool": lambda x: _as_one_pixel(tenon.adaptive_max_pool1d(_pixels(x), 1), x),
    "GlobalAveragePool": lambda x: _as_one_pixel(tenon.adaptive_avg_pool1d(_pixels(x), 1), x),
    "Resize": resize,
    "Upsample": lambda x, scales, mode: tenon.interpolate(x, None, scales.tolist()[2:], mode),
    "BatchNormalization": lambda x, weight, bias, mean, var, epsilon=1e-5: tenon.batch_norm(
        x, mean, var, weight, bias, eps=epsilon
    ),
    "GroupNormalization": lambda x, weight, bias, num_groups, epsilon=1e-5: tenon.group_norm(
        x, num_groups, weight, bias, epsilon
    ),
    "InstanceNormalization": lambda x, weight, bias, epsilon=1e-5: tenon.group_norm(
        x, x.size(1), weight, bias, epsilon
    ),
    "LayerNormalization": layer_norm,
    "RMSNormalization": lambda x, weight, axis=-1, epsilon=1e-5: tenon.rms_norm(
        x, x.shape[axis:], weight, epsilon
    ),
    "LpNormalization": lp_norm,
    "Attention": attention,
    "NegativeLogLikelihoodLoss": nll_loss,
    "SoftmaxCrossEntropyLoss": cross_entropy,
}
