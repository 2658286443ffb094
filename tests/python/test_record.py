import pytest

import tenon


def test_a_replay_runs_the_recorded_ops_on_new_values():
    x = tenon.full([3], 1.0)
    results = []
    step = tenon.record("cpu", lambda: results.append(tenon.sum(x * x + 1)))
    for value in (2.0, 3.0):
        x[:] = value
        step.replay()
        assert results[0].item() == 3 * (value * value + 1)
    assert step.device == tenon.device("cpu")


def test_errors_end_the_recording():
    x = tenon.full([1], 1.0)
    with pytest.raises(RuntimeError, match="while recording"):
        tenon.record("cpu", x.item)
    with pytest.raises(ZeroDivisionError):
        tenon.record("cpu", lambda: 1 // 0)
    assert (x + 1).item() == 2


@pytest.mark.parametrize("device", tenon.devices(), ids=str)
@pytest.mark.parametrize("dtype", ["i4", "bf16", "i64", "c64"])
def test_from_values_is_recorded_on_any_device(device, dtype):
    made = []
    step = tenon.record(
        device, lambda: made.append(tenon.from_values([-1, 2, 7], 3, dtype, device))
    )
    step.replay()
    assert made[0].tolist() == [-1, 2, 7]


def test_a_result_that_has_no_values_yet_is_not_saved(tmp_path):
    x = tenon.full([1], 1.0)
    with pytest.raises(RuntimeError, match="while recording"):
        tenon.record("cpu", lambda: tenon.save(tmp_path / "a.npy", {"y": x + 1}))
    assert not list(tmp_path.iterdir())
