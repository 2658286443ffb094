#!/usr/bin/env python3
"""Reports what the main GPU kernels compile to, launch by launch. It needs no GPU.

The real NVRTC compiles them for sm_90. Build the target write_kernels first, and have cuobjdump
and nvdisasm on the PATH; PyPI has them as nvidia-cuda-cuobjdump and nvidia-cuda-nvdisasm.
"""

import argparse
import functools
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ACCESS_BYTES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "128": 16}


def output_of(*command: str | Path, text: str | None = None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def number_after(label: str, text: str) -> str:
    return str(re.findall(label + r":\s*(\d+)", text)[0])


def widths(instructions: list[list[str]], opcode: str) -> str:
    """As "4x16 2x2": how many such instructions the code has, for each width in bytes."""
    counts = Counter(
        next((ACCESS_BYTES[part] for part in parts if part in ACCESS_BYTES), 4)
        for parts in instructions
        if parts[0] == opcode
    )
    return " ".join(f"{counts[width]}x{width}" for width in sorted(counts, reverse=True))


@functools.cache
def nvidia_cells(stem: str) -> list[str]:
    dump = output_of("cuobjdump", "--dump-resource-usage", "--dump-sass", f"{stem}.cubin")
    names = re.findall(r"/\*[0-9a-f]{4,}\*/\s+(?:@!?\w+\s+)?([A-Z][\w.]*)", dump)
    instructions = [name.split(".") for name in names if name != "NOP"]
    spills = sum(parts[0] in ("STL", "LDL") for parts in instructions)
    usage = [number_after(label, dump) for label in ("REG", "SHARED", "STACK")]
    accesses = [widths(instructions, opcode) for opcode in ("LDG", "STG")]
    return [*usage, str(spills), str(len(instructions)), *accesses]


@functools.cache
def amd_scratch(clang: str, stem: str) -> str:
    libraries = next(Path("/usr/lib").glob("*/amdgcn/bitcode"))
    define, text = Path(f"{stem}.c").read_text().split("\n", 1)
    prelude = (ROOT / "backends/opencl/prelude.cl").read_text()
    options = "-x cl -cl-std=CL1.2 -w -O3 -target amdgcn-amd-amdhsa -mcpu=gfx900 -S -o - -"
    source = f"{define}\n{prelude}{text}"
    assembly = output_of(
        clang, f"--rocm-device-lib-path={libraries}", *options.split(), text=source
    )
    return number_after("private_segment_fixed_size", assembly)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", metavar="REGEX", help="of the jobs' names")
    parser.add_argument(
        "--amd",
        metavar="CLANG",
        help="adds the scratch bytes of OpenCL on gfx900; it needs Debian's rocm-device-libs",
    )
    options = parser.parse_args()
    columns = ["Job", "Kernel", "Groups", "Registers", "Shared", "Scratch", "Spill instructions"]
    columns += ["Instructions", "Loads", "Stores", *["Scratch, gfx900"] * bool(options.amd)]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    with tempfile.TemporaryDirectory() as folder:
        launches = output_of(ROOT / "build/release/bin/write_kernels", folder, options.filter)
        for line in launches.splitlines():
            job, stem, groups, kernel = line.split("\t")
            cells = [job, kernel.split(",")[0].removeprefix("tenon_"), groups, *nvidia_cells(stem)]
            cells += [amd_scratch(options.amd, stem)] if options.amd else []
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
