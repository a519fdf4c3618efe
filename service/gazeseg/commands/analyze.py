"""`gazeseg analyze`: a whole study."""

import argparse
import sys
from pathlib import Path
from typing import Any

from gazeseg.commands.flag_names import naming_flags, with_flags
from gazeseg.commands.shell import add_model_flags, printable
from gazeseg.commands.study_flags import add_study_flags, pair, recordings_of, several, study_fields
from gazeseg.request import parse
from gazeseg.segmenter import Segmenter
from gazeseg.study.options import StimulusOptions, StudyOptions


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stimuli", type=Path, required=True, metavar="FILE_OR_DIR")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in the folder")
    add_model_flags(parser)

    parser.add_argument(
        "--correct-drift", action=argparse.BooleanOptionalAction, help="take each recording's estimated offset off"
    )
    add_study_flags(parser)

    editing = parser.add_argument_group("AOIs", "With several stimuli, put the image's name first: --drop photo.jpg:3")
    editing.add_argument("--aois", type=Path, metavar="COCO", help="use these AOIs instead of finding them")
    several(editing, "--add", "X,Y", "add the object at this pixel of the image")
    several(editing, "--merge", "N,N", "make these one AOI")
    several(editing, "--drop", "N", "remove an AOI")
    several(editing, "--name", "N=NAME", "name an AOI")


@naming_flags
def run(options: argparse.Namespace) -> None:
    # Imported here, so that the other commands start without the table library.
    from gazeseg.study.analysis import analyze
    from gazeseg.study.results import check_folder

    recordings = recordings_of(options)
    check_folder(options.out, options.overwrite, recordings)
    study = _with_edits(options)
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
        print(f"Note: {printable(note)}", file=sys.stderr)
    counts = {"Participants": "quality", "Fixations": "fixations", "AOIs": "summary"}
    print(
        *(f"{title}: {len(results.tables[table]):,}." for title, table in counts.items()),
        f"Open {options.out / 'report.html'}",
    )


def _with_edits(options: argparse.Namespace) -> StudyOptions:
    study = study_fields(options)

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
    for target, title in (pair("--name", text) for text in options.name):
        edits, number = edits_for(target)
        edits["name"][number] = title
    return parse(StudyOptions, study)
