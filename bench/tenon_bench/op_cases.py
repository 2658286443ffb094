"""The list of ops. Each formula is the reference, in float64, and also NumPy's entry."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from . import shapes
from .cases import SIZES
from .dtypes import Array, bits
from .views import View, dense

# From the elements of the largest operand, the result and then the inputs.
Layouts = Callable[[int, random.Random], list[View]]


@dataclass(frozen=True)
class OpRecipe:
    title: str
    operation: str  # Its name in the drivers.
    layouts: Layouts
    formula: Callable[..., Array]
    dtype: str = "f32"
    by_rows: int = 0  # So many inputs give row `i` of the result from their own row `i` alone.
    indices: int | None = None  # The second input is positions along this axis of the first.
    largest: str = "256M"
    in_numpy: bool = True

    @property
    def name(self) -> str:
        return f"{self.title}/{self.dtype}"

    def at(self, size: str, seed: int) -> "OpCase":
        rng = random.Random(f"{seed} {self.title} {size}")
        result, *inputs = self.layouts(8 * SIZES[size] // bits(self.dtype), rng)
        return OpCase(self, size, result, inputs)


@dataclass(frozen=True)
class OpCase:
    recipe: OpRecipe
    size: str
    result: View
    inputs: list[View]

    @property
    def result_dtype(self) -> str:
        return "i64" if self.recipe.operation.startswith("arg") else self.recipe.dtype

    @property
    def input_dtypes(self) -> list[str]:
        has_indices = self.recipe.indices is not None
        return ["i64" if has_indices and i else self.recipe.dtype for i in range(len(self.inputs))]

    @property
    def read_bytes(self) -> int:
        return sum(map(View.touched_bytes, self.inputs, self.input_dtypes))

    @property
    def written_bytes(self) -> int:
        return self.result.touched_bytes(self.result_dtype)

    @property
    def multiply_adds(self) -> int:
        """0 unless it is a product."""
        if self.recipe.operation == "attention":  # Two products, half of each masked.
            return self.result.elements * self.result.shape[-2]
        if self.recipe.operation.startswith("conv2d"):
            return self.result.elements * math.prod(self.inputs[1].shape[1:])
        is_product = self.recipe.operation in ("matmul", "linear")
        return self.result.elements * self.inputs[0].shape[-1] if is_product else 0


def _matrices(pick: Callable[[int, int], list[View]]) -> Layouts:
    return lambda n, rng: pick(*shapes.odd_matrix(n, rng).shape)


def _alike(inputs: int) -> Layouts:
    return _matrices(lambda rows, columns: [dense(rows, columns)] * (inputs + 1))


def _reduced(result: Callable[[int, int], View]) -> Layouts:
    return _matrices(lambda rows, columns: [result(rows, columns), dense(rows, columns)])


def _tokens(vectors: int) -> Layouts:
    """Rows as wide as a model's, and so many vectors of that width."""

    def layouts(n: int, rng: random.Random) -> list[View]:
        width = min(rng.choice((384, 768, 1024, 4096)), n // 4)
        return [dense(n // width, width)] * 2 + [dense(width)] * vectors

    return layouts


def _picked_rows(n: int, _: random.Random) -> list[View]:
    width = min(768, n // 8)
    return [dense(n // width, width)] * 2 + [dense(n // width)]


def _square(n: int, _: random.Random) -> list[View]:
    side = 1 << (n.bit_length() - 1) // 2
    return [dense(side, side)] * 3


def _layer(rows: int | None, transposed: bool) -> Layouts:
    """`n` weights. Without `rows`, a batch that is a quarter of their side."""

    def layouts(n: int, rng: random.Random) -> list[View]:
        outputs, depth = shapes.odd_matrix(n, rng).shape
        count = rows or math.isqrt(n) // 4 | 1
        weights = [dense(outputs, depth), dense(outputs)] if transposed else [dense(depth, outputs)]
        return [dense(count, outputs), dense(count, depth), *weights]

    return layouts


def _heads(n: int, _: random.Random) -> list[View]:
    width = min(64, n // 64)
    tokens = min(512, n // (4 * width))
    return [dense(1, n // (tokens * width), tokens, width)] * 4


def _softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def _rms_norm(x: Array, weight: Array, epsilon: float = 1e-7) -> Array:
    return np.asarray(x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * weight)


def _attention(query: Array, key: Array, value: Array) -> Array:
    scores = query @ key.swapaxes(-1, -2) / math.sqrt(query.shape[-1])
    return np.asarray(_softmax(np.where(np.tri(*scores.shape[-2:]) > 0, scores, -np.inf)) @ value)


def _scattered(source: Array, indices: Array) -> Array:
    result = np.empty_like(source)
    result[indices] = source
    return result


def _elementwise(dtype: str) -> Iterator[OpRecipe]:
    erf = np.vectorize(math.erf)
    formulas: dict[str, tuple[int, Callable[..., Array]]] = {
        "add": (2, np.add),
        "add_into": (2, np.add),
        "scale": (1, lambda a: a * 0.3),
        "multiply_add": (3, lambda a, b, c: a * b + c),
        "gate": (2, lambda a, b: a / (1 + np.exp(-a)) * b),
        "choose": (2, lambda a, b: np.asarray(np.where(a > 0, a, b))),
        "exp": (1, np.exp),
        "exp_into": (1, np.exp),
        "tanh": (1, np.tanh),
        "sin": (1, np.sin),
        "gelu": (1, lambda a: a / 2 * (1 + erf(a / math.sqrt(2)))),
        "gelu_tanh": (1, lambda a: a / 2 * (1 + np.tanh(a * (0.79788456 + 0.03567741 * a * a)))),
    }
    for name, (count, formula) in formulas.items():
        title = f"elementwise/{name}"
        yield OpRecipe(title, name, _alike(count), formula, dtype, count, in_numpy=name != "gelu")
    yield OpRecipe("elementwise/add_row", "add", _tokens(1), np.add, dtype, 1)
    crossed = _matrices(lambda rows, n: [dense(rows, n)] * 2 + [dense(n, rows).permute(1, 0)])
    yield OpRecipe("elementwise/add_transposed", "add", crossed, np.add, dtype, 2)


def _reductions(dtype: str) -> Iterator[OpRecipe]:
    whole = _reduced(lambda *_: dense())
    each_row = _reduced(lambda rows, _: dense(rows))
    table: list[tuple[str, Layouts, Callable[..., Array], int]] = [
        ("sum", whole, np.sum, 0),
        ("sum_0", _reduced(lambda _, columns: dense(columns)), lambda a: a.sum(0), 0),
        ("mean_1", each_row, lambda a: a.mean(1), 1),
        ("max", whole, np.max, 0),
        ("argmax_1", each_row, lambda a: a.argmax(1), 1),
        ("cumsum", _alike(1), lambda a: a.cumsum(1), 1),
        ("top_8", _reduced(lambda rows, _: dense(rows, 8)), lambda a: np.sort(a)[:, :-9:-1], 1),
    ]
    for name, layouts, formula, by_rows in table:
        yield OpRecipe(f"reduce/{name}", name, layouts, formula, dtype, by_rows)


def _sequences(dtype: str) -> Iterator[OpRecipe]:
    """Their formulas take the length and the dtype."""
    generator = np.random.default_rng(0)
    formulas: dict[str, Callable[..., Array]] = {
        "arange": lambda n, kind: np.arange(n, dtype=kind),
        "uniform": lambda n, kind: np.asarray(generator.random(n, np.float32), kind),
        "normal": lambda n, kind: np.asarray(generator.standard_normal(n, np.float32), kind),
    }
    for name, formula in formulas.items():
        yield OpRecipe(f"generate/{name}", name, lambda n, _: [dense(n)], formula, dtype)


def _indexing(dtype: str) -> Iterator[OpRecipe]:
    def recipe(name: str, layouts: Layouts, formula: Callable[..., Array], axis: int) -> OpRecipe:
        return OpRecipe(f"index/{name}", name, layouts, formula, dtype, 2 * axis, axis)

    def within_rows(n: int, rng: random.Random) -> list[View]:
        return _alike(2)(n * bits(dtype) // 64, rng)

    yield recipe("index_select", _picked_rows, lambda a, at: a.take(at, 0), 0)
    yield recipe("index_copy", _picked_rows, _scattered, 0)
    yield recipe("gather", within_rows, lambda a, at: np.take_along_axis(a, at, 1), 1)


def _rows(dtype: str) -> Iterator[OpRecipe]:
    def layer_norm(x: Array, weight: Array, bias: Array) -> Array:
        return np.asarray(_rms_norm(x - x.mean(-1, keepdims=True), weight, 1e-5) + bias)

    yield OpRecipe("rows/softmax", "softmax", _alike(1), _softmax, dtype, 1)
    yield OpRecipe("rows/layer_norm", "layer_norm", _tokens(2), layer_norm, dtype, 1)
    yield OpRecipe("rows/rms_norm", "rms_norm", _tokens(1), _rms_norm, dtype, 1)


def _products(dtype: str) -> Iterator[OpRecipe]:
    def linear(x: Array, weight: Array, bias: Array) -> Array:
        return np.asarray(x @ weight.T + bias)

    def recipe(title: str, layouts: Layouts, has_bias: bool, largest: str) -> OpRecipe:
        name, formula = ("linear", linear) if has_bias else ("matmul", np.matmul)
        return OpRecipe(
            f"product/{title}", name, layouts, formula, dtype, 1, None, largest, dtype == "f32"
        )

    yield recipe("square", _square, False, "8M")
    if dtype == "f16":
        return
    yield recipe("linear", _layer(None, True), True, "8M")
    yield recipe("linear_1_row", _layer(1, True), True, "256M")
    yield recipe("linear_8_rows", _layer(8, True), True, "256M")
    yield recipe("matmul_1_row", _layer(1, False), False, "256M")
    yield OpRecipe(
        "product/attention", "attention", _heads, _attention, dtype, largest="8M", in_numpy=False
    )


def recipes() -> list[OpRecipe]:
    families = _elementwise, _reductions, _sequences, _indexing, _rows, _products
    common = [each for family in families for dtype in ("f32", "bf16") for each in family(dtype)]
    return [*common, *_products("f16")]
