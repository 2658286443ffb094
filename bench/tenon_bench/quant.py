"""What bench/quant runs: `linear` with quantised weights, beside ggml's `mul_mat` and the limit."""

import argparse
import contextlib
import os
import random
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import data, ggml, quant_codecs, report
from .bandwidth import WrongResultError
from .cases import SIZES, Case
from .drivers import DeclinedError
from .dtypes import Array
from .options import benchmark_parser
from .results import GGML, LIMIT, TENON, margin_of
from .rig import Rig
from .timing import Entry
from .views import View, dense

ROWS = (1, 4, 32, 512)
# [out, in], of Llama-3.2-1B and of SmolLM2-135M.
SHAPES = ((8192, 2048), (2048, 8192), (1536, 576), (576, 1536))
# A matrix repeats after so many rows, since ggml takes long to quantise some formats.
PERIOD = 61
# Of the result's largest magnitude. It catches a wrong result; conformance tests bound the errors.
TOLERANCE = 0.02


@dataclass(frozen=True)
class Product:
    format_name: str
    outputs: int
    depth: int
    rows: int

    @property
    def name(self) -> str:
        return f"linear/{self.format_name}/{self.outputs}x{self.depth}/{self.rows}"

    @property
    def multiply_adds(self) -> int:
        return self.outputs * self.depth * self.rows


