"""Checkpoints: safetensors, GGUF, NumPy's files and, for reading, PyTorch's."""

from collections.abc import Iterable, Mapping
from os import PathLike, fsdecode
from pathlib import Path
from typing import Any, Self

from . import _core
from ._core import Device, QuantizedTensor, Tensor
from ._metadata import Typed, to_plain, to_typed
from ._numpy import from_dlpack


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


def _patterns(keep: str | Iterable[str]) -> list[str]:
    return [keep] if isinstance(keep, str) else list(keep)


def load(
    path: str | PathLike[str],
    device: Device | str | None = None,
    dtype: object = None,
    *,
    keep: str | Iterable[str] = (),
    map: bool = False,
    allow_overflow: bool = False,
    dequantize: bool = False,
) -> Weights:
    """Reads a file, a shard index or a model's folder.

    Floating tensors become `dtype`, except those whose names match a shell pattern of `keep`, and
    8- or 4-bit weights that have scales. A value that is too large is an OverflowError, unless
    `allow_overflow` is set. `dequantize` turns GGUF's formats and scaled FP8 weights into `dtype`,
    or else f32. With `map`, the tensors are read-only views of the file.
    """
    tensors, typed, opaque = _core._load(
        path, device, dtype, _patterns(keep), map, allow_overflow, dequantize
    )
    weights = Weights(tensors)
    weights.metadata = {key: to_plain(value) for key, value in typed.items()}
    weights._typed, weights._opaque = typed, opaque
    return weights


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
    _core._save(path, tensors, written, opaque, max_shard_bytes, force)


def convert(
    input: str | PathLike[str],
    output: str | PathLike[str],
    *,
    dtype: object = None,
    keep: str | Iterable[str] = (),
    quantize: str | None = None,
    dequantize: bool = False,
    allow_overflow: bool = False,
    max_shard_bytes: int | None = None,
    force: bool = False,
) -> Path:
    """As the command `tenon convert`, in memory that does not grow with the data.

    Returns the file that was written, or the index, or the first part of a split.
    """
    return _core._convert(
        input,
        output,
        dtype,
        _patterns(keep),
        quantize,
        dequantize,
        allow_overflow,
        max_shard_bytes,
        force,
    )
