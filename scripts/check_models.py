#!/usr/bin/env python3
"""Checks the gpt2 and minilm examples against the transformers package, and times GPT-2 beside it.

Needs the torch and transformers (5.27 or later) packages. The first run downloads 640 MB of models.
"""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch
import transformers
from huggingface_hub import snapshot_download

PROMPT = "A tensor library that runs on any device has to"
NEW_TOKENS = 32
SENTENCES = [
    "The joint holds without glue.",
    "Hello",
    "A mortise is cut into one piece of wood, and the tenon of the other piece fits into it.",
    "Où est la bibliothèque ?",
]
LEAST_COSINE = 0.9999
TORCH_DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}


def download(model: str) -> str:
    files = ["config.json", "model.safetensors", "tokenizer*.json", "vocab.*", "merges.txt"]
    return str(snapshot_download(model, allow_patterns=files))


def run_example(
    program: Path, folder: str, sequences: list[list[int]], *options: str
) -> subprocess.CompletedProcess[str]:
    lists = [",".join(map(str, ids)) for ids in sequences]
    command = [str(program), "--strict", *options, folder, *lists]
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
        check_gpt2(arguments.programs, arguments.devices)
        check_minilm(arguments.programs, arguments.devices)
    if arguments.turns > 0:
        time_gpt2(arguments.programs, arguments.turns)


if __name__ == "__main__":
    main()
