"""Timing contenders in turns."""

import contextlib
import ctypes
import statistics
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

# A call this long gains nothing from warm caches or threads.
LONG_CALL = 0.005
# A variant this far behind its contender's best, after two rounds, is timed no further.
HOPELESS = 1.25


@dataclass
class Entry:
    """One way in which a contender does a case. `time(calls)` returns their seconds."""

    contender: str
    time: Callable[[int], float]
    variant: str = ""
    rationed: bool = False  # It may get fewer turns, if it is slow.
    samples: list[float] = field(default_factory=list)  # Seconds a call.
    spent: float = 0.0

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def record(self, seconds: float, calls: int = 1) -> None:
        self.samples.append(seconds / calls)
        self.spent += seconds


def _other_threads_run() -> bool:
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # It has just ended.
            state = (task / "stat").read_text().rpartition(") ")[2][0]
            if state == "R" and int(task.name) != threading.get_native_id():
                return True
    return False


class Timer:
    def __init__(self, rounds: int, sample_seconds: float) -> None:
        self.rounds = rounds
        self._sample_seconds = sample_seconds

    def settle(self) -> None:
        """Called before each turn."""

    def _estimate(self, entry: Entry) -> float:
        """Roughly the seconds of a call."""
        calls = 1
        while (seconds := entry.time(calls)) < self._sample_seconds / 4:
            calls *= 8
        return seconds / calls

    def _take_turn(self, entry: Entry) -> None:
        self.settle()
        seconds = min(entry.samples) if entry.samples else self._estimate(entry)
        calls = max(1, round(self._sample_seconds / seconds))
        if seconds < LONG_CALL:
            entry.time(calls)
        entry.record(entry.time(calls), calls)

    def race(self, entries: Sequence[Entry]) -> dict[str, Entry]:
        """Returns each contender's best entry."""
        ration = self.rounds * self._sample_seconds * 10
        for _ in range(self.rounds):
            for entry in entries:
                if not ((entry.rationed and entry.spent > ration) or _is_hopeless(entry, entries)):
                    self._take_turn(entry)
        slowest_first = sorted(entries, key=lambda entry: -entry.median)
        return {entry.contender: entry for entry in slowest_first}


class CpuTimer(Timer):
    """For contenders whose threads compete for the same cores."""

    def __init__(self, rounds: int, sample_seconds: float, threads: int) -> None:
        super().__init__(rounds, sample_seconds)
        # PyTorch and oneDNN share the environment's OpenMP, which is LLVM's.
        self._openmp = ctypes.CDLL(str(Path(sys.prefix, "lib", "libomp.so")))
        self._openmp.omp_set_num_threads(threads)

    def settle(self) -> None:
        """Waits until the last contender's workers have stopped spinning."""
        if not _other_threads_run():
            return
        # OpenMP's would spin for 200 ms. After a region with no block time, they sleep at once.
        openmp = self._openmp
        block_time = openmp.kmp_get_blocktime()
        openmp.kmp_set_blocktime(0)
        openmp.GOMP_parallel(openmp.omp_get_thread_num, None, 0, 0)
        deadline = time.monotonic() + 2
        while _other_threads_run():
            if time.monotonic() > deadline:
                raise RuntimeError("a worker thread keeps spinning")
        openmp.kmp_set_blocktime(block_time)


def _is_hopeless(entry: Entry, entries: Sequence[Entry]) -> bool:
    if len(entry.samples) < 2:
        return False
    best = min(other.median for other in entries if other.contender == entry.contender)
    return min(entry.samples) > HOPELESS * best
