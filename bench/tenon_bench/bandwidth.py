"""Checks and times one case on every contender."""

import contextlib
import sys
from collections.abc import Iterator

from . import data
from .cases import Case
from .drivers import DeclinedError, NativeTask
from .dtypes import is_packed
from .numpy_peer import NumpyTask
from .results import LIMIT, NUMPY, ONEDNN, PEERS, PYTORCH, TENON, Bandwidth
from .rig import Rig
from .timing import Entry
from .views import dense

# In the order of drivers/limit.cpp.
LIMIT_VARIANTS = [
    f"{method}, {threads}"
    for method in ("ordinary stores", "streaming stores", "C library")
    for threads in ("one thread", "all threads")
]
DRIVERS = {TENON: "tenon", PYTORCH: "libtorch", ONEDNN: "onednn"}
# A peer's checked call counts as a sample if it took this long.
SLOW_CALL = 0.1


class WrongResultError(Exception):
    pass


def checked_entry(
    rig: Rig, contender: str, case: Case, check: data.Check, variant: int = 0
) -> Entry:
    task: NativeTask | NumpyTask
    if contender == NUMPY:
        task = NumpyTask(case, rig.buffers)
    else:
        task = rig.driver(DRIVERS[contender]).prepare(case, variant)
    packed = is_packed(case.destination_dtype) and contender != NUMPY
    check.spoil(packed)
    rig.timer.settle()
    seconds = task.deliver()
    if fault := check.fault(packed, exact=contender == TENON):
        raise WrongResultError(f"{case.name} {case.size} on {contender}: {fault}")
    entry = Entry(contender, task.time)
    if contender != TENON and not case.fresh and seconds > SLOW_CALL:
        entry.record(seconds)
    return entry


def _limit_entries(rig: Rig, case: Case) -> Iterator[Entry]:
    if not rig.on_host:
        block = dense((case.read_bytes + case.written_bytes) // 2)
        copy = Case(case.name, case.size, "copy", "u8", "u8", block, block)
        yield Entry(LIMIT, rig.driver("tenon").prepare(copy).time, "a copy on the device")
        return
    for variant, name in enumerate(LIMIT_VARIANTS):
        with contextlib.suppress(DeclinedError):  # The C library only copies and fills.
            yield Entry(LIMIT, rig.driver("limit").prepare(case, variant).time, name)


def measure(rig: Rig, case: Case) -> Bandwidth:
    check = data.set_up(case, rig.buffers, rig.seed)
    entries = [checked_entry(rig, TENON, case, check)]
    absent = {}
    for peer in PEERS if rig.with_peers else ():
        try:
            entries.append(checked_entry(rig, peer, case, check))
        except DeclinedError as error:
            absent[peer] = str(error)
        except WrongResultError as error:
            absent[peer] = str(error)
            print(f"left out: {error}", file=sys.stderr)
    best = rig.timer.race([*entries, *_limit_entries(rig, case)])
    return Bandwidth(
        case.name,
        case.size,
        list(case.source.shape),
        list(case.source.strides),
        list(case.destination.strides),
        case.read_bytes + case.written_bytes,
        {contender: entry.samples for contender, entry in best.items()},
        best[LIMIT].variant,
        absent,
    )
