"""EyeLink's ASC. Its trials, variables and pictures are all in messages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest

import numpy as np

from gazeseg.errors import InvalidRecording
from gazeseg.names import MEDIA_FILE, best_matches
from gazeseg.recordings.columns import several_stimuli
from gazeseg.recordings.files import File
from gazeseg.recordings.formats.eyelink_lines import Recording, Screen, Session, sessions_in
from gazeseg.recordings.formats.eyelink_trials import blocks_in
from gazeseg.recordings.messages import Block, Picture, named_pictures, pictures_come_last, showings_in
from gazeseg.recordings.options import Role
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import Rows
from gazeseg.recordings.table import plain
from gazeseg.recordings.timeline import Anchor, Message, Showing, Timeline

TITLE = "EyeLink ASC"
_VARIABLE = re.compile(r"(?:(?:!V )?TRIAL_VAR|VAR) (\S+?)(?: ?= ?| |$)(.*)", re.IGNORECASE)
_LIST = re.compile(r"(?:!V )?TRIAL_VAR_(LABELS|DATA) (.*)", re.IGNORECASE)
_LOAD = re.compile(r"""!V IMGLOAD (CENTER|TOP_LEFT|FILL) "?(.+?\.\w{3,4})"?((?: -?\d+(?:\.\d*)?)*)$""", re.IGNORECASE)
_FRAME = re.compile(r"!V VFRAME (\d{1,9}) (-?\d+(?:\.\d*)?) (-?\d+(?:\.\d*)?) (.+)", re.IGNORECASE)
_INTEREST_AREAS = re.compile(r"!V IAREA FILE (.+)", re.IGNORECASE)
_MOST_CANDIDATES = 100


@dataclass
class _Trial:
    block: Block
    recording: Recording  # the last that it has a part of
    variables: dict[str, list[str]] = field(default_factory=dict)  # each one's values


def recognises(file: File) -> bool:
    return any(
        re.match(r"\s*(\*\* CONVERTED FROM|(MSG|START|EFIX\s+[LR])\s+\d)", line, re.IGNORECASE) for line in file.head
    )


def read(reading: Reading) -> Iterator[Timeline]:
    for session in sessions_in(reading):
        trials = [_Trial(block, recording) for block, recording in blocks_in(session)]
        reading.file.check_size("trials", len(trials))
        _read_variables(trials, session, reading)
        fixations, samples = _gaze(session.recordings, [trial.block.start_ms for trial in trials], reading)
        _find_stimuli(trials, reading)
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
            for showing in own:
                _time_by_variables(showing, trial, reading)
            showings += [_described(showing, trial, scale) for showing in own]
        yield Timeline(next(filter(None, people), None), showings, fixations, samples)


def _gaze(
    recordings: Sequence[Recording], trial_starts: list[float], reading: Reading
) -> tuple[Rows | None, Rows | None]:
    not_pixels = {kind: what for recording in recordings for kind, what in recording.not_pixels.items()}
    listed = sum(len(own) for recording in recordings for own in recording.listed.values())
    fixations = np.concatenate([recording.fixations(trial_starts) for recording in recordings]) if listed else None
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
        reading.messages.update(message.text for message in others)
        # A program clears the viewer's screen in order to draw on it, and that ends nothing.
        trial.block.messages = [
            message
            for message, following in zip_longest(others, others[1:])
            if not (following and _prepares(message, following))
        ]


def _prepares(message: Message, following: Message) -> bool:
    is_pair = message.text.upper().startswith("!V CLEAR") and _LOAD.match(following.text)
    return bool(is_pair) and following.t_ms <= message.t_ms + 1


def _find_stimuli(trials: Sequence[_Trial], reading: Reading) -> None:
    """By the variable that the user named; or by IMGLOAD, a variable, or any message that names an image, in turn."""
    loads = _counted_from_0([_loads(trial) for trial in trials])
    others = [named_pictures(trial.block.messages, reading) for trial in trials]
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
        values = [value for value in trial.variables.get(variable, []) if value not in ("", ".", "None", "UNDEFINED")]
        trial.block.stimuli = values
        trial.block.pictures = _showing_only(values[-1], own_loads) if values else []


def _showing_only(stimulus: str, loads: list[Picture]) -> list[Picture]:
    """Another picture's message still marks the onset if it is the only one, as a capture of the screen is."""
    if names := best_matches(stimulus, {load.name for load in loads}):
        return [load._replace(name=stimulus if load.name in names else "") for load in loads]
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


def _time_by_variables(showing: Showing, trial: _Trial, reading: Reading) -> None:
    def time_of(role: Role) -> float | None:
        if (value := _named(trial, role, reading)) is None:
            return None
        if not (re.fullmatch(r"\d+(\.\d*)?", value) and trial.block.start_ms <= float(value) <= trial.block.end_ms):
            raise InvalidRecording(
                f"trial {trial.block.name}: its variable {reading.roles[role]} is no time within it on the tracker's "
                "clock. Name a message instead, with `onset_message` or `end_message`"
            )
        return float(value)

    showing.onset_ms = time_of("onset") or showing.onset_ms
    showing.end_ms = time_of("stimulus_end") or showing.end_ms


def _loads(trial: _Trial) -> list[Picture]:
    """The pictures and the frames of videos that were sent for the viewer."""
    screen, pictures = trial.recording.display or trial.recording.screen, []
    for t_ms, text in trial.block.messages:
        if match := _LOAD.match(text):
            numbers = [float(number) for number in match[3].split()]
            pictures.append(_placed(Picture(t_ms, match[2]), match[1].upper(), numbers, screen))
        elif match := _FRAME.match(text):
            picture = Picture(t_ms, match[4], frame=int(match[1]))
            pictures.append(_placed(picture, "TOP_LEFT", [float(match[2]), float(match[3])], screen))
    return pictures


def _counted_from_0(loads: list[list[Picture]]) -> list[list[Picture]]:
    """Programs count a video's frames from 1, unless one of them is 0."""
    if any(picture.frame == 0 for own in loads for picture in own):
        return loads
    return [[each._replace(frame=each.frame - 1) if each.frame else each for each in own] for own in loads]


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
    if (eye := recording.eye_within(trial.block.start_ms, trial.block.end_ms)) in recording.accuracy:
        showing.viewing["accuracy_deg"] = recording.accuracy[eye]
    if scale := recording.pixels_per_degree or pixels_per_degree:
        showing.viewing["pixels_per_degree"] = scale
    named = (_INTEREST_AREAS.match(message.text) for message in trial.block.messages)
    showing.aoi_file = next((match[1] for match in named if match), None)
    showing.variables = {name: values[-1] for name, values in trial.variables.items()}
    return showing
