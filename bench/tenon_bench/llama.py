"""What bench/llama runs: the llama example, beside llama.cpp and the read limit."""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

import gguf
import numpy as np

from . import ggml, report
from .cases import Case
from .dtypes import Array
from .llama_models import EXAMPLE, NAMES, PEER, model_file
from .results import LIMIT, TENON
from .rig import Rig, output_of
from .views import dense

PROMPT, DEPTH = 512, 4096
TESTS = ("prompt", "decode", "deep", "start", "memory")
MODELS = ("1b-q4_k_m", "1b-q8_0", "smollm-q8_0", "smollm-q4_0", "smollm-q4_k_m", "smollm-bf16")
DEFAULT = "default"
SETTINGS = (DEFAULT, "no-repack", "no-flash", "no-repack no-flash")
# For each model: the new tokens of a turn, and the bytes that the cache has for a token.
NEW_TOKENS = {"1b": 16, "smollm": 64}
CACHE_BYTES = {"1b": 16 * 2 * 512 * 2, "smollm": 30 * 2 * 192 * 2}
# The variants of the limit's loop, on all threads. The limit is the faster.
PLAIN_LOOP, PREFETCHING_LOOP = "Plain loop", "Prefetching loop"
LOOPS = {PLAIN_LOOP: 1, PREFETCHING_LOOP: 7}
QUESTION = "Which joint holds the legs of a chair to its rails, and why does it need no nails?"

Command = Sequence[str | Path]


def _take_turns(
    turns: Mapping[str, Callable[[], float]], rounds: int, pick: Callable[..., str]
) -> dict[str, list[float]]:
    """After one round, llama.cpp keeps only its default and the setting that `pick` likes best."""
    samples = {name: [turn()] for name, turn in turns.items()}
    best = pick(samples.keys() & SETTINGS, key=lambda name: samples[name][0])
    names = [name for name in turns if name not in SETTINGS or name in (DEFAULT, best)]
    for _ in range(rounds - 1):
        for name in names:
            samples[name].append(turns[name]())
    return {name: samples[name] for name in names}


def _share(ours: Sequence[float], limits: Sequence[float]) -> float:
    """Of each turn against its own limit, since the memory's speed jumps on a shared machine."""
    return statistics.median(each / limit for each, limit in zip(ours, limits, strict=True))


