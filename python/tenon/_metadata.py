"""Plain values from GGUF's typed ones, and back.

A typed value is a pair of the type's number and a value. An array's value is again such a pair: the
number of its items' type, and a list of their values.
"""

import math
from collections.abc import Sequence
from typing import Any

Typed = tuple[int, Any]

_TYPES = (
    *("uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "bool", "str", "list"),
    *("uint64", "int64", "float64"),
)
_ARRAY = _TYPES.index("list")
_MAX_NESTING = 64


def to_plain(typed: Typed) -> Any:
    number, value = typed
    if number != _ARRAY:
        return value
    item_number, items = value
    return [to_plain((_ARRAY, each)) for each in items] if item_number == _ARRAY else items


def _holds(name: str, values: Sequence[Any]) -> bool:
    kinds = set(map(type, values))
    if name == "str":
        return all(issubclass(kind, str) for kind in kinds)
    if name == "list":
        return all(issubclass(kind, list | tuple) or hasattr(kind, "__array__") for kind in kinds)
    if name == "bool":
        return kinds <= {bool}
    if name.startswith("float"):
        return kinds <= {int, float} and (
            name == "float64"
            or all(
                1e-45 < abs(each) < 3.4028235e38 or not each or not math.isfinite(each)
                for each in values
            )
        )
    bits = int(name.removeprefix("u").removeprefix("int"))
    low = 0 if name.startswith("u") else -(2 ** (bits - 1))
    return kinds <= {int} and all(low <= each < low + 2**bits for each in values)


def _typed_items(values: Sequence[Any], old: Typed | None, usual: list[str], depth: int) -> Typed:
    """The first type that holds them all: NumPy's, the one that they had, or the usual one."""
    if depth > _MAX_NESTING:
        raise TypeError(f"it nests deeper than {_MAX_NESTING} levels")
    is_numpy = [getattr(each, "ndim", None) == 0 for each in values]
    names = [str(values[0].dtype)] if values and is_numpy[0] else []
    names += [_TYPES[old[0]]] if old else []
    names += [*usual, "int64", "uint64", "float64", "bool", "str", "list"]
    values = [each.item() if numpy else each for each, numpy in zip(values, is_numpy, strict=True)]
    name = next((each for each in names if each in _TYPES and _holds(each, values)), None)
    if name is None:
        raise TypeError("it must be a number, a bool, a string, or a list of one of those kinds")
    if name == "list":
        olds = dict(enumerate(old[1])) if old and old[0] == _ARRAY else {}
        signed = [each for each in usual if each != "uint32"]
        values = [
            _typed_items(list(each), olds.get(at), signed, depth + 1)
            for at, each in enumerate(values)
        ]
    return _TYPES.index(name), values


def to_typed(key: str, value: Any, old: Typed | None, for_gguf: bool) -> Typed:
    """`old` is what a file had for the key. New GGUF keys get the types that llama.cpp expects."""
    usual = ["uint32", "int32", "int64", "uint64", "float32"] if for_gguf else []
    try:
        number, (item,) = _typed_items([value], old and (old[0], [old[1]]), usual, 0)
    except TypeError as error:
        raise TypeError(f"cannot save metadata {key!r}: {error}") from None
    return number, item
