"""The files of a study, and those among them that come with an export but hold no gaze."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from gazeseg.errors import InvalidRequest
from gazeseg.names import MEDIA_FILE
from gazeseg.recordings.files import File

# These may have columns that look like gaze.
_NEVER_GAZE = re.compile(
    r"(sub-.+|.+_recording-eye\d)_(events|physioevents|scans|sessions|channels)\.\w+(\.gz)?|participants\.tsv"
    r"|pupil_positions\..*|marker_detections\..*|Data_Summary_export.*",
    re.IGNORECASE,
)
_OTHER_POINTS = re.compile(
    r"(.*[\W_])?(mouse|cursor|clicks?|saccades?|blinks?|aois?|calibration|validation|imu)([\W_].*)?\.\w+", re.IGNORECASE
)
_COMPANION = re.compile(
    r"(.*[\W_])?(blinks?|saccades|events|annotations|imu|world_timestamps|sections|template|head_pose\w*|3d_eye_states"
    r"|surface_\w+|surf_positions_.+|\w*info|readme|licen[cs]e|changes|SlideEvents)(\.\w+)*"
    r"|.*\.(json|md|pdf|npy|pldata|intrinsics|raw|time|dtype|bin|wav|ias|vcl|toml|ya?ml|log|html?)",
    re.IGNORECASE,
)


def files_of(paths: Iterable[Path]) -> list[File]:
    """Each once, in the order of their names, with all that is in the folders."""
    files: dict[Path, File] = {}
    for path in sorted(paths, key=lambda path: (path.is_dir(), path)):
        if not path.exists():
            raise InvalidRequest(f"recordings: there is no {path}")
        for each in _walk(path) if path.is_dir() else [path]:
            files.setdefault(each.resolve(), File(each, is_from_folder=each != path))
    return sorted(files.values(), key=lambda file: str(file.path))


def is_never_gaze(file: File) -> bool:
    return bool(_NEVER_GAZE.fullmatch(file.path.name))


def holds_other_points(file: File) -> bool:
    """Such as a mouse's, which would pass for a table of gaze. A file that the user named is taken at their word."""
    return file.is_from_folder and bool(_OTHER_POINTS.fullmatch(file.path.name))


def is_companion(file: File) -> bool:
    """For a file that no reader knows: whether that is to be expected of it."""
    if MEDIA_FILE.search(file.path.name) or _COMPANION.fullmatch(file.path.name):
        return True
    return file.data is None and file.path.suffix.lower() == ".edf" and file.path.with_suffix(".asc").exists()


def holds_results(names: Iterable[str]) -> bool:
    """Whether a folder with these files is one that we wrote."""
    return {"aois.json", "metrics.csv", "report.html"} <= set(names)


def _walk(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        if holds_results(names):
            folders[:], names = [], []
        if any(name.startswith("sub-") for name in folders):  # BIDS keeps the same recordings there in other forms
            folders[:] = [name for name in folders if name not in ("sourcedata", "derivatives", "code")]
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        paths = (
            Path(folder, name) for name in names if not name.startswith((".", "~$")) and not MEDIA_FILE.search(name)
        )
        yield from (path for path in paths if path.is_file())
