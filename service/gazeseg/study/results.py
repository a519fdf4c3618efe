"""A study's results, and the files that hold them."""

import csv
import io
import itertools
import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image

from gazeseg.core.aoi_file import to_coco
from gazeseg.engine import Engine
from gazeseg.errors import InvalidRequest
from gazeseg.images import to_png
from gazeseg.masks.mask import label_map
from gazeseg.study.measures import COLUMNS, Analysed, Row
from gazeseg.study.options import StudyOptions
from gazeseg.study.report import render_report

_AOIS = "aois.json"
_ALWAYS_WRITTEN = (*(f"{name}.csv" for name in COLUMNS if name != "drift"), _AOIS, "report.html")


@dataclass(repr=False)
class Results:
    stimuli: list[Analysed]
    # `fixations`, `metrics`, `summary`, `transitions`, `quality` and `files`; and with `correct_drift`, `drift`.
    tables: dict[str, list[Row]]
    notes: list[str]  # what was left out or assumed
    _options: StudyOptions
    _source: str  # of the AOIs, in words
    _recordings: list[Path]
    _engine: Engine = field(compare=False)

    def coco(self) -> dict[str, Any]:
        stimuli = {each.stimulus.name: (each.image.size, each.aois) for each in self.stimuli}
        return to_coco(stimuli, f"AOIs {self._source}")

    def files(self) -> Iterator[tuple[str, bytes]]:
        for name, rows in self.tables.items():
            yield f"{name}.csv", _csv(COLUMNS[name], rows)
        yield _AOIS, json.dumps(self.coco(), indent=1).encode()
        for each, name in zip(self.stimuli, _label_files([each.stimulus.name for each in self.stimuli]), strict=True):
            labels = label_map({aoi.id: aoi.mask for aoi in each.aois}, *each.image.size)
            yield name, to_png(Image.fromarray(labels))
        report = render_report(self.stimuli, self.tables, self.notes, self._options, self._source, self._engine)
        yield "report.html", report.encode()

    def write(self, folder: str | os.PathLike[str], overwrite: bool = False) -> Path | None:
        """Earlier results stay until the new ones are complete.

        An earlier AOI file may hold the user's edits, so one that differs is renamed. Gives its new path.
        """
        folder = Path(folder)
        names = [*_ALWAYS_WRITTEN, *(f"{name}.csv" for name in self.tables)]
        names += _label_files([each.stimulus.name for each in self.stimuli])
        images = [each.stimulus.source for each in self.stimuli if isinstance(each.stimulus.source, Path)]
        check_folder(folder, overwrite, [*self._recordings, *images], names)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as scratch:
            finished: dict[str, Path] = {}
            for name, data in self.files():
                finished[name] = Path(scratch, str(len(finished)))
                finished[name].write_bytes(data)
            inputs = {path.resolve() for path in images}
            outdated = [path for path in _written_earlier(folder) if overwrite and path.resolve() not in inputs]
            kept = _keep_aoi_file(folder, finished[_AOIS].read_bytes())
            for path in outdated:
                path.unlink(missing_ok=True)
            (folder / "labels").mkdir(exist_ok=True)
            for name, path in finished.items():
                path.replace(folder / name)
        return kept


def check_folder(folder: Path, overwrite: bool, inputs: Sequence[Path], names: Sequence[str] = _ALWAYS_WRITTEN) -> None:
    resolved = {path.resolve() for path in inputs}
    for path in (folder / name for name in names):
        if path.exists() and path.resolve() in resolved:
            raise InvalidRequest(f"{path} is an input, and would be replaced: write the results to another folder")
        if path.exists() and not overwrite:
            raise InvalidRequest(f"{path} exists: write to another folder, or pass `overwrite`")


def _label_files(stimuli: Sequence[str]) -> list[str]:
    """A name's folders become a part of the file's name."""
    names = [re.sub(r"[/\\]", "_", name) for name in stimuli]
    stems = Counter(Path(name).stem.casefold() for name in names)
    files, taken = [], Counter[str]()
    for name in names:
        own = Path(name).stem if stems[Path(name).stem.casefold()] == 1 else name
        taken[own.casefold()] += 1
        files.append(
            f"labels/{own}.png" if taken[own.casefold()] == 1 else f"labels/{own} ({taken[own.casefold()]}).png"
        )
    return files


def _written_earlier(folder: Path) -> Iterator[Path]:
    """The files that not every run writes, where an earlier run did. Its AOI file names its stimuli."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        earlier = json.loads((folder / _AOIS).read_bytes())
        if "gazeseg_format" in earlier:
            yield from (folder / name for name in _label_files([image["file_name"] for image in earlier["images"]]))
    drift = folder / "drift.csv"
    if drift.is_file() and drift.read_bytes().startswith(_csv(COLUMNS["drift"], [])):
        yield drift


def _keep_aoi_file(folder: Path, new: bytes) -> Path | None:
    earlier = folder / _AOIS
    if not earlier.exists() or earlier.read_bytes() == new:
        return None
    names = (folder / f"aois.replaced-{number}.json" for number in itertools.count(1))
    return earlier.rename(next(name for name in names if not name.exists()))


def _csv(columns: tuple[str, ...], rows: list[Row]) -> bytes:
    def cell(value: Any) -> Any:
        if isinstance(value, bool):
            return str(value).lower()
        # A spreadsheet would run a name that starts like a formula.
        return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value

    text = io.StringIO()
    csv.writer(text).writerows([columns, *([cell(row[column]) for column in columns] for row in rows)])
    return text.getvalue().encode()
