"""A head-worn study whose AOIs are the things that people looked at, wherever they were."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from gazeseg.core.scene import Scene
from gazeseg.errors import InvalidRequest
from gazeseg.images import ImageInfo
from gazeseg.models.bundle import Bundle
from gazeseg.names import listed
from gazeseg.progress import progress_bars
from gazeseg.recordings.glasses.recording import SCENE
from gazeseg.recordings.timeline import Trial
from gazeseg.study.aois.given import Origin
from gazeseg.study.aois.outlining import Analysed, unify_categories
from gazeseg.study.glasses.coding import CodedTrial, Coding, Look
from gazeseg.study.glasses.editing import check_kinds, edit
from gazeseg.study.glasses.finding import Finder, Placed, Sighted
from gazeseg.study.glasses.numbering import take_in
from gazeseg.study.glasses.scans import GlassesStudy, Scanned, Shown
from gazeseg.study.glasses.world import Filmed, World
from gazeseg.study.stimuli import Stimulus
from gazeseg.video.views import FrameViews


class ThingsStudy(GlassesStudy):
    def _analyse(self, trials: list[Trial], bundle: Bundle) -> list[Analysed]:
        coding = self._inputs.coding or Coding(gazeseg_format=4, model=bundle.title)
        if self._options.margin_deg is None:
            self._options.margin_deg = coding.margin_deg
        options, coding.margin_deg = self._options, self._options.margin_deg or None
        if options.correct_drift:
            raise InvalidRequest("correct_drift: drift is estimated on a picture, so it needs `reference`")
        edits = self._entries.edits({SCENE: [SCENE]}, self._notes)[SCENE]
        check_kinds(edits)
        shown, describers = self._shown(trials), self._describers()
        views = FrameViews(self._segmenter.engine, bundle, shown[0].scale, options.detail)
        coded = self._coded(coding, shown, views, describers.face_finder)
        for each, own in zip(shown, coded, strict=True):
            own.recording = each.footage.name
            self._note_frameless(each, sum(look.frame is None for look in own.fixations))

        if edits.has_edits and not self._inputs.coding:
            self._notes.append(
                "the edits took this run's numbers. If yours are from earlier results, pass those as `aois`"
            )
        categorised = edit(coding, edits, self._notes)
        filmed = {id(each.trial): Filmed(*each[:3], own) for each, own in zip(shown, coded, strict=True)}
        world = World(coding, [filmed[id(trial)] for trial in trials], bool(options.parts), describers.adds_bodies)
        if describers.namer:
            world.label(describers.namer, views, categorised, describers.keeps_labels)
        analysed = [_as_analysed(world)]
        if not analysed[0].aois:
            self._notes.append("no fixation is on an object, so there are no AOIs")
        unify_categories(analysed)
        return analysed

    def _coded(
        self, coding: Coding, shown: Sequence[Shown], views: FrameViews, face_finder: Bundle | None
    ) -> list[CodedTrial]:
        """For each trial. If the coding has them all, as when the user only edits, no video is scanned."""
        margin_deg = self._options.margin_deg or 0
        settings = [views.bundle.version, views.detail, margin_deg]
        digests = [hashlib.sha256(str([each.key, *settings]).encode()).hexdigest()[:16] for each in shown]
        known = {trial.settings: trial for trial in coding.trials if trial.has_faces or not face_finder}
        if all(digest in known for digest in digests):
            return [known[digest] for digest in digests]

        self._check_earlier_ones(coding, shown)
        coded, sighted = [], []
        people = [each.trial.participant for each in shown]
        with self._shelf(shown, *settings, face_finder and face_finder.version, people) as shelf:
            finder = Finder(shelf, views, face_finder, margin_deg)
            for each, digest in zip(shown, digests, strict=True):
                scanned = self._scan(each, shelf, finder.place)
                coded.append(trial := _coded_trial(each, scanned, digest, face_finder is not None))
                sighted += [
                    Sighted(look, each.footage, each.trial.participant, each.scale, Placed(*glimpse.placed))
                    for look, glimpse in zip(trial.fixations, scanned.glimpses, strict=True)
                    if glimpse and glimpse.placed
                ]
            with progress_bars("key frames", self._progress) as progress:
                finder.find(sighted, progress)
        take_in(coding, coded, sighted)
        coding.face_finder = face_finder.title if face_finder else None
        return coded

    def _check_earlier_ones(self, coding: Coding, shown: Sequence[Shown]) -> None:
        """An AOI is known again only in the video of a fixation that has it."""
        present = {each.footage.key for each in shown}
        absent = sorted({trial.recording for trial in coding.trials if trial.key not in present})
        if not absent or present <= {trial.key for trial in coding.trials}:
            return
        problem = f"the earlier AOIs are from {listed(absent, 10)}, whose gaze is not in this run"
        if present.isdisjoint(trial.key for trial in coding.trials):
            raise InvalidRequest(f"aois: {problem}. Pass those recordings too, or start afresh in another folder")
        self._notes.append(f"some of {problem}, so things that were seen only there get new AOIs")


def _coded_trial(shown: Shown, scanned: Scanned, settings: str, has_faces: bool) -> CodedTrial:
    looks = []
    for fixation, glimpse in zip(scanned.fixations, scanned.glimpses, strict=True):
        looks.append(look := Look(start_ms=fixation["start_ms"], duration_ms=fixation["duration_ms"]))
        if glimpse:
            look.frame, look.x, look.y = glimpse.frame, round(glimpse.x, 2), round(glimpse.y, 2)
    return CodedTrial(
        recording=shown.footage.name,
        key=shown.footage.key,
        onset_ms=shown.trial.showing.onset_ms,
        end_ms=shown.trial.showing.end_ms,
        interval_ms=scanned.interval_ms,
        settings=settings,
        has_faces=has_faces,
        fixations=looks,
    )


def _as_analysed(world: World) -> Analysed:
    coding, measured, image = world.coding, list(world.aois()), ImageInfo("", *world.footages[0].size)
    aois = [replace(aoi, mask=aoi.shape) for aoi, _ in measured]
    return Analysed(
        Stimulus(SCENE, image),
        image,
        aois,
        aois,
        [world.scanpath(each) for each in world.trials],
        Origin(coding.model, coding.edited, coding.last_number, coding.face_finder if world.has_faces else None),
        Scene(),
        set(),
        world=world,
        areas={aoi.id: round(share * image.width * image.height) for aoi, share in measured},
    )
