"""A head-worn study of one flat thing. Once gaze is mapped onto its picture, it is a study of that picture."""

import hashlib
import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gazeseg.errors import InvalidImage, InvalidRequest, TooLarge
from gazeseg.gaze.viewing import Viewing
from gazeseg.glasses.reference import Mapped, Reference
from gazeseg.images import read_picture
from gazeseg.models.bundle import Bundle
from gazeseg.recordings.rows import with_columns
from gazeseg.recordings.timeline import Trial
from gazeseg.study.aois.outlining import Analysed
from gazeseg.study.glasses.scans import GlassesStudy, Scanned, Shown
from gazeseg.study.stimuli import Stimulus

_ENOUGH_SIDE = 1024


class ReferenceStudy(GlassesStudy):
    def _analyse(self, trials: list[Trial], bundle: Bundle) -> list[Analysed]:
        stimulus = self._inputs.stimuli
        assert isinstance(stimulus, Stimulus) and isinstance(stimulus.source, Path)
        try:
            data = self._segmenter.file_of(stimulus.source)
            picture = read_picture(data, self._segmenter.settings.max_pixels, _ENOUGH_SIDE)
        except (InvalidImage, TooLarge) as error:
            raise type(error)(f"reference: {str(error).removeprefix('image: ')}") from None
        reference, shown = Reference(picture.rgb, (picture.width, picture.height)), self._shown(trials)
        with self._shelf(shown, hashlib.sha256(data).hexdigest()) as shelf:
            scans = [self._scan(each, shelf, reference.map) for each in shown]
        if not (every := [place for scanned in scans for place in _places(scanned) if place]):
            raise InvalidRequest(f"reference: {stimulus.name} was not found in the video of any fixation")
        assumed = {}
        for each, scanned in zip(shown, scans, strict=True):
            self._put_on_reference(each, scanned, stimulus.name, every)
            assumed[each.trial.file] = each.scale.assumed
        # Those were about the scene camera.
        unset = {"viewing": Viewing(), "per_participant": {}, "units": None, "origin": None, "detect": False}
        options, self._options = self._options, self._options.model_copy(update=unset)
        analysed = super()._analyse(trials, bundle)
        self._options = options
        for scanpath in analysed[0].scanpaths:
            scanpath.scale = replace(scanpath.scale, assumed=assumed[scanpath.trial.file])
        return analysed

    def _put_on_reference(self, shown: Shown, scanned: Scanned, name: str, every: Sequence[Mapped]) -> None:
        trial, places = shown.trial, _places(scanned)
        x, y = np.array([place[:2] if place else (np.nan, np.nan) for place in places]).reshape(-1, 2).T
        trial.fixations, trial.samples = with_columns(scanned.fixations, x=x, y=y), None
        trial.stimulus, trial.space, trial.interval_ms, trial.is_mapped = name, "image", scanned.interval_ms, True
        degree = statistics.median(place.pixels_per_degree for place in list(filter(None, places)) or every)
        trial.showing.viewing = {"pixels_per_degree": degree, "accuracy_deg": shown.scale.accuracy_deg}
        trial.showing.frame = {"units": "pixels"}
        self._note_frameless(shown, scanned.glimpses.count(None))
        if unmapped := places.count(None) - scanned.glimpses.count(None):
            self._notes.append(
                f"{trial.file}: {name} was not found in the video of {unmapped:,} of trial {trial.name}'s "
                f"{len(places):,} fixations. Those have no position and no AOI"
            )


def _places(scanned: Scanned) -> list[Mapped | None]:
    return [Mapped(*each.placed) if each and each.placed else None for each in scanned.glimpses]
