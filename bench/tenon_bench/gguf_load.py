"""Loading a GGUF file that is in the page cache, beside llama.cpp. Each load is a new process."""

import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tenon

ROUNDS = 5
PAGE = 4096
CONTENDERS = {
    "Tenon, read": ("tenon", "read"),
    "llama.cpp, read": ("llama", "NONE"),
    "Tenon, mapped": ("tenon", "map"),
    "Tenon, mapped, each page touched": ("tenon", "map", "touch"),
    "llama.cpp, mapped": ("llama", "MMAP"),
}


def write_model(path: Path) -> None:
    """Llama-3.2-1B's shapes in q6_k, with random weights and no vocabulary."""
    width, hidden, layers, words, key_width = 2048, 8192, 16, 128256, 512
    matrices = {
        **dict.fromkeys(("attn_q", "attn_output"), (width, width)),
        **dict.fromkeys(("attn_k", "attn_v"), (key_width, width)),
        **dict.fromkeys(("ffn_gate", "ffn_up"), (hidden, width)),
        "ffn_down": (width, hidden),
    }

    def matrix(rows: int, columns: int) -> tenon.QuantizedTensor:
        row = tenon.quantize(tenon.randn(columns), "q6_k").bytes
        return tenon.QuantizedTensor("q6_k", row.broadcast_to(rows, len(row)))

    norm = tenon.full(width, 1.0)
    weights: dict[str, Any] = {"token_embd": matrix(words, width), "output_norm": norm}
    for layer in range(layers):
        weights |= {f"blk.{layer}.{name}": matrix(*shape) for name, shape in matrices.items()}
        weights |= {f"blk.{layer}.{name}": norm for name in ("attn_norm", "ffn_norm")}
    metadata = {
        "general.architecture": "llama",
        "tokenizer.ggml.model": "no_vocab",
        "llama.block_count": layers,
        "llama.context_length": 2048,
        "llama.embedding_length": width,
        "llama.feed_forward_length": hidden,
        "llama.vocab_size": words,
        "llama.attention.head_count": 32,
        "llama.attention.head_count_kv": 8,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
    }
    tenon.save(path, {name + ".weight": each for name, each in weights.items()}, metadata=metadata)


def tenon_loader(path: str, mode: str, touch: str = "") -> Callable[[], object]:
    def load() -> object:
        weights = tenon.load(path, map=mode == "map")
        for each in weights.values() if touch else ():
            if isinstance(each, tenon.QuantizedTensor):
                each.bytes.view(-1)[::PAGE].clone()
        return weights

    return load


def llama_loader(path: str, mode: str) -> Callable[[], object]:
    # Only the module of bindings is imported: the rest of the package has dependencies.
    package = sys.modules["llama_cpp"] = types.ModuleType("llama_cpp")
    package.__path__ = [str(Path(os.environ["TENON_LLAMA"], "llama_cpp"))]
    llama = importlib.import_module("llama_cpp.llama_cpp")
    llama.llama_backend_init()
    options = llama.llama_model_default_params()
    options.load_mode = getattr(llama, "LLAMA_LOAD_MODE_" + mode)
    options.use_extra_bufts = False  # Repacking is no part of reading a file.
    return lambda: llama.llama_model_load_from_file(path.encode(), options)


def status_bytes(field: str) -> int:
    words = Path("/proc/self/status").read_text().split()
    return int(words[words.index(field + ":") + 1]) << 10


def measure(path: str, library: str, *options: str) -> None:
    """Prints the seconds, the growth of the peak resident memory, and that of private memory."""
    load = (tenon_loader if library == "tenon" else llama_loader)(path, *options)
    resident, private = status_bytes("VmRSS"), status_bytes("RssAnon")
    start = time.perf_counter()
    model = load()
    seconds = time.perf_counter() - start
    if not model:
        sys.exit(f"{library} could not load {path}")
    print(
        json.dumps([seconds, status_bytes("VmHWM") - resident, status_bytes("RssAnon") - private])
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.gguf")
        write_model(path)
        print(f"{path.stat().st_size / 1e6:.0f} MB, medians of {ROUNDS} rounds\n")
        samples: dict[str, list[list[float]]] = {name: [] for name in CONTENDERS}
        for _ in range(ROUNDS):
            for name, arguments in CONTENDERS.items():
                command = [
                    sys.executable,
                    "-s",
                    "-m",
                    "tenon_bench.gguf_load",
                    str(path),
                    *arguments,
                ]
                # A virtual machine may give free memory back to its host, so the first run does
                # not count: it makes the guest own the pages that the second will get.
                for _ in range(2):
                    done = subprocess.run(command, capture_output=True, text=True, check=False)
                if done.returncode != 0:
                    sys.exit(done.stderr)
                samples[name].append(json.loads(done.stdout))
    print("| Load | Time | Peak resident memory | Private memory |\n|---|--:|--:|--:|")
    for name, rounds in samples.items():
        seconds, peak, private = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {name} | {seconds * 1e3:.1f} ms | {peak / 1e6:.0f} MB | {private / 1e6:.0f} MB |")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(*sys.argv[1:])
    else:
        main()
