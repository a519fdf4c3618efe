"""One study, from its files to its results."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from gazeseg.errors import InvalidImage, InvalidRequest, TooLarge
from gazeseg.recordings.files import File
from gazeseg.recordings.read import read_recording
from gazeseg.recordings.trial import InvalidRecording
from gazeseg.request import parse
from gazeseg.segmenter import Segmenter
from gazeseg.study.aois import assign, edit_aois, find_aois, typical_scale
from gazeseg.study.coco import AoiFile
from gazeseg.study.measures import Analysed
from gazeseg.study.options import Edits, StudyOptions
from gazeseg.study.results import Results
from gazeseg.study.stimuli import Stimulus, find_stimuli, key_of, match_stimuli, options_for
from gazeseg.study.trials import Scanpath, scanpath_of, without_repeats

PathLike = str | os.PathLike[str]


def analyze(
    recordings: PathLike | Iterable[PathLike],
    stimuli: PathLike,
    *,
    aois: PathLike | None = None,
    segmenter: Segmenter | None = None,
    progress: bool = False,
    **options: Any,
) -> Results:
    """`stimuli` is an image or a folder, and `aois` a COCO file to use in place of finding any.

    `options` are those of a study file, such as `screen=(1920, 1080)`.
    """
    paths = [Path(recordings)] if isinstance(recordings, str | os.PathLike) else [Path(path) for path in recordings]
    parsed, found = parse(StudyOptions, options), find_stimuli(stimuli)
    given = AoiFile.read(Path(aois).read_bytes()) if aois else None
    with nullcontext(segmenter) if segmenter else Segmenter(model=parsed.model) as segmenter:
        if parsed.model and segmenter.settings.model == parsed.model:
            parsed.model = None  # it may be a folder, and is the default now
        return run_study([File(path) for path in paths], found, given, parsed, segmenter, progress)


def run_study(
    files: Sequence[File],
    stimuli: list[Stimulus] | Stimulus,
    given: AoiFile | None,
    options: StudyOptions,
    segmenter: Segmenter,
    progress: bool,
) -> Results:
    notes: list[str] = []
    trials = []
    for file in tqdm(
        sorted(files, key=lambda file: str(file.path)), "reading", unit="file", disable=not progress, delay=1
    ):
        trials += (read := read_recording(file, options))
        notes += [f"{file.path} holds no gaze, and is not used"] * (not read)
    if not trials:
        raise InvalidRecording("none of the recordings holds gaze")
    matched = match_stimuli(without_repeats(trials, notes), stimuli, options, notes)
    _check_names(options, matched, {trial.participant for trial in trials})
    bundle, engine = segmenter.catalogue.find(options.model), segmenter.engine

    analysed = []
    for stimulus, own in tqdm(matched.items(), "analysing", unit="stimulus", disable=not progress, delay=1):
        try:
            image = stimulus.source
            if isinstance(image, Path):
                data = segmenter.file_of(image)
                image = engine.keep_image(data) if given else engine.add_image(data, bundle)
        except (InvalidImage, TooLarge) as error:
            raise type(error)(f"{stimulus.source}: {error}") from None
        scanpaths = [scanpath_of(trial, stimulus.name, image.size, options, notes) for trial in own]
        aois = (
            given.aois_of(stimulus.name, image.size, len(matched) == 1)
            if given
            else find_aois(engine, bundle, image, scanpaths)
        )
        try:
            for edits in (options_for(stimulus.name, options), options.edits):
                aois = edit_aois(aois, edits, engine, bundle, image, typical_scale(scanpaths))
        except InvalidRequest as error:
            raise InvalidRequest(f"{stimulus.name}: {error}") from None
        assign(scanpaths, aois)
        analysed.append(Analysed(stimulus, replace(image, data=None), aois, scanpaths))

    scanpaths = [scanpath for each in analysed for scanpath in each.scanpaths]
    notes += [f"{scanpath.trial.file}: {note}" for scanpath in scanpaths for note in scanpath.trial.notes]
    for who in sorted(
        {trial.participant for trial in trials} - {path.trial.participant for path in scanpaths if len(path.fixations)}
    ):
        notes.append(f"participant {who} has no fixations on any of the images")
    return Results(
        analysed, [*_wrong_frames(scanpaths), *dict.fromkeys(notes)], options, bundle, given is not None, engine
    )


def _check_names(options: StudyOptions, stimuli: Iterable[Stimulus], participants: set[str]) -> None:
    keys = {key_of(stimulus.name) for stimulus in stimuli}
    if options.edits != Edits() and len(keys) > 1:
        raise InvalidRequest("edits: the study has several stimuli, so say which, as in --drop photo.jpg:3")
    for name, entry in options.per_stimulus.items():
        if key_of(entry.file or name) not in keys and (entry.add or entry.merge or entry.drop or entry.name):
            raise InvalidRequest(f"per_stimulus: no trial shows {name}")
    for name in options.per_participant.keys() - participants:
        raise InvalidRequest(f"per_participant: no recording has {name}")


def _wrong_frames(scanpaths: Sequence[Scanpath]) -> list[str]:
    total, missed = Counter[str](), Counter[str]()
    for scanpath in scanpaths:
        total[scanpath.trial.file] += len(scanpath.on_image)
        missed[scanpath.trial.file] += int((~scanpath.on_image).sum())
    return [
        f"{file}: {missed[file]:,} of {count:,} fixations miss the image, so the frame is likely wrong: "
        "check --screen, --image-rect, --units and --origin"
        for file, count in total.items()
        if missed[file] > count / 2
    ]
