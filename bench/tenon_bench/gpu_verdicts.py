"""The targets of a GPU, and the verdict on a timed case."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from . import report
from .results import LIMIT, LIMIT_TARGET, PEER_TARGET, PYTORCH, TENON

TABLE_HEAD = (
    "| Case | Shape | Unit | Tenon | PyTorch | Limit | Target | Verdict |\n"
    "|---|---|---|--:|--:|--:|---|---|"
)
# However steady a run is, two builds of one kernel differ by this much.
MIN_NOISE = 0.02
# A noisier run must not turn a plain miss into a tie.
MAX_NOISE = 0.1

Samples = Mapping[str, Sequence[float]]  # Seconds a call, by contender.


@dataclass(frozen=True)
class Target:
    """Either is enough, so long as PyTorch is not faster."""

    speedup: float | None = None
    share_of_limit: float | None = None

    def __str__(self) -> str:
        peer = [f"{self.speedup:g}x PyTorch"] if self.speedup else []
        limit = [f"{self.share_of_limit:.0%} of the limit"] if self.share_of_limit else []
        return " or ".join(peer + limit)


BANDWIDTH = Target(PEER_TARGET, LIMIT_TARGET)
TWICE = Target(PEER_TARGET)
NO_SLOWER = Target(1)
LOADING = Target(share_of_limit=0.8)
DECODING = Target(PEER_TARGET, 0.7)


def _spread(samples: Sequence[float]) -> float:
    low, middle, high = statistics.quantiles(samples, method="inclusive")
    return (high - low) / middle


def verdict(target: Target, samples: Samples) -> str:
    """A case that is within the run's noise of its target is a tie, on either side of it."""
    own = statistics.median(samples[TENON])

    def outcome(contender: str, wanted: float) -> int:
        ratio = statistics.median(samples[contender]) / own / wanted
        noise = _spread(samples[TENON]) + _spread(samples[contender])
        noise = min(max(noise, MIN_NOISE), MAX_NOISE)
        return 0 if abs(ratio - 1) <= noise else 1 if ratio > 1 else -1

    ways = (PYTORCH, target.speedup), (LIMIT, target.share_of_limit)
    outcomes = [outcome(who, wanted) for who, wanted in ways if wanted and who in samples]
    if not outcomes:
        return "no peer"
    beside_peer = outcome(PYTORCH, 1) if PYTORCH in samples else 1
    return ("MISS", "tie", "pass")[1 + min(max(outcomes), beside_peer)]


@dataclass(frozen=True)
class Measured:
    shape: Sequence[int]
    unit: str
    work: float  # A call does so much of the unit in a second.
    target: Target
    samples: Samples

    def row(self, name: str) -> str:
        rates = [
            report.number(
                self.work / statistics.median(self.samples[who]) if who in self.samples else None
            )
            for who in (TENON, PYTORCH, LIMIT)
        ]
        cells = [name, "x".join(map(str, self.shape)), self.unit, *rates, str(self.target)]
        return f"| {' | '.join(cells)} | {verdict(self.target, self.samples)} |"
