"""The cost of one call on a small tensor, and of large zeros."""

from collections.abc import Callable, Iterator
from functools import partial

from . import data
from .bandwidth import DRIVERS, checked_entry
from .cases import Case
from .results import PYTORCH, TENON, Cost
from .rig import Rig
from .timing import Entry
from .views import dense

# In the order of drivers/libtorch.cpp's variants.
LIBTORCH_MODES = ("libtorch, inference mode", "libtorch")


def _small_call(
    operation: str, dtype: str, least_ratio: float, name: str, rig: Rig
) -> Iterator[Cost]:
    case = Case(name, "4x4", operation, "f32", dtype, dense(4, 4), dense(4, 4))
    check = data.set_up(case, rig.buffers, rig.seed)

    def entry(contender: str, label: str, variant: int = 0) -> Entry:
        if operation == "copy":
            return Entry(label, checked_entry(rig, contender, case, check, variant)[0].time)
        return Entry(label, rig.driver(DRIVERS[contender]).prepare(case, variant).time)

    modes = LIBTORCH_MODES if rig.with_peers else ()
    peers = [entry(PYTORCH, mode, variant) for variant, mode in enumerate(modes)]
    tenon = entry(TENON, TENON)
    rig.timer.race([tenon, *peers])
    for peer in reversed(peers):
        yield Cost(name, "s", tenon.median, peer.contender, peer.median, least_ratio)
    if not peers:
        yield Cost(name, "s", tenon.median)


def _zeros(operation: str, name: str, rig: Rig) -> Iterator[Cost]:
    block = dense(64 << 20)
    case = Case(name, "256M", operation, "f32", "f32", block, block)
    tenon, calloc = (
        Entry(each, rig.driver(each).prepare(case).time) for each in ("tenon", "limit")
    )
    rig.timer.race([tenon, calloc])
    yield Cost(name, "s", tenon.median, "calloc", calloc.median, least_ratio=0.9)


MEASURES: dict[str, Callable[[str, Rig], Iterator[Cost]]] = {
    "call/empty": partial(_small_call, "empty", "f32", 4),
    "call/empty-on-two-threads": partial(_small_call, "empty_twice", "f32", 4),
    "call/view": partial(_small_call, "view", "f32", 4),
    "call/copy": partial(_small_call, "copy", "f32", 3),
    "call/converting-copy": partial(_small_call, "copy", "f16", 1),
    "zeros/256M": partial(_zeros, "zeros"),
    "zeros/256M-and-touch-each-page": partial(_zeros, "touched_zeros"),
}
