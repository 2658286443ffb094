"""The one list of cases."""

import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from . import shapes
from .dtypes import NUMPY, bits, is_complex
from .views import View, dense

# The bytes of the larger of a case's two buffers.
SIZES = {"4K": 4 << 10, "256K": 256 << 10, "8M": 8 << 20, "256M": 256 << 20}
FILL_VALUE = 3.0


@dataclass(frozen=True)
class Case:
    """Whatever the operation, its result is that of copying `source` to `destination`."""

    name: str
    size: str
    operation: str
    source_dtype: str
    destination_dtype: str
    source: View
    destination: View
    fresh: bool = False
    axis: int = 0

    @property
    def read_bytes(self) -> int:
        return 0 if self.operation == "fill" else self.source.touched_bytes(self.source_dtype)

    @property
    def written_bytes(self) -> int:
        return self.destination.touched_bytes(self.destination_dtype)

    @property
    def moved_bytes(self) -> int:
        return self.read_bytes + self.written_bytes


Layout = Callable[[int, random.Random], View]


@dataclass(frozen=True)
class Recipe:
    """A case at any size. `layout` gives one side, from its elements; the other side is dense."""

    title: str
    dtypes: str  # "f32", or "f32>bf16".
    layout: Layout
    operation: str = "copy"
    axis: int = 0
    strided_destination: bool = False
    fresh: bool = False

    @property
    def name(self) -> str:
        return f"{self.title}/{self.dtypes.replace('>', '-to-')}{'/fresh' if self.fresh else ''}"

    def at(self, size: str, seed: int) -> Case:
        source_dtype, _, converted = self.dtypes.partition(">")
        destination_dtype = converted or source_dtype
        elements = 8 * SIZES[size] // max(bits(source_dtype), bits(destination_dtype))
        # Seeded by name, so that a filter changes no shape.
        view = self.layout(elements, random.Random(f"{seed} {self.name} {size}"))
        source, destination = view, dense(*view.shape)
        if self.strided_destination:
            source, destination = destination, source
        if self.operation == "fill":
            source = dense(*(1 for _ in view.shape)).broadcast_to(*view.shape)
        return Case(
            self.name,
            size,
            self.operation,
            source_dtype,
            destination_dtype,
            source,
            destination,
            self.fresh,
            self.axis,
        )


def _flat(n: int, _: random.Random) -> View:
    return dense(n)


def _transposed(n: int, _: random.Random) -> View:
    return shapes.square(n).permute(1, 0)


def _transposed_odd(n: int, rng: random.Random) -> View:
    return shapes.odd_matrix(n, rng).permute(1, 0)


def _fixed(layout: Callable[..., View], *arguments: int) -> Layout:
    return lambda n, _: layout(n, *arguments)


def _drawn(layout: Callable[..., View], *arguments: int) -> Layout:
    return lambda n, rng: layout(n, *arguments, rng)


def _sliced(rows: slice, columns: slice) -> Layout:
    return lambda n, rng: shapes.odd_matrix(n, rng)[rows, columns]


def _swapped_heads(width: int, *axes: int) -> Layout:
    return lambda n, _: shapes.heads(n, width).permute(*axes)


def _basics() -> Iterator[Recipe]:
    yield Recipe("copy/dense", "f32", _flat)
    yield Recipe("copy/unaligned", "u8", lambda n, rng: dense(n)[rng.randrange(1, 64, 2) :])
    fill = partial(Recipe, operation="fill", strided_destination=True)
    for dtype in ("u8", "bf16", "f32"):
        yield fill("fill/dense", dtype, _flat)
    yield fill("fill/crop", "f32", _sliced(slice(1, -1), slice(1, -1)))
    cat = partial(Recipe, operation="cat", fresh=True)
    yield cat("cat/rows", "f32", _drawn(shapes.pieces, 4, 0))
    yield cat("cat/columns", "bf16", _drawn(shapes.pieces, 3, 1), axis=1)


def _conversions(all_pairs: bool) -> Iterator[Recipe]:
    def among(dtypes: list[str]) -> list[str]:
        pairs = itertools.permutations(dtypes, 2)
        return [f"{a}>{b}" for a, b in pairs if is_complex(b) or not is_complex(a)]

    # With the pairs of the five main floats, these have every dtype on each side.
    others = """
        f64>f32 f32>f64 f64>bf16 f32>f8_e4m3fnuz f8_e4m3fnuz>bf16 bf16>f8_e5m2fnuz f8_e5m2fnuz>f32
        f32>f8_e8m0 f8_e8m0>f32 f32>c64 c64>c128 c128>c64
        u8>f32 f32>u8 i8>bf16 f32>i8 i16>f32 f32>i16 i32>f32 f32>i32 i64>f32
        i64>i32 i32>i64 u16>u32 u32>u64 u64>u16 bool>f32 f32>bool
        i4>i8 i8>i4 u4>f16 u8>u4 f4_e2m1>bf16 f32>f4_e2m1
    """
    main = among(["f32", "f16", "bf16", "f8_e4m3", "f8_e5m2"])
    for pair in among(list(NUMPY)) if all_pairs else main + others.split():
        yield Recipe("convert/dense", pair, _flat)


