"""The AOIs that the user brought: COCO files and interest area files, for some or all of the stimuli."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from gazeseg.core.aoi_file import AoiFile, CocoImage
from gazeseg.core.scene import Scene
from gazeseg.core.track_file import tracked_scene_of
from gazeseg.core.tracked import TrackedScene
from gazeseg.errors import InvalidRequest
from gazeseg.names import base_name, key_of, listed, parse_name
from gazeseg.recordings.files import File
from gazeseg.recordings.timeline import Trial
from gazeseg.study.aois import interest_areas
from gazeseg.study.scanpaths import Scanpath
from gazeseg.study.stimuli import Stimulus

Source = AoiFile | File


class Origin(NamedTuple):
    """Where a stimulus's AOIs come from."""

    model: str | None = None  # that labelled them, now or earlier
    is_edited: bool = False
    last_number: int = 0
    face_finder: str | None = None  # the model that has looked for its faces
    tracker: str | None = None  # the model that followed them

    @classmethod
    def of(cls, image: CocoImage) -> Origin:
        return cls(image.model, image.edited, image.last_number, image.face_finder, image.tracker)


class GivenAois:
    def __init__(self, files: Iterable[File] = ()) -> None:
        self._coco: list[AoiFile] = []
        self._interest_areas: dict[str, File] = {}  # by name, without the extension
        for file in files:
            if file.path.suffix.lower() != ".ias":
                self._coco.append(AoiFile.read(file.path.read_bytes() if file.data is None else file.data))
            elif self._interest_areas.setdefault(_stem(file.path.name), file) is not file:
                raise InvalidRequest(f"aois: two files are called {file.path.name}")
        self._sources: dict[Stimulus, Source] = {}

    @classmethod
    def at(cls, paths: Iterable[Path]) -> GivenAois:
        """A folder stands for the interest area files in it, or else for its aois.json."""
        files = []
        for path in paths:
            inside = sorted(each for each in path.rglob("*") if each.suffix.lower() == ".ias")
            files += inside or [path / "aois.json" if path.is_dir() else path]
        return cls(map(File, files))

    @property
    def margin_deg(self) -> float | None:
        """The one with which our own file was written."""
        return next((file.margin_deg for file in self._coco if file.margin_deg is not None), None)

    def match(self, trials: dict[Stimulus, list[Trial]], notes: list[str]) -> None:
        if not self._coco and not self._interest_areas:
            return
        for stimulus, own in trials.items():
            sources: list[Source] = [*self._coco_for(stimulus), *self._interest_areas_for(stimulus, own, len(trials))]
            if len(sources) > 1:
                raise InvalidRequest(f"aois: several files have AOIs for {stimulus.name}, which can have only one set")
            if sources:
                self._sources[stimulus] = sources[0]
        if uncovered := [stimulus.name for stimulus in trials if stimulus not in self._sources]:
            if not self._sources:
                names = [image.file_name for file in self._coco for image in file.images]
                names += [file.path.name for file in self._interest_areas.values()]
                raise InvalidRequest(
                    f"aois: it has no image called {listed(uncovered, 5)}, only {listed(names, 5) or 'none'}. "
                    "If that is the same picture, change its file_name, or an .ias file's name"
                )
            notes.append(f"`aois` has none for {listed(uncovered, 20)}, so the model finds those")

    def covers(self, stimulus: Stimulus) -> bool:
        return stimulus in self._sources

    def aois_of(self, stimulus: Stimulus, scanpaths: Sequence[Scanpath]) -> tuple[Scene, Origin]:
        source = self._sources[stimulus]
        if isinstance(source, File):
            return interest_areas.scene_of(interest_areas.read_interest_areas(source), scanpaths), Origin()
        name, size = stimulus.name if stimulus.is_named else None, scanpaths[0].image
        return source.scene_of(name, size), Origin.of(source.image_for(name, size))

    def tracks_of(self, stimulus: Stimulus, scanpaths: Sequence[Scanpath], frames: int) -> tuple[TrackedScene, Origin]:
        source, name, size = self._sources[stimulus], stimulus.name if stimulus.is_named else None, scanpaths[0].image
        if isinstance(source, AoiFile):
            return tracked_scene_of(source, name, size, frames), Origin.of(source.image_for(name, size))
        tracked = TrackedScene(size, frames)
        for aoi in self.aois_of(stimulus, scanpaths)[0].objects.values():
            tracked.put_still(aoi)
        return tracked, Origin()

    def _coco_for(self, stimulus: Stimulus) -> list[AoiFile]:
        """A stimulus has its folder in its name only if it needs that to be told from another."""
        own, found = parse_name(stimulus.name), []
        for file in self._coco:
            names = [parse_name(image.file_name) for image in file.images_called(stimulus.name)]
            if not stimulus.is_named or any(own.shared_folders(name) or not own.folders for name in names):
                found.append(file)
            elif any(not name.folders for name in names):
                raise InvalidRequest(
                    f"aois: it has {base_name(stimulus.name)}, and several images have that name. "
                    f"If it is {stimulus.name}, change its file_name to that"
                )
        return found

    def _interest_areas_for(self, stimulus: Stimulus, trials: Sequence[Trial], stimuli: int) -> list[File]:
        """The file with the stimulus's name, or the one that its trials name, or the only one for the only stimulus."""
        files = self._interest_areas
        if key_of(stimulus.name) in files:
            return [files[key_of(stimulus.name)]]
        named = {_stem(trial.showing.aoi_file) for trial in trials if trial.showing.aoi_file} & files.keys()
        # Experiment Builder writes the same areas to a file for each trial.
        if different := {files[name].path.read_bytes() if files[name].data is None else name: name for name in named}:
            return [files[name] for name in different.values()]
        return list(files.values()) if stimuli == len(files) == 1 else []


def _stem(name: str) -> str:
    return key_of(base_name(name).rpartition(".")[0] or name)
