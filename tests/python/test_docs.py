import re
from pathlib import Path

import numpy as np
import pytest

import tenon

PAGE = Path(__file__).parents[2] / "docs" / "python.md"


@pytest.mark.skipif(tenon.device_count("opencl") == 0, reason="the listing uses opencl")
def test_the_listing_of_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tenon.save("model.safetensors", {"wte.weight": np.zeros((1200, 768), np.float32)})
    (listing,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    exec(listing, {})
    result = np.asarray(tenon.load("out.safetensors")["h"])
    np.testing.assert_array_equal(result, np.zeros((4, 1000), np.float16), strict=True)
