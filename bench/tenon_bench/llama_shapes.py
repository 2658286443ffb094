"""The shapes and the values of Llama models that have no trained weights."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .dtypes import Array

LLAMA_1B = {
    "num_hidden_layers": 16,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131072,
    "vocab_size": 128256,
    "rope_theta": 5e5,
    "rms_norm_eps": 1e-5,
}
SEEDED_BLOCKS = 4099


def seeded_blocks(seed: int) -> Array:
    """Every matrix repeats these rows of 256 weights, since quantising all takes minutes."""
    return 0.02 * np.random.default_rng(seed).standard_normal((SEEDED_BLOCKS, 256), np.float32)


def gguf_settings(config: Mapping[str, Any]) -> dict[str, int | float]:
    counts = {
        "block_count": "num_hidden_layers",
        "embedding_length": "hidden_size",
        "feed_forward_length": "intermediate_size",
        "attention.head_count": "num_attention_heads",
        "attention.head_count_kv": "num_key_value_heads",
        "context_length": "max_position_embeddings",
        "vocab_size": "vocab_size",
    }
    return {
        **{f"llama.{key}": config[source] for key, source in counts.items()},
        "llama.rope.freq_base": float(config["rope_theta"]),
        "llama.attention.layer_norm_rms_epsilon": float(config["rms_norm_eps"]),
    }


def tensor_list(
    config: Mapping[str, Any], recipe: str
) -> Iterator[tuple[str, tuple[int, ...], str]]:
    """The name, the shape and the format of each tensor of a GGUF file.

    The mix of formats is the one that llama.cpp's quantiser chooses for Q4_0, Q8_0 and Q4_K_M.
    """
    width, mlp = config["hidden_size"], config["intermediate_size"]
    keys = width // config["num_attention_heads"] * config["num_key_value_heads"]
    usual = recipe.removesuffix("_m")
    embeddings = "q6_k" if recipe in ("q4_0", "q4_k_m") else usual
    yield "token_embd.weight", (config["vocab_size"], width), embeddings
    yield "output_norm.weight", (width,), "f32"
    for layer in range(config["num_hidden_layers"]):
        finer = "q6_k" if recipe == "q4_k_m" and layer in (0, 1, 4, 7, 10, 13, 14, 15) else usual
        for part, shape, format_name in (
            ("attn_norm", (width,), "f32"),
            ("ffn_norm", (width,), "f32"),
            ("attn_q", (width, width), usual),
            ("attn_k", (keys, width), usual),
            ("attn_v", (keys, width), finer),
            ("attn_output", (width, width), usual),
            ("ffn_gate", (mlp, width), usual),
            ("ffn_up", (mlp, width), usual),
            ("ffn_down", (width, mlp), finer),
        ):
            yield f"blk.{layer}.{part}.weight", shape, format_name
