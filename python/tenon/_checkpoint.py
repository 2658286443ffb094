"""Reading checkpoints: safetensors, GGUF, and NumPy's and PyTorch's files."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from . import _core
from ._core import Device, QuantizedTensor, Tensor, TensorEntry, TensorStatistics
from ._files import Progress, Weights, to_patterns
from ._metadata import to_plain

_FORMATS = ("safetensors", "npy", "npz", "gguf", "pytorch")
_END = 2**63 - 1

# One for each axis from the first on, as `numpy.s_[:, 2:5]` gives.
Slices = slice | tuple[slice, ...]


class LoadOptions(TypedDict, total=False):
    """The keywords of `load`."""

    device: Device | str | None
    dtype: object
    keep: str | Iterable[str]
    map: bool
    allow_overflow: bool
    dequantize: bool
    progress: Progress | None


def _by_axis(slices: Slices) -> list[tuple[int, int, int, int]]:
    numbers = []
    for axis, each in enumerate(slices if isinstance(slices, tuple) else (slices,)):
        if not isinstance(each, slice):
            raise TypeError(f"expected a slice for each axis, not {type(each).__name__}")
        step = 1 if each.step is None else each.step
        first, end = (0, _END) if step > 0 else (_END, -_END)
        start = first if each.start is None else each.start
        numbers.append((axis, start, end if each.stop is None else each.stop, step))
    return numbers


class Checkpoint:
    """An open file, shard index or model's folder. Only the `read` methods and `statistics` read
    data. Iteration gives the tensors' names, in the order of their data."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._file = _core._Checkpoint(path)
        self._is_buffer = False

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """A whole file. It cannot be mapped."""
        self = cls.__new__(cls)
        self._file = _core._Checkpoint.from_bytes(data)
        self._is_buffer = True
        return self

    @property
    def format(self) -> str:
        return _FORMATS[int(self._file.format())]

    @property
    def files(self) -> list[Path]:
        return [] if self._is_buffer else list(self._file.files())

    @property
    def entries(self) -> list[TensorEntry]:
        return list(self._file.entries())

    @property
    def metadata(self) -> dict[str, Any]:
        return {key: to_plain(value) for key, value in self._file.metadata().items()}

    def find(self, name: str) -> TensorEntry | None:
        entry: TensorEntry | None = self._file.find(name)
        return entry

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.find(name) is not None

    def __iter__(self) -> Iterator[str]:
        return (entry.name for entry in self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def read(self, name: str, **options: Unpack[LoadOptions]) -> Tensor:
        return self.read_slice(name, (), **options)

    def read_slice(self, name: str, slices: Slices, **options: Unpack[LoadOptions]) -> Tensor:
        """As `read(name)[slices]`, with no memory for the rest."""
        tensor: Tensor = self._file.read(name, _by_axis(slices), False, *self._parse(**options))
        return tensor

    def read_quantized(
        self, name: str, slices: Slices = (), **options: Unpack[LoadOptions]
    ) -> QuantizedTensor:
        given = self._parse(**options)
        blocks: QuantizedTensor = self._file.read(name, _by_axis(slices), True, *given)
        return blocks

    def read_into(self, name: str, destination: Tensor, slices: Slices = ()) -> None:
        """As `copy` from the tensor, or from its slice."""
        self._file.read_into(name, destination, _by_axis(slices))

    def read_all(self, **options: Unpack[LoadOptions]) -> Weights:
        tensors, opaque = self._file.read_all(*self._parse(**options))
        weights = Weights(tensors)
        weights._typed, weights._opaque = self._file.metadata(), opaque
        weights.metadata = {key: to_plain(value) for key, value in weights._typed.items()}
        return weights

    def statistics(self, progress: Progress | None = None) -> dict[str, TensorStatistics | None]:
        """Streams all the data. A tensor whose dtype Tenon does not have gives None."""
        return dict(zip(self, self._file.statistics(progress), strict=True))

    def _parse(
        self,
        device: Device | str | None = None,
        dtype: object = None,
        keep: str | Iterable[str] = (),
        map: bool = False,
        allow_overflow: bool = False,
        dequantize: bool = False,
        progress: Progress | None = None,
    ) -> tuple[object, Progress | None]:
        if map and self._is_buffer:
            raise ValueError("a checkpoint from bytes cannot be mapped")
        patterns = to_patterns(keep)
        return _core._LoadOptions(
            device, dtype, patterns, map, allow_overflow, dequantize
        ), progress


def load(
    path: str | PathLike[str],
    device: Device | str | None = None,
    dtype: object = None,
    *,
    keep: str | Iterable[str] = (),
    map: bool = False,
    allow_overflow: bool = False,
    dequantize: bool = False,
    progress: Progress | None = None,
) -> Weights:
    """Reads a file, a shard index or a model's folder.

    Floating tensors become `dtype`, except those whose names match a shell pattern of `keep`, and
    8- or 4-bit weights that have scales. A value that is too large is an OverflowError, unless
    `allow_overflow` is set. `dequantize` turns GGUF's formats and scaled FP8 weights into `dtype`,
    or else f32. With `map`, the tensors are read-only views of the file.
    """
    return Checkpoint(path).read_all(
        device=device,
        dtype=dtype,
        keep=keep,
        map=map,
        allow_overflow=allow_overflow,
        dequantize=dequantize,
        progress=progress,
    )