def _permutations() -> Iterator[Recipe]:
    for dtype in ("u8", "bf16", "f32", "f64"):
        yield Recipe("transpose/pow2", dtype, _transposed)
        yield Recipe("transpose/odd", dtype, _transposed_odd)
    for rank, dtype in enumerate(("f32", "bf16", "f32", "f64", "f32", "f32"), start=3):
        yield Recipe(f"permute/rank{rank}", dtype, _drawn(shapes.permutation, rank))
    for channels, dtype in itertools.product((3, 4), ("u8", "f32")):
        yield Recipe(f"image/hwc{channels}-to-chw", dtype, _fixed(shapes.to_planar, channels))
        yield Recipe(f"image/chw{channels}-to-hwc", dtype, _fixed(shapes.to_interleaved, channels))
    yield Recipe("channels/nhwc64-to-nchw", "f32", _fixed(shapes.to_planar, 64, 56))
    yield Recipe("channels/nchw64-to-nhwc", "f32", _fixed(shapes.to_interleaved, 64, 56))
    yield Recipe("channels/nchw256-to-nhwc", "bf16", _fixed(shapes.to_interleaved, 256, 14))
    yield Recipe("heads/swap64", "f32", _swapped_heads(64, 0, 2, 1, 3))
    yield Recipe("heads/swap128", "bf16", _swapped_heads(128, 0, 2, 1, 3))
    yield Recipe("heads/keys64", "bf16", _swapped_heads(64, 0, 2, 3, 1))
    yield Recipe("thin/tall2", "f32", lambda n, _: dense(n // 2, 2).permute(1, 0))
    yield Recipe("thin/wide2", "f32", lambda n, _: dense(2, n // 2).permute(1, 0))
    yield Recipe("thin/tall7", "bf16", lambda n, _: dense(n // 7, 7).permute(1, 0))
    yield Recipe("thin/wide7", "f32", lambda n, _: dense(7, n // 7).permute(1, 0))
    yield Recipe("thin/3-of-4-columns", "u8", lambda n, _: dense(n // 4, 4)[:, :3])


def _slices() -> Iterator[Recipe]:
    whole, second, backwards = slice(None), slice(None, None, 2), slice(None, None, -1)
    for title, dtype, rows, columns in (
        ("step2", "f32", whole, second),
        ("step3", "u8", whole, slice(None, None, 3)),
        ("step2-rows", "f32", second, whole),
        ("reversed", "f32", whole, backwards),
    ):
        yield Recipe(f"slice/from-{title}", dtype, _sliced(rows, columns))
        yield Recipe(f"slice/into-{title}", dtype, _sliced(rows, columns), strided_destination=True)
    yield Recipe("slice/from-reversed", "u8", _sliced(backwards, backwards))
    yield Recipe("slice/from-reversed-rows", "bf16", _sliced(backwards, whole))
    yield Recipe("slice/from-crop", "f32", _sliced(slice(1, -1), slice(1, -1)))
    yield Recipe("broadcast/row", "f32", _drawn(shapes.broadcast, 0))
    yield Recipe("broadcast/column", "bf16", _drawn(shapes.broadcast, 1))
    yield Recipe("broadcast/grey", "u8", lambda n, _: dense(n // 3, 1).broadcast_to(n // 3, 3))


def _layouts_with_conversion() -> Iterator[Recipe]:
    yield Recipe("fused/transpose-pow2", "f32>bf16", _transposed)
    yield Recipe("fused/transpose-odd", "bf16>f32", _transposed_odd)
    yield Recipe("fused/transpose-odd", "bf16>f8_e4m3", _transposed_odd)
    yield Recipe("fused/hwc3-to-chw", "u8>f32", _fixed(shapes.to_planar, 3))
    yield Recipe("fused/chw3-to-hwc", "f32>u8", _fixed(shapes.to_interleaved, 3))
    for patch in (14, 16):
        yield Recipe(f"fused/patches{patch}", "u8>f32", _fixed(shapes.patches, patch))
    yield Recipe("fused/heads128", "f32>f16", _swapped_heads(128, 0, 2, 1, 3))
    yield Recipe("fused/rank4", "f16>f32", _drawn(shapes.permutation, 4))


_ALSO_FRESH = {
    "copy/dense/f32",
    "fill/dense/f32",
    "convert/dense/f32-to-bf16",
    "convert/dense/bf16-to-f32",
    "transpose/odd/f32",
    "heads/swap128/bf16",
    "slice/from-reversed/f32",
    "fused/hwc3-to-chw/u8-to-f32",
}


def recipes(all_pairs: bool) -> Iterator[Recipe]:
    groups = _basics(), _conversions(all_pairs), _permutations(), _slices()
    for recipe in itertools.chain(*groups, _layouts_with_conversion()):
        yield recipe
        if recipe.name in _ALSO_FRESH:
            yield replace(recipe, fresh=True)
