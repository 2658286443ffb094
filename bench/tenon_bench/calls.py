"""The cost of one call on a small tensor, and of large zeros."""

from collections.abc import Callable, Iterator
from functools import partial

from . import data, op_cases, op_race
from .bandwidth import DRIVERS, checked_entry
from .cases import Case
from .results import PYTORCH, TENON, Cost
from .rig import Rig
from .timing import Entry
from .views import View, dense

# In the order of drivers/libtorch.cpp's variants.
LIBTORCH_MODES = ("libtorch, inference mode", "libtorch")
# A variant of an op in drivers/tenon.cpp.
REPLAYED = 1
# The timing loop of a contender's variant.
Timed = Callable[[str, int], Callable[[int], float]]


def _race(name: str, min_ratio: float, rig: Rig, timed: Timed) -> Iterator[Cost]:
    modes = LIBTORCH_MODES if rig.with_peers else ()
    peers = [Entry(mode, timed(PYTORCH, variant)) for variant, mode in enumerate(modes)]
    tenon = Entry(TENON, timed(TENON, 0))
    rig.timer.race([tenon, *peers])
    for peer in reversed(peers):
        yield Cost(name, "s", tenon.median, peer.contender, peer.median, min_ratio)
    if not peers:
        yield Cost(name, "s", tenon.median)


def _small_call(
    operation: str, dtype: str, min_ratio: float, name: str, rig: Rig
) -> Iterator[Cost]:
    case = Case(name, "4x4", operation, "f32", dtype, dense(4, 4), dense(4, 4))
    check = data.set_up(case, rig.buffers, rig.seed)

    def timed(contender: str, variant: int) -> Callable[[int], float]:
        if operation == "copy":
            return checked_entry(rig, contender, case, check, variant)[0].time
        return rig.driver(DRIVERS[contender]).prepare(case, variant).time

    return _race(name, min_ratio, rig, timed)


def _checked_op(title: str, result: View, inputs: int, rig: Rig) -> Timed:
    recipe = next(each for each in op_cases.recipes() if each.name == f"{title}/f32")
    case = op_cases.OpCase(recipe, "4x4", result, [dense(4, 4)] * inputs)
    operands = op_race.Operands(case, rig.buffers, rig.seed)

    def timed(contender: str, variant: int) -> Callable[[int], float]:
        return op_race.checked_entry(rig, contender, case, operands, variant)[0].time

    return timed


def _small_op(title: str, result: View, inputs: int, name: str, rig: Rig) -> Iterator[Cost]:
    return _race(name, 3, rig, _checked_op(title, result, inputs, rig))


def _replayed_op(title: str, result: View, inputs: int, name: str, rig: Rig) -> Iterator[Cost]:
    timed = _checked_op(title, result, inputs, rig)
    called, replayed = Entry("Tenon, called", timed(TENON, 0)), Entry(TENON, timed(TENON, REPLAYED))
    rig.timer.race([replayed, called])
    most = 40e-9 if rig.on_host else None
    yield Cost(name, "s", replayed.median, called.contender, called.median, most=most)


def _zeros(operation: str, name: str, rig: Rig) -> Iterator[Cost]:
    block = dense(64 << 20)
    case = Case(name, "256M", operation, "f32", "f32", block, block)
    tenon, calloc = (
        Entry(each, rig.driver(each).prepare(case).time) for each in ("tenon", "limit")
    )
    rig.timer.race([tenon, calloc])
    yield Cost(name, "s", tenon.median, "calloc", calloc.median, min_ratio=0.9)


MEASURES: dict[str, Callable[[str, Rig], Iterator[Cost]]] = {
    "call/empty": partial(_small_call, "empty", "f32", 4),
    "call/empty-on-two-threads": partial(_small_call, "empty_twice", "f32", 4),
    "call/view": partial(_small_call, "view", "f32", 4),
    "call/copy": partial(_small_call, "copy", "f32", 3),
    "call/converting-copy": partial(_small_call, "copy", "f16", 1),
    "call/add": partial(_small_op, "elementwise/add", dense(4, 4), 2),
    "call/sum": partial(_small_op, "reduce/sum", dense(), 1),
    "call/matmul": partial(_small_op, "product/square", dense(4, 4), 2),
    "call/replay-add": partial(_replayed_op, "elementwise/add", dense(4, 4), 2),
    "call/replay-sum": partial(_replayed_op, "reduce/sum", dense(), 1),
    "call/replay-matmul": partial(_replayed_op, "product/square", dense(4, 4), 2),
    "zeros/256M": partial(_zeros, "zeros"),
    "zeros/256M-and-touch-each-page": partial(_zeros, "touched_zeros"),
}
