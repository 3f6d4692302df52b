"""What the benchmarks' command lines share."""

import argparse
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[3]


class BenchError(Exception):
    """Something that makes the measurement worthless."""


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return number


def new_parser(name: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"tools/bench/{name}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # The entry scripts look for options by their whole names.
    )
    parser.add_argument(
        "--warmgate",
        type=Path,
        default=ROOT / "build/warmgate",
        metavar="PATH",
        help="measure this binary, and build none",
    )
    parser.add_argument("--json", action="store_true", help="print JSON, with every sample")
    return parser


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """The first column is aligned to the left, and the others to the right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    for label, *cells in rows:
        padded = (cell.rjust(width) for cell, width in zip(cells, others, strict=True))
        print("  ".join([label.ljust(first), *padded]).rstrip())


def run(main: Callable[[], int]) -> NoReturn:
    # Unwinding is what stops the servers and removes their folders.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except (BenchError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("interrupted")
