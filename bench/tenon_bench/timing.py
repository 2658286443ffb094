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
    samples: list[float] = field(default_factory=list)  # Seconds a call.
    calls: int = 0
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
    def __init__(self, rounds: int, sample_seconds: float, threads: int) -> None:
        self.rounds = rounds
        self._sample_seconds = sample_seconds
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

    def _calibrate(self, entry: Entry) -> None:
        """Finds how many calls fill a sample."""
        entry.calls = 1
        while (seconds := entry.time(entry.calls)) < self._sample_seconds / 4:
            entry.calls *= 8
        if seconds < LONG_CALL:
            seconds = min(seconds, entry.time(entry.calls))  # The first may have woken threads.
        entry.calls = max(1, round(entry.calls * self._sample_seconds / seconds))

    def _take_turn(self, entry: Entry) -> None:
        self.settle()
        if entry.samples and min(entry.samples) > max(LONG_CALL, self._sample_seconds):
            entry.calls = 1
        elif entry.samples:
            entry.calls = max(1, round(self._sample_seconds / min(entry.samples)))
            entry.time(entry.calls)
        else:
            self._calibrate(entry)
        entry.record(entry.time(entry.calls), entry.calls)

    def race(self, entries: Sequence[Entry], patient: bool = False) -> dict[str, Entry]:
        """Returns each contender's best entry. Unless `patient`, slow ones get fewer turns."""
        budget = self.rounds * self._sample_seconds * 10
        for _ in range(self.rounds):
            for entry in entries:
                if patient or not (entry.spent > budget or _is_hopeless(entry, entries)):
                    self._take_turn(entry)
        slowest_first = sorted(entries, key=lambda entry: -entry.median)
        return {entry.contender: entry for entry in slowest_first}


def _is_hopeless(entry: Entry, entries: Sequence[Entry]) -> bool:
    if len(entry.samples) < 2:
        return False
    best = min(other.median for other in entries if other.contender == entry.contender)
    return min(entry.samples) > HOPELESS * best
