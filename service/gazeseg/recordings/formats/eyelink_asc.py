"""EyeLink's ASC. Its trials, variables and pictures are all in messages, which programs order differently."""

import bisect
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from gazeseg.errors import InvalidRecording
from gazeseg.names import MEDIA_FILE, key_of
from gazeseg.recordings.columns import several_stimuli
from gazeseg.recordings.files import File
from gazeseg.recordings.formats.eyelink_lines import Recording, Screen, Session, sessions_in
from gazeseg.recordings.messages import Block, Message, Picture, named_picture, pictures_come_last, showings_in
from gazeseg.recordings.options import Role
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import Rows
from gazeseg.recordings.table import plain
from gazeseg.recordings.timeline import Anchor, Showing, Timeline

TITLE = "EyeLink ASC"
_TRIAL_ID = re.compile(r"TRIALID\b\W*(.*)", re.IGNORECASE)
_TRIAL_START = re.compile(r"(?:START_TRIAL|TRIAL_START)\b\W*(.*)", re.IGNORECASE)
_TRIAL_END = re.compile(r"(TRIAL_RESULT|STOP_TRIAL|END_TRIAL|TRIAL_END)\b", re.IGNORECASE)
_VARIABLE = re.compile(r"(?:(?:!V )?TRIAL_VAR|VAR) (\S+?)(?: ?= ?| |$)(.*)", re.IGNORECASE)
_LIST = re.compile(r"(?:!V )?TRIAL_VAR_(LABELS|DATA) (.*)", re.IGNORECASE)
_LOAD = re.compile(r"""!V IMGLOAD (CENTER|TOP_LEFT|FILL) "?(.+?\.\w{3,4})"?((?: -?\d+(?:\.\d*)?)*)$""", re.IGNORECASE)
# A TRIALID this soon after START names the whole recording.
_JUST_AFTER_MS = 500
_MOST_CANDIDATES = 100


@dataclass
class _Trial:
    block: Block
    recording: Recording  # the last that it has a part of
    variables: dict[str, list[str]] = field(default_factory=dict)  # each one's different values


class _Beginning(NamedTuple):
    message: int  # the place of the trial's first
    t_ms: float
    name: str | None = None  # where a message marks the trial


def recognises(file: File) -> bool:
    return any(
        re.match(r"\s*(\*\* CONVERTED FROM|(MSG|START|EFIX\s+[LR])\s+\d)", line, re.IGNORECASE) for line in file.head
    )


def read(reading: Reading) -> Iterator[Timeline]:
    for session in sessions_in(reading):
        trials = list(_trials(session))
        reading.file.check_size("trials", len(trials))
        _read_variables(trials, session, reading)
        fixations, samples = _gaze(session.recordings, reading)
        _find_stimuli(trials, session, reading)
        starts = np.zeros(0) if fixations is None else np.sort(fixations["start_ms"])
        people = [_named(trial, "participant", reading) for trial in trials]
        if len(set(people) - {None}) > 1:
            raise InvalidRecording("`columns.participant`: that variable changes within the recording")
        for trial in trials:
            trial.block.name = _named(trial, "trial", reading) or trial.block.name
        scale = next((each.pixels_per_degree for each in reversed(session.recordings) if each.pixels_per_degree), None)
        blocks, showings = [trial.block for trial in trials], []
        if are_backgrounds := pictures_come_last(blocks, starts):
            reading.note("it names each picture at the trial's end, so that is not taken for the onset")
        for trial, own in zip(trials, showings_in(blocks, reading, are_backgrounds), strict=True):
            showings += [_described(showing, trial, scale) for showing in own]
        yield Timeline(next(filter(None, people), None), showings, fixations, samples)


def _gaze(recordings: Sequence[Recording], reading: Reading) -> tuple[Rows | None, Rows | None]:
    not_pixels = {kind: what for recording in recordings for kind, what in recording.not_pixels.items()}
    listed = sum(len(own) for recording in recordings for own in recording.listed.values())
    fixations = np.concatenate([recording.fixations() for recording in recordings]) if listed else None
    samples = np.concatenate([recording.samples() for recording in recordings])
    has_samples = len(samples) and "SAMPLES" not in not_pixels
    if not_pixels and not has_samples and (fixations is None or "EVENTS" in not_pixels):
        raise InvalidRecording(
            f"its positions are {next(iter(not_pixels.values()))} values, and not pixels of the screen: "
            "convert it again with gaze positions (edf2asc -sg -eg)"
        )
    if "EVENTS" in not_pixels and listed:
        reading.note("its own fixations are not in pixels, so ours are found in its samples")
        reading.left_out["replaced"] += listed
        fixations = None
    elif fixations is not None:
        reading.left_out["other_eye"] += listed - len(fixations)
    return fixations, samples if has_samples else None


