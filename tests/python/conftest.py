import ctypes
import os
import zlib

import pytest

# Before PyTorch, which must still find the libraries that it needs.
import tenon  # noqa: F401

if double := os.environ.get("TENON_CUDA_DOUBLE"):
    ctypes.CDLL(double)


@pytest.fixture
def rng(request):
    """Seeded by the test's name."""
    import numpy as np

    return np.random.default_rng(zlib.crc32(request.node.name.encode()))
