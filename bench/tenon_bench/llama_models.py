"""The model files of bench/llama and scripts/check-llama. Each is made once, in build/models."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

from . import ggml
from .dtypes import Array
from .rig import BUILD, ROOT

EXAMPLE = BUILD / "bin" / "llama"
PEER = BUILD / "bench" / "llama_cpp"
FOLDER = ROOT / "build" / "models"

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
NAMES = [
    *(f"smollm-{each}" for each in ("bf16", "q8_0", "q4_0", "q4_k_m")),
    *(f"1b-{each}" for each in ("bf16", "q4_k_m", *ggml.TYPES)),
]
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


def smollm_folder() -> Path:
    return Path(snapshot_download(SMOLLM, allow_patterns=["*.json", "model.safetensors"]))


def _start_file(path: Path, config: dict[str, Any]) -> gguf.GGUFWriter:
    writer = gguf.GGUFWriter(path, "llama")
    counts = {
        "block_count": "num_hidden_layers",
        "embedding_length": "hidden_size",
        "feed_forward_length": "intermediate_size",
        "attention.head_count": "num_attention_heads",
        "attention.head_count_kv": "num_key_value_heads",
        "context_length": "max_position_embeddings",
        "vocab_size": "vocab_size",
    }
    for key, source in counts.items():
        writer.add_uint32(f"llama.{key}", config[source])
    writer.add_float32("llama.rope.freq_base", config["rope_theta"])
    writer.add_float32("llama.attention.layer_norm_rms_epsilon", config["rms_norm_eps"])
    return writer


def _add(writer: gguf.GGUFWriter, name: str, rows: Array, format_name: str) -> None:
    kind = gguf.GGMLQuantizationType[format_name.upper()]
    writer.add_tensor(name, rows.view(np.uint8), raw_dtype=kind)


def _finish_file(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _write_smollm(path: Path) -> None:
    folder = smollm_folder()
    config = json.loads((folder / "config.json").read_text())
    writer = _start_file(path, config)
    vocabulary = gguf.SpecialVocab(folder, load_merges=True)
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    ids = tokenizer["model"]["vocab"]
    types = [gguf.TokenType.NORMAL] * len(ids)
    for token in tokenizer["added_tokens"]:
        types[token["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types(types)
    vocabulary.add_to_gguf(writer, quiet=True)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for source, values in load_file(folder / "model.safetensors").items():
        name = f"{names.get_name(source.removesuffix('.weight'))}.weight"
        rows = np.arange(len(values))
        if ".attn_q." in name or ".attn_k." in name:  # GGUF has the two rows of a pair together.
            rows = rows.reshape(-1, 2, half_head).swapaxes(1, 2).ravel()
        if values.ndim == 1:
            writer.add_tensor(name, values.astype(np.float32))
        else:
            _add(writer, name, values[rows], "bf16")
    _finish_file(writer)


def _write_1b(path: Path, recipe: str) -> None:
    """Llama-3.2-1B's shapes. A few random blocks repeat, since quantising all takes minutes."""
    library = ggml.Ggml(Path(os.environ["TENON_LLAMA"]), 1)
    values = 0.02 * np.random.default_rng(0).standard_normal((4099, 256), np.float32)
    writer = _start_file(path, LLAMA_1B)
    writer.add_tokenizer_model("no_vocab")

    def add(name: str, out: int, depth: int, format_name: str) -> None:
        blocks = (
            values.astype(ml_dtypes.bfloat16)
            if format_name == "bf16"
            else library.quantize(format_name, values)
        )
        rows = np.resize(blocks, (out, depth // 256 * blocks.shape[1]))
        _add(writer, f"{name}.weight", rows, format_name)

    # The mix of formats is the one that llama.cpp's quantiser chooses for Q4_0, Q8_0 and Q4_K_M.
    usual = recipe.removesuffix("_m")
    add("token_embd", 128256, 2048, "q6_k" if recipe in ("q4_0", "q4_k_m") else usual)
    writer.add_tensor("output_norm.weight", np.ones(2048, np.float32))
    for layer in range(16):
        finer = "q6_k" if recipe == "q4_k_m" and layer in (0, 1, 4, 7, 10, 13, 14, 15) else usual
        for part in ("attn", "ffn"):
            writer.add_tensor(f"blk.{layer}.{part}_norm.weight", np.ones(2048, np.float32))
        add(f"blk.{layer}.attn_q", 2048, 2048, usual)
        add(f"blk.{layer}.attn_k", 512, 2048, usual)
        add(f"blk.{layer}.attn_v", 512, 2048, finer)
        add(f"blk.{layer}.attn_output", 2048, 2048, usual)
        add(f"blk.{layer}.ffn_gate", 8192, 2048, usual)
        add(f"blk.{layer}.ffn_up", 8192, 2048, usual)
        add(f"blk.{layer}.ffn_down", 2048, 8192, finer)
    _finish_file(writer)


def model_file(name: str) -> Path:
    """`name` is one of NAMES."""
    path = FOLDER / f"{name}.gguf"
    if not path.exists():
        print(f"Making {path}", file=sys.stderr)
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        model, recipe = name.split("-")
        if model == "1b":
            _write_1b(partial, recipe)
        elif recipe == "bf16":
            _write_smollm(partial)
        else:
            file_type = str(gguf.LlamaFileType[f"MOSTLY_{recipe.upper()}"].value)
            source = model_file("smollm-bf16")
            subprocess.run([PEER, "quantize", source, partial, file_type], check=True)
        partial.rename(path)
    return path
