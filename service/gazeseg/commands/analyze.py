"""`gazeseg analyze`: a whole study."""

import argparse
import glob
import sys
import tomllib
from pathlib import Path
from typing import Any

from gazeseg.commands.flag_names import naming_flags, with_flags
from gazeseg.commands.geometry import add_geometry_flags, geometry_of
from gazeseg.commands.shell import add_model_flags
from gazeseg.errors import InvalidRequest
from gazeseg.gaze.viewing import Viewing
from gazeseg.request import parse
from gazeseg.segmenter import Segmenter
from gazeseg.study.options import StimulusOptions, StudyOptions


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recordings", nargs="+", metavar="RECORDING", help="trackers' exports, or tables")
    parser.add_argument("--stimuli", type=Path, required=True, metavar="FILE_OR_DIR")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in the folder")
    parser.add_argument("--study", type=Path, metavar="TOML", help="a file of options; flags win over it")
    add_model_flags(parser)

    def several(group: Any, flag: str, form: str, meaning: str) -> None:
        group.add_argument(flag, nargs="+", action="extend", default=[], metavar=form, help=meaning)

    reading = parser.add_argument_group("reading")
    several(reading, "--column", "ROLE=NAME", "participant, trial, stimulus, x, y, time, start, end, duration or onset")
    reading.add_argument("--time-unit", choices=["s", "ms", "us", "ns"])
    reading.add_argument("--onset-message", metavar="TEXT", help="the ASC message that marks the stimulus's onset")
    reading.add_argument(
        "--detect",
        action=argparse.BooleanOptionalAction,
        help="find fixations in the samples, even if the file lists some",
    )
    reading.add_argument("--fixed-view", action=argparse.BooleanOptionalAction, help="the scene camera did not move")
    reading.add_argument(
        "--skip-missing", action=argparse.BooleanOptionalAction, help="leave out trials whose stimulus has no image"
    )
    reading.add_argument(
        "--correct-drift", action=argparse.BooleanOptionalAction, help="take each recording's estimated offset off"
    )

    editing = parser.add_argument_group("AOIs", "With several stimuli, put the image's name first: --drop photo.jpg:3")
    editing.add_argument("--aois", type=Path, metavar="COCO", help="use these AOIs instead of finding them")
    several(editing, "--add", "X,Y", "add the object at this pixel of the image")
    several(editing, "--merge", "N,N", "make these one AOI")
    several(editing, "--drop", "N", "remove an AOI")
    several(editing, "--name", "N=NAME", "name an AOI")
    add_geometry_flags(parser)


@naming_flags
def run(options: argparse.Namespace) -> None:
    # Imported here, so that the other commands start without the table library.
    from gazeseg.study.analysis import analyze
    from gazeseg.study.results import check_folder

    recordings = [path for name in options.recordings for path in _expanded(name)]
    check_folder(options.out, options.overwrite, recordings)
    study = _study_options(options)
    with Segmenter(model=options.model or study.model, device=options.device) as segmenter:
        results = analyze(
            recordings,
            options.stimuli,
            aois=options.aois,
            segmenter=segmenter,
            progress=True,
            **study.model_dump(exclude={"model"}),
        )
        results.notes = [with_flags(note) for note in results.notes]
        if kept := results.write(options.out, options.overwrite):
            print(f"The earlier AOI file is kept as {kept}", file=sys.stderr)
    for note in results.notes:
        print(f"Note: {note}", file=sys.stderr)
    counts = {"Participants": "quality", "Fixations": "fixations", "AOIs": "summary"}
    print(
        *(f"{title}: {len(results.tables[table]):,}." for title, table in counts.items()),
        f"Open {options.out / 'report.html'}",
    )


def _study_options(options: argparse.Namespace) -> StudyOptions:
    """The study file's, with the flags over them."""
    try:
        in_file = tomllib.loads(options.study.read_text("utf-8-sig")) if options.study else {}
    except ValueError as error:
        raise InvalidRequest(f"--study: {options.study} is not TOML in UTF-8 ({error})") from None
    try:
        from_file = parse(StudyOptions, in_file)
    except InvalidRequest as error:
        raise InvalidRequest(f"--study: {error}") from None
    geometry = geometry_of(options)
    viewing = parse(Viewing, geometry["viewing"])
    study = from_file.model_dump() | geometry["frame"]
    study["viewing"] = from_file.viewing.updated(viewing)
    if viewing.pixels_per_degree:
        # One participant's distance would otherwise undo the flag, and be paired with a monitor that nobody gave.
        for who, own in from_file.per_participant.items():
            study["per_participant"][who] = own.model_dump(include={"pixels_per_degree", "accuracy_deg"})
    for name in ("time_unit", "onset_message", "detect", "fixed_view", "skip_missing", "correct_drift"):
        if (value := getattr(options, name)) is not None:
            study[name] = value
    study["columns"] |= dict(_pair("--column", text) for text in options.column)

    def edits_for(text: str) -> tuple[dict[str, Any], str]:
        stimulus, _, rest = text.rpartition(":")
        if not stimulus:
            return study["edits"], rest
        return study["per_stimulus"].setdefault(stimulus, StimulusOptions().model_dump()), rest

    for edits, value in map(edits_for, options.add):
        edits["add"].append(value.split(","))
    for edits, value in map(edits_for, options.merge):
        edits["merge"].append(value.split(","))
    for edits, value in map(edits_for, options.drop):
        edits["drop"] += value.split(",")
    for target, title in (_pair("--name", text) for text in options.name):
        edits, number = edits_for(target)
        edits["name"][number] = title
    return parse(StudyOptions, study)


def _pair(flag: str, text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InvalidRequest(f"{flag}: {text} needs an equals sign")
    return name, value


def _expanded(name: str) -> list[Path]:
    """Windows' shells leave patterns to the program."""
    matches = [] if Path(name).exists() else glob.glob(name)  # noqa: PTH207
    return [Path(match) for match in matches or [name]]
