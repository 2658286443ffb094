"""Times ResNet-18, MiniLM and single convolutions beside OpenVINO, ONNX Runtime and PyTorch."""

import argparse
import importlib.metadata
import os
import re
import sys
import timeit
from collections.abc import Iterator

import numpy as np
import torch

from . import network_runtimes as runtimes
from . import report
from .attention_peers import OPENVINO
from .bandwidth import WrongResultError
from .networks import Network, Weights, networks
from .options import benchmark_parser
from .results import PYTORCH, TENON
from .timing import CpuTimer, Entry

ONNX_RUNTIME = "ONNX Runtime"
CONTENDERS = TENON, OPENVINO, ONNX_RUNTIME, PYTORCH
# Of the root mean square of the difference from PyTorch's f32 result, over that of the result.
MAX_ERROR = {"f32": 2e-5, "bf16": 3e-2}


def _measure(name: str, network: Network, dtype: str, timer: CpuTimer, threads: int) -> list[str]:
    contenders = {
        TENON: runtimes.in_tenon(network, dtype),
        OPENVINO: runtimes.in_openvino(network, dtype, threads),
        PYTORCH: runtimes.in_pytorch(network, dtype),
    }
    if dtype == "f32":  # Its cpu provider does not compute in bf16.
        contenders[ONNX_RUNTIME] = runtimes.in_onnx_runtime(network, threads)
    expected = runtimes.in_pytorch(network, "f32").result()
    errors = {}
    for contender, each in contenders.items():
        errors[contender] = np.linalg.norm(each.result() - expected) / np.linalg.norm(expected)
        if not errors[contender] <= MAX_ERROR[dtype]:
            raise WrongResultError(f"{name} is off by {errors[contender]:.2g} on {contender}")
    best = timer.race(
        [Entry(contender, timeit.Timer(each.call).timeit) for contender, each in contenders.items()]
    )
    fastest_peer = min(entry.median for contender, entry in best.items() if contender != TENON)
    times = (
        report.number(1e6 * best[each].median if each in best else None) for each in CONTENDERS
    )
    return [name, *times, report.number(fastest_peer / best[TENON].median), f"{errors[TENON]:.0e}"]


def _rows(options: argparse.Namespace, threads: int) -> Iterator[list[str]]:
    timer = CpuTimer(options.rounds, 0.02, threads)
    for name, make in networks(options.seed):
        dtypes = [each for each in MAX_ERROR if re.search(options.filter, f"{name}/{each}")]
        if dtypes:
            print(name, file=sys.stderr)
            network = make(Weights(options.seed))
            yield from (
                _measure(f"{name}/{each}", network, each, timer, threads) for each in dtypes
            )


def main() -> None:
    parser = benchmark_parser("bench/models", __doc__, rounds=9)
    options = parser.parse_args()
    threads = int(os.environ.get("TENON_NUM_THREADS", len(os.sched_getaffinity(0))))
    torch.set_num_threads(threads)
    versions = (
        f"{each} {importlib.metadata.version(each)}"
        for each in ("openvino", "onnxruntime", "torch")
    )
    print(f"- Threads: {threads}\n- Seed: {options.seed}\n- Peers: {', '.join(versions)}\n")
    header = ["Microseconds", *CONTENDERS, "x peer", "Tenon's error"]
    print(report.table(header, _rows(options, threads), {0}))


if __name__ == "__main__":
    main()
