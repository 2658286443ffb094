#!/usr/bin/env python3
"""Checks the examples in examples/models against PyTorch, and times GPT-2 beside it.

Needs the torch and transformers (5.27 or later) packages. The first run downloads 840 MB.
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import transformers
from huggingface_hub import snapshot_download
from torch.nn import functional

PROMPT = "A tensor library that runs on any device has to"
NEW_TOKENS = 32
SENTENCES = [
    "The joint holds without glue.",
    "Hello",
    "A mortise is cut into one piece of wood, and the tenon of the other piece fits into it.",
    "Où est la bibliothèque ?",
]
LEAST_COSINE = 0.9999
# The norm of the difference from PyTorch's f32 result, over that result's, by the weights' dtype.
MAX_ERROR = {"f32": 1e-4, "bf16": 5e-2}
TORCH_DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}


def download(model: str) -> str:
    files = ["config.json", "model.safetensors", "tokenizer*.json", "vocab.*", "merges.txt"]
    return str(snapshot_download(model, allow_patterns=files))


def run_example(
    program: Path, folder: str, inputs: list[list[int]] | list[Path], *options: str
) -> subprocess.CompletedProcess[str]:
    words = [str(each) if isinstance(each, Path) else ",".join(map(str, each)) for each in inputs]
    command = [str(program), "--strict", *options, folder, *words]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr or f"{program} ended with status {result.returncode}")
    return result


class Gpt2:
    def __init__(self, programs: Path, dtype: str) -> None:
        self.program = programs / "gpt2"
        self.dtype = dtype
        self.folder = download("openai-community/gpt2")
        self.prompt = transformers.AutoTokenizer.from_pretrained(self.folder)(PROMPT).input_ids
        self.model = transformers.GPT2LMHeadModel.from_pretrained(
            self.folder, dtype=TORCH_DTYPES[dtype]
        )

    def with_pytorch(self) -> tuple[list[int], float]:
        """The new ids, and tokens per second. A bare loop is faster than `generate`."""
        start = time.perf_counter()
        ids, cache, new = torch.tensor([self.prompt]), None, []
        with torch.inference_mode():
            for _ in range(NEW_TOKENS):
                output = self.model(ids, cache=cache, use_cache=True, logits_to_keep=1)
                ids, cache = output.logits.argmax(-1), output.cache
                new.append(int(ids))
        return new, NEW_TOKENS / (time.perf_counter() - start)

    def with_tenon(self, device: str, runs: int = 1) -> tuple[list[int], float]:
        """The new ids, and the tokens per second of the last run."""
        options = [f"--device={device}", f"--dtype={self.dtype}", f"--tokens={NEW_TOKENS}"]
        result = run_example(self.program, self.folder, [self.prompt], *options, f"--runs={runs}")
        rate = result.stderr.splitlines()[-1].split()[0]
        return [int(word) for word in result.stdout.split(",")], float(rate)


def check_gpt2(programs: Path, devices: list[str]) -> None:
    gpt2 = Gpt2(programs, "f32")
    expected, _ = gpt2.with_pytorch()
    for device in devices:
        actual, _ = gpt2.with_tenon(device)
        if actual != expected:
            sys.exit(f"gpt2 on {device} gave {actual}, and transformers {expected}")
        print(f"gpt2 on {device}: the same {len(actual)} tokens")


def check_minilm(programs: Path, devices: list[str]) -> None:
    folder = download("sentence-transformers/all-MiniLM-L6-v2")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    batch = tokenizer(SENTENCES, padding=True, return_tensors="pt")
    with torch.inference_mode():
        tokens = transformers.BertModel.from_pretrained(folder)(**batch).last_hidden_state
    expected = (tokens * batch.attention_mask[..., None]).sum(1).double()
    sequences = tokenizer(SENTENCES).input_ids
    for device in devices:
        for dtype in ("f32", "f16", "bf16"):
            options = [f"--device={device}", f"--dtype={dtype}"]
            lines = run_example(
                programs / "minilm", folder, sequences, *options
            ).stdout.splitlines()
            actual = torch.tensor([[float(word) for word in line.split()] for line in lines])
            if actual.shape != expected.shape:
                sys.exit(f"minilm on {device} gave the shape {list(actual.shape)}")
            cosine = float(torch.cosine_similarity(actual.double(), expected).min())
            print(f"minilm on {device} in {dtype}: the least cosine is {cosine:.9f}")
            if not cosine >= LEAST_COSINE:
                sys.exit(f"that is below {LEAST_COSINE}")


def check_arrays(
    program: Path, folder: str, inputs: torch.Tensor, expected: torch.Tensor, devices: list[str]
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, "input.npy"), Path(scratch, "output.npy")]
        np.save(files[0], inputs.numpy())
        for device, (dtype, limit) in itertools.product(devices, MAX_ERROR.items()):
            run_example(program, folder, files, f"--device={device}", f"--dtype={dtype}")
            actual = torch.from_numpy(np.load(files[1]))
            if actual.shape != expected.shape:
                sys.exit(f"{program.name} on {device} gave the shape {list(actual.shape)}")
            error = float((actual - expected).norm() / expected.norm())
            print(f"{program.name} on {device} in {dtype}: the relative error is {error:.1e}")
            if not error <= limit:
                sys.exit(f"that is above {limit}")


def resnet18(weights: dict[str, torch.Tensor], x: torch.Tensor) -> torch.Tensor:
    """The timm package would also need torchvision."""

    def layer(x: torch.Tensor, name: str, norm: str, stride: int = 1) -> torch.Tensor:
        kernel = weights[f"{name}.weight"]
        x = functional.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2)
        parts = "running_mean", "running_var", "weight", "bias"
        return functional.batch_norm(x, *(weights[f"{norm}.{each}"] for each in parts))

    x = functional.max_pool2d(layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for name in (f"layer{stage}.{block}" for stage in range(1, 5) for block in range(2)):
        shrinks = f"{name}.downsample.0.weight" in weights
        inner = layer(x, f"{name}.conv1", f"{name}.bn1", 2 if shrinks else 1).relu()
        if shrinks:
            x = layer(x, f"{name}.downsample.0", f"{name}.downsample.1", 2)
        x = (x + layer(inner, f"{name}.conv2", f"{name}.bn2")).relu()
    return functional.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


def check_resnet18(programs: Path, devices: list[str]) -> None:
    folder = download("timm/resnet18.a1_in1k")
    blots = torch.randn((2, 3, 14, 14), generator=torch.Generator().manual_seed(0))
    images = functional.interpolate(blots, 224, mode="bicubic")
    expected = resnet18(safetensors.torch.load_file(f"{folder}/model.safetensors"), images)
    check_arrays(programs / "resnet18", folder, images, expected, devices)


def check_whisper_encoder(programs: Path, devices: list[str]) -> None:
    folder = download("openai/whisper-tiny")
    encoder = transformers.WhisperModel.from_pretrained(folder).encoder
    seconds = np.arange(20 * 16000) / 16000
    chirp = np.sin(2 * np.pi * (100 + 90 * seconds) * seconds) * np.sin(5 * seconds)
    extractor = transformers.WhisperFeatureExtractor()
    features = extractor(chirp, sampling_rate=16000, return_tensors="pt").input_features
    with torch.inference_mode():
        expected = encoder(features).last_hidden_state
        check_arrays(programs / "whisper_encoder", folder, features, expected, devices)


def time_gpt2(programs: Path, turns: int) -> None:
    print(f"GPT-2 on the cpu, {torch.get_num_threads()} threads, median tokens per second:")
    for dtype in TORCH_DTYPES:
        gpt2 = Gpt2(programs, dtype)
        gpt2.with_pytorch()
        rates = [(gpt2.with_tenon("cpu", runs=2)[1], gpt2.with_pytorch()[1]) for _ in range(turns)]
        ours, theirs = (statistics.median(column) for column in zip(*rates, strict=True))
        print(f"  {dtype}: Tenon {ours:.1f}, PyTorch {theirs:.1f}, ratio {ours / theirs:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder with the examples: build/*/bin")
    parser.add_argument(
        "--devices", nargs="*", default=["cpu", "opencl"], help="to check (default: cpu opencl)"
    )
    parser.add_argument("--turns", type=int, default=5, help="of timing, or 0 (default: 5)")
    arguments = parser.parse_args()

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(f"transformers {transformers.__version__}, PyTorch {torch.__version__}")
    if arguments.devices:
        for check in (check_gpt2, check_minilm, check_resnet18, check_whisper_encoder):
            check(arguments.programs, arguments.devices)
    if arguments.turns > 0:
        time_gpt2(arguments.programs, arguments.turns)


if __name__ == "__main__":
    main()
