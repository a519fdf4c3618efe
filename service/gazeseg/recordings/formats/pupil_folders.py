"""Pupil Labs' players give every export the same file names, so the folder is the recording."""

import re
from pathlib import Path

from gazeseg.recordings.files import File

_USUAL_NAME = re.compile(r"(fixations|gaze(_positions)?)(_on_surface_.+)?\.", re.IGNORECASE)


def export_of(file: File) -> Path | None:
    """Exports lie in <recording>/exports/000/, or in a folder named for their time, with surfaces one further in."""
    if file.data is not None or not _USUAL_NAME.match(file.path.name):
        return None
    folder = file.path.resolve().parent
    if folder.name == "surfaces":
        folder = folder.parent
    if folder.parent.name == "exports" and re.fullmatch(r"\d{3}", folder.name):
        folder = folder.parent.parent
    return folder


def surface_of(file: File) -> str | None:
    match = re.search(r"_on_surface_(.+?)\.\w+(\.gz)?$", file.path.name)
    return match[1] if match else None
