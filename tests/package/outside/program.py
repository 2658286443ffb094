"""program.py DEVICE FILE: as program.cpp. It lists every library that the process has loaded."""

import sys
from pathlib import Path

import tenon

device, file = sys.argv[1:]
tenon.save(file, {"w": tenon.from_values([1.0, 2, 3, 4, 5, 6], (2, 3)).permute(1, 0)})
loaded = tenon.load(file, device=device, dtype="bf16")["w"].to("f32")
print(loaded.device, "holds", *(f"{value:g}" for value in loaded.view(-1).tolist()))

maps = Path("/proc/self/maps").read_text().splitlines()
print(*sorted({line.split(maxsplit=5)[-1] for line in maps if ".so" in line}), sep="\n")
