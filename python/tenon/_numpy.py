"""Exchange with NumPy, whose DLPack leaves out the dtypes of ml_dtypes."""

from typing import Any

from . import _core
from ._core import Device, Tensor

_ML_DTYPES = {
    "i4": "int4",
    "u4": "uint4",
    "f4_e2m1": "float4_e2m1fn",
    "f8_e4m3": "float8_e4m3fn",
    "f8_e5m2": "float8_e5m2",
    "f8_e4m3fnuz": "float8_e4m3fnuz",
    "f8_e5m2fnuz": "float8_e5m2fnuz",
    "f8_e8m0": "float8_e8m0fnu",
    "bf16": "bfloat16",
}
# ml_dtypes gives each of these a byte, and uses its low half.
_FOUR_BITS = ("int4", "uint4", "float4_e2m1fn")


def _shareable_copy(source: Any) -> Any:
    """A copy that DLPack can describe, of an array that it cannot. None if there is no such."""
    if hasattr(source, "resolve_neg") and (source.is_neg() or source.is_conj()):
        return source.resolve_neg().resolve_conj()
    dtype: Any = getattr(source, "dtype", None)
    if hasattr(dtype, "isnative") and not (dtype.isnative and source.flags.c_contiguous):
        return source.astype(dtype.newbyteorder("="), order="C")
    return None


def _share(source: Any) -> Tensor:
    try:
        return _core._from_dlpack(source)
    except BufferError:
        dtype: Any = getattr(source, "dtype", None)
        name = getattr(dtype, "name", None)
        if name not in _ML_DTYPES.values() or not dtype.isnative:
            raise
    bits = _core._from_dlpack(source.view(f"uint{8 * source.itemsize}"))
    return bits[..., None].bitcast(name)[..., 0] if name in _FOUR_BITS else bits.bitcast(name)


def from_dlpack(
    source: Any, *, device: Device | str | None = None, copy: bool | None = None
) -> Tensor:
    """Takes an array of NumPy, PyTorch or any library that has `__dlpack__`.

    As in the array API, the result shares the elements if it can, `copy=True` always copies, and
    `copy=False` raises BufferError where a copy is needed.
    """
    try:
        tensor = _share(source)
    except BufferError:
        if copy is False or (plain := _shareable_copy(source)) is None:
            raise
        tensor, copy = _share(plain), None
    if device is None or _core.device(device) == tensor.device:
        return tensor.clone() if copy else tensor
    if copy is False:
        raise BufferError(f"the array is on {tensor.device}, so {device} can only have a copy")
    return tensor.to(device)


def to_array(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    """A NumPy array that shares the elements if it can, or else as `copy` says."""
    import numpy as np

    name = _ML_DTYPES.get(self.dtype)
    if name in _FOUR_BITS:
        if copy is False:
            raise ValueError(f"{self.dtype} is packed, so NumPy can only have a copy")
        bits, copy = self.bitcast("u4").to("cpu", "u8"), None
    else:
        bits = self.bitcast("u16" if name == "bfloat16" else "u8") if name else self
    try:
        array = np.from_dlpack(bits, device="cpu", copy=copy)
    except BufferError as error:
        raise ValueError(error) from None
    if name:
        import ml_dtypes

        array = array.view(getattr(ml_dtypes, name))
    return np.asarray(array, dtype, copy=False if copy is False else None)
