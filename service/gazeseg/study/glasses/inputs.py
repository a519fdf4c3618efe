"""Which kind of head-worn study the paths make."""

from collections.abc import Collection, Sequence
from pathlib import Path

from gazeseg.errors import InvalidRequest
from gazeseg.folder import AOIS
from gazeseg.names import listed
from gazeseg.recordings.files import File
from gazeseg.recordings.glasses.read import find_recordings, left_over
from gazeseg.recordings.glasses.recording import SCENE
from gazeseg.study.aois.given import GivenAois
from gazeseg.study.glasses.coding import Coding
from gazeseg.study.glasses.on_reference import ReferenceStudy
from gazeseg.study.glasses.on_things import ThingsStudy
from gazeseg.study.steps import Inputs, Study
from gazeseg.study.stimuli import Stimulus


def glasses_study(
    paths: Sequence[Path], reference: Path | None, aois: Sequence[Path], apart: Collection[Path]
) -> tuple[type[Study], Inputs]:
    """`apart` are the files among the paths that have another use."""
    found = find_recordings(paths)
    if not found:
        raise InvalidRequest(
            f"there is no head-worn recording with a scene video in {listed(map(str, paths), 3) or 'the recordings'}. "
            "For gaze on pictures or videos, pass `stimuli`"
        )
    others = (path for path in left_over(paths, found) if path.resolve() not in apart)
    files = [File(path) for path in sorted({*found, *others})]
    if reference:
        if not reference.is_file():
            raise InvalidRequest(f"reference: there is no picture {reference}")
        return ReferenceStudy, Inputs(files, Stimulus(reference.name, reference), GivenAois.at(aois))
    if len(aois) > 1:
        raise InvalidRequest("aois: a head-worn study goes on from one earlier AOI file")
    coding = Coding.read((aois[0] / AOIS if aois[0].is_dir() else aois[0]).read_bytes()) if aois else None
    return ThingsStudy, Inputs(files, Stimulus(SCENE, Path(SCENE)), coding=coding)
