"""What the benchmarks' command lines share."""

import argparse
import random
import re


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError("must be a whole number above 0")
    return int(text)


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from None


def benchmark_parser(
    program: str, description: str | None, rounds: int, names: str = "names"
) -> argparse.ArgumentParser:
    """With --filter, which chooses among `names`, --seed and --rounds."""
    parser = argparse.ArgumentParser(program, description=description)
    add = parser.add_argument
    add("--filter", type=pattern, default="", metavar="REGEX", help=f"only {names} that contain it")
    add("--seed", type=positive, default=random.randrange(1, 10**6), help="for shapes and data")
    add("--rounds", type=positive, default=rounds, help=f"turns for each contender ({rounds})")
    return parser