class Model:
    """Matrices of one format and shape. Calls take them in turn, so each comes from memory."""

    def __init__(self, rig: Rig, peer: ggml.Ggml, like: Product, size: int) -> None:
        rng = np.random.default_rng(rig.seed)
        name, depth = like.format_name, like.depth
        blocks = peer.quantize(name, 0.02 * rng.standard_normal((PERIOD, depth), np.float32))
        order = np.arange(like.outputs) % PERIOD
        self._values, self._order = peer.dequantize(name, blocks, depth), order
        matrix = blocks[order]
        step = -(-matrix.size // 64) * 64
        count = max(size // step, 1)
        self.buffer = rig.buffers.source[: count * step]
        data.repeat_into(self.buffer, np.resize(matrix, step))
        self.view = View((count, *matrix.shape), (step, matrix.shape[1], 1), 0, count * step)
        stack = np.lib.stride_tricks.as_strided(self.buffer, self.view.shape, self.view.strides)
        self.for_ggml = {"plain": ggml.Weights(peer, name, stack, depth, repack=False)}
        with contextlib.suppress(DeclinedError):
            self.for_ggml["repacked"] = ggml.Weights(peer, name, stack, depth, repack=True)

    def expected(self, activations: Array) -> Array:
        products: Array = np.einsum("ik,jk->ij", activations, self._values)  # Starts no threads.
        return products[:, self._order]


def _limits(rig: Rig, model: Model, product: Product) -> Iterator[Entry]:
    """Reading the weights, and the multiplications in registers. The slower one is the limit."""

    def loop(operation: str, source: View, destination: View) -> Callable[[int], float]:
        job = Case("", "", operation, "i8", "i8", source, destination)
        return rig.driver("limit").prepare(job, variant=1).time

    yield Entry("read", rig.reading(model.buffer.size, model.view.shape[0]))
    if product.rows > 4:
        work = dense(product.multiply_adds)
        yield Entry("scaled int8", loop("scaled_multiply_adds", work, work))
        yield Entry("int8", loop("multiply_adds", work, work))


def _measure(rig: Rig, model: Model, product: Product, exact: bool) -> list[str]:
    rng = np.random.default_rng(rig.seed + 1)
    activations = rig.buffers.unpacked_source[: 4 * product.rows * product.depth].view(np.float32)
    activations = activations.reshape(product.rows, -1)
    rng.standard_normal(dtype=np.float32, out=activations)
    result = rig.buffers.destination[: 4 * product.rows * product.outputs].view(np.float32)
    result = result.reshape(product.rows, -1)
    checked = np.unique([0, -1 % product.rows, *rng.integers(0, product.rows, 6)])
    expected = model.expected(activations[checked])

    def check(contender: str, run: Callable[[], object]) -> None:
        result[checked] = np.nan
        rig.timer.settle()
        run()
        if not np.abs(result[checked] - expected).max() <= TOLERANCE * np.abs(expected).max():
            raise WrongResultError(f"{product.name} is wrong on {contender}")

    task = rig.driver("tenon").prepare_call(
        "quantized_linear",
        [
            (activations, dense(*activations.shape), "f32"),
            (model.buffer, model.view, product.format_name),
        ],
        dense(*result.shape),
        "f32",
        variant=exact,
    )
    check(TENON, task.deliver)
    entries = [Entry(TENON, task.time)]
    for variant, weights in model.for_ggml.items():
        entries.append(Entry(GGML, ggml.Products(weights, activations, result).time, variant))
        check(f"{GGML}, {variant}", lambda: entries[-1].time(1))
    best = rig.timer.race([*entries, *_limits(rig, model, product)])

    bound = max(best.keys() & {"read", "scaled int8"}, key=lambda name: best[name].median)
    work, unit = (
        (model.view.strides[0], "GB/s") if bound == "read" else (2 * product.multiply_adds, "GOP/s")
    )
    seconds = best[TENON].median
    speedup, share = best[GGML].median / seconds, best[bound].median / seconds
    return [
        product.name,
        unit,
        *(report.number(work / best[each].median / 1e9) for each in (TENON, GGML)),
        best[GGML].variant,
        report.number(work / best[bound].median / 1e9),
        report.number(speedup),
        report.percent(share),
        report.percent(best["int8"].median / seconds if "int8" in best else None),
        report.verdict(margin_of(speedup, share) >= 1),
    ]


def _linear_rows(rig: Rig, peer: ggml.Ggml, options: argparse.Namespace) -> Iterator[list[str]]:
    draw = random.Random(rig.seed)
    drawn = draw.randrange(1000, 6000), 256 * draw.randrange(3, 24)
    for outputs, depth in (*SHAPES, drawn):
        for format_name in ggml.TYPES:
            products = [Product(format_name, outputs, depth, rows) for rows in options.rows]
            products = [each for each in products if re.search(options.filter, each.name)]
            if products and depth % peer.block_elements(format_name) == 0:
                model = Model(rig, peer, products[0], SIZES[options.size])
                for product in products:
                    print(product.name, file=sys.stderr)
                    yield _measure(rig, model, product, options.exact)


def main() -> None:
    parser = benchmark_parser("bench/quant", __doc__, rounds=7)
    parser.add_argument("--rows", type=int, nargs="+", default=ROWS, help="of activations")
    parser.add_argument("--size", choices=SIZES, default="256M", help="of all the matrices")
    parser.add_argument("--exact", action="store_true", help="Tenon does not round activations")
    parser.add_argument("--codecs", action="store_true", help="time [de]quantize/FORMAT instead")
    parser.add_argument("--weights", type=Path, help="a safetensors file, for the codecs' errors")
    options = parser.parse_args()
    rig = Rig("cpu", options.seed, with_peers=True, rounds=options.rounds, sample_seconds=0.003)
    peer = ggml.Ggml(Path(os.environ["TENON_LLAMA"]), rig.threads)
    print(report.facts(rig.describe() | {"Peers": f"ggml {peer.version()}"}))
    if options.codecs:
        print("\n" + quant_codecs.table(rig, peer, options.filter, options.weights))
        return
    header = [
        "Case",
        "Unit",
        TENON,
        GGML,
        "At best",
        LIMIT,
        "x ggml",
        "Of limit",
        "Of int8",
        "Rule",
    ]
    print("\n" + report.table(header, _linear_rows(rig, peer, options), {0, 1, 4, 9}))


if __name__ == "__main__":
    main()
