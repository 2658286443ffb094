#!/usr/bin/env python3
"""Checks that `tenon convert --dtype bf16` gives the same bits as PyTorch's cast.

Needs the torch, safetensors and huggingface_hub packages.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open


def find_checkpoint(model: str) -> Path:
    if Path(model).exists() or model.endswith(".safetensors"):
        return Path(model)
    return Path(hf_hub_download(model, "model.safetensors"))


def cast(tensor: torch.Tensor) -> torch.Tensor:
    converts = tensor.is_floating_point() and tensor.dtype != torch.float8_e8m0fnu
    return tensor.to(torch.bfloat16) if converts else tensor


def bits(tensor: torch.Tensor) -> torch.Tensor:
    """The stored bytes, with one code for every NaN: its sign and payload are free."""
    if tensor.dtype == torch.bfloat16:
        tensor = tensor.masked_fill(tensor.isnan(), torch.nan)
    return tensor.flatten().view(torch.uint8)


def compare(original: Path, converted: Path) -> int:
    """Returns the number of tensors, or exits at the first difference."""
    with safe_open(original, "pt") as before, safe_open(converted, "pt") as after:
        names = sorted(before.keys())
        if names != sorted(after.keys()):
            sys.exit("the names differ")
        if (before.metadata() or {}) != (after.metadata() or {}):
            sys.exit("the metadata differs")
        for name in names:
            expected, actual = cast(before.get_tensor(name)), after.get_tensor(name)
            if (expected.dtype, expected.shape) != (actual.dtype, actual.shape):
                sys.exit(f"{name!r}: the dtype or the shape differs")
            if not torch.equal(bits(expected), bits(actual)):
                sys.exit(f"{name!r}: the values differ")
        return len(names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenon", help="the tenon command")
    parser.add_argument(
        "model",
        nargs="?",
        default="openai-community/gpt2",
        help="a safetensors file, or a Hugging Face model (default: %(default)s)",
    )
    arguments = parser.parse_args()

    original = find_checkpoint(arguments.model)
    with tempfile.TemporaryDirectory() as folder:
        converted = Path(folder) / "bf16.safetensors"
        command = [arguments.tenon, "convert", original, converted, "--dtype", "bf16"]
        if status := subprocess.run(command, check=False).returncode:
            sys.exit(status)
        count = compare(original, converted)
    print(f"{count} tensors are bit-equal to the cast of PyTorch {torch.__version__}")


if __name__ == "__main__":
    main()
