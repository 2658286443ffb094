"""Checkpoint, progress callbacks and the suggestions for a missing name."""

import gc

import numpy as np
import pytest
import safetensors.numpy

import tenon

ARRAYS = {
    "model.embed.weight": np.arange(24, dtype=np.float32).reshape(4, 6),
    "model.norm.weight": np.array([1, np.nan, -3], np.float16),
    "steps": np.array(7),
}


@pytest.fixture
def path(tmp_path):
    safetensors.numpy.save_file(ARRAYS, tmp_path / "a.safetensors", {"note": "seeded"})
    return tmp_path / "a.safetensors"


def test_a_checkpoint_describes_its_file(path):
    file = tenon.Checkpoint(path)
    assert (file.format, file.files, file.metadata) == ("safetensors", [path], {"note": "seeded"})
    assert (sorted(file), len(file)) == (sorted(ARRAYS), 3)
    assert ("steps" in file, "step" in file, file.find("step")) == (True, False, None)
    entry = file.find("model.norm.weight")
    assert (entry.dtype, entry.stored_dtype, entry.quant_format) == ("f16", "F16", None)
    assert (entry.shape, entry.file) == ((3,), 0)
    assert path.read_bytes()[entry.offset :][: entry.bytes] == ARRAYS[entry.name].tobytes()
    statistics = file.statistics()[entry.name]
    assert (statistics.min, statistics.max, statistics.nan_count) == (-3, 1, 1)


@pytest.mark.parametrize("slices", [np.s_[1:3], np.s_[:, -4::2], np.s_[::-1, 4:0:-3], np.s_[:0]])
def test_a_slice_is_read_as_numpy_takes_it(path, slices):
    file, name = tenon.Checkpoint(path), "model.embed.weight"
    expected = ARRAYS[name][slices]
    result = file.read_slice(name, slices, device="opaque", dtype="f64")
    assert (result.device.backend, result.name) == ("opaque", name)
    np.testing.assert_array_equal(np.asarray(result), expected.astype(np.float64), strict=True)
    destination = tenon.zeros(expected.shape, "i32")
    file.read_into(name, destination, slices)
    np.testing.assert_array_equal(np.asarray(destination), expected)


def test_a_checkpoint_keeps_its_bytes(path):
    file = tenon.Checkpoint.from_bytes(path.read_bytes())
    gc.collect()
    assert (file.read("steps").item(), file.read_all().keys()) == (7, ARRAYS.keys())
    with pytest.raises(ValueError, match="cannot be mapped"):
        file.read("steps", map=True)
    with pytest.raises(TypeError, match="a slice for each axis"):
        file.read_slice("model.embed.weight", np.s_[0])
    with pytest.raises(TypeError, match="dtpe"):
        file.read("steps", dtpe="f16")


def test_convert_reports_and_its_blocks_are_read(tmp_path):
    source, target = tmp_path / "a.npz", tmp_path / "a.gguf"
    weight = np.resize(np.float32([127, -3, 5, 0, 127]), (4, 32))  # Exact in q8_0.
    np.savez(source, weight=weight, bias=np.ones(4, np.float32))
    report = tenon.convert(source, target, quantize="q8_0", keep="absent")
    assert (report.written, report.tensors, report.converted) == (target, 2, 1)
    assert (report.input_bytes, report.output_bytes) == (
        source.stat().st_size,
        target.stat().st_size,
    )
    assert (report.unmatched_keep, report.quantize["vectors"]) == (["absent"], 1)
    file = tenon.Checkpoint(target)
    assert (file.format, file.find("weight").quant_format) == ("gguf", "q8_0")
    assert file.read_quantized("weight", np.s_[1:3]).dequantize().tolist() == weight[1:3].tolist()


@pytest.mark.parametrize("job", ["load", "save", "convert"])
def test_progress_is_reported_and_can_cancel(job, tmp_path):
    source, target = tmp_path / "a.safetensors", tmp_path / "b.safetensors"
    weights = {"w": tenon.zeros(3 << 20)}
    tenon.save(source, weights)
    run = {
        "load": lambda progress: tenon.load(source, progress=progress),
        "save": lambda progress: tenon.save(target, weights, progress=progress),
        "convert": lambda progress: tenon.convert(source, target, progress=progress),
    }[job]
    with pytest.raises(tenon.CancelledError):
        run(lambda done, total: done == 0)
    with pytest.raises(tenon.CancelledError):
        run(lambda done, total: np.int64(done) == 0)
    with pytest.raises(ZeroDivisionError):
        run(lambda done, total: 1 / (total - done))
    assert not target.exists()
    calls = []
    run(lambda *counts: calls.append(counts))
    assert (calls[0], calls[-1], calls) == ((0, 12 << 20), (12 << 20, 12 << 20), sorted(calls))
    target.unlink(missing_ok=True)
    run(lambda done, total: np.int64(0))  # Such as a count of characters written.


@pytest.mark.parametrize(
    ("missing", "nearest"),
    [
        ("model.embed.wieght", "model.embed.weight"),
        ("norm.weight", "model.norm.weight"),
        ("trainer.state.steps", "steps"),
        ("lm_head.bias", None),
    ],
)
def test_a_missing_name_suggests_the_nearest(path, missing, nearest):
    hint = (f'did you mean "{nearest}"?',) if nearest else ()
    with pytest.raises(KeyError) as raised:
        tenon.load(path)[missing]
    assert raised.value.args == (missing, *hint)
    with pytest.raises(ValueError, match="no tensor named") as raised:
        tenon.Checkpoint(path).read(missing)
    assert str(raised.value).endswith(hint[0] if hint else f'"{missing}"')
