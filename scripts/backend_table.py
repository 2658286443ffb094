#!/usr/bin/env python3
"""Writes the table of docs/backends.md from the conformance runs of the last scripts/test."""

import argparse
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LOG = ROOT / "build" / "release" / "Testing" / "Temporary" / "LastTest.log"
PAGE = ROOT / "docs" / "backends.md"
BACKENDS = ("cpu", "cuda", "hip", "opencl", "vulkan", "example")
TABLE = re.compile(r"(?:^\|.*\n)+", re.MULTILINE)


def outcomes(log: str, backend: str) -> dict[str, str]:
    """What the runs on the backend's first device say of each kind of job."""
    counts: dict[str, list[int]] = {}
    for rows in re.findall(rf"^{backend}:0 +native +fell back\n((?:  .*\n)*)", log, re.MULTILINE):
        for kind, native, fell_back in re.findall(r"  (.*?) +(\d+) +(\d+)\n", rows):
            total = counts.setdefault(kind, [0, 0])
            total[0] += int(native)
            total[1] += int(fell_back)
    return {
        kind: "native" if not fell_back else "partly" if native else "host"
        for kind, (native, fell_back) in counts.items()
    }


def table(log: str) -> str:
    columns = [outcomes(log, backend) for backend in BACKENDS]
    missing = [name for name, column in zip(BACKENDS, columns, strict=True) if not column]
    if missing:
        sys.exit(f"backend_table: {LOG} has no run of {', '.join(missing)}; run scripts/test")
    rows = [["Job", *(f"`{name}`" for name in BACKENDS)], ["---"] * (len(BACKENDS) + 1)]
    for kind in sorted({kind for column in columns for kind in column}):
        rows.append([kind, *(column.get(kind, "-") for column in columns)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the page would change")
    only_checks = parser.parse_args().check
    page, current = PAGE.read_text(), table(LOG.read_text(errors="replace"))
    updated = TABLE.sub(lambda _: current, page, count=1)
    if not only_checks:
        PAGE.write_text(updated)
    elif current not in page:
        sys.exit(f"backend_table: {PAGE} is out of date. The suite gives:\n{current}")


if __name__ == "__main__":
    main()
