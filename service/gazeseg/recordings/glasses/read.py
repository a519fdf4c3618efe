"""Finds the head-worn recordings among a study's paths, reads each, and cuts it into trials."""

import math
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from types import ModuleType

import numpy as np

from gazeseg.errors import InvalidRecording, InvalidRequest, TooLarge
from gazeseg.names import is_video
from gazeseg.recordings.folders import holds_results
from gazeseg.recordings.glasses import (
    plain,
    pupil_capture,
    pupil_cloud,
    pupil_companion,
    pupil_player,
    tobii_g2,
    tobii_g3,
)
from gazeseg.recordings.glasses.recording import SCENE, Recording
from gazeseg.recordings.messages import message_pattern, pattern_for
from gazeseg.recordings.read import take
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import span_of
from gazeseg.recordings.timeline import Showing, Timeline

_VENDORS = (pupil_cloud, pupil_companion, pupil_capture, pupil_player, tobii_g3, tobii_g2)


def find_recordings(paths: Iterable[Path]) -> list[Path]:
    """Each once, in the order of their names. A file stands for the recording that it lies in."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InvalidRequest(f"recordings: there is no {path}")
        own = _recordings_in(path) if path.is_dir() else _recording_of(path)
        found |= {each.resolve(): each for each in own}
    return sorted(found.values())


def read_glasses(reading: Reading) -> Recording | None:
    """Fills in the reading, whose file is a recording's folder or table."""
    path = reading.file.path
    reader = _vendor_of(path) or plain
    if not reader.recognises(path):
        reading.passed_over = "it is no tracker's folder, nor a table with a video of the same name"
        return None
    reading.format, reading.has_messages = reader.TITLE, reader is not plain
    try:
        recording: Recording = reader.read(reading)
        if recording.samples is not None:
            recording.samples = np.sort(recording.samples[np.isfinite(recording.samples["t_ms"])], order="t_ms")
        recording.events.sort()
        reading.messages.update(event.text for event in recording.events)
        wanted = reading.options.onset_message
        if wanted and reading.options.skip_missing and not message_pattern(wanted, reading.messages):
            reading.format, reading.passed_over = "", f"it has no event {wanted!r}"
            return None
        showings, who = list(_showings(recording, reading)), _participant(recording, reading)
        take([Timeline(who, showings, recording.fixations, recording.samples, "camera", export=path)], reading)
    except (InvalidRecording, TooLarge) as error:
        raise type(error)(f"{path}: {error}") from None
    return recording


def left_over(paths: Iterable[Path], found: Collection[Path]) -> Iterator[Path]:
    """What seems meant as a recording and is none: tables and videos, and folders with nothing that was found."""
    used = {path.resolve() for path in found}
    holding = {folder for path in used for folder in path.parents}
    paired = {(path.parent, path.name.casefold().partition(".")[0]) for path in used}
    waiting = list(paths)
    for path in waiting:
        own = path.resolve()
        if not used.isdisjoint([own, *own.parents]) or path.name.startswith((".", "__MACOSX")):
            continue
        is_paired = (own.parent, own.name.casefold().partition(".")[0]) in paired
        if own in holding:
            waiting += sorted(path.iterdir())
        elif path.is_dir():
            if not holds_results(each.name for each in path.iterdir()):
                yield path
        elif not is_paired and (is_video(path.name) or plain.may_hold_gaze(path)):
            yield path


def has_scene_video(recording: Path) -> bool:
    """A tracker's, and so no stimulus that happens to lie beside a table."""
    return _vendor_of(recording) is not None and any(is_video(path.name) for path in recording.rglob("*"))


def _vendor_of(path: Path) -> ModuleType | None:
    return next((reader for reader in _VENDORS if path.is_dir() and reader.recognises(path)), None)


def _recording_of(file: Path) -> list[Path]:
    if _vendor_of(file.parent):
        return [file.parent]
    tables = [path for path in sorted(file.parent.iterdir()) if path.is_file() and plain.recognises(path)]
    if own := [table for table in tables if table.name.casefold().startswith(f"{file.stem.casefold()}.")]:
        return own[:1]
    return [file.parent] if not tables and plain.recognises(file.parent) else []


def _recordings_in(root: Path) -> Iterator[Path]:
    for folder, folders, names in root.walk():
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        if holds_results(names):
            folders.clear()
        elif _vendor_of(folder):
            folders.clear()
            yield folder
        elif plain.recognises(folder):
            yield folder
        else:
            yield from (folder / name for name in names if plain.recognises(folder / name))


def _participant(recording: Recording, reading: Reading) -> str | None:
    """Labs often leave one wearer's name in the tracker for everyone, so it is used only on request."""
    if reading.options.columns.get("participant", "").casefold() != "wearer":
        return recording.participant
    if not recording.wearer:
        raise InvalidRecording("`columns.participant=wearer`: it does not name its wearer")
    reading.roles["participant"] = "wearer"
    return str(recording.wearer)


def _showings(recording: Recording, reading: Reading) -> Iterator[Showing]:
    """All of it is one trial, unless the user names the events that mark them."""
    gaze = recording.gaze
    if gaze is None or not len(gaze):
        raise InvalidRecording("it holds no gaze")
    options, events = reading.options, recording.events
    if recording.showings and not options.onset_message:
        yield from recording.showings
        return
    marks = {}
    for option, wanted in (("onset_message", options.onset_message), ("end_message", options.end_message)):
        pattern = pattern_for(option, wanted, reading.messages)
        marks[option] = [event for event in events if pattern and pattern.search(event.text)]
    ends = [event for event in marks["end_message"] if event not in marks["onset_message"]]
    onsets = [event for event in marks["onset_message"] if event not in marks["end_message"]]
    if not onsets:
        onsets = marks["onset_message"]
    starts_ms, last_ms = [event.t_ms for event in onsets] or [0], math.nextafter(span_of(gaze)[1], math.inf)
    for number, (onset_ms, next_ms) in enumerate(zip(starts_ms, [*starts_ms[1:], math.inf], strict=True), 1):
        end_ms = min([next_ms, max(last_ms, onset_ms), *(event.t_ms for event in ends if event.t_ms > onset_ms)])
        showing = Showing(str(number), SCENE, onset_ms, end_ms)
        showing.messages = [event for event in events if onset_ms <= event.t_ms < next_ms]
        if onsets:
            showing.variables["event"] = onsets[number - 1].text
        yield showing
