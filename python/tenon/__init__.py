"""A small tensor runtime with plugin backends. The names are those of its C++ API."""

from . import _core, _numpy
from ._checkpoint import Checkpoint as Checkpoint
from ._checkpoint import load as load
from ._core import *  # noqa: F403
from ._core import __version__ as __version__
from ._files import Weights as Weights
from ._files import convert as convert
from ._files import save as save
from ._numpy import from_dlpack as from_dlpack

_core.Tensor.__array__ = _numpy.to_array  # type: ignore[method-assign]
