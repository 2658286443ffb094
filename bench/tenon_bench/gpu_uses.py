"""gpu_uses NAME DEVICE SEED: checks one whole use of a device, as a step of gpu-check."""

import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file

from . import gpu_llama
from .bandwidth import WrongResultError
from .gpu_builds import python_package


def _require_equal(what: str, actual: torch.Tensor, expected: torch.Tensor) -> None:
    if actual.dtype != expected.dtype or not torch.equal(actual.double(), expected.double()):
        raise WrongResultError(f"{what}:\n{actual}\nis not\n{expected}")
    print(f"{what}: right")


def check_llama(device: str, seed: int, folder: Path) -> None:
    for recipe in ("bf16", "q4_k_m"):
        file = folder / f"{recipe}.gguf"
        gpu_llama.write_model(file, gpu_llama.SMALL, recipe, seed)
        # A longer prompt takes the products of many rows.
        for prompt in (3, 70):
            gpu_llama.check_tokens(file, device, prompt, 16)


def check_checkpoint(device: str, _: int, folder: Path) -> None:
    tenon = python_package()
    # The largest passes through the ring of pinned buffers more than once.
    shapes = {torch.float32: (5003, 4099), torch.bfloat16: (1031, 517), torch.float16: (3,)}
    stored = {str(dtype): torch.randn(shape).to(dtype) for dtype, shape in shapes.items()}
    file, again = folder / "in.safetensors", folder / "out.safetensors"
    save_file(stored, file)
    for dtype in (None, torch.bfloat16):
        loaded = tenon.load(file, device=device, dtype=dtype)
        tenon.save(again, loaded)
        for way, weights in (("loaded", loaded), ("saved", tenon.load(again))):
            for name, values in stored.items():
                actual = torch.from_dlpack(weights[name].to("cpu"))
                expected = values.to(dtype or values.dtype)
                _require_equal(f"{name}, {way} as {expected.dtype}", actual, expected)


def _check_hand_offs(device: str) -> None:
    """Each side hands over a tensor that its queued work has yet to write."""
    tenon = python_package()
    # Each product moves the rows on by one, exactly.
    side, rounds = (4096, 20) if device.startswith("cuda") else (64, 3)
    shift = torch.eye(side, device=device).roll(1, 0)
    start = torch.randint(0, 100, (side, side), device=device).float()
    expected = start.roll(rounds, 0)

    theirs = start
    for _ in range(rounds):
        theirs = shift @ theirs
    _require_equal(
        "from PyTorch's queue", torch.from_dlpack(tenon.from_dlpack(theirs) + 0), expected
    )

    ours, matrix = tenon.from_dlpack(start), tenon.from_dlpack(shift)
    for _ in range(rounds):
        ours = matrix @ ours
    _require_equal("from Tenon's queue", torch.from_dlpack(ours).clone(), expected)

    # Tenon must not reuse the memory of a dropped tensor that PyTorch has yet to read.
    lent = torch.from_dlpack(tenon.from_dlpack(start) + 0)
    for _ in range(rounds):
        theirs = shift @ theirs
    late = lent.clone()
    del lent
    tenon.full((side, side), -1.0, device=device)
    _require_equal("dropped while queued", late, start)


def check_dlpack(device: str, _: int, __: Path) -> None:
    tenon = python_package()
    dtypes = "bool uint8 int16 int32 int64 float8_e4m3fn float16 bfloat16 float32 float64"
    for dtype in (getattr(torch, name) for name in dtypes.split()):
        theirs = torch.randint(0, 9, (37, 130), device=device).to(dtype)[1:, 3::2].T
        ours = tenon.from_dlpack(theirs)
        if torch.from_dlpack(ours).data_ptr() != theirs.data_ptr():
            raise WrongResultError(f"a tensor of {dtype} was copied")
        _require_equal(str(dtype), torch.from_dlpack(ours.to("f64")), theirs.double())
    _check_hand_offs(device)
    if device.startswith("cuda"):
        with torch.cuda.stream(torch.cuda.Stream(device)):
            _check_hand_offs(device)


def main() -> None:
    name, device, seed = sys.argv[1:]
    torch.manual_seed(int(seed))
    checks = {"llama": check_llama, "checkpoint": check_checkpoint, "dlpack": check_dlpack}
    with tempfile.TemporaryDirectory() as folder:
        checks[name](device, int(seed), Path(folder))


if __name__ == "__main__":
    main()
