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
from .llama_shapes import LLAMA_1B, gguf_settings, seeded_blocks, tensor_list
from .rig import BUILD, ROOT

EXAMPLE = BUILD / "bin" / "llama"
PEER = BUILD / "bench" / "llama_cpp"
FOLDER = ROOT / "build" / "models"

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
NAMES = [
    *(f"smollm-{each}" for each in ("bf16", "q8_0", "q4_0", "q4_k_m")),
    *(f"1b-{each}" for each in ("bf16", "q4_k_m", *ggml.TYPES)),
]


def smollm_folder() -> Path:
    return Path(snapshot_download(SMOLLM, allow_patterns=["*.json", "model.safetensors"]))


def _start_file(path: Path, config: dict[str, Any]) -> gguf.GGUFWriter:
    writer = gguf.GGUFWriter(path, "llama")
    for key, value in gguf_settings(config).items():
        (writer.add_float32 if isinstance(value, float) else writer.add_uint32)(key, value)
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
    """Llama-3.2-1B's shapes, with seeded weights."""
    library = ggml.Ggml(Path(os.environ["TENON_LLAMA"]), 1)
    values = seeded_blocks(0)
    writer = _start_file(path, LLAMA_1B)
    writer.add_tokenizer_model("no_vocab")

    for name, shape, format_name in tensor_list(LLAMA_1B, recipe):
        if len(shape) == 1:
            writer.add_tensor(name, np.ones(shape, np.float32))
            continue
        blocks = (
            values.astype(ml_dtypes.bfloat16)
            if format_name == "bf16"
            else library.quantize(format_name, values)
        )
        _add(
            writer,
            name,
            np.resize(blocks, (shape[0], shape[1] // 256 * blocks.shape[1])),
            format_name,
        )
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
