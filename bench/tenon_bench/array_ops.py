"""Times statements from Python in turns with PyTorch's and NumPy's, after checking them."""

import os
import random
import re
import timeit
from typing import Any

import numpy as np
import torch

import tenon

from . import shapes
from .options import benchmark_parser
from .results import LIMIT, NUMPY, PYTORCH, TENON
from .timing import CpuTimer, Entry

SIZES = {"small": 16, "cached": 1 << 16, "large": 1 << 22}
# Tenon's statement, PyTorch's if it differs, and NumPy's if it has one. `m` is the module. `a` and
# `b` are normal, `p` is in [0, 1), `i` and `j` are i32, and `mask` is bool. `at` has an index for
# each row, and `within` a position in its row for each element.
STATEMENTS = [
    *((f"m.{name}(a)", "", f"m.{name}(a)") for name in ("floor", "round", "sign", "isnan")),
    *((f"m.{name}(p)", "", f"m.{name}(p)") for name in ("log1p", "expm1", "log2", "exp2", "tan")),
    *((f"m.{name}(p)", "", f"m.{name}(p)") for name in ("asin", "sinh", "asinh")),
    *((f"m.{name}(a, b)", "", f"m.{name}(a, b)") for name in ("atan2", "fmod")),
    *((f"m.{name}(a)", f"F.{name}(a)", "") for name in ("leaky_relu", "softplus", "hardswish")),
    ("i & j", "", "i & j"),
    ("i >> 3", "", "i >> 3"),
    ("m.clamp(a, min=0.5)", "", "m.maximum(a, 0.5)"),
    ("m.masked_fill(a, mask, 0.0)", "", "m.where(mask, 0.0, a)"),
    ("m.prod(p, 1)", "", "m.prod(p, 1)"),
    ("m.var(a, 1)", "", "m.var(a, 1, ddof=1)"),
    ("m.std(a)", "", "m.std(a, ddof=1)"),
    ("m.any(mask, 0)", "", "m.any(mask, 0)"),
    ("m.all(a)", "", "m.all(a)"),
    ("m.logsumexp(a, 1)", "", ""),
    ("m.log_softmax(a, 1)", "", ""),
    ("m.allclose(a, b)", "", "m.allclose(a, b)"),
    ("m.argsort(a, 1)", "m.argsort(a, dim=1, stable=True)", "m.argsort(a, 1)"),
    ("m.argsort(a.flatten())", "m.argsort(a.flatten(), stable=True)", "m.argsort(a.ravel())"),
    ("m.randint(0, 1000, a.shape).shape", "", "rng.integers(0, 1000, a.shape).shape"),
    ("m.multinomial(p, 1).shape", "", ""),
    ("m.multinomial(p, 2).shape", "", ""),
    ("m.scatter(a, 1, within, 1.0)", "", ""),
    ("m.scatter_add(a, 1, within, b)", "", ""),
    ("m.index_add(a, 0, at, b)", "", ""),
    ("m.nonzero(mask)", "", "m.argwhere(mask)"),
    ("m.one_hot(within[:, 0], a.shape[1])", "F.one_hot(within[:, 0], a.shape[1])", ""),
    ("m.tril(a)", "", "m.tril(a)"),
    ("m.stack([a, b], 1)", "", "m.stack([a, b], 1)"),
    ("a.repeat(2, 1)", "", "m.tile(a, (2, 1))"),
    ("m.repeat_interleave(a, 2, 1)", "", "m.repeat(a, 2, 1)"),
    ("m.roll(a, 3, 1)", "", "m.roll(a, 3, 1)"),
]
COPY = "m.copy(a, spare)"


def _scopes(rows: int, columns: int) -> dict[str, dict[str, Any]]:
    shape = rows, columns
    tensors = {
        "a": torch.randn(shape),
        "b": torch.randn(shape),
        "p": torch.rand(shape),
        "i": torch.randint(1 << 30, shape, dtype=torch.int32),
        "j": torch.randint(1 << 30, shape, dtype=torch.int32),
        "mask": torch.rand(shape) < 0.1,
        "at": torch.randint(rows, (rows,)),
        "within": torch.randint(columns, shape),
    }
    ours = {name: tenon.from_dlpack(each).clone() for name, each in tensors.items()}
    arrays = {name: each.numpy() for name, each in tensors.items()}
    return {
        TENON: {"m": tenon, "spare": ours["a"].clone(), **ours},
        PYTORCH: {"m": torch, "F": torch.nn.functional, **tensors},
        NUMPY: {"m": np, "rng": np.random.default_rng(0), **arrays},
    }


def _race(timer: CpuTimer, scopes: dict[str, dict[str, Any]], texts: tuple[str, str, str]) -> str:
    """Tenon's time, and how many times as long the faster peer takes."""
    statements = {TENON: texts[0], PYTORCH: texts[1] or texts[0], NUMPY: texts[2]}
    actual, expected = (np.asarray(eval(statements[who], scopes[who])) for who in (TENON, PYTORCH))
    if not np.allclose(actual, expected, rtol=1e-3, atol=1e-4, equal_nan=True):
        raise RuntimeError(f"{texts[0]} differs from PyTorch's")
    entries = [
        Entry(who, timeit.Timer(text, globals=scopes[who]).timeit, rationed=who != TENON)
        for who, text in statements.items()
        if text
    ]
    timer.race(entries)
    ours, *peers = entries
    peer = min(peers, key=lambda entry: entry.median)
    return f"{ours.median * 1e6:.4g} | {peer.median / ours.median:.2f} {peer.contender}"


def main() -> None:
    parser = benchmark_parser("bench/ops", __doc__, rounds=3, names="statements")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    options = parser.parse_args()
    threads = len(os.sched_getaffinity(0))
    torch.set_num_threads(threads)
    torch.manual_seed(options.seed)
    timer = CpuTimer(options.rounds, 0.002, threads)
    chosen = [texts for texts in STATEMENTS if re.search(options.filter, texts[0])]
    rows = [["f32", *(f"`{texts[0]}`" for texts in chosen), f"{LIMIT}: a copy"]]
    for size in options.sizes:
        count = SIZES[size]
        shape = shapes.odd_matrix(count, random.Random(options.seed)).shape
        height, width = (4, 4) if size == "small" else shape
        scopes = _scopes(height, width)
        with torch.inference_mode():
            cells = [_race(timer, scopes, texts) for texts in chosen]
        copy = Entry(LIMIT, timeit.Timer(COPY, globals=scopes[TENON]).timeit)
        timer.race([copy])
        rows.append(
            [f"{height}x{width}, µs | Peer over Tenon", *cells, f"{copy.median * 1e6:.4g} |"]
        )
    print(f"Seed {options.seed}, {threads} threads.\n")
    for number, line in enumerate(zip(*rows, strict=True)):
        print("|", " | ".join(line), "|")
        if number == 0:
            print("|---|" + "--:|---|" * len(options.sizes))


if __name__ == "__main__":
    main()
