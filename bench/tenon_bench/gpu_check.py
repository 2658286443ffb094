"""Checks or times a device, step by step. scripts/gpu-check runs this from its bundle."""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import gpu_cases
from .cases import SIZES
from .gpu_builds import BUNDLE
from .gpu_steps import Session, Step
from .gpu_verdicts import TABLE_HEAD
from .options import pattern

# With the writing of the results, a command stays under ten minutes.
MAX_SECONDS = 540
# Of the other GPUs, only these cases are timed.
SAMPLE = "f32-to-bf16$|transpose/odd/bf16|elementwise/add/|reduce/sum_0|rows/|linear_1_row/bf16"

Devices = dict[str, dict[str, str]]


def _prepare_environment() -> None:
    def extend(name: str, *folders: Path | str, default: str = "") -> None:
        os.environ[name] = ":".join(
            filter(None, [os.environ.get(name, default), *map(str, folders)])
        )

    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    # PyTorch's wheels have cuDNN, which the toolkit lacks. They come first, or their cuBLAS would
    # get the cuBLASLt of another release, and fail.
    wheels = sorted(Path(sysconfig.get_path("purelib")).glob("nvidia/*/lib"))
    inherited = os.environ.pop("LD_LIBRARY_PATH", "")
    extend("LD_LIBRARY_PATH", *wheels, inherited, BUNDLE / "lib", toolkit / "lib64")
    extend("PATH", toolkit / "bin")
    # A container may have NVIDIA's driver without the files that tell the loaders of it.
    mounted = Path("/usr/local/nvidia/share")
    if mounted.exists():
        extend("XDG_DATA_DIRS", mounted, default="/usr/local/share:/usr/share")
        os.environ.setdefault("__EGL_VENDOR_LIBRARY_DIRS", str(mounted / "glvnd/egl_vendor.d"))
    if not any(Path("/etc/OpenCL/vendors").glob("*.icd")):
        os.environ.setdefault("OCL_ICD_VENDORS", "libnvidia-opencl.so.1")


def _find_devices(session: Session) -> Devices:
    found = session.run(Step("devices", [BUNDLE / "bin/tenon", "devices", "--json"], 60))
    start = found.output.find("{\n")
    listing = json.JSONDecoder().raw_decode(found.output, start)[0] if found.passed else {}
    for each in listing.get("devices", []):
        session.write(f"- {each['name']}: {each['description']}, {each['instruction_set']}")
    for each in listing.get("plugins", []):
        if each["problem"]:
            session.write(f"- {each['name']}: {each['problem']}")
    return {each["name"]: each for each in listing.get("devices", [])}


def _others(devices: Devices, device: str) -> list[str]:
    return [name for name in devices if name.startswith(("vulkan", "opencl")) and name != device]


def _conformance(name: str, device: str, seconds: int, *options: str, specialise: str = "") -> Step:
    command = [str(BUNDLE / "bin/tenon-conformance"), "--device", device, *options]
    return Step(name, command, seconds, {"TENON_SPECIALISE_AFTER": specialise})


def _cuda_steps(device: str, devices: Devices, seconds: int) -> Iterator[Step]:
    sampled = {"TENON_SPECIALISE_AFTER": "3000"}
    yield Step("interop", [BUNDLE / "bin/test_cuda"], seconds, sampled)
    yield Step("libraries", [BUNDLE / "bin/test_cuda_libraries"], seconds)
    yield Step("example", [BUNDLE / "bin/cuda_interop"], seconds)
    for tool in ("memcheck", "racecheck"):
        # The suite provokes errors of the API, and checks them itself.
        sanitizer = f"compute-sanitizer --tool {tool} --report-api-errors no --error-exitcode 1"
        specialised = [str(BUNDLE / "bin/test_cuda"), "*the cpu,a long row*"]
        generic = _conformance("", device, seconds, "--quick", "[layout],[ops]").command
        yield Step(f"{tool}/specialised", [*sanitizer.split(), *specialised], seconds, sampled)
        yield Step(f"{tool}/generic", [*sanitizer.split(), *generic], seconds)
    if peers := [name for name in devices if name.startswith("cuda") and name != device]:
        yield _conformance("conformance/peer", device, seconds, "--peer", peers[0], "[peer]")


def _batches(device: str, devices: Devices, seed: int) -> Iterator[list[Step]]:
    """The steps of a batch run side by side.

    Processes take turns on a GPU, a time slice each. So a step that waits for the device after each
    of many small copies runs alone, and those that mostly compile run together.
    """
    # This case has most of the suite's copies, for the tails of a processor's vector loops.
    tails = "every pair converts at every tail length*"
    yield [_conformance("conformance/copies", device, 100, f"~[ops]~[.]~{tails}")]
    yield [_conformance("conformance/tails", device, 30, "--quick", tails)]
    seconds = 240
    together = [
        _conformance("conformance/ops", device, seconds, "[ops]"),
        _conformance("conformance/huge", device, seconds, "[huge]"),
    ]
    if not device.startswith("cpu"):
        together += [
            _conformance("specialised/copies", device, seconds, "[cases]", specialise="0"),
            _conformance("specialised/ops", device, seconds, "--quick", "[ops]", specialise="0"),
        ]
    if device.startswith("cuda"):
        together += _cuda_steps(device, devices, seconds)
    shares_memory = device.startswith(("cpu", "cuda"))
    for name in ["llama", "checkpoint", *["dlpack"] * shares_memory]:
        command = [sys.executable, "-m", "tenon_bench.gpu_uses", name, device, str(seed)]
        together.append(Step(name, command, seconds))
    yield together
    for other in _others(devices, device):
        yield [_conformance(f"{other}/conformance", other, 120, "--quick")]


