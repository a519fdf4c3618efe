"""`gazeseg inspect`: what we make of recordings, with no model and no images."""

import argparse
import sys
from pathlib import Path

from gazeseg.commands.flag_names import naming_flags, with_flags
from gazeseg.commands.shell import printable
from gazeseg.commands.study_flags import add_study_flags, expanded, study_fields
from gazeseg.errors import GazesegError
from gazeseg.request import parse
from gazeseg.study.options import StudyOptions

_ITEMS_SHOWN = 10


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="list every trial, message and variable")
    add_study_flags(parser)


@naming_flags
def run(options: argparse.Namespace) -> None:
    # Imported here, so that the other commands start without the table library.
    from gazeseg.recordings.files import File
    from gazeseg.recordings.folders import files_of
    from gazeseg.recordings.glasses.read import find_recordings, has_scene_video, read_glasses
    from gazeseg.recordings.read import read_recording
    from gazeseg.recordings.reading import Reading
    from gazeseg.study.accounts import Accounts
    from gazeseg.study.loading import trials_of
    from gazeseg.study.overview import overview

    study = parse(StudyOptions, study_fields(options))
    paths = expanded(options.recordings)
    filmed = [path for path in find_recordings(filter(Path.is_dir, paths)) if has_scene_video(path)]
    # Gaze on a surface is for a study of pictures.
    files = [each for each in files_of(paths) if "surface" in each.path.name or {*filmed}.isdisjoint(each.path.parents)]
    readings = [Reading(file, study) for file in (*map(File, filmed), *files)]
    refusals: dict[str, str] = {}
    for reading in readings:
        path = str(reading.file.path)
        try:
            if reading.file.path in filmed:
                read_glasses(reading)
            else:
                read_recording(reading)
        except GazesegError as error:
            refusals[path], reading.trials = str(error).removeprefix(f"{path}: "), []
    notes: list[str] = []
    try:
        trials_of([each for each in readings if str(each.file.path) not in refusals], study, Accounts(readings), notes)
    except GazesegError as error:
        refusals[""] = str(error)

    for reading in readings:
        path = str(reading.file.path)
        parts = list(overview(reading, study, 10**9 if options.all else _ITEMS_SHOWN))
        if path in refusals:
            parts.append(("Refused", [refusals[path]]))
        elif reading.passed_over:
            parts.append(("Passed over", [reading.passed_over]))
        _print(path, parts)
    together = [("Notes", list(dict.fromkeys(notes))), ("Refused", [refusals[""]] if "" in refusals else [])]
    if any(lines for _, lines in together):
        _print("Together", together)
    if refusals:
        sys.exit(1)


def _print(heading: str, parts: list[tuple[str, list[str]]]) -> None:
    print(printable(heading))
    for title, lines in parts:
        text = "".join(f"\n    {line}" for line in lines) if len(lines) > 1 else "".join(f" {line}" for line in lines)
        if lines:
            print(printable(with_flags(f"  {title}:{text}")))
    print()
