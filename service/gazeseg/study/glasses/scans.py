"""What both kinds of head-worn study do first: read the recordings, and go through each trial's video."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from gazeseg.errors import InvalidRecording, InvalidRequest, InvalidVideo
from gazeseg.gaze.lens import ASSUMED_WIDTH_DEG, GLASSES_ACCURACY_DEG
from gazeseg.gaze.viewing import Scale, Viewing
from gazeseg.glasses.footage import Footage
from gazeseg.glasses.scanning import Glimpse, Placer, Scan
from gazeseg.glasses.shelf import Shelf
from gazeseg.names import counted
from gazeseg.progress import Progress, progress_bars
from gazeseg.recordings.glasses.read import read_glasses
from gazeseg.recordings.glasses.recording import Recording
from gazeseg.recordings.participants import names_for
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import Rows
from gazeseg.recordings.timeline import Trial
from gazeseg.segmenter import Segmenter
from gazeseg.study.options import StudyOptions
from gazeseg.study.steps import Inputs, Study

_FOR_SCREENS = ("screen", "image_rect", "fixed_regions", "fixed_view", "label_frames")


class Shown(NamedTuple):
    """A trial, ready to be scanned."""

    trial: Trial
    footage: Footage
    scale: Scale
    is_to_detect: bool

    @property
    def key(self) -> str:
        showing = self.trial.showing
        return f"{self.footage.key} {showing.onset_ms} {showing.end_ms} {self.is_to_detect} {self.scale}"


class Scanned(NamedTuple):
    fixations: Rows
    glimpses: list[Glimpse | None]
    interval_ms: float  # between samples, if our detector found the fixations


class GlassesStudy(Study):
    def __init__(self, inputs: Inputs, options: StudyOptions, segmenter: Segmenter, progress: bool | Progress) -> None:
        viewings = [options.viewing, *options.per_participant.values()]
        unfit = [name for name in _FOR_SCREENS if getattr(options, name)]
        unfit += [name for each in viewings for name, value in each if value and name.endswith(("_in", "_cm"))]
        if unfit:
            raise InvalidRequest(f"`{unfit[0]}` is for gaze on a screen, which needs `stimuli`")
        self._recordings: dict[str, Recording] = {}
        super().__init__(inputs, options, segmenter, progress)

    def _read(self, reading: Reading) -> Reading:
        if recording := read_glasses(reading):
            self._recordings[str(reading.file.path)] = recording
        return reading

    def _shown(self, trials: Sequence[Trial]) -> list[Shown]:
        """In an order that does not depend on their names. All videos are opened now, so a fault shows at once."""
        options, names = self._options, names_for({Path(file).absolute() for file in self._recordings})
        footages: dict[str, Footage] = {}
        shown = []
        for trial in trials:
            own = options.viewing.updated(options.per_participant.get(trial.participant, Viewing()))
            recording = self._recordings[trial.file]
            if trial.file not in footages:
                footages[trial.file] = self._footage(trial.file, names[Path(trial.file).absolute()], own)
            footage, assumed = footages[trial.file], dict[str, float]()
            if not (own.pixels_per_degree or recording.lens.width_deg):
                assumed["camera_width_deg"] = ASSUMED_WIDTH_DEG
                self._notes.append(
                    f"{trial.file}: its camera is taken to see {ASSUMED_WIDTH_DEG}° across, so a degree is "
                    f"{footage.camera.pixels_per_degree:.0f} pixels. If that is wrong, pass `viewing.pixels_per_degree`"
                )
            if footage.marker:
                self._notes.append(
                    f"{trial.file}: its video has the gaze drawn into it, which is taken out as far as it can be. For "
                    "better outlines, export it with no visualisations, or pass the recording's own folder"
                )
            accuracy_deg = own.accuracy_deg
            if accuracy_deg is None:
                accuracy_deg = assumed["accuracy_deg"] = GLASSES_ACCURACY_DEG
            is_to_detect = footage.samples is not None and (options.detect or trial.fixations is None)
            if is_to_detect:
                self._accounts.leave_out(trial, "replaced")
            scale = Scale(footage.camera.pixels_per_degree, accuracy_deg, assumed)
            shown.append(Shown(trial, footage, scale, is_to_detect))
        self._tell_copies_apart(footages)
        self._recordings.clear()
        return sorted(shown, key=lambda each: (each.footage.key, each.trial.showing.onset_ms))

    def _footage(self, file: str, name: str, viewing: Viewing) -> Footage:
        try:
            with progress_bars(name, self._progress) as progress:
                return Footage.of(self._recordings[file], name, viewing.pixels_per_degree, progress)
        except (InvalidRecording, InvalidVideo) as error:
            raise type(error)(f"{file}: {error}") from None

    def _tell_copies_apart(self, footages: dict[str, Footage]) -> None:
        first: dict[str, str] = {}
        for file, footage in sorted(footages.items()):
            if first.setdefault(footage.key, file) != file:
                self._notes.append(
                    f"{first[footage.key]} and {file} hold the same gaze, but both count: is one a copy?"
                )
                footage.key = f"{footage.key} {footage.name}"

    @contextmanager
    def _shelf(self, shown: Sequence[Shown], *settings: object) -> Iterator[Shelf]:
        """`settings` are all else that the work depends on."""
        work = str([version("gazeseg"), *(each.key for each in shown), *settings])
        name, folder = f"{hashlib.sha256(work.encode()).hexdigest()[:24]}.sqlite", self._inputs.checkpoints
        with closing(Shelf(folder / name if folder else None)) as shelf:
            yield shelf
            shelf.save()

    def _scan(self, shown: Shown, shelf: Shelf, placer: Placer) -> Scanned:
        trial, footage, showing = shown.trial, shown.footage, shown.trial.showing
        with progress_bars(footage.name, self._progress) as progress:
            scan = Scan(footage, shelf, placer, progress)
            if shown.is_to_detect:
                return Scanned(*scan.detecting(showing.onset_ms, showing.end_ms, shown.scale.accuracy_deg))
            assert trial.fixations is not None
            return Scanned(trial.fixations, scan.of_known(footage.in_pixels(trial.fixations), showing.onset_ms), 0)

    def _note_frameless(self, shown: Shown, count: int) -> None:
        if count:
            self._notes.append(
                f"{shown.trial.file}: trial {shown.trial.name} has {counted(count, 'fixation')} with no picture, as in "
                "a gap, a blank or damaged frame, or with no gaze then. Those have no position and no AOI"
            )
