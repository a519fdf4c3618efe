"""Units of time, from a column's name or from its values."""

import re

import numpy as np
import polars as pl

from gazeseg.errors import InvalidRecording

MS_PER_UNIT = {"s": 1000.0, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
SHORTEST_FIXATION_MS = 20
SHORTEST_STEP_MS = 0.3
_SPELLINGS = {
    "ms": "ms|msecs?|millis|millisecs?|milliseconds?",
    "us": "us|usecs?|micros|microsecs?|microseconds?",
    "ns": "ns|nsecs?|nanos|nanoseconds?",
    "s": "s|secs?|seconds?",
}
# What may follow a plain name.
UNIT = f"(in)?({'|'.join(_SPELLINGS.values())})?"


def with_u_for_micro(title: str) -> str:
    """That sign often does not survive a change of encoding."""
    return re.sub(r"(?i)(?<![a-z])[?µμîâ¼\ufffd]+(?=s(ecs?)?\b)", "u", title)


def unit_in(title: str) -> str | None:
    """The unit that ends a column's title, as in `start_ms`, `Time [µs]` and `onsetSec`."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", with_u_for_micro(title)).casefold())
    last = words[-1] if words else ""
    # Joined to the word before, a lone s is a plural.
    if joined := re.fullmatch(r"(?:t|.*(?:time|stamp|start|end|onset|offset|duration|dur))(\w\w+)", last):
        last = joined[1]
    return next((unit for unit, spellings in _SPELLINGS.items() if re.fullmatch(spellings, last)), None)


def unit_that_fits(values: pl.Series, least_ms: float) -> str | None:
    """Units are a thousand apart, so only one puts the usual value between `least_ms` and a thousand times that."""
    positive = values.filter(values > 0).to_numpy()
    if not len(positive):
        return None
    for unit, ms in MS_PER_UNIT.items():
        if least_ms <= np.median(positive) * ms < 1000 * least_ms:
            return unit
    raise InvalidRecording("the unit of its times is unclear: pass `time_unit`")
