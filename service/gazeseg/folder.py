"""The folder of results. Nothing in it is lost that we did not write, and an earlier AOI file never is."""

import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gazeseg.core.aoi_file import AoiFile
from gazeseg.errors import InvalidRequest
from gazeseg.names import file_stems

AOIS, REPORT, RECORD = "aois.json", "report.html", "analysis.json"
UNFINISHED = ".unfinished-tracks"  # what an interrupted run goes on from
_ALWAYS_WRITTEN = ("fixations.csv", "metrics.csv", "summary.csv", "transitions.csv", "quality.csv", AOIS, REPORT)
_DRIFT_HEADER = b"participant,file,recording,trials,fixations,x_deg"


def label_files(stimuli: Sequence[str]) -> list[str]:
    return [f"labels/{stem}.png" for stem in file_stems(stimuli)]


def check_folder(folder: Path, overwrite: bool, inputs: Sequence[Path], names: Iterable[str] = _ALWAYS_WRITTEN) -> None:
    resolved = {path.resolve() for path in inputs}
    for path in (folder / name for name in names):
        if path.exists() and path.resolve() in resolved:
            raise InvalidRequest(f"{path} is an input, and would be replaced: write the results to another folder")
        if path.exists() and not overwrite:
            raise InvalidRequest(f"{path} exists: write to another folder, or pass `overwrite`")


def check_tracking_folder(folder: Path, overwrite: bool) -> None:
    if (folder / REPORT).exists():
        raise InvalidRequest(f"{folder} holds a study's results, which would be lost: write to another folder")
    check_folder(folder, overwrite, [], [AOIS])


def with_record(files: Iterable[tuple[str, bytes]], model: str, options: dict[str, Any]) -> Iterator[tuple[str, bytes]]:
    """And last, the record of how they were made."""
    names = []
    for name, data in files:
        names.append(name)
        yield name, data
    record = {"gazeseg_results": 1, "version": version("gazeseg"), "model": model, "options": options}
    yield RECORD, json.dumps(record | {"files": names}, indent=1, ensure_ascii=False).encode()


def replace_results(
    folder: Path,
    files: Iterable[tuple[str, bytes]],
    images: Mapping[str, Path],
    inputs: Sequence[Path],
    overwrite: bool,
) -> Path | None:
    """Gives the new path of an earlier AOI file that differs. The record gets the way from the folder to each image."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as scratch:
        finished: dict[str, Path] = {}
        for name, data in files:
            finished[name] = Path(scratch, str(len(finished)))
            finished[name].write_bytes(_with_images(data, images, folder) if name == RECORD else data)
        check_folder(folder, overwrite, inputs, finished)
        used = {path.resolve() for path in inputs}
        outdated = [path for path in _written_earlier(folder) if overwrite and path.resolve() not in used]
        kept = _keep_aoi_file(folder, finished[AOIS].read_bytes())
        for path in outdated:
            path.unlink(missing_ok=True)
        for emptied in sorted({path.parent for path in outdated} - {folder}, reverse=True):
            with suppress(OSError):
                emptied.rmdir()
        for name, path in finished.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.replace(folder / name)
    shutil.rmtree(folder / UNFINISHED, ignore_errors=True)
    return kept


def _with_images(record: bytes, images: Mapping[str, Path], folder: Path) -> bytes:
    paths = {}
    for name, path in images.items():
        with suppress(ValueError):  # on another drive
            paths[name] = Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    return json.dumps(json.loads(record) | {"images": paths}, indent=1, ensure_ascii=False).encode()


def earlier_aois(folder: Path) -> AoiFile | None:
    with suppress(OSError, InvalidRequest):
        earlier = AoiFile.read((folder / AOIS).read_bytes())
        return earlier if "gazeseg_format" in earlier.model_fields_set else None
    return None


def _written_earlier(folder: Path) -> Iterator[Path]:
    """The files that not every run writes, where an earlier run did. Results with no record have only two kinds."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        names = json.loads((folder / RECORD).read_bytes())["files"]
        paths = (folder / name for name in names if name != AOIS)
        yield from [path for path in paths if path.is_file() and folder.resolve() in path.resolve().parents]
        return
    if earlier := earlier_aois(folder):
        yield from (folder / name for name in label_files([image.file_name for image in earlier.images]))
    if (drift := folder / "drift.csv").is_file() and drift.read_bytes().startswith(_DRIFT_HEADER):
        yield drift


def _keep_aoi_file(folder: Path, new: bytes) -> Path | None:
    earlier = folder / AOIS
    if not earlier.exists() or earlier.read_bytes() == new:
        return None
    names = (folder / f"aois.replaced-{number}.json" for number in itertools.count(1))
    return earlier.rename(next(name for name in names if not name.exists()))
