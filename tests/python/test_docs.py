import re
from pathlib import Path

import numpy as np
import pytest

import tenon

PAGE = Path(__file__).parents[2] / "docs" / "python.md"


@pytest.mark.skipif(tenon.device_count("opencl") == 0, reason="the listings use opencl")
def test_the_listings_of_the_manual_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tenon.save("model.safetensors", {"wte.weight": np.zeros((1200, 768), np.float32)})
    listings = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    exec("".join(listings), {})
    result = np.asarray(tenon.load("out.safetensors")["h"])
    np.testing.assert_array_equal(result, np.zeros((4, 1000), np.float16), strict=True)
    assert tenon.Checkpoint("f16.safetensors").find("wte.weight").dtype == "f16"
