"""jsPsych with WebGazer: a row or object per trial, whose samples are a JSON list in viewport pixels."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import from_json

from gazeseg.names import MEDIA_FILE, base_name
from gazeseg.recordings.files import File
from gazeseg.recordings.options import ReadOptions, Role
from gazeseg.recordings.table import Table, plain
from gazeseg.recordings.trial import InvalidRecording, Trial, sample_rows

TITLE = "jsPsych with WebGazer"
_WEBCAM_ACCURACY_DEG = 4.0
_ROLES: dict[Role, tuple[str, ...]] = {
    "participant": ("participant(id)?", "subject(id)?", "prolificpid", "runid"),
    "trial": ("trialindex",),
    "stimulus": ("stimulus",),
}
_FIELDS = ("webgazerdata", "webgazertargets", "innerwidth", "innerheight")


def recognises(table: Table, options: ReadOptions) -> bool:
    return table.has("webgazerdata")


def is_json(file: File) -> bool:
    return "".join(file.head[:50]).lstrip().startswith(("[{", "[ ", "[\t", '{"trials"'))


def read(table: Table, options: ReadOptions) -> Iterator[Trial]:
    return _trials(table.read({}, _columns(table, options)).iter_rows(named=True), table.file)


def read_json(file: File, options: ReadOptions) -> Iterator[Trial]:
    with file.text() as text:
        try:
            content = from_json(text.read())
            rows = content["trials"] if isinstance(content, dict) else content
            table = Table(file, list(dict.fromkeys(name for row in rows for name in row.keys())), ",", 0)  # noqa: SIM118
        except (ValueError, AttributeError, KeyError):
            raise InvalidRecording("it is not the JSON that jsPsych saves") from None
    names = {role: None if at is None else table.header[at] for role, at in _columns(table, options).items()}
    return _trials(({role: row.get(name) for role, name in names.items()} for row in rows), file)


def _columns(table: Table, options: ReadOptions) -> dict[str, int | None]:
    return {
        **{role: table.role(role, options, *names) for role, names in _ROLES.items()},
        **{name: table.find(name) for name in _FIELDS},
    }


def _trials(rows: Iterable[dict[str, Any]], file: File) -> Iterator[Trial]:
    for number, row in enumerate(rows):
        if not row["webgazerdata"]:
            continue
        name = str(number if row["trial"] is None else row["trial"])
        try:
            samples = sample_rows([[sample[key] for key in "txy"] for sample in _parsed(row["webgazerdata"])])
            frame = _frame(row)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise InvalidRecording(f"trial {name}: webgazer_data or webgazer_targets is cut off or damaged") from None
        yield Trial(
            str(row["participant"] or file.participant),
            name,
            _image_in(str(row["stimulus"] or "")),
            samples=samples,
            frame=frame,
            viewing={"accuracy_deg": _WEBCAM_ACCURACY_DEG},
            notes=[
                f"with no accuracy in it or as `viewing.accuracy_deg`, a webcam's {_WEBCAM_ACCURACY_DEG:g}° is taken"
            ],
        )


def _frame(row: dict[str, Any]) -> dict[str, Any]:
    frame = {}
    if row["innerwidth"] and row["innerheight"]:
        frame["screen"] = [float(row["innerwidth"]), float(row["innerheight"])]
    targets = _parsed(row["webgazertargets"] or {})
    pictures = [box for selector, box in targets.items() if re.search("image|img|stimulus", plain(selector))]
    if len(pictures) == 1:
        frame["image_rect"] = [float(pictures[0][key]) for key in ("x", "y", "width", "height")]
    return frame


def _parsed(cell: Any) -> Any:
    return from_json(cell) if isinstance(cell, str) else cell


def _image_in(stimulus: str) -> str | None:
    """It is an image's address, or HTML that may hold one."""
    sources = re.findall(r"""\bsrc=["']([^"']+)""", stimulus) or [stimulus.strip()]
    return base_name(sources[0]) if len(sources) == 1 and MEDIA_FILE.search(sources[0]) else None
