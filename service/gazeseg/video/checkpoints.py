"""Unfinished tracking on disk, so that an interrupted run goes on from where it was."""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file, save_file

from gazeseg.gaze.frames import Size
from gazeseg.masks.formats import decode_rle
from gazeseg.masks.mask import Mask
from gazeseg.masks.track import Span, Track
from gazeseg.models import Arrays
from gazeseg.video.follower import Follower, Known
from gazeseg.video.tracker import Memory

# A checkpoint of another format is not found, and its work is done again.
_FORMAT = 1
EVERY_S = 20.0
_NUMBERS = ("number", "setting", "step_ms", "waited_ms", "lost_ms")
_ARRAYS = ("cells", "places", "pointers")


class Start(NamedTuple):
    """An object, in a frame from which it is followed."""

    number: int
    frame: int
    mask: Mask


@dataclass
class State:
    tracks: dict[int, Track] = field(default_factory=dict)
    starts: list[Start] = field(default_factory=list)
    followers: list[Follower] = field(default_factory=list)
    is_backwards: bool = False
    frame: int | None = None  # the latest that is done in this direction
    is_finished: bool = False


class Checkpoints:
    """One file is a log of masks that only grows, and the other has all else and says how much of the log counts."""

    def __init__(self, folder: Path | None, size: Size, work: Iterable[bytes]) -> None:
        """`work` is all that the result depends on. With no folder, nothing is kept."""
        digest = hashlib.sha256(str(_FORMAT).encode())
        for part in work:
            digest.update(hashlib.sha256(part).digest())
        self._path = folder / f"{digest.hexdigest()[:24]}.state" if folder else None
        self._size, self._saved_at, self._logged_bytes = size, time.monotonic(), 0

    @property
    def is_due(self) -> bool:
        return self._path is not None and time.monotonic() - self._saved_at >= EVERY_S

    def load(self) -> State:
        if self._path is None or not self._path.exists() or not self._path.with_suffix(".masks").exists():
            return State()
        arrays = load_file(self._path)
        fields = json.loads(arrays["fields"].tobytes())
        state = State(**fields["place"])
        state.starts = [Start(number, frame, self._mask(counts)) for number, frame, counts in fields["starts"]]
        state.followers = [self._follower(each, arrays) for each in fields["followers"]]
        state.tracks = {start.number: Track(*self._size) for start in state.starts}
        self._logged_bytes = fields["logged_bytes"]
        with self._path.with_suffix(".masks").open("rb") as log:
            while log.tell() < self._logged_bytes:
                number, *span = json.loads(log.readline())
                state.tracks[number].put_span(Span(*span))
        return state

    def save(self, state: State, first: int, end: int) -> None:
        """The masks of those frames are all that is new since the last time."""
        if self._path is None:
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.with_suffix(".masks").open("ab") as log:
            log.truncate(self._logged_bytes)
            for number, track in state.tracks.items():
                for span in track.within(first, end):
                    self._logged_bytes += log.write(json.dumps([number, *span]).encode() + b"\n")
            log.flush()
            os.fsync(log.fileno())
        fields = {
            "place": {name: getattr(state, name) for name in ("is_backwards", "frame", "is_finished")},
            "starts": [(start.number, start.frame, start.mask.counts) for start in state.starts],
            "followers": [
                {name: getattr(each, name) for name in _NUMBERS}
                | {"known": each.known.mask.counts, "sure": each.sure.mask.counts, "is_tiny": each.first.is_tiny}
                for each in state.followers
            ],
            "logged_bytes": self._logged_bytes,
        }
        arrays: Arrays = {"fields": np.frombuffer(json.dumps(fields).encode(), np.uint8)}
        for each in state.followers:
            arrays |= {f"{each.number}.known": each.known.sketch, f"{each.number}.sure": each.sure.sketch}
            for which, memory in (("first", each.first), ("latest", each.latest)):
                arrays |= {f"{each.number}.{which}.{name}": getattr(memory, name) for name in _ARRAYS if memory}
        unfinished = self._path.with_suffix(".new")
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, unfinished)
        unfinished.replace(self._path)
        self._saved_at = time.monotonic()

    def _mask(self, counts: str) -> Mask:
        return decode_rle(self._size[::-1], counts)

    def _follower(self, fields: dict[str, Any], arrays: Arrays) -> Follower:
        def memory(which: str) -> Memory:
            cells, places, pointers = (arrays[f"{fields['number']}.{which}.{name}"] for name in _ARRAYS)
            return Memory(cells, places, pointers, fields["is_tiny"])

        latest = memory("latest") if f"{fields['number']}.latest.cells" in arrays else None
        numbers = {name: fields[name] for name in _NUMBERS}
        known, sure = (
            Known.of(self._mask(fields[which]), arrays[f"{fields['number']}.{which}"]) for which in ("known", "sure")
        )
        return Follower(first=memory("first"), latest=latest, known=known, sure=sure, **numbers)
