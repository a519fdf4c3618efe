"""Finds a file's reader by its content."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator

import numpy as np

from gazeseg.errors import TooLarge
from gazeseg.recordings import (
    bids,
    eyelink_asc,
    eyelink_report,
    gazepoint,
    jspsych,
    plain_table,
    pupil_cloud,
    pupil_core,
    smi,
    tobii,
)
from gazeseg.recordings.files import File
from gazeseg.recordings.options import ReadOptions
from gazeseg.recordings.table import Table
from gazeseg.recordings.trial import InvalidRecording, Trial, points_of

_TABLE_READERS = (tobii, eyelink_report, pupil_core, pupil_cloud, gazepoint, smi, jspsych, plain_table)


def read_recording(file: File, options: ReadOptions) -> list[Trial]:
    """Gives no trials for a file that comes with an export but holds no gaze, such as a sidecar or a list of blinks."""
    try:
        title, trials = _open(file, options)
        finished = []
        for trial in trials:
            finished.append(_finish(trial, file, title, options))
            file.check_size("trials", len(finished))
        file.check_size("fixations", sum(len(trial.fixations) for trial in finished if trial.fixations is not None))
        if title and not finished:
            raise InvalidRecording("it holds no gaze")
    except (InvalidRecording, TooLarge) as error:
        raise type(error)(f"{file.path}: {error}") from None
    except (EOFError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile) as error:
        raise InvalidRecording(f"{file.path}: it is truncated or damaged ({error})") from None
    return finished


def _open(file: File, options: ReadOptions) -> tuple[str, Iterator[Trial]]:
    if bids.recognises(file):
        return bids.TITLE, bids.read(file, options)
    if jspsych.is_json(file):
        return jspsych.TITLE, jspsych.read_json(file, options)
    if eyelink_asc.recognises(file):
        return eyelink_asc.TITLE, eyelink_asc.read(file, options)
    tables = list(Table.candidates(file))
    for reader in _TABLE_READERS:
        for table in tables:
            if reader.recognises(table, options):
                return reader.TITLE, reader.read(table, options)
    if "".join(file.head).lstrip().startswith("{") or any(table.has("blinkid|saccadeid") for table in tables):
        return "", iter(())
    if not "".join(file.head).strip():
        raise InvalidRecording("it is empty")
    raise InvalidRecording(
        "its format is not known. For a table of your own, name its columns with `columns.x`, `columns.y` and so on"
    )


def _finish(trial: Trial, file: File, title: str, options: ReadOptions) -> Trial:
    trial.file, trial.format = str(file.path), title
    if trial.samples is not None:
        trial.samples = trial.samples[np.isfinite(trial.samples["t_ms"])]
        trial.lost_share = float(np.isnan(points_of(trial.samples)).any(1).mean()) if len(trial.samples) else 1
        if trial.fixations is not None and not options.detect:
            trial.samples = None  # they are most of the memory
    if trial.fixations is not None and not (trial.fixations["duration_ms"] >= 0).all():
        raise InvalidRecording(
            f"participant {trial.participant}, trial {trial.name}: a fixation's duration is missing or negative"
        )
    return trial
