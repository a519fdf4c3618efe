"""One study, from its files to its results."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from gazeseg.core.aoi_file import AoiFile, empty_aois
from gazeseg.core.scene import Scene
from gazeseg.core.view import View
from gazeseg.errors import InvalidImage, InvalidRequest, TooLarge
from gazeseg.names import key_of
from gazeseg.recordings.files import File
from gazeseg.recordings.read import read_recording
from gazeseg.recordings.trial import InvalidRecording, Trial
from gazeseg.request import parse
from gazeseg.segmenter import Segmenter
from gazeseg.study.drift import drift_rows, estimate_drifts, recording_of
from gazeseg.study.edits import check_titles, edit_aois
from gazeseg.study.measures import Analysed, tables_of
from gazeseg.study.options import StudyOptions
from gazeseg.study.repeats import without_repeats
from gazeseg.study.results import Results
from gazeseg.study.scanpaths import Scanpath, pooled_points, scanpath_of, typical_scale
from gazeseg.study.stimuli import Stimulus, edits_for, find_stimuli, match_stimuli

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
    with_progress = partial(tqdm, disable=not progress, delay=1)
    for file in with_progress(sorted(files, key=lambda file: str(file.path)), "reading", unit="file"):
        read = read_recording(file, options)
        if not read:
            notes.append(f"{file.path} holds no gaze, and is not used")
        trials += read
    if not trials:
        raise InvalidRecording("none of the recordings holds gaze")
    matched = match_stimuli(without_repeats(trials, notes), stimuli, options, notes)
    _check_names(options, matched, {trial.participant for trial in trials}, notes)
    bundle = segmenter.catalogue.find(options.model)

    def each_stimulus(task: str, encode: bool) -> Iterator[tuple[Stimulus, View, list[Scanpath]]]:
        for stimulus, own in with_progress(matched.items(), task, unit="stimulus"):
            image = stimulus.source
            if isinstance(image, Path):
                try:
                    data = segmenter.file_of(image)
                    image = segmenter.engine.add_image(data, bundle) if encode else segmenter.engine.keep_image(data)
                except (InvalidImage, TooLarge) as error:
                    raise type(error)(f"{stimulus.source}: {error}") from None
            scanpaths = [scanpath_of(trial, stimulus.name, image.size, options, notes) for trial in own]
            yield stimulus, View(segmenter.engine, bundle, image, typical_scale(scanpaths)), scanpaths

    drifts = {}
    if options.correct_drift:
        shown = [trial for own in matched.values() for trial in own]
        drifts = estimate_drifts(shown, ((view, own) for _, view, own in each_stimulus("drift", encode=True)))
    analysed = []
    for stimulus, view, scanpaths in each_stimulus("analysing", encode=given is None):
        for scanpath in scanpaths:
            if drift := drifts.get(recording_of(scanpath.trial)):
                scanpath.take_off(drift)
        view = replace(view, scale=typical_scale(scanpaths))
        scene = _scene_of(stimulus, view, scanpaths, given, options, notes)
        _assign(scanpaths, scene)
        analysed.append(Analysed(stimulus, replace(view.image, data=None), scene.visible, scanpaths))

    scanpaths = [scanpath for each in analysed for scanpath in each.scanpaths]
    tables = tables_of(analysed)
    if options.correct_drift:
        tables["drift"] = drift_rows(scanpaths, notes)
    notes = [*_wrong_frames(scanpaths), *dict.fromkeys(notes + _notes_on(trials, scanpaths))]
    source = "read from a COCO file" if given else f"labelled by the model {bundle.name}, version {bundle.version}"
    inputs = [file.path for file in files]
    return Results(analysed, tables, notes, options, source, inputs, segmenter.engine)


def _scene_of(
    stimulus: Stimulus,
    view: View,
    scanpaths: Sequence[Scanpath],
    given: AoiFile | None,
    options: StudyOptions,
    notes: list[str],
) -> Scene:
    if given:
        scene = given.scene_of(stimulus.name if stimulus.is_named else None, view.image.size)
    else:
        scene = _find_aois(view, scanpaths)
    own_notes: list[str] = []
    try:
        if (edits := edits_for([stimulus.name, *(path.trial.stimulus for path in scanpaths)], options)).has_edits:
            scene, own_notes = edit_aois(scene, edits, view)
        check_titles(scene.visible)
    except InvalidRequest as error:
        raise InvalidRequest(f"{stimulus.name}: {error}") from None
    own_notes += [f"{problem}, and is left out" for problem in empty_aois(scene)]
    if not scene.objects:
        own_notes.append("it has no AOIs")
    notes += [f"{stimulus.name}: {note}" for note in own_notes]
    return scene


def _find_aois(view: View, scanpaths: Sequence[Scanpath]) -> Scene:
    viewers = {scanpath.trial.participant for scanpath in scanpaths if scanpath.usable.any()}
    scene, _ = Scene.from_gaze(view, pooled_points(scanpaths), viewers=max(len(viewers), 1))
    for aoi in scene.visible:
        aoi.name = f"{aoi.label} {aoi.id}" if aoi.label else None
    return scene


def _assign(scanpaths: Sequence[Scanpath], scene: Scene) -> None:
    counts = [int(scanpath.usable.sum()) for scanpath in scanpaths]
    accuracies = np.repeat([scanpath.scale.accuracy_px for scanpath in scanpaths], counts)
    numbers = scene.assign(pooled_points(scanpaths), accuracies)
    for scanpath, own in zip(scanpaths, np.split(numbers, np.cumsum(counts)[:-1]), strict=True):
        scanpath.aois[scanpath.usable] = own


def _check_names(
    options: StudyOptions, matched: dict[Stimulus, list[Trial]], participants: set[str], notes: list[str]
) -> None:
    if options.edits.has_edits and len(matched) > 1:
        raise InvalidRequest("edits: the study has several stimuli, so say which with `per_stimulus`")
    files = {key_of(stimulus.name) for stimulus in matched}
    recorded = {key_of(trial.stimulus) for own in matched.values() for trial in own if trial.stimulus}
    for name, entry in options.per_stimulus.items():
        if key_of(entry.file or name) in files or key_of(name) in recorded:
            continue
        if entry.has_edits:
            raise InvalidRequest(f"per_stimulus: no trial shows {name}, for which there are edits")
        notes.append(f"no trial shows {name}, so its entry in per_stimulus is not used")
    if unknown := sorted(options.per_participant.keys() - participants):
        raise InvalidRequest(f"per_participant: no recording has {unknown[0]}")


def _notes_on(trials: Sequence[Trial], scanpaths: Sequence[Scanpath]) -> list[str]:
    notes = [f"{scanpath.trial.file}: {note}" for scanpath in scanpaths for note in scanpath.trial.notes]
    with_fixations = {scanpath.trial.participant for scanpath in scanpaths if len(scanpath.fixations)}
    for who in sorted({trial.participant for trial in trials} - with_fixations):
        notes.append(f"participant {who} has no fixations on any of the images")
    return notes


def _wrong_frames(scanpaths: Sequence[Scanpath]) -> list[str]:
    total, missed = Counter[str](), Counter[str]()
    for scanpath in scanpaths:
        total[scanpath.trial.file] += len(scanpath.on_image)
        missed[scanpath.trial.file] += int((~scanpath.on_image).sum())
    return [
        f"{file}: {missed[file]:,} of {count:,} fixations miss the image, so the frame is likely wrong: "
        "check `screen`, `image_rect`, `units` and `origin`"
        for file, count in total.items()
        if missed[file] > count / 2
    ]
