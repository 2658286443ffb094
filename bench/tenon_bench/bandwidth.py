"""Checks and times one case on every contender."""

import contextlib
import math
import sys
from collections.abc import Callable, Iterator

from . import data
from .cases import Case
from .drivers import DeclinedError, NativeTask
from .dtypes import is_packed
from .numpy_peer import NumpyTask, copying_task
from .results import LIMIT, NUMPY, ONEDNN, PEERS, PYTORCH, TENON, Bandwidth
from .rig import Rig
from .timing import LONG_CALL, Entry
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
) -> tuple[Entry, float]:
    """Also returns the seconds of the call that was checked."""
    task: NativeTask | NumpyTask
    if contender == NUMPY:
        task = copying_task(case, rig.buffers)
    else:
        task = rig.driver(DRIVERS[contender]).prepare(case, variant)
    packed = is_packed(case.destination_dtype) and contender != NUMPY
    check.spoil(packed)
    rig.timer.settle()
    seconds = task.deliver()
    if fault := check.fault(packed, exact=contender == TENON):
        raise WrongResultError(f"{case.name} {case.size} on {contender}: {fault}")
    entry = Entry(contender, task.time, rationed=contender != TENON)
    if entry.rationed and not case.fresh and seconds > SLOW_CALL:
        entry.record(seconds)
    return entry, seconds


def limit_entries(rig: Rig, case: Case) -> Iterator[Entry]:
    if not rig.on_host:
        block = dense(case.moved_bytes // 2)
        copy = Case(case.name, case.size, "copy", "u8", "u8", block, block)
        yield Entry(LIMIT, rig.driver("tenon").prepare(copy).time, "a copy on the device")
        return
    for variant, name in enumerate(LIMIT_VARIANTS):
        with contextlib.suppress(DeclinedError):  # The C library only copies and fills.
            yield Entry(LIMIT, rig.driver("limit").prepare(case, variant).time, name)


def _least_seconds(peer: str, work: int, smaller: Bandwidth | None) -> float:
    """A peer that is slow even from the cache does not speed up on more data."""
    if smaller is None or peer not in smaller.samples or min(smaller.samples[peer]) < LONG_CALL:
        return 0
    return min(smaller.samples[peer]) * work / smaller.work


def peer_entries(
    rig: Rig, checked: Callable[[str], tuple[Entry, float]], work: int, smaller: Bandwidth | None
) -> tuple[list[Entry], dict[str, str]]:
    """Also returns why the other peers are absent."""
    entries, absent, fastest = [], {}, math.inf
    peers = PEERS if rig.with_peers else ()
    for least, peer in sorted((_least_seconds(peer, work, smaller), peer) for peer in peers):
        if least > max(SLOW_CALL, 2 * fastest):
            absent[peer] = "at a smaller size it had under half the speed that a peer has here"
            continue
        try:
            entry, seconds = checked(peer)
        except (DeclinedError, WrongResultError) as error:
            absent[peer] = str(error)
            if isinstance(error, WrongResultError):
                print(f"left out: {error}", file=sys.stderr)
        else:
            entries.append(entry)
            fastest = min(fastest, seconds)
    return entries, absent


def measure(rig: Rig, case: Case, smaller: Bandwidth | None) -> Bandwidth:
    """`smaller` is the same case at an earlier size, if it was run."""
    check = data.set_up(case, rig.buffers, rig.seed)
    tenon, _ = checked_entry(rig, TENON, case, check)
    peers, absent = peer_entries(
        rig, lambda peer: checked_entry(rig, peer, case, check), case.moved_bytes, smaller
    )
    best = rig.timer.race([tenon, *peers, *limit_entries(rig, case)])
    return Bandwidth(
        case.name,
        case.size,
        list(case.source.shape),
        list(case.source.strides),
        list(case.destination.strides),
        case.moved_bytes,
        {contender: entry.samples for contender, entry in best.items()},
        best[LIMIT].variant,
        absent,
    )
