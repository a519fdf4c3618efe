"""From a file to its trials: finds its reader by its content, checks what that gives, and cuts it."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator

import numpy as np

from gazeseg.errors import InvalidRecording, NoRecording, TooLarge
from gazeseg.recordings import folders
from gazeseg.recordings.formats import (
    bids,
    eyelink_asc,
    eyelink_report,
    gazepoint,
    imotions,
    jspsych,
    plain_table,
    pupil_cloud,
    pupil_core,
    scroll_log,
    smi_events,
    smi_samples,
    smi_tables,
    tobii_pro_lab,
    tobii_studio,
)
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import with_columns
from gazeseg.recordings.sense import check_file, sensible
from gazeseg.recordings.table import Table
from gazeseg.recordings.timeline import Timeline, cut
from gazeseg.recordings.variables import settle_variables

_TABLE_READERS = (
    tobii_studio,
    tobii_pro_lab,
    imotions,
    eyelink_report,
    pupil_core,
    pupil_cloud,
    gazepoint,
    smi_events,
    smi_samples,
    smi_tables,
    jspsych,
    plain_table,
)


def read_recording(reading: Reading) -> Reading:
    """Fills it in. A file that holds no gaze is passed over if it was in a folder, or usually comes with an export."""
    file = reading.file
    try:
        if not folders.is_never_gaze(file):
            take(_open(reading), reading)
        if file.is_scroll_log and not reading.scrolling:
            raise InvalidRecording("it should have a time and a scroll_y for each change, and no gaze")
    except NoRecording as error:
        reading.format = ""
        if not (file.is_from_folder or folders.is_companion(file)):
            raise NoRecording(f"{file.path}: {error}") from None
        reading.passed_over = "" if folders.is_companion(file) else str(error)
    except (InvalidRecording, TooLarge) as error:
        raise type(error)(f"{file.path}: {error}") from None
    except (EOFError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile) as error:
        raise InvalidRecording(f"{file.path}: it is truncated or damaged ({error})") from None
    finally:
        file.forget()
    return reading


def _open(reading: Reading) -> Iterator[Timeline]:
    file = reading.file
    if bids.recognises(file):
        reading.format = bids.TITLE
        return bids.read(reading)
    if jspsych.is_json(file):
        reading.format = jspsych.TITLE
        return jspsych.read_json(reading)
    if eyelink_asc.recognises(file):
        reading.format = eyelink_asc.TITLE
        return eyelink_asc.read(reading)
    tables = list(Table.candidates(reading))
    for reader in _TABLE_READERS:
        for table in filter(reader.recognises, tables):
            if reader is plain_table and folders.holds_other_points(file):
                raise NoRecording("by its name, its points are not gaze. If they are, name the file itself")
            reading.format = reader.TITLE
            table.list_columns()
            return reader.read(table)
    for table in filter(scroll_log.recognises, tables):
        reading.format = scroll_log.TITLE
        table.list_columns()
        scroll_log.read(table)
        return iter(())
    if not "".join(file.head).strip():
        raise NoRecording("it is empty")
    if "".join(file.head[:5]).lstrip().startswith("{") or any(table.has("blinkid|saccadeid") for table in tables):
        return iter(())
    if headers := [table for table in tables if not any(re.fullmatch(r"[-\d.,\s]+", title) for title in table.header)]:
        max(headers, key=lambda table: len(table.header)).list_columns()
    raise NoRecording(
        "its format is not known. For a table of your own, name its columns with `columns.x`, `columns.y` and so on"
    )


def take(timelines: Iterable[Timeline], reading: Reading) -> None:
    """Checks them, and cuts them into the reading's trials."""
    file, options = reading.file, reading.options
    has_gaze, fixations_kept, samples_kept = False, 0, 0
    for timeline in timelines:
        has_gaze = has_gaze or timeline.fixations is not None or timeline.samples is not None
        reading.participants.add(timeline.participant or "")
        file.check_size("fixations", reading.fixations + (0 if timeline.fixations is None else len(timeline.fixations)))
        if options.shown_ms and timeline.fixations is not None and np.isnan(timeline.fixations["start_ms"]).any():
            reading.note("with no start times, `shown_ms` cannot cut off later fixations")
        for showing in timeline.showings:
            if options.shown_ms:
                showing.end_ms = min(showing.end_ms, showing.onset_ms + options.shown_ms)
        timeline = sensible(timeline, reading)
        if timeline.fixations is not None:
            numbers = reading.fixations + np.arange(len(timeline.fixations))
            timeline.fixations = with_columns(timeline.fixations, number=numbers)
            reading.fixations += len(numbers)
        reading.samples += 0 if timeline.samples is None else len(timeline.samples)
        for trial in cut(timeline, str(file.path), reading.format):
            if trial.fixations is not None and not options.detect:
                trial.samples = None  # they are most of the memory
            if options.columns.get("stimulus") == "":
                trial.stimulus = None
            reading.trials.append(trial)
            fixations_kept += 0 if trial.fixations is None else len(trial.fixations)
            samples_kept += 0 if trial.samples is None else len(trial.samples)
            for what, count in (("trials", len(reading.trials)), ("fixations", fixations_kept), ("rows", samples_kept)):
                file.check_size(what, count)
    if reading.format in ("", scroll_log.TITLE):
        return
    if not has_gaze:
        raise InvalidRecording("it holds no gaze")
    check_file(reading)
    settle_variables(reading)
    for role, name in options.columns.items():
        if name and role not in reading.roles and not role.startswith("scroll"):
            reading.note(f"its format has no use for `columns.{role}={name}`")
    if (options.onset_message or options.end_message) and not reading.has_messages:
        reading.note("its format has no messages, so `onset_message` and `end_message` are not used")
    if unused := [name for name in reading.ignored_columns if "scroll" in name.casefold()]:
        _ask_about_scrolling(unused[0], reading)


def _ask_about_scrolling(column: str, reading: Reading) -> None:
    if "scroll_y" not in reading.roles and "scroll_y" not in reading.options.columns:
        reading.note(
            f"its column {column!r} is ignored. If that is how far the page was scrolled, "
            "name it with `columns.scroll_y`"
        )
