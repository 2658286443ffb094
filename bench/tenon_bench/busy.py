"""How much other programs that want the cores slow a job down."""

import contextlib
import subprocess
from collections.abc import Callable, Iterator
from functools import partial

from . import bandwidth, cases, data, op_cases, op_race
from .results import PYTORCH, TENON, Cost
from .rig import Rig
from .timing import Entry

SECONDS = 1.0
# With as many spinning programs as Tenon has threads, its share of the cores is a half.
SHARE = 0.5
JOBS = (
    ("copy/dense/f32", "256K"),
    ("copy/dense/f32", "8M"),
    ("transpose/odd/f32", "256M"),
    ("elementwise/gelu/f32", "256K"),
    ("rows/softmax/f32", "8M"),
    ("product/linear_1_row/bf16", "8M"),
    ("product/square/f32", "8M"),
)


@contextlib.contextmanager
def _spinning(count: int) -> Iterator[None]:
    spinners = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def _mean_seconds(entry: Entry, rig: Rig) -> float:
    """Not a median, which would hide stalls."""
    rig.timer.settle()
    calls, seconds = 0, 0.0
    while seconds < SECONDS:
        batch = calls // 8 + 1
        seconds += entry.time(batch)
        calls += batch
    return seconds / calls


def _entries(job: str, size: str, rig: Rig) -> list[Entry]:
    contenders = (TENON, PYTORCH) if rig.with_peers else (TENON,)
    for recipe in cases.recipes(False):
        if recipe.name == job:
            case = recipe.at(size, rig.seed)
            check = data.set_up(case, rig.buffers, rig.seed)
            return [bandwidth.checked_entry(rig, each, case, check)[0] for each in contenders]
    op = next(each for each in op_cases.recipes() if each.name == job).at(size, rig.seed)
    operands = op_race.Operands(op, rig.buffers, rig.seed)
    return [op_race.checked_entry(rig, each, op, operands)[0] for each in contenders]


def _slowdown(job: str, size: str, name: str, rig: Rig) -> Iterator[Cost]:
    tenon, *peers = _entries(job, size, rig)
    idle = _mean_seconds(tenon, rig)
    with _spinning(rig.threads):
        busy = _mean_seconds(tenon, rig)
        yield Cost(name, "s", busy, "idle, over its share", idle / SHARE, min_ratio=0.7)
        for peer in peers:
            yield Cost(name, "s", busy, peer.contender, _mean_seconds(peer, rig), min_ratio=1)


MEASURES: dict[str, Callable[[str, Rig], Iterator[Cost]]] = {
    f"busy/{job}/{size}": partial(_slowdown, job, size) for job, size in JOBS
}