def _trials(session: Session) -> Iterator[_Trial]:
    """A trial has the messages from its first to the next trial's, and the time in which it was recorded."""
    messages, recordings = session.messages, session.recordings
    marks = _marks(messages, _TRIAL_ID) or _marks(messages, _TRIAL_START)
    beginnings = list(_beginnings(session, marks))
    following = [*beginnings[1:], _Beginning(len(messages), math.inf)]
    for number, (beginning, after) in enumerate(zip(beginnings, following, strict=True), 1):
        first = bisect.bisect_right(recordings, beginning.t_ms, key=lambda recording: recording.end_ms)
        own = recordings[first : bisect.bisect_left(recordings, after.t_ms, key=lambda recording: recording.start_ms)]
        if not own:
            continue
        own_messages = messages[beginning.message : after.message]
        start_ms, end_ms = max(own[0].start_ms, beginning.t_ms), min(own[-1].end_ms, after.t_ms)
        results = [each.t_ms for each in own_messages if each.t_ms > start_ms and _TRIAL_END.match(each.text)]
        name = beginning.name or (f"unmarked {number}" if marks and beginning.name is None else str(number))
        block = Block(name, start_ms, min([end_ms, *results[-1:]]), beginning.name is not None, own_messages)
        yield _Trial(block, own[-1])


def _marks(messages: Sequence[Message], pattern: re.Pattern[str]) -> dict[int, str]:
    return {at: match[1] for at, message in enumerate(messages) if (match := pattern.match(message.text))}


def _beginnings(session: Session, marks: dict[int, str]) -> Iterator[_Beginning]:
    """A trial's mark may come before its recording starts, just after, or with many others in one recording."""
    messages, places = session.messages, list(marks)

    def marked(first: int, last: int) -> list[_Beginning]:
        own = places[bisect.bisect_left(places, first) : bisect.bisect_left(places, last)]
        return [_Beginning(at, messages[at].t_ms, marks[at]) for at in own]

    # A message between two recordings belongs to the earlier, unless the first has a picture's name before it.
    before_any = messages[: session.recordings[0].first_message]
    names_come_first = any(MEDIA_FILE.search(each.text) or _LOAD.match(each.text) for each in before_any)
    since, is_in_trial = 0, False
    for recording in session.recordings:
        before = marked(since, recording.first_message)
        within = marked(recording.first_message, recording.last_message)
        opening = _Beginning(since if names_come_first else recording.first_message, recording.start_ms)
        if within and not before and _names_recording(recording, within, messages):
            within[0] = opening._replace(name=within[0].name)
        elif not (before or within or is_in_trial):  # a marked trial goes on into the next recording
            yield opening
            yield from _after_results(recording, messages)
        yield from before + within
        is_in_trial = is_in_trial or bool(before or within)
        since = recording.last_message
    yield from marked(since, len(messages))


def _names_recording(recording: Recording, within: list[_Beginning], messages: Sequence[Message]) -> bool:
    mark = messages[within[0].message]
    is_id = bool(_TRIAL_ID.match(mark.text))
    return is_id and (len(within) == 1 or mark.t_ms - recording.start_ms <= _JUST_AFTER_MS)


def _after_results(recording: Recording, messages: Sequence[Message]) -> Iterator[_Beginning]:
    """Where only the trials' ends are marked."""
    ends = [at for at in range(recording.first_message, recording.last_message) if _TRIAL_END.match(messages[at].text)]
    return (_Beginning(at + 1, messages[at].t_ms) for at in ends[:-1])


def _read_variables(trials: Sequence[_Trial], session: Session, reading: Reading) -> None:
    lists = (_LIST.match(message.text) for message in session.messages)
    labels = next((match[2].split() for match in lists if match and match[1].upper() == "LABELS"), [])
    for trial in trials:
        others = []
        for message in trial.block.messages:
            if match := _VARIABLE.match(message.text):
                pairs = [(match[1], match[2])]
            elif match := _LIST.match(message.text):
                pairs = list(zip(labels, match[2].split(), strict=False)) if match[1].upper() == "DATA" else []
            else:
                others.append(message)
                continue
            for name, value in pairs:
                trial.variables.setdefault(name, []).append(value.strip("\"' "))
                reading.add_variables({name: trial.variables[name][-1]})
        trial.variables = {name: [value for value, _ in groupby(own)] for name, own in trial.variables.items()}
        trial.block.messages = others
        reading.messages.update(message.text for message in others)


