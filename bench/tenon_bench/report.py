"""The results as Markdown."""

from collections.abc import Iterable, Iterator, Sequence

from .cases import SIZES
from .results import LIMIT, PEERS, TENON, Bandwidth, Cost, Results, geometric_mean, margin_of

ABSENT = "-"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: set[int]) -> str:
    """Padded, so that it reads in a terminal too."""
    lines = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    rule = ["-" * (w - 1) + ("-" if i in text_columns else ":") for i, w in enumerate(widths)]
    lines.insert(1, rule)

    def pad(column: int, cell: str) -> str:
        return cell.ljust(widths[column]) if column in text_columns else cell.rjust(widths[column])

    return "\n".join(f"| {' | '.join(pad(*each) for each in enumerate(line))} |" for line in lines)


def facts(values: dict[str, str]) -> str:
    return "\n".join(f"- {name}: {value}" for name, value in values.items())


def number(value: float | None, suffix: str = "") -> str:
    if value is None:
        return ABSENT
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}{suffix}"


def percent(share: float | None) -> str:
    return ABSENT if share is None else f"{share:.0%}"


def _quantity(value: float | None, unit: str) -> str:
    if value is None:
        return ABSENT
    scales = (1e6, "M"), (1e3, "k"), (1, ""), (1e-3, "m"), (1e-6, "µ")
    scale, prefix = next((each for each in scales if value >= each[0]), (1e-9, "n"))
    return number(value / scale, f" {prefix}{unit}")


def verdict(passes: bool | None) -> str:
    return ABSENT if passes is None else "pass" if passes else "miss"


def race_cells(seconds: dict[str, float], peers: Sequence[str]) -> list[str]:
    """Microseconds for Tenon, each peer and the limit; then the two ratios, and the verdict."""
    others = [seconds[name] for name in peers if name in seconds]
    speedup = min(others) / seconds[TENON] if others else None
    share = seconds[LIMIT] / seconds[TENON]
    times = (1e6 * seconds[name] if name in seconds else None for name in (TENON, *peers, LIMIT))
    margin = margin_of(speedup, share)
    return [*map(number, times), number(speedup), percent(share), verdict(margin >= 1)]


def _cases(bandwidths: list[Bandwidth], judged: bool) -> str:
    contenders = [TENON, *(PEERS if judged else ()), LIMIT]
    rows = (
        [
            each.name,
            each.size,
            "x".join(map(str, each.shape)),
            *(number(each.rate(contender)) for contender in contenders),
            number(each.speedup),
            percent(each.share_of_limit),
            verdict(each.margin >= 1 if judged else None),
        ]
        for each in sorted(bandwidths, key=lambda each: each.margin)
    )
    header = ["Case", "Size", "Shape", *contenders, "x peer", "Of limit", "Rule"]
    return table(header, rows, {0, 2, len(header) - 1})


def _means(group: list[Bandwidth], judged: bool) -> str:
    share = percent(geometric_mean(each.share_of_limit for each in group))
    if not judged or not group:
        return share
    speedup = number(geometric_mean(each.speedup for each in group), "x")
    return f"{speedup}, {share}, {sum(each.margin >= 1 for each in group)}/{len(group)}"


def _summary(bandwidths: list[Bandwidth], judged: bool) -> str:
    sizes = [size for size in SIZES if any(each.size == size for each in bandwidths)]
    families: dict[str, list[Bandwidth]] = {}
    for each in bandwidths:
        families.setdefault(each.family, []).append(each)
    rows = (
        [
            family,
            *(_means([each for each in group if each.size == size], judged) for size in sizes),
            _means(group, judged),
        ]
        for family, group in {**families, "all": bandwidths}.items()
    )
    return table(["Family", *sizes, "All sizes"], rows, {0})


def _target(cost: Cost) -> str:
    if cost.most is not None:
        return f"under {_quantity(cost.most, cost.unit)}"
    return ABSENT if cost.min_ratio is None else f"{cost.min_ratio:g}x"


def _costs(costs: list[Cost]) -> str:
    rows = (
        [
            cost.name,
            _quantity(cost.tenon, cost.unit),
            _quantity(cost.peer, cost.unit),
            ABSENT if cost.peer is None else cost.peer_name,
            number(cost.ratio),
            percent(cost.limit and cost.limit / cost.tenon),
            _target(cost),
            verdict(cost.passes),
        ]
        for cost in costs
    )
    header = ["Cost", "Tenon", "Peer", "Which", "x peer", "Of limit", "Target", "Rule"]
    return table(header, rows, {0, 3, 7})


def _section(title: str, unit: str, bandwidths: list[Bandwidth]) -> Iterator[str]:
    mean = geometric_mean(each.speedup for each in bandwidths)
    judged = mean is not None
    yield f"## {title}"
    yield f"{unit}. The case furthest from the rule comes first."
    yield _cases(bandwidths, judged)
    yield (
        "Geometric means of the speed over the fastest peer and of the share of the limit, then"
        " the cases that meet the rule."
        if judged
        else "Geometric means of the share of the limit."
    )
    yield _summary(bandwidths, judged)
    if judged:
        yield f"Geometric mean against the fastest peer: **{number(mean, 'x')}**."


def markdown(results: Results) -> str:
    parts = [facts(results.setup)]
    if results.bandwidths:
        parts += _section("Moving tensors", "GB/s, read plus written", results.bandwidths)
    if results.ops:
        parts += _section("Ops", "GB/s, read plus written, or GFLOP/s for a product", results.ops)
    if results.costs:
        parts += ["## Costs", _costs(results.costs)]
    return "\n\n".join(parts)
