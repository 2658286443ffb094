"""A checkpoint's contents, and writing them as safetensors, GGUF or NumPy's files."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike, fsdecode
from pathlib import Path
from typing import Any, NoReturn, Self

from . import _core
from ._core import ConvertReport, Device, QuantizedTensor, Tensor
from ._metadata import Typed, to_typed
from ._numpy import from_dlpack

# Gets the bytes that are done and their total, one call at a time but on any thread. Returning
# False cancels the work with a CancelledError.
Progress = Callable[[int, int], object]


class Weights(dict[str, Any]):
    """A checkpoint's `Tensor`s and `QuantizedTensor`s by name.

    `save` also writes `metadata` and the opaque tensors. Copies keep those, and so do `|` and
    `update`.
    """

    def __init__(self, tensors: Any = (), /, **more: Tensor) -> None:
        self.metadata: dict[str, Any] = {}
        self._typed: dict[str, Typed] = {}
        self._opaque: dict[str, Any] = {}
        self.update(tensors, **more)

    @property
    def opaque(self) -> list[str]:
        """The names of the file's tensors whose dtype Tenon does not have."""
        return [name for name in self._opaque if name not in self]

    def update(self, tensors: Any = (), /, **more: Tensor) -> None:
        super().update(tensors, **more)
        if isinstance(tensors, Weights):
            self.metadata |= tensors.metadata
            self._typed |= tensors._typed
            for name in tensors.opaque:
                super().pop(name, None)
                self._opaque[name] = tensors._opaque[name]

    def __missing__(self, name: object) -> NoReturn:
        names = [each for each in self if isinstance(each, str)]
        hint = _core._suggest_name(name, names) if isinstance(name, str) else ""
        raise KeyError(name, hint) if hint else KeyError(name)

    def copy(self) -> Self:
        return type(self)(self)

    __copy__ = copy

    def __or__(self, other: Any) -> Self:  # type: ignore[override]
        return self.copy().__ior__(other)

    def __ror__(self, other: Any) -> Self:  # type: ignore[override]
        return type(self)(other).__ior__(self)

    def __ior__(self, other: Any) -> Self:  # type: ignore[override]
        self.update(other)
        return self

    def __delitem__(self, name: str) -> None:
        """Removes a tensor, opaque or not."""
        if self._opaque.pop(name, None) is None or name in self:
            super().__delitem__(name)

    def clear(self) -> None:
        super().clear()
        self._opaque.clear()


def to_patterns(keep: str | Iterable[str]) -> list[str]:
    return [keep] if isinstance(keep, str) else list(keep)


def _to_tensor(name: object, array: Any) -> Tensor | QuantizedTensor:
    if not isinstance(name, str):
        raise TypeError(f"a tensor's name must be a str, not {name!r}")
    if isinstance(array, Tensor | QuantizedTensor):
        return array
    try:
        if getattr(array, "requires_grad", False):
            array = array.detach()
        elif hasattr(array, "__array_interface__") and not hasattr(array, "__dlpack__"):
            array = array.__array__()  # A NumPy scalar.
        return from_dlpack(array)
    except (BufferError, TypeError) as error:
        raise type(error)(f"cannot save {name!r}: {error}") from None


def save(
    path: str | PathLike[str],
    weights: Mapping[str, Any],
    *,
    metadata: Mapping[str, Any] | None = None,
    max_shard_bytes: int | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> None:
    """Writes tensors, or arrays of NumPy or PyTorch, in the format that the path names.

    Old files that the path does not name, such as shards, are replaced only if `weights` has all
    their tensors' names, or with `force`.
    """
    loaded = weights if isinstance(weights, Weights) else Weights()
    tensors = {name: _to_tensor(name, array) for name, array in weights.items()}
    plain = loaded.metadata if metadata is None else dict(metadata)
    for_gguf = Path(fsdecode(path)).suffix.lower() == ".gguf"
    written = {
        key: to_typed(key, value, loaded._typed.get(key), for_gguf) for key, value in plain.items()
    }
    opaque = {name: loaded._opaque[name] for name in loaded.opaque}
    _core._save(path, tensors, written, opaque, max_shard_bytes, force, progress)


def convert(
    input: str | PathLike[str],
    output: str | PathLike[str],
    *,
    device: Device | str | None = None,
    dtype: object = None,
    keep: str | Iterable[str] = (),
    quantize: str | None = None,
    dequantize: bool = False,
    allow_overflow: bool = False,
    max_shard_bytes: int | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> ConvertReport:
    """As the command `tenon convert`, in memory that does not grow with the data."""
    return _core._convert(
        input,
        output,
        dtype,
        to_patterns(keep),
        quantize,
        dequantize,
        allow_overflow,
        max_shard_bytes,
        force,
        device,
        progress,
    )
