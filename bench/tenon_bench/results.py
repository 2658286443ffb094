"""What a run measured, and the rule that judges it."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

TENON, LIMIT = "Tenon", "limit"
GGML = "ggml"
PEERS = PYTORCH, NUMPY, ONEDNN = "PyTorch", "NumPy", "oneDNN"
PEER_TARGET = 2.0
LIMIT_TARGET = 0.9


def margin_of(speedup: float | None, share_of_limit: float) -> float:
    """At least 1 if a case meets the rule: either target, and no peer is faster."""
    by_limit = share_of_limit / LIMIT_TARGET
    return by_limit if speedup is None else min(speedup, max(speedup / PEER_TARGET, by_limit))


@dataclass(frozen=True)
class Bandwidth:
    name: str
    size: str
    shape: list[int]
    source_strides: list[int]
    destination_strides: list[int]
    work: int  # Bytes read plus written, or the floating-point operations of a product.
    samples: dict[str, list[float]]  # Seconds a call, by contender.
    limit_variant: str
    absent: dict[str, str]  # Why a peer has no samples.

    @property
    def family(self) -> str:
        return self.name.partition("/")[0]

    def rate(self, contender: str) -> float | None:
        """GB/s or GFLOP/s."""
        return self._rate(contender) if contender in self.samples else None

    def _rate(self, contender: str) -> float:
        return self.work / statistics.median(self.samples[contender]) / 1e9

    @property
    def speedup(self) -> float | None:
        """Over the fastest peer."""
        rates = [self._rate(peer) for peer in PEERS if peer in self.samples]
        return self._rate(TENON) / max(rates) if rates else None

    @property
    def share_of_limit(self) -> float:
        return self._rate(TENON) / self._rate(LIMIT)

    @property
    def margin(self) -> float:
        return margin_of(self.speedup, self.share_of_limit)


@dataclass(frozen=True)
class Cost:
    """Less is better. The target is a least `peer / tenon`, or a most for Tenon, or neither."""

    name: str
    unit: str  # "s" or "B".
    tenon: float
    peer_name: str = ""
    peer: float | None = None
    min_ratio: float | None = None
    most: float | None = None
    limit: float | None = None  # A plain loop's cost. Coming close to it passes too.

    @property
    def ratio(self) -> float | None:
        return None if self.peer is None else self.peer / self.tenon

    @property
    def passes(self) -> bool | None:
        if self.most is not None:
            return self.tenon < self.most
        if self.ratio is None or self.min_ratio is None:
            return None
        is_near_limit = self.limit is not None and self.limit / self.tenon >= LIMIT_TARGET
        return self.ratio >= (1 if is_near_limit else self.min_ratio)


@dataclass
class Results:
    setup: dict[str, str]
    bandwidths: list[Bandwidth] = field(default_factory=list)
    ops: list[Bandwidth] = field(default_factory=list)
    costs: list[Cost] = field(default_factory=list)

    def save(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(asdict(self)) + "\n")

    @staticmethod
    def load(file: Path) -> "Results":
        saved = json.loads(file.read_text())
        moves, ops = ([Bandwidth(**each) for each in saved[key]] for key in ("bandwidths", "ops"))
        return Results(saved["setup"], moves, ops, [Cost(**each) for each in saved["costs"]])


def geometric_mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.geometric_mean(known) if known else None
