"""What bench/attention runs: attention beside PyTorch, OpenVINO and the limit, and RoPE."""

import importlib.metadata
import itertools
import random
import re
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from . import data, report
from .attention_peers import HAS_OPENVINO, OPENVINO, Peer, peers
from .bandwidth import WrongResultError
from .cases import SIZES, Case
from .dtypes import NUMPY, Array
from .options import benchmark_parser
from .results import LIMIT, PYTORCH, TENON
from .rig import Rig
from .timing import Entry
from .views import dense

# Heads of the query and of the keys, and features: SmolLM2-135M, Llama-3.2-1B and Llama-3-8B.
MODELS = ((9, 3, 64), (32, 8, 64), (32, 8, 128))
MAX_LAYERS = 1024
# Of the result's largest magnitude. It catches a wrong result; conformance tests bound the errors.
TOLERANCE = 0.03


@dataclass(frozen=True)
class Attention:
    kind: str  # "causal", "full" or "decode".
    heads: int
    key_heads: int
    features: int
    keys: int
    dtype: str = "f32"
    cache_dtype: str = "f16"

    @property
    def name(self) -> str:
        shape = f"{self.heads}:{self.key_heads}x{self.keys}x{self.features}"
        return f"{self.kind}/{shape}/{self.dtype}:{self.cache_dtype}"

    @property
    def queries(self) -> int:
        return 1 if self.kind == "decode" else self.keys

    @property
    def multiply_adds(self) -> int:
        keys = self.keys + 1 if self.kind == "causal" else 2 * self.keys
        return self.heads * self.queries * keys * self.features


def _cases(seed: int) -> Iterator[Attention]:
    draw = random.Random(seed)
    for dtype in ("f32", "bf16"):
        yield Attention("causal", 12, 12, 64, 2048, dtype, dtype)
        yield Attention("full", 96, 96, 32, 128, dtype, dtype)
    for model in MODELS:
        yield Attention("causal", *model, 512)
    yield Attention("causal", 14, 2, 80, draw.randrange(300, 900))
    for model, keys in itertools.product(MODELS, (16, 512, 4096)):
        yield Attention("decode", *model, keys)
    yield Attention("decode", 14, 2, 80, draw.randrange(1000, 9000))
    yield Attention("decode", 32, 8, 128, 4096, "bf16", "bf16")


def _array(buffer: Array, shape: tuple[int, ...], dtype: str, seed: int) -> Array:
    """Standard normal values, at the start of `buffer`."""
    values = np.random.default_rng(seed).standard_normal(data.PERIOD).astype(NUMPY[dtype])
    flat = buffer.view(NUMPY[dtype])[: np.prod(shape)]
    data.repeat_into(flat, values)
    return flat.reshape(shape)


def _expected(case: Attention, query: Array, key: Array, value: Array, row: int) -> Array:
    """Of one query in every head. `einsum` starts no threads."""
    seen = slice(row + 1 if case.kind == "causal" else None)
    rows = query[:, row].astype(float).reshape(case.key_heads, -1, case.features)
    weights = np.exp(
        np.einsum("hgf,hkf->hgk", rows, key[:, seen].astype(float)) / case.features**0.5
    )
    weights /= weights.sum(-1, keepdims=True)
    sums: Array = np.einsum("hgk,hkf->hgf", weights, value[:, seen].astype(float))
    return sums.reshape(case.heads, -1)


def _timed(peer: Peer, layers: int) -> Callable[[int], float]:
    order = itertools.cycle(range(layers))

    def seconds(calls: int) -> float:
        start = time.perf_counter()
        for layer in itertools.islice(order, calls):
            peer.call(layer)
        return time.perf_counter() - start

    return seconds


def _limit(rig: Rig, case: Attention, cache: Array) -> Entry:
    """Reading the cache in decoding, and else the multiplications in registers."""
    if case.kind == "decode":
        return Entry(LIMIT, rig.reading(cache.nbytes, cache.shape[1]))
    work = dense(case.multiply_adds)
    job = Case("", "", "multiply_adds", case.dtype, case.dtype, work, work)
    return Entry(LIMIT, rig.driver("limit").prepare(job, variant=1).time)


