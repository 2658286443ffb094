"""The llama example on seeded weights, and the same model's step in PyTorch."""

import re
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from .bandwidth import WrongResultError
from .gpu_builds import BUNDLE, python_package
from .llama_shapes import LLAMA_1B, SEEDED_BLOCKS, gguf_settings, seeded_blocks, tensor_list

Config = Mapping[str, Any]

SMALL = LLAMA_1B | {
    "num_hidden_layers": 2,
    "hidden_size": 256,
    "intermediate_size": 768,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 1001,
}


def write_model(file: Path, config: Config, recipe: str, seed: int) -> None:
    tenon = python_package()
    values = tenon.from_dlpack(seeded_blocks(seed))
    weights = tenon.Weights()
    weights.metadata |= {"general.architecture": "llama", **gguf_settings(config)}
    for i, (name, shape, format_name) in enumerate(tensor_list(config, recipe)):
        if len(shape) == 1:
            # Queries and keys are then near 1, so that a wrong attention changes the tokens.
            weights[name] = tenon.full(shape, 50 / shape[0] ** 0.5)
            continue
        is_float = format_name == "bf16"
        blocks = np.asarray(
            values.to("bf16") if is_float else tenon.quantize(values, format_name).bytes
        )
        # Each matrix starts at another block.
        rows = np.resize(np.roll(blocks, 97 * i, 0), (shape[0], shape[1] // 256 * blocks.shape[1]))
        stored = tenon.from_dlpack(rows)
        weights[name] = stored if is_float else tenon.QuantizedTensor(format_name, stored)
    tenon.save(file, weights)


def _run_example(file: Path, device: str, *options: str) -> str:
    command = [str(BUNDLE / "bin/llama"), str(file), "--device", device, "--strict", *options]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def check_tokens(file: Path, device: str, prompt: int, tokens: int) -> None:
    """Greedy decoding must give the cpu's tokens, or those with the same repeated embedding."""
    ids = ",".join(str(i * 37 % 1000) for i in range(prompt))

    def generate(on: str) -> list[int]:
        options = "--exact", "--ids", ids, "--tokens", str(tokens)
        line = _run_example(file, on, *options).split()[-1]
        return [int(each) % SEEDED_BLOCKS for each in line.split(",")]

    actual, expected = generate(device), generate("cpu")
    print(f"{file.name}, after {prompt} tokens: {actual}")
    if actual != expected or len(actual) != tokens:
        raise WrongResultError(f"the cpu gives {expected}")


def time_example(file: Path, device: str, tokens: int, runs: int) -> list[float]:
    """The seconds of a token, in each run."""
    output = _run_example(file, device, "--bench", f"0,{tokens}", "--runs", str(runs))
    return [1 / float(rate) for rate in re.findall(r"decode (\S+) tokens/s", output)]


def _pytorch_step(
    config: Config, device: torch.device, capacity: int
) -> Callable[[], torch.Tensor]:
    """Decodes a token in bf16, and moves on. All its state is on the device, as a graph needs."""
    place: dict[str, Any] = {"device": device, "dtype": torch.bfloat16}
    weights = {
        name.removesuffix(".weight"): torch.randn(shape, **place) * 0.02
        for name, shape, _ in tensor_list(config, "bf16")
    }
    width, layers = config["hidden_size"], config["num_hidden_layers"]
    head = width // config["num_attention_heads"]
    cache = torch.zeros(layers, 2, 1, config["num_key_value_heads"], capacity, head, **place)
    places = torch.arange(capacity, device=device)
    frequencies = config["rope_theta"] ** (torch.arange(0, head, 2, device=device) / -head)
    angles = torch.outer(places, frequencies).repeat(1, 2)
    cosines, sines = angles.cos().bfloat16(), angles.sin().bfloat16()
    token, position = torch.zeros(2, 1, dtype=torch.int64, device=device)

    def step() -> torch.Tensor:
        x = functional.embedding(token, weights["token_embd"])
        cosine, sine = cosines[position], sines[position]
        mask = torch.zeros(1, capacity, **place).masked_fill(places > position, -torch.inf)

        def rotate(heads: torch.Tensor) -> torch.Tensor:
            low, high = heads.chunk(2, -1)
            return heads * cosine + torch.cat([-high, low], -1) * sine

        for i in range(layers):
            own = {
                name.split(".")[-1]: w
                for name, w in weights.items()
                if name.startswith(f"blk.{i}.")
            }
            h = functional.rms_norm(x, [width], own["attn_norm"])
            query, key, value = (
                functional.linear(h, own[f"attn_{each}"]).view(1, -1, 1, head) for each in "qkv"
            )
            cache[i, 0].index_copy_(2, position, rotate(key))
            cache[i, 1].index_copy_(2, position, value)
            # The heads of a group are the queries of one head, which every fused kernel takes.
            grouped = rotate(query).view(1, key.shape[1], -1, head)
            mixed = functional.scaled_dot_product_attention(grouped, cache[i, 0], cache[i, 1], mask)
            x = x + functional.linear(mixed.reshape(1, width), own["attn_output"])
            h = functional.rms_norm(x, [width], own["ffn_norm"])
            gate, up = functional.linear(h, own["ffn_gate"]), functional.linear(h, own["ffn_up"])
            x = x + functional.linear(functional.silu(gate) * up, own["ffn_down"])
        h = functional.rms_norm(x, [width], weights["output_norm"])
        position.add_(1).remainder_(capacity)
        return token.copy_(functional.linear(h, weights["token_embd"]).argmax(-1))

    return step


def time_pytorch(config: Config, device: torch.device, tokens: int, runs: int) -> list[float]:
    """As a CUDA graph, on a GPU. Like the example, it brings each token to the host."""
    step = _pytorch_step(config, device, tokens)
    token = step()
    replay: Callable[[], object] = step
    if device.type == "cuda":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
        replay = graph.replay

    def run() -> float:
        start = time.perf_counter()
        for _ in range(tokens):
            replay()
            token.item()
        return (time.perf_counter() - start) / tokens

    return [run() for _ in range(runs + 1)][1:]
