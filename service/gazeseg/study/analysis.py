"""One study, from its files to its results."""

import os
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
from gazeseg.errors import InvalidImage, InvalidRecording, InvalidRequest, TooLarge
from gazeseg.names import parse_name
from gazeseg.recordings.files import File
from gazeseg.recordings.folders import files_of
from gazeseg.recordings.read import read_recording
from gazeseg.recordings.reading import Reading
from gazeseg.request import parse
from gazeseg.segmenter import Segmenter
from gazeseg.study.accounts import Accounts, notes_on_accounts
from gazeseg.study.drift import drift_rows, estimate_drifts, recording_of
from gazeseg.study.edits import check_titles, edit_aois
from gazeseg.study.entries import Entries
from gazeseg.study.loading import notes_on_files, trials_of
from gazeseg.study.measures import Analysed, tables_of
from gazeseg.study.options import Edits, StudyOptions
from gazeseg.study.placing import check_units
from gazeseg.study.results import Results
from gazeseg.study.scanpaths import Scanpath, pooled_points, scanpath_of, typical_scale
from gazeseg.study.scrolling import check_all_scroll
from gazeseg.study.stimuli import Stimulus, find_stimuli, match_stimuli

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
    """`recordings` are files or folders, and `stimuli` is an image or a folder.

    `aois` is a COCO file to use in place of finding any. `options` are those of a study file, such as `screen`.
    """
    paths = [Path(recordings)] if isinstance(recordings, str | os.PathLike) else [Path(path) for path in recordings]
    parsed, found = parse(StudyOptions, options), find_stimuli(stimuli)
    given = AoiFile.read(Path(aois).read_bytes()) if aois else None
    with nullcontext(segmenter) if segmenter else Segmenter(model=parsed.model) as segmenter:
        if parsed.model and segmenter.settings.model == parsed.model:
            parsed.model = None  # it may be a folder, and is the default now
        return run_study(files_of(paths), found, given, parsed, segmenter, progress)


def run_study(
    files: Sequence[File],
    stimuli: list[Stimulus] | Stimulus,
    given: AoiFile | None,
    options: StudyOptions,
    segmenter: Segmenter,
    progress: bool,
) -> Results:
    notes: list[str] = []
    with_progress = partial(tqdm, disable=not progress, delay=1)
    readings = [read_recording(Reading(file, options)) for file in with_progress(files, "reading", unit="file")]
    accounts, entries = Accounts(readings), Entries(options)
    trials = trials_of(readings, options, accounts, notes)
    if not trials:
        raise InvalidRecording(
            "; ".join(["none of the recordings holds gaze on a stimulus", *notes_on_files(readings)[:3]])
        )
    matched = match_stimuli(trials, stimuli, options, entries, accounts, notes)
    shown = [trial for own in matched.values() for trial in own]
    check_units(shown, options)
    for stimulus, own in matched.items():
        check_all_scroll(own, stimulus.name)
    called = {stimulus.name: {trial.stimulus for trial in own if trial.stimulus} for stimulus, own in matched.items()}
    edits = entries.edits(called, notes)
    participants = {name for reading in readings for name in reading.participants if name}
    if unknown := sorted(options.per_participant.keys() - participants):
        raise InvalidRequest(f"per_participant: no recording has {unknown[0]}")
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
            scanpaths = [
                scanpath_of(
                    trial, stimulus.name, image.size, options, entries.place_for(trial.stimulus, stimulus.name), notes
                )
                for trial in own
            ]
            yield stimulus, View(segmenter.engine, bundle, image, typical_scale(scanpaths)), scanpaths

    drifts = {}
    if options.correct_drift:
        drifts = estimate_drifts(shown, ((view, own) for _, view, own in each_stimulus("drift", encode=True)))
    analysed = []
    for stimulus, view, scanpaths in each_stimulus("analysing", encode=given is None):
        for scanpath in scanpaths:
            if drift := drifts.get(recording_of(scanpath.trial)):
                scanpath.take_off(drift)
        view = replace(view, scale=typical_scale(scanpaths))
        scene = _scene_of(stimulus, view, scanpaths, given, edits[stimulus.name], notes)
        files[0].check_size("trials times AOIs", len(scanpaths) * len(scene.visible))
        _assign(scanpaths, scene)
        analysed.append(Analysed(stimulus, replace(view.image, data=None), scene.visible, scanpaths))

    scanpaths = [scanpath for each in analysed for scanpath in each.scanpaths]
    tables = tables_of(analysed)
    for scanpath in scanpaths:
        scanpath.enter_in(accounts)
    tables["files"] = list(accounts.rows())
    if options.correct_drift:
        tables["drift"] = drift_rows(scanpaths, notes)
    unseen = participants - {scanpath.trial.participant for scanpath in scanpaths if len(scanpath.fixations)}
    notes += [f"participant {who} has no fixations on any of the images" for who in sorted(unseen)]
    notes = list(dict.fromkeys(notes_on_accounts(tables["files"]) + notes + notes_on_files(readings)))
    source = "read from a COCO file" if given else f"labelled by the model {bundle.name}, version {bundle.version}"
    inputs = [file.path for file in files]
    return Results(analysed, tables, notes, options, source, inputs, segmenter.engine)


def _scene_of(
    stimulus: Stimulus,
    view: View,
    scanpaths: Sequence[Scanpath],
    given: AoiFile | None,
    edits: Edits,
    notes: list[str],
) -> Scene:
    if given:
        _check_folder(stimulus, given)
        scene = given.scene_of(stimulus.name if stimulus.is_named else None, view.image.size)
    else:
        scene = _find_aois(view, scanpaths)
    own_notes: list[str] = []
    try:
        if edits.has_edits:
            scene, own_notes = edit_aois(scene, edits, view)
        check_titles(scene.visible)
    except InvalidRequest as error:
        raise InvalidRequest(f"{stimulus.name}: {error}") from None
    own_notes += [f"{problem}, and is left out" for problem in empty_aois(scene)]
    if not scene.objects:
        own_notes.append("it has no AOIs")
    notes += [f"{stimulus.name}: {note}" for note in own_notes]
    return scene


def _check_folder(stimulus: Stimulus, given: AoiFile) -> None:
    """A stimulus has its folder in its name only if it needs that to be told from another."""
    own = parse_name(stimulus.name)
    for image in given.images_called(stimulus.name) if own.folders else []:
        if not own.shared_folders(parse_name(image.file_name)):
            raise InvalidRequest(
                f"aois: it has no image called {stimulus.name}. If {image.file_name} is that, change its file_name"
            )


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