def _measure(rig: Rig, case: Attention) -> list[str]:
    layer = (case.key_heads, case.keys, case.features)
    layer_bytes = 2 * int(np.prod(layer)) * np.dtype(NUMPY[case.cache_dtype]).itemsize
    # Each decoding call takes the next layer, so the cache comes from memory.
    layers = min(SIZES["256M"] // layer_bytes, MAX_LAYERS) if case.kind == "decode" else 1
    cache = _array(rig.buffers.source, (2, layers, *layer), case.cache_dtype, rig.seed)
    shape = (case.heads, case.queries, case.features)
    query = _array(rig.buffers.unpacked_source, shape, case.dtype, rig.seed + 1)
    row = random.Random(rig.seed).randrange(case.queries)
    expected = _expected(case, query, cache[0, 0], cache[1, 0], row)

    def check(contender: str, result: Array) -> None:
        error = np.abs(result.reshape(shape)[:, row].astype(float) - expected).max()
        if not error <= TOLERANCE * np.abs(expected).max():
            raise WrongResultError(f"{case.name} is wrong on {contender}")

    is_causal = case.kind != "full"
    operands = [(query, dense(*shape), case.dtype), (cache, dense(*cache.shape), case.cache_dtype)]
    task = rig.driver("tenon").prepare_call(
        "attention", operands, dense(*shape), case.dtype, is_causal
    )
    task.deliver()
    check(TENON, rig.buffers.destination[: query.nbytes].view(query.dtype))
    entries = [Entry(TENON, task.time), _limit(rig, case, cache)]
    # Only where reading is the cost may a peer drop to the cache's precision.
    dtypes = {case.dtype, case.cache_dtype} if case.kind == "decode" else {case.dtype}
    for peer in (
        peers(query, cache[0], cache[1], dtypes, is_causal, rig.threads) if rig.with_peers else ()
    ):
        check(f"{peer.name}, {peer.dtype}", peer.result())
        entries.append(Entry(peer.name, _timed(peer, layers), peer.dtype, rationed=True))
    seconds = {name: entry.median for name, entry in rig.timer.race(entries).items()}
    return [case.name, *report.race_cells(seconds, (PYTORCH, OPENVINO))]


def _rope_rows(rig: Rig, pattern: re.Pattern[str]) -> Iterator[list[str]]:
    """In place, in f32, beside a copy of as many bytes."""
    for tokens, (heads, _, features) in itertools.product((1, 512), MODELS):
        name, shape = f"rope/{tokens}x{heads}x{features}", (tokens, heads, features)
        if not re.search(pattern, name):
            continue
        result = _array(rig.buffers.destination, shape, "f32", rig.seed)
        positions = 4000 + np.arange(tokens)
        turns = np.exp(1j * positions[:, None, None] * 1e4 ** -np.arange(0, 1, 2 / features))
        expected = (result[..., : features // 2] + 1j * result[..., features // 2 :]) * turns
        task = rig.driver("tenon").prepare_call(
            "rope", [(positions, dense(tokens, 1), "i64")], dense(*shape), "f32"
        )
        task.deliver()
        if not np.allclose(result, np.concatenate([expected.real, expected.imag], -1), atol=1e-4):
            raise WrongResultError(f"{name} is wrong on {TENON}")
        copy = Case("", "", "copy", "f32", "f32", dense(*shape), dense(*shape))
        limits = [Entry(LIMIT, rig.driver("limit").prepare(copy, each).time) for each in (0, 1)]
        best = rig.timer.race([Entry(TENON, task.time), *limits])
        yield [name, *(report.number(1e6 * best[each].median) for each in (TENON, LIMIT))]


def _attention_rows(rig: Rig, pattern: re.Pattern[str]) -> Iterator[list[str]]:
    for case in _cases(rig.seed):
        if re.search(pattern, case.name):
            print(case.name, file=sys.stderr)
            yield _measure(rig, case)


def main() -> None:
    parser = benchmark_parser("bench/attention", __doc__, rounds=7)
    parser.add_argument("--no-peers", action="store_true", help="time only Tenon and the limit")
    options = parser.parse_args()
    rig = Rig("cpu", options.seed, not options.no_peers, options.rounds, sample_seconds=0.003)
    about = rig.describe()
    if HAS_OPENVINO and rig.with_peers:
        about["Peers"] += f", openvino {importlib.metadata.version('openvino')}"
    print(report.facts(about))
    header = ["Microseconds", TENON, PYTORCH, OPENVINO, LIMIT, "x peer", "Of limit", "Rule"]
    print("\n" + report.table(header, _attention_rows(rig, options.filter), {0, 7}))
    print(
        "\n" + report.table(["Microseconds", TENON, "A copy"], _rope_rows(rig, options.filter), {0})
    )


if __name__ == "__main__":
    main()
