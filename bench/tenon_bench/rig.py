"""The build, and what all measurements of a run share."""

import ctypes
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from .cases import Case
from .data import Buffers
from .drivers import DeclinedError, Driver
from .timing import CpuTimer
from .views import dense

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "release"
CORE = BUILD / "lib" / "libtenon.so"
CPU_PLUGIN = BUILD / "lib" / "tenon" / "backends" / "libtenon-cpu.so"
PEERS_PREFIX = Path(sys.prefix)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def cmake_setting(name: str) -> str | None:
    cache = BUILD / "CMakeCache.txt"
    found = re.search(rf"^{name}:\w+=(.*)$", cache.read_text() if cache.exists() else "", re.M)
    return found[1] if found else None


def build() -> None:
    commands = [["cmake", "--build", "--preset", "release", "--target", "tenon_bench"]]
    if cmake_setting("TENON_PEERS") != str(PEERS_PREFIX):
        commands.insert(0, ["cmake", "--preset", "release", f"-DTENON_PEERS={PEERS_PREFIX}"])
    for command in commands:
        subprocess.run(command, cwd=ROOT, check=True, stdout=sys.stderr)


def _describe_device(name: str) -> tuple[str, str, int]:
    """Its full name, its description, and its threads or compute units."""
    library = ctypes.CDLL(str(BUILD / "bench" / "libbench_tenon.so"))
    library.bench_describe_device.restype = ctypes.c_char_p
    fields = library.bench_describe_device(name.encode()).decode().split("\t")
    if len(fields) != 3:
        raise DeclinedError(fields[0])
    return fields[0], fields[1], int(fields[2])


def _peer_versions() -> str:
    versions = []
    for package in ("pytorch", "numpy", "ml_dtypes", "onednn", "safetensors"):
        for record in (PEERS_PREFIX / "conda-meta").glob(f"{package}-[0-9]*.json"):
            versions.append(f"{package} {record.name.split('-')[1]}")
    return ", ".join(versions)


class Rig:
    def __init__(
        self, device: str, seed: int, with_peers: bool, rounds: int, sample_seconds: float
    ) -> None:
        host, self._processor, self.threads = _describe_device("cpu")
        self.device, self._description, _ = _describe_device(device)
        self.on_host = self.device == host
        self.seed = seed
        self.with_peers = with_peers
        self.buffers = Buffers()
        self.timer = CpuTimer(rounds, sample_seconds, self.threads)
        self._drivers: dict[str, Driver] = {}

    def driver(self, name: str) -> Driver:
        if name not in self._drivers:
            file = BUILD / "bench" / f"libbench_{name}.so"
            self._drivers[name] = Driver(file, self.buffers, self.device, self.threads)
        return self._drivers[name]

    def reading(self, size: int, parts: int) -> Callable[[int], float]:
        """Times the limit for calls that each read the next of `parts` of `size` source bytes."""
        job = Case("", "", "copy", "u8", "u8", dense(size), dense(1))
        read_all = self.driver("limit").prepare(job, variant=1).time

        def read(calls: int) -> float:
            passes = -(-calls // parts)
            return read_all(passes) * calls / (passes * parts)

        return read

    def describe(self) -> dict[str, str]:
        huge_pages = Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text()
        return {
            "Device": f"{self.device}, {self._description}",
            **({} if self.on_host else {"Host": self._processor}),
            "Threads": str(self.threads),
            "Huge pages": huge_pages.partition("[")[2].partition("]")[0],
            "Peers": _peer_versions() if self.with_peers else "none",
            "Seed": str(self.seed),
        }
