"""Tobii's glasses write an object of JSON on each line of a packed file."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json


def lines_in(path: Path, *words: bytes) -> Iterator[dict[str, Any]]:
    """Those that have one of the words. Most lines are of other sensors, and need not be parsed."""
    try:
        with gzip.open(path) as file:
            yield from (from_json(line) for line in file if any(word in line for word in words))
    except zlib.error as error:
        raise ValueError(error) from None
