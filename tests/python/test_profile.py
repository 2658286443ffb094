import itertools
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import tenon


def spans_of(path):
    events = json.loads(path.read_text())["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    return [(tracks[e["tid"]], e) for e in events if e["ph"] == "X"]


# The test backend `opaque` has no ops of its own.
DEVICES = [each for each in tenon.devices() if not str(each).startswith("opaque")]


@pytest.mark.parametrize("device", DEVICES, ids=str)
def test_the_trace_has_each_call_in_order(device, tmp_path):
    x = tenon.full([4, 8], 1.0, device=device)
    with tenon.Profiler() as profiler:
        tenon.softmax(x + x, -1)
    tenon.exp(x)
    assert {(row.op, row.calls) for row in profiler.ops()} == {("add", 1), ("softmax", 1)}
    assert "softmax" in profiler.table()

    profiler.save_trace(tmp_path / "trace.json")
    track = "thread 0" if device == tenon.device("cpu") else f"{device} stream 0"
    add, softmax = (span for name, span in spans_of(tmp_path / "trace.json") if name == track)
    assert (add["name"], softmax["name"], softmax["args"]["bytes"]) == ("add", "softmax", 256)
    assert 0 <= add["ts"] <= softmax["ts"]
    with pytest.raises(FileNotFoundError):
        profiler.save_trace(tmp_path / "absent" / "trace.json")


@pytest.mark.parametrize("device", tenon.devices(), ids=str)
def test_the_calls_of_threads_that_share_a_stream_do_not_overlap(device, tmp_path):
    x = tenon.full([4, 8], 1.0, device=device)
    with tenon.Profiler() as profiler, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: [x + x for _ in range(50)], range(4)))
    profiler.save_trace(tmp_path / "trace.json")
    spans = sorted((name, s["ts"], s["dur"]) for name, s in spans_of(tmp_path / "trace.json"))
    assert len(spans) >= 200
    for (track, start, length), (next_track, next_start, _) in itertools.pairwise(spans):
        assert track != next_track or start + length <= next_start


def test_the_environment_variable_reports_once_at_exit(tmp_path):
    program = """
import os, sys, tenon
x = tenon.full([4], 1.0)
x * x
if os.fork() == 0:
    x - x
    sys.exit()
os.wait()
"""
    trace = tmp_path / "trace.json"
    environment = os.environ | {"TENON_PROFILE": str(trace)}
    result = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=True
    )
    assert result.stderr.count("peak memory") == 1
    assert [span["name"] for _, span in spans_of(trace)] == ["fill", "mul"]
