"""A table of samples, played at the speed at which it was recorded."""

import argparse
import csv
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from charset_normalizer import from_bytes

from gazeseg_client.sources import Sample, Source, SourceError

_MS_PER_UNIT = {"s": 1000, "ms": 1, "us": 1e-3, "ns": 1e-6}
_LOST = {"", ".", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_MOST_TITLE_ROWS = 100


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, help="a CSV or TSV file with a row per sample")
    parser.add_argument("--columns", nargs=3, default=["t_ms", "x", "y"], metavar=("TIME", "X", "Y"))
    parser.add_argument("--time-unit", choices=list(_MS_PER_UNIT), default="ms")
    parser.add_argument("--speed", type=float, default=1, help="0 sends it all at once")


@contextmanager
def open_source(options: argparse.Namespace) -> Iterator[Source]:
    samples = read_samples(options.recording, options.columns, _MS_PER_UNIT[options.time_unit])

    def paced() -> Iterator[Sample]:
        started = time.monotonic()
        for sample in samples:
            if options.speed > 0:
                time.sleep(max(started + (sample[0] - samples[0][0]) / 1000 / options.speed - time.monotonic(), 0))
            yield sample

    yield Source(paced(), {})


def read_samples(path: Path, columns: list[str], ms_per_unit: float) -> list[Sample]:
    lines = str(from_bytes(path.read_bytes()).best() or "").splitlines()
    start, delimiter, places = _header(path, lines, [_plain(name) for name in columns])
    samples: list[Sample] = []
    for number, row in enumerate(csv.reader(lines[start + 1 :], delimiter=delimiter), start + 2):
        cells = [row[place].strip() if place < len(row) else "" for place in places]
        if not any(cells) or row[0].startswith("#"):
            continue
        try:
            t, x, y = (math.nan if cell.lower() in _LOST else float(cell.replace(",", ".")) for cell in cells)
        except ValueError:
            raise SourceError(f"{path}, line {number}: {', '.join(columns)} should be plain numbers") from None
        if not math.isfinite(t):
            raise SourceError(f"{path}, line {number}: {columns[0]} is missing")
        samples.append((t * ms_per_unit, x, y))
    if not samples:
        raise SourceError(f"{path} has no samples")
    return samples


def _header(path: Path, lines: list[str], wanted: list[str]) -> tuple[int, str, list[int]]:
    """The header is the first line that, split somehow, holds the wanted names."""
    for start, line in enumerate(lines[:_MOST_TITLE_ROWS]):
        for delimiter in ",;\t|":
            names = [_plain(name) for name in next(csv.reader([line[:100_000]], delimiter=delimiter), [])]
            if set(wanted) <= set(names):
                return start, delimiter, [names.index(name) for name in wanted]
    raise SourceError(f"{path} has no header with {', '.join(wanted)}: name its columns with --columns TIME X Y")


def _plain(name: str) -> str:
    return "_".join(name.casefold().replace("_", " ").split())
