"""The library's `analyze`."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from gazeseg.describing import Labelling
from gazeseg.errors import InvalidRequest
from gazeseg.examples import Examples
from gazeseg.recordings.files import File
from gazeseg.recordings.folders import files_of
from gazeseg.request import parse
from gazeseg.segmenter import Segmenter
from gazeseg.study.aois.given import GivenAois
from gazeseg.study.options import StudyOptions
from gazeseg.study.results import Results
from gazeseg.study.steps import Inputs, Study
from gazeseg.study.stimuli import find_stimuli

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


def analyze(
    recordings: Paths,
    stimuli: PathLike | None = None,
    *,
    reference: PathLike | None = None,
    aois: Paths | None = None,
    variables: Paths | None = None,
    examples: Examples | None = None,
    segmenter: Segmenter | None = None,
    progress: bool = False,
    checkpoints: PathLike | None = None,
    **options: Any,
) -> Results:
    """`recordings` are files or folders, and `stimuli` is an image, a video or a folder.

    Without `stimuli` the recordings are head-worn, and `reference` may be a picture of a flat thing to map gaze onto.
    `aois` are COCO or .ias files to use in place of finding any, and `variables` are tables of variables to join.
    `examples` is a folder with a subfolder of pictures for each name.
    `checkpoints` is a folder in which work on video is kept, so that an interrupted run goes on from there.
    `options` are those of a study file, such as `screen`.
    """
    parsed, tables = parse(StudyOptions, options), _paths(variables)
    apart = {path.resolve() for path in tables}
    if stimuli is None:
        # Imported here, since it needs the `video` extra.
        from gazeseg.study.glasses.inputs import glasses_study

        kind, inputs = glasses_study(_paths(recordings), Path(reference) if reference else None, _paths(aois), apart)
    elif reference is None:
        files = [file for file in files_of(_paths(recordings)) if file.path.resolve() not in apart]
        kind, inputs = Study, Inputs(files, find_stimuli(stimuli), GivenAois.at(_paths(aois)))
    else:
        raise InvalidRequest("reference: it is for head-worn recordings, so pass no `stimuli`")
    inputs.variables = [File(path) for path in tables]
    inputs.checkpoints = Path(checkpoints) if checkpoints else None
    with nullcontext(segmenter) if segmenter else Segmenter(model=parsed.model) as segmenter:
        if parsed.model and segmenter.settings.model == parsed.model:
            parsed.model = None  # it may be a folder, and is the default now
        if examples is not None:
            parsed.examples = parse(Labelling, {"examples": segmenter.keep_examples(examples)}).examples
        return kind(inputs, parsed, segmenter, progress).results()


def _paths(given: Paths | None) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(path) for path in given or ()]