@contextlib.contextmanager
def _process(command: Command) -> Iterator[Callable[[str], float]]:
    """Gives a function that sends a line, and returns the number that comes back."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1) as process:

        def ask(line: str) -> float:
            assert process.stdin is not None
            assert process.stdout is not None
            process.stdin.write(line + "\n")
            answer = float(process.stdout.readline())
            time.sleep(0.02)  # Its threads spin for a moment more.
            return answer

        yield ask


def _first_output_ms(command: Command, line: str = "") -> float:
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin is not None
        assert process.stdout is not None
        process.stdin.write(line.encode())
        process.stdin.close()
        process.stdout.read(1)
        seconds = time.perf_counter() - start
        process.stdout.read()
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return 1e3 * seconds


def _peak_mib(command: Command, line: str = "") -> float:
    """Through GNU time, since a child of this process would start from its peak."""
    with tempfile.NamedTemporaryFile("r") as file:
        _first_output_ms(["time", "--format=%M", f"--output={file.name}", *command], line)
        return int(file.read()) / 1024


class Race:
    def __init__(self, rig: Rig, name: str, settings: Sequence[str]) -> None:
        self._rig, self._name, self._file = rig, name, model_file(name)
        self._settings = [each for each in SETTINGS if each in (DEFAULT, *settings)]
        self._model = name.split("-")[0]

    def row(self, test: str) -> list[str]:
        print(self._name, test, file=sys.stderr)
        is_cost = test in ("start", "memory")
        with contextlib.ExitStack() as processes:
            turns = self._costs(test) if is_cost else self._rates(test, processes)
            pick = min if is_cost else max
            samples = _take_turns(turns, self._rig.timer.rounds, pick)
        share = of_plain = None
        if PLAIN_LOOP in samples:
            samples[LIMIT] = list(map(max, samples[PLAIN_LOOP], samples[PREFETCHING_LOOP]))
            share, of_plain = (
                _share(samples[TENON], samples[each]) for each in (LIMIT, PLAIN_LOOP)
            )
        figures = {name: statistics.median(each) for name, each in samples.items()}
        best = pick(figures.keys() & SETTINGS, key=figures.__getitem__)
        ours = figures[TENON]
        over_default, over_best = (
            figures[each] / ours if is_cost else ours / figures[each] for each in (DEFAULT, best)
        )
        passes = {
            "prompt": None if self._name.endswith("bf16") else over_default >= 3,
            "decode": over_best >= 1 and (share or 0) >= 0.85,
            "deep": over_best >= 2,
        }.get(test, over_default >= 1)
        return [
            self._name,
            test,
            {"start": "ms", "memory": "MiB"}.get(test, "tokens/s"),
            *(report.number(figures[each]) for each in (TENON, DEFAULT, best)),
            best,
            report.number(figures.get(LIMIT)),
            report.number(over_default),
            report.number(over_best),
            report.percent(share),
            report.percent(of_plain),
            report.verdict(passes),
        ]

    def _peer(self, setting: str, context: int) -> Command:
        return [PEER, "run", self._file, str(self._rig.threads), str(context), *setting.split()]

    def _rates(self, test: str, processes: contextlib.ExitStack) -> dict[str, Callable[[], float]]:
        depth = DEPTH if test == "deep" else 0
        count = PROMPT if test == "prompt" else NEW_TOKENS[self._model]
        sizes = f"{count},0" if test == "prompt" else f"0,{count},{depth}"
        # A few milliseconds do not warm a new process up as llama.cpp's is, which stays.
        command = (
            EXAMPLE,
            self._file,
            "--bench",
            sizes,
            "--runs",
            "1" if test == "prompt" else "2",
        )
        turns = {TENON: lambda: float(output_of(*command).split()[-2])}
        if test != "prompt":
            turns |= {
                name: self._read_limit(depth + count // 2, each) for name, each in LOOPS.items()
            }
        for setting in self._settings:
            ask = processes.enter_context(_process(self._peer(setting, depth + count)))
            if depth:
                ask(f"keep {depth}")
            ask(f"prompt {min(count, 16)}")  # Pages the weights in.
            turns[setting] = partial(ask, f"{'prompt' if test == 'prompt' else 'decode'} {count}")
        return turns

    def _read_limit(self, cached_tokens: int, variant: int) -> Callable[[], float]:
        """The tokens a second of a loop that only reads the weights, where the file is mapped.

        It is taken to read the cache at the same speed.
        """
        weights = self._weights
        needed = weights.size + cached_tokens * CACHE_BYTES[self._model]
        job = Case("", "", "copy", "i8", "i8", dense(weights.size), dense(1))
        task = self._rig.driver("limit").prepare(job, variant, source=weights)
        task.time(1)  # Maps the pages.
        passes = NEW_TOKENS[self._model] // 2
        return lambda: passes / task.time(passes) * weights.size / needed

    @cached_property
    def _weights(self) -> Array:
        """The tensors' bytes, without the metadata, as whole cache lines."""
        file = gguf.GGUFReader(self._file)
        return np.asarray(file.data[file.data_offset // 64 * 64 : file.data.size // 64 * 64])

    def _costs(self, test: str) -> dict[str, Callable[[], float]]:
        count = PROMPT if test == "memory" else 20
        ids = [str(1000 + i) for i in range(count)]
        if test == "start" and self._model == "smollm":  # Only it has a vocabulary.
            given, line = ["--prompt", QUESTION], f"text {QUESTION}\n"
        else:
            given, line = ["--ids", ",".join(ids)], f"ids {' '.join(ids)}\n"
        measure = _peak_mib if test == "memory" else _first_output_ms
        return {
            TENON: partial(measure, [EXAMPLE, self._file, *given, "--tokens", "1"]),
            **{each: partial(measure, self._peer(each, PROMPT), line) for each in self._settings},
        }


def main() -> None:
    parser = argparse.ArgumentParser("bench/llama", description=__doc__)
    parser.add_argument(
        "--models",
        nargs="+",
        choices=NAMES,
        default=MODELS,
        metavar="MODEL",
        help=f"of {', '.join(NAMES)}",
    )
    parser.add_argument(
        "--tests", nargs="+", choices=TESTS, help="by default all, but `deep` only for smollm-q8_0"
    )
    parser.add_argument(
        "--settings",
        nargs="+",
        choices=SETTINGS,
        default=SETTINGS,
        help="of llama.cpp, besides its default",
    )
    parser.add_argument("--rounds", type=int, default=5, help="turns of each contender")
    options = parser.parse_args()
    rig = Rig("cpu", 0, with_peers=True, rounds=options.rounds, sample_seconds=0)
    version = ggml.Ggml(Path(os.environ["TENON_LLAMA"]), 1).version()
    facts = rig.describe() | {"Peers": f"llama.cpp, on ggml {version}"}
    del facts["Seed"]
    print(report.facts(facts))

    races = {name: Race(rig, name, options.settings) for name in options.models}
    rows = [
        race.row(test)
        for test in options.tests or TESTS
        for name, race in races.items()
        if options.tests or test != "deep" or name == "smollm-q8_0"
    ]
    figures = ["Model", "Test", "Unit", TENON, "llama.cpp", "At best", "With", LIMIT]
    header = [*figures, "x default", "x best", "Of limit", "Of plain loop", "Target"]
    print("\n" + report.table(header, rows, {0, 1, 2, 6, 12}))


if __name__ == "__main__":
    main()
