"""What gpu-check builds against the Python and the PyTorch of the machine that it runs on."""

import fcntl
import hashlib
import importlib
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from types import ModuleType

BUNDLE = Path(os.environ.get("TENON_BUNDLE", "."))
# Outside the bundle, so that it outlasts a new one.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tenon-gpu-check"


def _built(folders: Iterable[Path], version: str, build: Callable[[Path], None]) -> Path:
    """The folder that `build` has filled, once for these sources."""
    digest = hashlib.sha256(f"{version} {sys.version}".encode())
    for file in sorted(each for folder in folders for each in folder.rglob("*.*p[py]")):
        digest.update(file.read_bytes())
    folder = CACHE / digest.hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            build(folder)
            (folder / "done").touch()
    return folder


def _compile(sources: list[Path], options: list[str], links: list[str], library: Path) -> None:
    def compile_one(source: Path) -> Path:
        target = library.with_name(source.stem + ".o")
        subprocess.run(
            ["c++", "-std=c++20", "-w", "-fPIC", *options, "-c", source, "-o", target], check=True
        )
        return target

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        objects = list(threads.map(compile_one, sources))
    subprocess.run(["c++", "-shared", *objects, *links, "-o", library], check=True)


def libtorch_driver() -> Path:
    import torch

    sources = Path(__file__).resolve().parents[1] / "drivers"

    def build(folder: Path) -> None:
        from torch.utils import cpp_extension

        options = ["-O2", f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
        _compile(
            [sources / "libtorch.cpp", sources / "exports.cpp"],
            [*options, *(f"-I{each}" for each in cpp_extension.include_paths())],
            [*(f"-L{each}" for each in cpp_extension.library_paths()), "-ltorch_cpu", "-lc10"],
            folder / "libbench_libtorch.so",
        )

    return _built([sources], torch.__version__, build) / "libbench_libtorch.so"


@cache
def python_package() -> ModuleType:
    """Tenon's, over the bundle's libraries."""
    import nanobind

    sources = BUNDLE / "python"
    binder = Path(nanobind.include_dir()).parent
    includes = [BUNDLE / "include", binder / "include", binder / "ext/robin_map/include"]
    options = [f"-I{each}" for each in (*includes, sysconfig.get_path("include"))]
    options += ["-fvisibility=hidden", "-fno-strict-aliasing", "-DNB_DOMAIN=tenon"]
    libraries = sorted(map(str, (BUNDLE / "lib").glob("libtenon*.so.*")))

    def build(folder: Path) -> None:
        shutil.copytree(sources / "tenon", folder / "tenon", dirs_exist_ok=True)
        _compile(
            [binder / "src/nb_combined.cpp", *sorted(sources.glob("src/*.cpp"))],
            [*options, '-DTENON_VERSION="gpu-check"'],
            libraries,
            folder / "tenon/_core.so",
        )

    sys.path.insert(0, str(_built([sources, BUNDLE / "include"], nanobind.__version__, build)))
    return importlib.import_module("tenon")
