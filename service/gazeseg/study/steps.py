"""One study, from its files to its results."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from tqdm import tqdm

from gazeseg.core.faces import face_blur
from gazeseg.core.naming import Namer
from gazeseg.core.view import View
from gazeseg.errors import InvalidImage, InvalidRecording, InvalidRequest, TooLarge
from gazeseg.gaze.frames import Size
from gazeseg.images import ANIMATED, is_animated
from gazeseg.models.bundle import Bundle
from gazeseg.progress import Progress, progress_bars
from gazeseg.recordings.files import File
from gazeseg.recordings.read import read_recording
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.timeline import Trial
from gazeseg.segmenter import Segmenter
from gazeseg.study.accounts import Accounts, notes_on_accounts
from gazeseg.study.aois.given import GivenAois
from gazeseg.study.aois.outlining import Analysed, Describers, outline, unify_categories
from gazeseg.study.drift import Drifts, drift_table, estimate_drifts, take_off
from gazeseg.study.entries import Entries
from gazeseg.study.exclusions import Excluded, exclude
from gazeseg.study.glasses.coding import Coding
from gazeseg.study.loading import notes_on_files, trials_of
from gazeseg.study.options import Edits, StudyOptions
from gazeseg.study.placing import check_units
from gazeseg.study.results import Results
from gazeseg.study.scanpaths import Scanpath, scanpath_of, typical_scale
from gazeseg.study.scrolling import check_all_scroll
from gazeseg.study.stimuli import Stimulus, match_stimuli
from gazeseg.study.tables.building import measure
from gazeseg.study.variable_tables import join_table
from gazeseg.study.variables import Variables

if TYPE_CHECKING:
    from gazeseg.video.media import Video


@dataclass
class Inputs:
    recordings: Sequence[File]
    stimuli: list[Stimulus] | Stimulus
    aois: GivenAois = field(default_factory=GivenAois)
    variables: Sequence[File] = ()
    checkpoints: Path | None = None
    most_frames: int | None = None  # of a video, where it is less than usual
    coding: Coding | None = None  # an earlier head-worn study's AOIs


class Study:
    """Of pictures and videos. `progress` says whether to show bars, or is told how far work on a video has come."""

    def __init__(self, inputs: Inputs, options: StudyOptions, segmenter: Segmenter, progress: bool | Progress) -> None:
        self._inputs, self._segmenter, self._progress = inputs, segmenter, progress
        margin_deg = inputs.aois.margin_deg if options.margin_deg is None else options.margin_deg
        self._options = options.model_copy(update={"margin_deg": margin_deg})
        self._notes: list[str] = []
        self._entries = Entries(options)
        files = self._with_progress(inputs.recordings, "reading", unit="file")
        self._readings = [self._read(Reading(file, options)) for file in files]
        self._accounts = Accounts(self._readings)
        self._participants: set[str] = set()

    def results(self) -> Results:
        options, notes, accounts = self._options, self._notes, self._accounts
        trials, excluded, variables = self._trials()
        bundle = self._segmenter.catalogue.find(options.model)
        analysed = self._analyse(trials, bundle)
        if options.blur_faces:
            for each in analysed:
                each.blur = face_blur(self._segmenter.engine, self._segmenter.catalogue.face_finder)
        scanpaths = [scanpath for each in analysed for scanpath in each.scanpaths]
        drift = {"drift": drift_table(scanpaths, notes)} if options.correct_drift else {}

        check_rows = partial(self._inputs.recordings[0].check_size, "trials times AOIs")
        measured = measure(analysed, excluded, options, variables, check_rows, notes)
        self._inputs.recordings[0].check_size(
            "cells of results", sum(each.height * each.width for each in measured.tables.values())
        )
        for scanpath in scanpaths:
            scanpath.enter_in(accounts)
        rows = list(accounts.rows())
        measured.tables |= {"files": pl.DataFrame(rows, infer_schema_length=None), **drift}
        seen = {scanpath.trial.participant for scanpath in scanpaths if len(scanpath.fixations)}
        unseen = self._participants - seen - {each.trial.participant for each in excluded}
        notes += [f"participant {who} has no fixations on any of the images" for who in sorted(unseen)]
        notes = list(dict.fromkeys(notes_on_accounts(rows) + notes + notes_on_files(self._readings)))
        paths = [file.path for file in (*self._inputs.recordings, *self._inputs.variables)]
        engine = self._segmenter.engine
        return Results(analysed, measured, notes, options, bundle.title, paths, engine, self._progress)

    def _read(self, reading: Reading) -> Reading:
        return read_recording(reading)

    def _trials(self) -> tuple[list[Trial], list[Excluded], Variables]:
        """Those to analyse and those left out, with their variables."""
        options, stimuli = self._options, self._inputs.stimuli
        trials = trials_of(self._readings, options, self._accounts, self._notes)
        if not trials:
            problems = notes_on_files(self._readings)[:3]
            raise InvalidRecording("; ".join(["none of the recordings holds gaze on a stimulus", *problems]))
        self._participants = {name for reading in self._readings for name in reading.participants if name}
        if unknown := sorted(options.per_participant.keys() - self._participants):
            raise InvalidRequest(f"per_participant: no recording has {unknown[0]}")

        def image_of(trial: Trial) -> str:
            only = stimuli.name if isinstance(stimuli, Stimulus) else ""
            return self._entries.file_for(trial.stimulus) or trial.stimulus or only

        variables = Variables(trials, self._notes)
        for file in self._inputs.variables:
            join_table(file, variables, options, image_of, self._notes)
        for name in options.by:
            variables.column_for(name, "by")
        trials, excluded = exclude(trials, variables, options, self._notes)
        for each in excluded:
            self._accounts.leave_out(each.trial, "excluded")
        return trials, excluded, variables

    def _analyse(self, trials: list[Trial], bundle: Bundle) -> list[Analysed]:
        options, given = self._options, self._inputs.aois
        matched = match_stimuli(trials, self._inputs.stimuli, options, self._entries, self._accounts, self._notes)
        shown = [trial for own in matched.values() for trial in own]
        check_units(shown, options)
        for stimulus, own in matched.items():
            check_all_scroll(own, stimulus.name)
        called = {
            stimulus.name: {trial.stimulus for trial in own if trial.stimulus} for stimulus, own in matched.items()
        }
        edits = self._entries.edits(called, self._notes)
        if any(own.move for own in edits.values()):
            raise InvalidRequest("move: it is for head-worn recordings. On a picture, change the AOIs themselves")
        given.match(matched, self._notes)

        pictures = {stimulus: own for stimulus, own in matched.items() if not stimulus.is_video}
        if options.correct_drift and not pictures:
            raise InvalidRequest("correct_drift: drift is estimated on pictures, and this study has only video")

        def each_stimulus(task: str, needs_features: bool) -> Iterator[tuple[Stimulus, View, list[Scanpath]]]:
            for stimulus, own in self._with_progress(pictures.items(), task, unit="stimulus"):
                yield stimulus, *self._viewed(stimulus, own, bundle, needs_features or not given.covers(stimulus))

        describers = self._describers()
        drifts: Drifts = {}
        if options.correct_drift:
            on_pictures = [trial for own in pictures.values() for trial in own]
            drifts = estimate_drifts(on_pictures, ((view, own) for _, view, own in each_stimulus("drift", True)))
        analysed, margin_deg = [], options.margin_deg or 0
        for stimulus, view, scanpaths in each_stimulus("analysing", False):
            take_off(drifts, scanpaths)
            view = replace(view, scale=typical_scale(scanpaths))
            analysed.append(
                outline(stimulus, view, scanpaths, given, edits[stimulus.name], margin_deg, describers, self._notes)
            )
        if videos := {stimulus: own for stimulus, own in matched.items() if stimulus.is_video}:
            analysed += self._analysed_videos(videos, bundle, edits, drifts, describers)
        analysed.sort(key=lambda each: each.stimulus.name)
        unify_categories(analysed)
        return analysed

    def _analysed_videos(
        self,
        videos: dict[Stimulus, list[Trial]],
        bundle: Bundle,
        edits: dict[str, Edits],
        drifts: Drifts,
        describers: Describers,
    ) -> Iterator[Analysed]:
        # Imported here, since they need the `video` extra.
        from gazeseg.study.video.outlining import outline_video
        from gazeseg.video.media import read_video
        from gazeseg.video.passes import Passes
        from gazeseg.video.tracker import Tracker
        from gazeseg.video.views import FrameViews

        options, inputs, engine, notes = self._options, self._inputs, self._segmenter.engine, self._notes
        # All are read first, so that a fault in the last does not come to light after hours.
        ready = []
        for stimulus, trials in videos.items():
            source = stimulus.source if isinstance(stimulus.source, Path) else stimulus.video or b""
            with progress_bars(stimulus.name, self._progress) as progress:
                video = read_video(source, stimulus.name, progress, inputs.most_frames)
            if video.times_ms[0] > 1 and any(trial.showing.video_frames is None for trial in trials):
                notes.append(f"{stimulus.name} has its first frame at {video.times_ms[0]:.0f} ms, and no AOIs before")
            ready.append((stimulus, video, self._scanpaths(stimulus, trials, video.size, video)))
        tracker, margin_deg = Tracker(engine, self._segmenter.catalogue.tracker), options.margin_deg or 0
        for stimulus, video, scanpaths in ready:
            take_off(drifts, scanpaths)
            views, own = FrameViews(engine, bundle, typical_scale(scanpaths), options.detail), edits[stimulus.name]
            with progress_bars(stimulus.name, self._progress) as progress:
                passes = Passes(video, tracker, progress, inputs.checkpoints)
                yield outline_video(stimulus, passes, views, scanpaths, inputs.aois, own, margin_deg, describers, notes)

    def _describers(self) -> Describers:
        options, engine, catalogue = self._options, self._segmenter.engine, self._segmenter.catalogue
        namer, adds_bodies = Namer.for_options(options, engine, catalogue), "body" in options.parts
        if adds_bodies and namer is None:
            namer = Namer(engine, catalogue.namer, ["person"], {})
        return Describers(
            namer, catalogue.face_finder if options.parts else None, adds_bodies, not options.wants_labels
        )

    def _viewed(
        self, stimulus: Stimulus, trials: list[Trial], bundle: Bundle, encode: bool
    ) -> tuple[View, list[Scanpath]]:
        image, engine = stimulus.source, self._segmenter.engine
        if isinstance(image, Path):
            try:
                data = self._segmenter.file_of(image)
                image = engine.add_image(data, bundle) if encode else engine.keep_image(data)
            except (InvalidImage, TooLarge) as error:
                raise type(error)(f"{stimulus.source}: {error}") from None
        if is_animated(image.data or engine.store.image_data(image.id) or b""):
            self._notes.append(f"{stimulus.name}: {ANIMATED}")
        scanpaths = self._scanpaths(stimulus, trials, image.size)
        return View(engine, bundle, image, typical_scale(scanpaths), self._options.detail), scanpaths

    def _scanpaths(
        self, stimulus: Stimulus, trials: list[Trial], size: Size, video: Video | None = None
    ) -> list[Scanpath]:
        places = {name: self._entries.place_for(name, stimulus.name) for name in {trial.stimulus for trial in trials}}
        return [
            scanpath_of(trial, stimulus.name, size, self._options, places[trial.stimulus], self._notes, video)
            for trial in trials
        ]

    def _with_progress(self, items: Iterable[Any], task: str, unit: str) -> Iterable[Any]:
        return tqdm(items, task, unit=unit, disable=self._progress is not True, delay=1)
