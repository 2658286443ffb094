"""The verdicts of scripts/gpu-check, and its handling of steps that fail."""

import os
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))

from tenon_bench import gpu_check, gpu_verdicts
from tenon_bench.gpu_steps import Session, Step
from tenon_bench.results import LIMIT, PYTORCH, TENON


@pytest.mark.parametrize(
    ("target", "pytorch", "limit", "expected"),
    [
        (gpu_verdicts.NO_SLOWER, 0.99, None, "tie"),
        (gpu_verdicts.NO_SLOWER, 1.01, None, "tie"),
        (gpu_verdicts.NO_SLOWER, 0.9, None, "MISS"),
        (gpu_verdicts.NO_SLOWER, 1.1, None, "pass"),
        (gpu_verdicts.NO_SLOWER, None, None, "no peer"),
        (gpu_verdicts.BANDWIDTH, 1.2, 0.95, "pass"),
        (gpu_verdicts.BANDWIDTH, 0.995, 0.95, "tie"),
        (gpu_verdicts.BANDWIDTH, 0.9, 0.95, "MISS"),
        (gpu_verdicts.BANDWIDTH, 1.5, 0.5, "MISS"),
        (gpu_verdicts.BANDWIDTH, 2.5, 0.5, "pass"),
        (gpu_verdicts.DECODING, 1.5, 0.75, "pass"),
    ],
)
def test_verdicts(target, pytorch, limit, expected):
    seconds = {TENON: 1.0, PYTORCH: pytorch, LIMIT: limit}
    samples = {who: [each] * 7 for who, each in seconds.items() if each}
    assert gpu_verdicts.verdict(target, samples) == expected


def test_a_run_goes_on_after_each_kind_of_failure(tmp_path):
    with Session(tmp_path, "check", 60) as session:
        verdicts = [
            session.run(step).verdict
            for step in (
                Step("fails", ["sh", "-c", "seq 100; exit 3"], 30),
                Step("hangs", ["sh", "-c", "sleep 600 & wait"], 0.1),
                Step("is/missing", [tmp_path / "missing"], 30),
                Step("works", ["true"], 30),
            )
        ]
    assert verdicts == ["FAILED: status 3", "FAILED: timed out", "FAILED: status 127", "passed"]
    report = (tmp_path / "check.md").read_text()
    assert "99\n100\n" in report and "\n50\n" not in report
    with tarfile.open(tmp_path / "check-logs.tar.gz") as logs:
        assert logs.getnames() == ["fails.log", "hangs.log", "is-missing.log", "works.log"]
        assert b"\n50\n" in logs.extractfile("fails.log").read()


def test_timing_goes_on_after_a_case_that_crashes(tmp_path):
    script = 'for name; do [ $name = b ] && kill -9 $$; echo "| $name | pass |"; done'
    with Session(tmp_path, "time", 60) as session:
        gpu_check._time_cases(session, ["sh", "-c", script, "sh"], "", ["a", "b", "c"])
    rows = (tmp_path / "time.md").read_text().splitlines()[:3]
    assert [(row.split()[1], "FAILED" in row) for row in rows] == [
        ("a", False),
        ("b", True),
        ("c", False),
    ]
    assert list(session.failures) == ["b"]


@pytest.mark.parametrize("inherited", [[], ["/system/cuda"]])
def test_pytorch_keeps_its_own_cuda_libraries(tmp_path, monkeypatch, inherited):
    wheel = tmp_path / "nvidia/cu13/lib"
    wheel.mkdir(parents=True)
    monkeypatch.setattr(sysconfig, "get_path", lambda _: str(tmp_path))
    environment = {"CUDA_HOME": "/toolkit", "LD_LIBRARY_PATH": ":".join(inherited)}
    monkeypatch.setattr(os, "environ", environment)
    gpu_check._prepare_environment()
    bundle = str(gpu_check.BUNDLE / "lib")
    expected = [str(wheel), *inherited, bundle, "/toolkit/lib64"]
    assert environment["LD_LIBRARY_PATH"].split(":") == expected
