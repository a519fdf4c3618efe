"""A study's results, and the files that hold them."""

import csv
import io
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from gazeseg.engine import Engine
from gazeseg.errors import InvalidRequest
from gazeseg.images import to_png
from gazeseg.masks.mask import label_map
from gazeseg.models.bundle import Bundle
from gazeseg.recordings.trial import base_name
from gazeseg.study.coco import to_coco
from gazeseg.study.measures import COLUMNS, Analysed, Row, tables_of
from gazeseg.study.options import StudyOptions
from gazeseg.study.report import render_report

_FILES = (*(f"{name}.csv" for name in COLUMNS), "aois.json", "report.html")


class Results:
    """`tables` has `fixations`, `metrics`, `summary`, `transitions` and `quality`, each a list of dicts.

    `notes` says what was left out or assumed.
    """

    def __init__(
        self,
        stimuli: list[Analysed],
        notes: list[str],
        options: StudyOptions,
        bundle: Bundle,
        aois_were_given: bool,
        engine: Engine,
    ) -> None:
        self.stimuli, self.notes, self.tables = stimuli, notes, tables_of(stimuli)
        self._options, self._engine = options, engine
        self._source = (
            "read from a COCO file"
            if aois_were_given
            else f"labelled by the model {bundle.name}, version {bundle.version}"
        )

    def coco(self) -> dict[str, Any]:
        return to_coco(
            {each.stimulus.name: (each.image.size, each.aois) for each in self.stimuli}, f"AOIs {self._source}"
        )

    def files(self) -> Iterator[tuple[str, bytes]]:
        for name, rows in self.tables.items():
            yield f"{name}.csv", _csv(COLUMNS[name], rows)
        yield "aois.json", json.dumps(self.coco(), indent=1).encode()
        stems = [Path(base_name(each.stimulus.name)).stem for each in self.stimuli]
        for each, stem in zip(self.stimuli, stems, strict=True):
            labels = label_map({aoi.number: aoi.mask for aoi in each.aois}, *each.image.size)
            yield (
                f"labels/{stem if stems.count(stem) == 1 else each.stimulus.name}.png",
                to_png(Image.fromarray(labels)),
            )
        yield (
            "report.html",
            render_report(self.stimuli, self.tables, self.notes, self._options, self._source, self._engine).encode(),
        )

    def write(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Earlier results stay until the new ones are complete."""
        folder = Path(folder)
        earlier = earlier_results(folder, overwrite)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as scratch:
            names: list[str] = []
            for name, data in self.files():
                Path(scratch, str(len(names))).write_bytes(data)
                names.append(name)
            for path in earlier:
                path.unlink()
            (folder / "labels").mkdir(exist_ok=True)
            for number, name in enumerate(names):
                Path(scratch, str(number)).replace(folder / name)


def earlier_results(folder: Path, overwrite: bool) -> list[Path]:
    earlier = [path for path in (*(folder / name for name in _FILES), *folder.glob("labels/*.png")) if path.exists()]
    if earlier and not overwrite:
        raise InvalidRequest(f"{earlier[0]} exists: choose another --out, or pass --overwrite")
    return earlier


def _csv(columns: tuple[str, ...], rows: list[Row]) -> bytes:
    def cell(value: Any) -> Any:
        if isinstance(value, bool):
            return str(value).lower()
        # A spreadsheet would run a name that starts like a formula.
        return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value

    text = io.StringIO()
    csv.writer(text).writerows([columns, *(map(cell, row.values()) for row in rows)])
    return text.getvalue().encode()
