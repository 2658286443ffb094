"""Checkpoints: safetensors, whole or in shards, .npy and .npz."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

from . import _core
from ._core import Device, Tensor
from ._numpy import from_dlpack


class Weights(dict[str, Tensor]):
    """A checkpoint's tensors by name. `save` also writes `metadata` and the opaque tensors."""

    def __init__(self, *args: Any, **tensors: Tensor) -> None:
        super().__init__(*args, **tensors)
        self.metadata: dict[str, str] = {}
        self._opaque: _core._OpaqueTensors | None = None

    @property
    def opaque(self) -> list[str]:
        """The names of the file's tensors whose dtype Tenon does not have."""
        return self._opaque.names() if self._opaque else []


def load(
    path: str | PathLike[str],
    device: Device | str | None = None,
    dtype: object = None,
    *,
    keep: str | Iterable[str] = (),
    map: bool = False,
) -> Weights:
    """Reads a file, a shard index or a model's folder.

    Floating tensors become `dtype`, except those whose names match a shell pattern of `keep`. With
    `map`, the tensors are read-only views of the file.
    """
    patterns = [keep] if isinstance(keep, str) else list(keep)
    tensors, metadata, opaque = _core._load(path, device, dtype, patterns, map)
    weights = Weights(tensors)
    weights.metadata, weights._opaque = metadata, opaque
    return weights


def save(
    path: str | PathLike[str],
    weights: Mapping[str, Any],
    *,
    metadata: Mapping[str, str] | None = None,
    max_shard_bytes: int | None = None,
) -> None:
    """Writes tensors, or any arrays that `from_dlpack` takes, in the format that the path names."""
    loaded = weights if isinstance(weights, Weights) else Weights()
    tensors = {name: from_dlpack(array) for name, array in weights.items()}
    written = loaded.metadata if metadata is None else dict(metadata)
    _core._save(path, tensors, written, loaded._opaque, max_shard_bytes)
