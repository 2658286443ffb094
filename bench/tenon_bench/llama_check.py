"""What scripts/check-llama runs: the llama example against transformers, tokenizers and llama.cpp.

The first run downloads SmolLM2-135M-Instruct, which is 270 MB.
"""

import argparse
import json
import math
import os
import random
import shutil
import subprocess
import sys
import tempfile
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics

import tokenizers
import torch
import transformers

from .llama_models import EXAMPLE, PEER, model_file, smollm_folder
from .rig import output_of

CHECKS = ("tokens", "families", "tokenizer", "perplexity")
NEW_TOKENS = 48
WINDOW = 512
# The language reference that comes with Python.
PROSE = "\n".join(topics[name] for name in sorted(topics))
QUESTION = "What is a mortise and tenon joint?"
PROMPTS = ("The capital of France is", "def fibonacci(n):\n", PROSE[:3000])

FRAGMENTS = (
    *("I'm", "WE'LL", "it's", "don\u2019t", "'\u017f", "naïve", "e\u0301", "\u212b", "Straße"),
    *("Привет", "γειά", "שָׁלוֹם", "مرحبا", "नमस्ते", "สวัสดี", "你好、世界", "こんにちは", "한국어"),
    *(
        "\u1112\u1161\u11ab",
        "👩🏽‍🚀",
        "🇫🇷",
        "❤️",
        "1234567",
        "3.14",
        "٣٤٥",
        "x²",
        "Ⅻ",
        "½",
        "$5,000",
    ),
    *(
        " ",
        " ",
        " ",
        "  ",
        "\t",
        "\n",
        "\n\n",
        "\r\n",
        "\x85",
        "\xa0",
        "\u180e",
        "\u2028",
        "\u3000",
    ),
    *(
        "\u200b",
        "\ufeff",
        "\x00",
        "\x04",
        "\x1b[0m",
        "\x1f",
        "\x7f",
        "...",
        "->",
        "{}",
        "the",
        "The",
    ),
    *("<|im_start|>", "<|im_end|>", "<|endoftext|>", "<|im_"),
)
LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

Verdict = tuple[bool, str]


def _ids_from(*arguments: str | Path) -> list[int]:
    return [int(word) for word in output_of(EXAMPLE, *arguments).split(",")]


def _listed(ids: list[int]) -> str:
    return ",".join(map(str, ids))


def _compare(label: str, actual: list[int], expected: list[int]) -> Verdict:
    if actual == expected:
        return True, f"{label}: the same {len(actual)} tokens"
    at = next(
        i for i, (a, b) in enumerate(zip([*actual, -1], [*expected, -2], strict=False)) if a != b
    )
    return False, f"{label}: from token {at}, {actual[at : at + 8]}, not {expected[at : at + 8]}"


def _check_tokens(devices: list[str]) -> Iterator[Verdict]:
    """transformers computes in f32, from the bf16 weights."""
    folder = smollm_folder()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    model.generation_config.eos_token_id = None
    system = "Answer briefly."
    turns = [{"role": "system", "content": system}, {"role": "user", "content": QUESTION}]
    chat = tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
    asked = _ids_from(folder, "--chat", "--system", system, "--prompt", QUESTION, "--tokenize")
    yield _compare("the chat template", asked, chat)

    for prompt in (*tokenizer(list(PROMPTS)).input_ids, chat):
        given = torch.tensor([prompt])
        mask = torch.ones_like(given)  # Else it takes the end of a turn for padding.
        made = model.generate(
            given, attention_mask=mask, max_new_tokens=NEW_TOKENS, do_sample=False
        )
        for device in devices:
            for kind, path in (("folder", folder), ("GGUF", model_file("smollm-bf16"))):
                options = "--strict", f"--device={device}", f"--tokens={NEW_TOKENS}"
                actual = _ids_from(path, "--ids", _listed(prompt), "--temperature=0", *options)
                label = f"greedy after {len(prompt)} tokens, from the {kind}, on {device}"
                yield _compare(label, actual, made[0, len(prompt) :].tolist())


def _check_families(seed: int) -> Iterator[Verdict]:
    """Small random models, as transformers saves them, for the features that SmolLM2 lacks."""
    scaling = {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 64,
    }
    sizes = {
        "vocab_size": 200,
        "hidden_size": 96,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 6,
        "num_key_value_heads": 2,
    }
    configs = {
        "Llama 3": transformers.LlamaConfig(**sizes, rope_scaling=scaling),
        "Qwen2": transformers.Qwen2Config(**sizes, tie_word_embeddings=True),
    }
    torch.manual_seed(seed)
    for name, config in configs.items():
        model = transformers.AutoModelForCausalLM.from_config(config).requires_grad_(False)
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
        ids = torch.randint(200, (1, 100))
        expected = math.exp(model(ids, labels=ids).loss)
        with tempfile.TemporaryDirectory() as folder:
            model.save_pretrained(folder)
            line = output_of(EXAMPLE, folder, "--perplexity", "--ids", _listed(ids[0].tolist()))
        difference = float(line.split()[-1]) / expected - 1
        yield abs(difference) <= 0.005, f"perplexity of a random {name}: {difference:+.4%}"


