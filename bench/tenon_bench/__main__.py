"""The command line."""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

from . import (
    bandwidth,
    busy,
    calls,
    cases,
    checkpoint,
    command,
    footprint,
    op_cases,
    op_race,
    report,
    rig,
)
from .drivers import DeclinedError
from .options import benchmark_parser, positive
from .results import Bandwidth, Results

COSTS = calls.MEASURES | busy.MEASURES | checkpoint.MEASURES | command.MEASURES | footprint.MEASURES


def _sizes(text: str) -> list[str]:
    sizes = text.upper().split(",")
    if not set(sizes) <= set(cases.SIZES):
        raise argparse.ArgumentTypeError(f"the sizes are {','.join(cases.SIZES)}")
    return [size for size in cases.SIZES if size in sizes]


def _parse_arguments() -> argparse.Namespace:
    parser = benchmark_parser(
        "bench/run", "Times Tenon beside its peers and the limit of the memory.", rounds=7
    )
    add = parser.add_argument
    add("--device", default="cpu", metavar="NAME", help="where Tenon runs (cpu)")
    add("--sizes", type=_sizes, help=f"some of {','.join(cases.SIZES)}; leaves out the costs")
    add("--all-pairs", action="store_true", help="convert between every two dtypes")
    add("--sample-ms", type=positive, default=3, metavar="MS", help="timed in each turn (3)")
    add("--no-peers", action="store_true", help="only Tenon and the limit")
    add("--no-build", action="store_true", help="use what is built")
    add("--list", action="store_true", help="print the names, and time nothing")
    add(
        "--json",
        type=Path,
        default=rig.ROOT / "build" / "bench.json",
        metavar="FILE",
        help="where to save the results (build/bench.json)",
    )
    add("--load", type=Path, metavar="FILE", help="report saved results, and time nothing")
    add("--chart", type=Path, metavar="FILE", help="draw the chart, as .svg or .png")
    return parser.parse_args()


def _progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\x1b[K{text}", end="\r", file=sys.stderr, flush=True)


def _measure(
    options: argparse.Namespace,
    recipes: list[cases.Recipe],
    ops: list[op_cases.OpRecipe],
    costs: list[str],
) -> Results:
    if not options.no_build:
        rig.build()
    print(f"seed {options.seed}", file=sys.stderr)
    bench = rig.Rig(
        options.device, options.seed, not options.no_peers, options.rounds, options.sample_ms / 1e3
    )
    results = Results({"Command": shlex.join(["bench/run", *sys.argv[1:]]), **bench.describe()})
    sizes = options.sizes or cases.SIZES
    chosen = [recipe.at(size, options.seed) for size in sizes for recipe in recipes]
    latest: dict[str, Bandwidth] = {}
    for number, case in enumerate(chosen, start=1):
        _progress(f"{number}/{len(chosen)} {case.name} {case.size}")
        latest[case.name] = bandwidth.measure(bench, case, latest.get(case.name))
        results.bandwidths.append(latest[case.name])
    for size in sizes:
        for op in ops:
            if cases.SIZES[size] <= cases.SIZES[op.largest]:
                _progress(f"{op.name} {size}")
                case_now = op.at(size, options.seed)
                latest[op.name] = op_race.measure(bench, case_now, latest.get(op.name))
                results.ops.append(latest[op.name])
    for name in costs:
        _progress(name)
        results.costs += COSTS[name](name, bench)
    _progress("")
    return results


def main() -> None:
    options = _parse_arguments()
    recipes = [
        each for each in cases.recipes(options.all_pairs) if options.filter.search(each.name)
    ]
    ops = [each for each in op_cases.recipes() if options.filter.search(each.name)]
    costs = [] if options.sizes else [name for name in COSTS if options.filter.search(name)]
    if not recipes and not ops and not costs:
        sys.exit(f"bench/run: no name contains {options.filter.pattern!r}; see --list")
    if options.list:
        print(*(each.name for each in recipes), *(each.name for each in ops), *costs, sep="\n")
        return
    if options.load:
        results = Results.load(options.load)
    else:
        results = _measure(options, recipes, ops, costs)
        results.save(options.json)
    print(report.markdown(results))
    if options.chart:
        from . import chart  # Matplotlib takes a second to import.

        chart.draw(results, options.chart)


if __name__ == "__main__":
    try:
        main()
    except (
        DeclinedError,
        bandwidth.WrongResultError,
        subprocess.CalledProcessError,
        OSError,
    ) as failure:
        sys.exit(f"bench/run: {failure}")