def _check(session: Session, options: argparse.Namespace, devices: Devices) -> int:
    """Returns how many steps the filter chose."""
    batches = [
        [step for step in batch if options.filter.search(step.name)]
        for batch in _batches(options.device, devices, options.seed)
    ]

    def run(step: Step) -> None:
        outcome = session.run(step)
        session.write(f"| {step.name} | {outcome.verdict} | {outcome.seconds:.0f} |")

    session.write("\n| Step | Result | Seconds |\n|---|---|--:|")
    for batch in filter(None, batches):
        if options.list:
            print(*(step.name for step in batch), sep="\n")
            continue
        with ThreadPoolExecutor(len(batch)) as threads:
            list(threads.map(run, batch))
    return sum(map(len, batches))


def _time_until_failure(session: Session, command: list[str], label: str, names: list[str]) -> int:
    """Returns how many of the cases have their row."""
    done = 0

    def take(line: str) -> None:
        nonlocal done
        if line.startswith("| "):
            done += 1
            session.write(f"| {label}{line[2:]}")

    def running() -> str:
        return label + (names[done] if done < len(names) else "exit")

    outcome = session.run(Step(running(), [*command, *names], MAX_SECONDS), take, running)
    for name in names[done : None if session.is_out_of_time else done + 1]:
        take(f"| {name} | | | | | | | {outcome.verdict} |")
    return done


def _time_cases(session: Session, command: list[str], label: str, names: list[str]) -> None:
    """A process ends at its first failure, which may have ruined its device. The next goes on."""
    while names:
        names = names[_time_until_failure(session, command, label, names) :]


def _time(session: Session, options: argparse.Namespace, devices: Devices) -> int:
    """Returns how many cases the filter chose."""
    names = gpu_cases.names()
    plan = {options.device: ("", names)}
    for other in _others(devices, options.device):
        if devices[other]["kind"] == "gpu":
            plan[other] = f"{other}/", [name for name in names if re.search(SAMPLE, name)]
    session.write(f"\n{TABLE_HEAD}")
    count = 0
    for device, (label, offered) in plan.items():
        chosen = [name for name in offered if options.filter.search(label + name)]
        count += len(chosen)
        if options.list:
            print(*(label + name for name in chosen), sep="\n")
            continue
        command = [sys.executable, "-m", "tenon_bench.gpu_time", device, devices[device]["kind"]]
        _time_cases(session, [*command, options.size, str(options.seed)], label, chosen)
    return count


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is no whole number")
    return int(text)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("gpu-check", description="Checks or times a device.")
    parser.add_argument("verb", choices=("check", "time"))
    parser.add_argument("device", help="as cuda, or vulkan:1; cpu tries the bundle itself")
    parser.add_argument("--filter", type=pattern, default="", metavar="REGEX", help="of the names")
    parser.add_argument("--seed", type=_seed, default=1, metavar="N", help="of shapes and values")
    parser.add_argument(
        "--out",
        type=Path,
        default="gpu-check-results",
        metavar="FOLDER",
        help="for VERB.md and VERB-logs.tar.gz",
    )
    parser.add_argument("--size", choices=SIZES, default="256M", help="of the timed buffers")
    parser.add_argument("--list", action="store_true", help="prints the names, and runs nothing")
    options = parser.parse_args()
    options.device += "" if ":" in options.device else ":0"
    return options


def main() -> None:
    options = _parse()
    _prepare_environment()
    with (
        tempfile.TemporaryDirectory() as unused,
        Session(
            Path(unused) if options.list else options.out, options.verb, MAX_SECONDS
        ) as session,
    ):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: session.interrupt())
        session.is_printed = not options.list
        size = f", {options.size}" if options.verb == "time" else ""
        session.write(f"# gpu-check {options.verb} {options.device}{size}, seed {options.seed}\n")
        devices = _find_devices(session)
        if shutil.which("nvidia-smi"):
            query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
            session.write(
                f"- {subprocess.run(query, capture_output=True, text=True).stdout.strip()}"
            )
        if options.device not in devices:
            session.fail("device", f"there is no {options.device}; found: {', '.join(devices)}")
        elif not (_check if options.verb == "check" else _time)(session, options, devices):
            session.fail("filter", f"no name matches {options.filter.pattern!r}; --list has them")
    sys.exit(1 if session.failures else 0)


if __name__ == "__main__":
    main()
