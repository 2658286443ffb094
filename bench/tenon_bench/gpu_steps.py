"""Runs gpu-check's steps within its time, and keeps their report and their logs."""

import contextlib
import io
import os
import re
import signal
import subprocess
import tarfile
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

TAIL_LINES = 30
# A log keeps its last lines, so that the archive stays small whatever a step prints.
MAX_LOG_LINES = 5000


@dataclass(frozen=True)
class Step:
    name: str
    command: Sequence[str | Path]
    seconds: float
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    verdict: str
    seconds: float
    output: str

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"


def _stop(process: subprocess.Popen[str]) -> None:
    """With all that it has started."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


class Session:
    """Both files are whole after every step, in case the machine is taken away. Thread-safe."""

    def __init__(self, folder: Path, verb: str, seconds: float) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._report = folder / f"{verb}.md"
        self._archive = folder / f"{verb}-logs.tar.gz"
        self._report.write_text("")
        self._deadline = time.monotonic() + seconds
        self._lock = threading.RLock()
        self._logs: dict[str, str] = {}
        self._running: set[subprocess.Popen[str]] = set()
        self.failures: dict[str, str] = {}  # The tail of each.
        self.is_printed = True

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.is_printed |= bool(self.failures)
        for name, tail in self.failures.items():
            self.write(f"\n## {name}\n\n```\n{tail}\n```")
        if self.is_printed:
            print(f"\nFailures: {len(self.failures)}. See {self._report} and {self._archive}.")

    def interrupt(self) -> None:
        """Ends the steps that run, and fails those to come."""
        self._deadline = 0
        for process in list(self._running):
            _stop(process)

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    def write(self, text: str) -> None:
        with self._lock, self._report.open("a") as report:
            print(text, file=report)
            if self.is_printed:
                print(text, flush=True)

    def fail(self, name: str, output: str) -> None:
        self.failures[name] = "\n".join(output.rstrip().splitlines()[-TAIL_LINES:])

    def _keep_log(self, name: str, output: str) -> None:
        with self._lock, tarfile.open(self._archive, "w:gz") as archive:
            self._logs[re.sub(r"[^\w.-]", "-", name) + ".log"] = output
            for file, text in self._logs.items():
                entry = tarfile.TarInfo(file)
                entry.size, entry.mtime = len(data := text.encode()), time.time()
                archive.addfile(entry, io.BytesIO(data))

    def _execute(self, step: Step, limit: float, take: Callable[[str], None]) -> int:
        with subprocess.Popen(
            step.command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            env=os.environ | step.environment | {"PYTHONUNBUFFERED": "1"},
            process_group=0,
        ) as process:
            self._running.add(process)
            timer = threading.Timer(limit, _stop, [process])
            timer.start()
            for line in process.stdout or ():
                take(line.rstrip("\n"))
            process.wait()
            timer.cancel()
            self._running.discard(process)
        return process.returncode

    def run(
        self,
        step: Step,
        watch: Callable[[str], None] = lambda _: None,
        blamed: Callable[[], str] | None = None,
    ) -> Outcome:
        """`watch` is given each line. A failure is named by `blamed`, or else by the step."""
        start = time.monotonic()
        limit = min(step.seconds, self._deadline - start)
        lines: deque[str] = deque(maxlen=MAX_LOG_LINES)

        def take(line: str) -> None:
            lines.append(line)
            watch(line)

        try:
            status = self._execute(step, limit, take) if limit > 0 else None
        except OSError as error:
            status = 127
            lines.append(str(error))
        seconds = time.monotonic() - start
        if status == 0:
            verdict = "passed"
        elif status is None or self.is_out_of_time:
            verdict = "FAILED: the run ended first"
        else:
            verdict = "FAILED: " + ("timed out" if seconds >= limit else f"status {status}")
        outcome = Outcome(verdict, seconds, "\n".join(lines))
        name = step.name if outcome.passed or blamed is None else blamed()
        self._keep_log(name, f"$ {' '.join(map(str, step.command))}\n{outcome.output}\n{verdict}\n")
        if not outcome.passed:
            self.fail(name, f"{outcome.output}\n{verdict}")
        return outcome