def _find_stimuli(trials: Sequence[_Trial], session: Session, reading: Reading) -> None:
    """By the variable that the user named; or by IMGLOAD, a variable, or any message that names an image, in turn."""
    loads = [_loads(trial, session) for trial in trials]
    others = [[picture for each in trial.block.messages if (picture := named_picture(each))] for trial in trials]
    chosen = reading.options.columns.get("stimulus")
    if chosen and any(plain(picture.label) == plain(chosen) for own in others for picture in own):
        reading.roles["stimulus"] = chosen
        for trial, own in zip(trials, others, strict=True):
            trial.block.pictures = [picture for picture in own if plain(picture.label) == plain(chosen)]
        return
    variable = _variable_for("stimulus", reading) if chosen or any(loads) else _variable_of_images(trials, reading)
    for trial, own_loads, own_others in zip(trials, loads, others, strict=True):
        if variable is None:
            trial.block.pictures = own_loads if any(loads) else own_others
            continue
        values = trial.variables.get(variable, [])
        if len(values) > 1 and (len(values) > 2 or not trial.block.is_trial):
            raise InvalidRecording(f"its variable {variable} changes within a trial: mark each trial with TRIALID")
        if values and values[-1] not in ("", ".", "None", "UNDEFINED"):
            stimulus = trial.block.stimulus = values[-1]
            trial.block.pictures = _showing_only(stimulus, own_loads)


def _showing_only(stimulus: str, loads: list[Picture]) -> list[Picture]:
    """Another picture's message still marks the onset if it is the only one, as a capture of the screen is."""
    if any(key_of(load.name) == key_of(stimulus) for load in loads):
        return [load._replace(name=stimulus if key_of(load.name) == key_of(stimulus) else "") for load in loads]
    return [Picture(load.t_ms, stimulus) for load in loads] if len(loads) == 1 else []


def _variable_of_images(trials: Sequence[_Trial], reading: Reading) -> str | None:
    """Experiment Builder writes every column of its data source, so several may name images."""
    images = {}
    candidates = (name for name, values in reading.variables.items() if any(map(MEDIA_FILE.search, values)))
    for name in islice(candidates, _MOST_CANDIDATES):
        images[str([trial.variables.get(name) for trial in trials])] = name
    if "stimulus" in reading.options.columns or not images:
        return None
    if len(images) > 1:
        raise several_stimuli("variables", list(images.values()))
    (reading.roles["stimulus"],) = images.values()
    return reading.roles["stimulus"]


def _variable_for(role: Role, reading: Reading) -> str | None:
    if role in reading.roles:
        return reading.roles[role]
    if not (wanted := reading.options.columns.get(role)):
        return None
    alike = (name for name in reading.variables if plain(name) == plain(wanted))
    if (name := wanted if wanted in reading.variables else next(alike, None)) is None:
        raise InvalidRecording(f"it has no variable {wanted!r} for {role}: `gazeseg inspect` lists its variables")
    reading.roles[role] = name
    return name


def _named(trial: _Trial, role: Role, reading: Reading) -> str | None:
    values = trial.variables.get(_variable_for(role, reading) or "")
    return values[-1] if values else None


def _loads(trial: _Trial, session: Session) -> list[Picture]:
    screen = session.display or trial.recording.screen
    matches = ((message.t_ms, _LOAD.match(message.text)) for message in trial.block.messages)
    return [
        _placed(Picture(t_ms, match[2]), match[1].upper(), [float(number) for number in match[3].split()], screen)
        for t_ms, match in matches
        if match
    ]


def _placed(picture: Picture, how: str, numbers: list[float], screen: Screen | None) -> Picture:
    share = 0.5 if how == "CENTER" else 0
    if how != "FILL" and len(numbers) >= 2:
        x, y = (screen.x_of(numbers[0]), screen.y_of(numbers[1])) if screen else numbers[:2]
        if len(numbers) < 4 or min(numbers[2:4]) <= 0:
            return picture._replace(anchor=Anchor(x, y, share))
        width, height = numbers[2:4]
        return picture._replace(rect=(x - share * width, y - share * height, width, height))
    if not screen:
        return picture
    width, height = screen.size
    if how == "FILL":
        return picture._replace(rect=(0, 0, width, height))
    return picture._replace(anchor=Anchor(share * width, share * height, share))


def _described(showing: Showing, trial: _Trial, pixels_per_degree: float | None) -> Showing:
    recording = trial.recording
    if recording.screen:
        showing.frame["screen"] = recording.screen.size
    if recording.eye in recording.accuracy:
        showing.viewing["accuracy_deg"] = recording.accuracy[recording.eye]
    if scale := recording.pixels_per_degree or pixels_per_degree:
        showing.viewing["pixels_per_degree"] = scale
    showing.variables = {name: values[-1] for name, values in trial.variables.items()}
    return showing
