"""Each recording's drift, from all of its trials together."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

import polars as pl

from gazeseg.core.view import View
from gazeseg.gaze.drift import SUSPECTED_ERROR_DEG, Drift, DriftEstimator
from gazeseg.recordings.timeline import Trial
from gazeseg.study.scanpaths import Scanpath
from gazeseg.study.tables.looks import variables_frame


class Recording(NamedTuple):
    participant: str
    file: str
    name: str


Drifts = dict[Recording, Drift | None]


def recording_of(trial: Trial) -> Recording:
    return Recording(trial.participant, trial.file, trial.recording)


def estimate_drifts(trials: Sequence[Trial], stimuli: Iterable[tuple[View, list[Scanpath]]]) -> Drifts:
    trial_counts = Counter(map(recording_of, trials))
    estimators: dict[Recording, DriftEstimator] = {}
    for view, scanpaths in stimuli:
        for scanpath in scanpaths:
            recording = recording_of(scanpath.trial)
            if recording not in estimators:
                error_deg = max(scanpath.scale.accuracy_deg, SUSPECTED_ERROR_DEG)
                estimators[recording] = DriftEstimator(error_deg, trial_counts[recording])
            view.weigh_drift(estimators[recording], scanpath.points[scanpath.usable], scanpath.scale)
    return {recording: estimator.estimate() for recording, estimator in estimators.items()}


def take_off(drifts: Drifts, scanpaths: Iterable[Scanpath]) -> None:
    for scanpath in scanpaths:
        if drift := drifts.get(recording_of(scanpath.trial)):
            scanpath.take_off(drift)


def drift_table(scanpaths: Sequence[Scanpath], notes: list[str]) -> pl.DataFrame:
    by_recording = defaultdict(list)
    for scanpath in scanpaths:
        by_recording[recording_of(scanpath.trial)].append(scanpath)
    rows = []
    for recording, own in sorted(by_recording.items()):
        drift = own[0].drift
        if drift is None:
            notes.append(f"{recording.file}: {recording.participant} has too few fixations to estimate drift from")
        elif drift.is_at_limit:
            notes.append(
                f"{recording.file}: the drift of {recording.participant} is at the limit of what was tried, "
                "and may be larger: raise `viewing.accuracy_deg` to 4 or more"
            )
        pixels_per_degree = fmean(scanpath.scale.pixels_per_degree for scanpath in own)
        rows.append(
            {
                "participant": recording.participant,
                "file": recording.file,
                "recording": recording.name or None,
                "trials": len(own),
                "fixations": sum(int(scanpath.usable.sum()) for scanpath in own),
                "x_deg": drift and drift.x_deg,
                "y_deg": drift and drift.y_deg,
                "x_px": drift and drift.x_deg * pixels_per_degree,
                "y_px": drift and drift.y_deg * pixels_per_degree,
            }
        )
    table = pl.DataFrame(rows, infer_schema_length=None)
    variables = variables_frame([_shared_variables(own) for _, own in sorted(by_recording.items())])
    return table.hstack(variables.get_columns())


def _shared_variables(scanpaths: Sequence[Scanpath]) -> dict[str, str]:
    first, *others = (scanpath.trial.showing.variables for scanpath in scanpaths)
    return {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}
