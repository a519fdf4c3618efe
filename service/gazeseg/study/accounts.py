"""What became of every fixation in every file: `files.csv`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gazeseg.names import shared_start
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import Rows
from gazeseg.recordings.timeline import Trial

USED = "fixations_used"
# Each reason's column, and its words. A fixation that is in several trials counts under the first that it has.
REASONS = {
    "off_image": "off the image",
    "without_position": "without a position",
    "before_onset": "over before the onset",
    "excluded": "in a trial that was left out as asked",
    "no_image": "in a trial that has no image",
    "replaced": "replaced by our detector's",
    "repeated": "repeated",
    "other_eye": "of the other eye",
    "no_stimulus": "while no stimulus was shown",
}
_FATES = (USED, *REASONS)
COLUMNS = ("file", "format", "samples_read", "fixations_read", "fixations_detected", *_FATES, "ignored_columns")


class Accounts:
    def __init__(self, readings: Sequence[Reading]) -> None:
        self._readings = {str(reading.file.path): reading for reading in readings}
        # By each fixation's number, its place in _FATES. One that no trial has was on no stimulus.
        self._fates = {file: np.full(each.fixations, len(_FATES) - 1) for file, each in self._readings.items()}
        self._detected = {file: Counter[str]() for file in self._readings}

    def leave_out(self, trial: Trial, reason: str) -> None:
        if trial.fixations is not None and not trial.interval_ms:
            self.enter(trial.file, trial.fixations, reason)

    def enter(self, file: str, fixations: Rows, fate: str) -> None:
        numbers, fates = fixations["number"].astype(int), self._fates[file]
        fates[numbers] = np.minimum(fates[numbers], _FATES.index(fate))

    def enter_detected(self, file: str, fixations: Rows, fate: str) -> None:
        self._detected[file][fate] += len(fixations)

    def rows(self) -> Iterator[dict[str, Any]]:
        """Files are named from the folder that holds them all, so that results say nothing of the computer."""
        paths = [reading.file.path.absolute() for reading in self._readings.values()]
        shared = shared_start(path.parent.parts for path in paths)
        for path, (file, reading) in zip(paths, self._readings.items(), strict=True):
            counts = dict(zip(_FATES, np.bincount(self._fates[file], minlength=len(_FATES)).tolist(), strict=True))
            yield {
                "file": Path(*path.parts[shared:]).as_posix(),
                "format": reading.format or None,
                "samples_read": reading.samples,
                "fixations_read": reading.fixations + reading.left_out.total(),
                "fixations_detected": self._detected[file].total(),
                **{fate: counts[fate] + reading.left_out[fate] + self._detected[file][fate] for fate in _FATES},
                "ignored_columns": "; ".join(reading.ignored_columns if reading.format else []) or None,
            }


def notes_on_accounts(rows: Sequence[dict[str, Any]]) -> list[str]:
    notes = []
    for row in rows:
        placed = row[USED] + row["off_image"] + row["without_position"]
        if row[USED] < placed / 2:
            notes.append(
                f"{row['file']}: {placed - row[USED]:,} of {placed:,} fixations miss the image, so the frame is likely "
                "wrong: check `screen`, `image_rect`, `units` and `origin`"
            )
    if on_nothing := sum(row["no_stimulus"] for row in rows):
        notes.append(
            f"{on_nothing:,} fixations were made while no stimulus was shown, and are left out (see files.csv)"
        )
    return notes