def _varied_text(seed: int) -> str:
    """The drawn characters are Unicode 3.2's, since each library knows another recent version."""
    draw = random.Random(seed)
    category = unicodedata.ucd_3_2_0.category
    characters = [chr(code) for code in range(0x30000) if category(chr(code)) not in ("Cn", "Cs")]
    pieces = [*draw.choices(FRAGMENTS, k=60_000), *draw.choices(characters, k=20_000)]
    draw.shuffle(pieces)
    return PROSE[:50_000] + "".join(pieces) + "a" * 20_000 + " " * 20_000 + "!"


def _variants(original: str) -> Iterator[tuple[str, tokenizers.Tokenizer]]:
    """SmolLM2's vocabulary, behind the other families' normalisers and pre-tokenizers."""
    steps = tokenizers.pre_tokenizers
    for name in ("GPT-2", "Llama 3", "Qwen2"):
        settings = json.loads(original)
        settings["model"]["ignore_merges"] = name == "Llama 3"
        variant = tokenizers.Tokenizer.from_str(json.dumps(settings))
        variant.pre_tokenizer = steps.ByteLevel(add_prefix_space=False, use_regex=name == "GPT-2")
        if name != "GPT-2":
            pattern = LLAMA3_PATTERN if name == "Llama 3" else LLAMA3_PATTERN.replace("{1,3}", "")
            split = steps.Split(tokenizers.Regex(pattern), "isolated")
            variant.pre_tokenizer = steps.Sequence([split, variant.pre_tokenizer])
        if name == "Llama 3":
            begin = [("<|endoftext|>", 0)]
            template = tokenizers.processors.TemplateProcessing
            variant.post_processor = template("<|endoftext|> $A", special_tokens=begin)
        if name == "Qwen2":
            variant.normalizer = tokenizers.normalizers.NFC()
        yield name, variant


def _check_tokenizer(seed: int) -> Iterator[Verdict]:
    folder, text = smollm_folder(), _varied_text(seed)
    original = (folder / "tokenizer.json").read_text()
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "text")
        file.write_bytes(text.encode())

        def check(label: str, model: Path, tokenizer: tokenizers.Tokenizer) -> Verdict:
            actual = _ids_from(model, "--file", file, "--tokenize")
            return _compare(f"tokenizing as {label}", actual, tokenizer.encode(text).ids)

        smollm = tokenizers.Tokenizer.from_str(original)
        yield check("SmolLM2", folder, smollm)
        yield check("SmolLM2, from GGUF", model_file("smollm-bf16"), smollm)
        shutil.copy(folder / "config.json", scratch)
        Path(scratch, "model.safetensors").symlink_to(folder / "model.safetensors")
        for name, variant in _variants(original):
            variant.save(f"{scratch}/tokenizer.json")
            yield check(name, Path(scratch), variant)


def _check_perplexity(text: str, count: int) -> Iterator[Verdict]:
    ids = tokenizers.Tokenizer.from_file(str(smollm_folder() / "tokenizer.json")).encode(text).ids
    windows = [ids[at : at + WINDOW] for at in range(0, len(ids) - WINDOW + 1, WINDOW)][:count]
    for name in ("smollm-q8_0", "smollm-q4_k_m"):
        file = model_file(name)
        lines = [output_of(EXAMPLE, file, "--perplexity", "--ids", _listed(w)) for w in windows]
        answers = subprocess.check_output(
            [PEER, "run", file, str(len(os.sched_getaffinity(0))), str(WINDOW)],
            input="".join(f"score {' '.join(map(str, window))}\n" for window in windows),
            text=True,
        )
        ours, theirs = (
            math.exp(sum(math.log(float(line.split()[-1])) for line in each) / len(windows))
            for each in (lines, answers.splitlines())
        )
        difference = ours / theirs - 1
        figures = f"{ours:.4f}, and llama.cpp's {theirs:.4f}: {difference:+.2%}"
        yield abs(difference) <= 0.005, f"perplexity of {name} in {len(windows)} windows: {figures}"


def main() -> None:
    parser = argparse.ArgumentParser("scripts/check-llama", description=__doc__)
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=CHECKS)
    parser.add_argument("--devices", nargs="+", default=["cpu", "opencl"], help="for `tokens`")
    parser.add_argument(
        "--seed", type=int, default=random.randrange(10**6), help="of text and weights"
    )
    parser.add_argument("--text", type=Path, help="for `perplexity`; else Python's reference")
    parser.add_argument("--windows", type=int, default=16, help=f"of {WINDOW} tokens of that text")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(f"transformers {transformers.__version__}, tokenizers {tokenizers.__version__}")
    print(f"seed {options.seed}")

    text = options.text.read_text() if options.text else PROSE
    checks = {
        "tokens": _check_tokens(options.devices),
        "families": _check_families(options.seed),
        "tokenizer": _check_tokenizer(options.seed),
        "perplexity": _check_perplexity(text, options.windows),
    }
    failures = 0
    for name in options.checks:
        for passes, line in checks[name]:
            print("ok    " if passes else "FAILED", line, flush=True)
            failures += not passes
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
