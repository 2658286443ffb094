"""Exchange with NumPy, whose DLPack leaves out the dtypes of ml_dtypes."""

from typing import Any

from . import _core
from ._core import Tensor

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


def from_dlpack(source: Any) -> Tensor:
    """Shares the elements of an array of NumPy, PyTorch or any library that has `__dlpack__`."""
    try:
        return _core._from_dlpack(source)
    except BufferError:
        name = getattr(getattr(source, "dtype", None), "name", None)
        if name not in _ML_DTYPES.values():
            raise
    bits = _core._from_dlpack(source.view(f"uint{8 * source.itemsize}"))
    return bits[..., None].bitcast(name)[..., 0] if name in _FOUR_BITS else bits.bitcast(name)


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
