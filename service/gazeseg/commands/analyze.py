"""`gazeseg analyze`: a whole study."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path

from gazeseg.commands.edit_flags import add_edit_flags, add_edits
from gazeseg.commands.flag_names import naming_flags, with_flags
from gazeseg.commands.shell import add_describing_flags, add_detail_flag, add_model_flags, describing_fields, printable
from gazeseg.commands.study_flags import add_study_flags, expanded, pair, several, study_fields
from gazeseg.errors import InvalidRequest
from gazeseg.folder import AOIS, UNFINISHED, check_folder
from gazeseg.request import parse
from gazeseg.segmenter import Segmenter
from gazeseg.study.options import StudyOptions


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stimuli", type=Path, metavar="FILE_OR_DIR", help="pictures or videos; none for glasses")
    parser.add_argument("--reference", type=Path, metavar="IMAGE", help="for glasses: a flat thing to map gaze onto")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in the folder")
    add_detail_flag(parser)
    add_model_flags(parser)
    add_describing_flags(parser, "face: add faces with eyes, nose and mouth; body: and the rest of each person")
    add_study_flags(parser)

    trials = parser.add_argument_group("trials")
    trials.add_argument(
        "--variables",
        action="append",
        default=[],
        metavar="FILE",
        help="a table by participant, trial or stimulus to join",
    )
    several(trials, "--exclude", "NAME=VALUE", "leave out such trials; also with !=, < and >")
    trials.add_argument("--max-lost-percent", type=float, metavar="N", help="leave out trials that lost more samples")
    trials.add_argument(
        "--correct-drift", action=argparse.BooleanOptionalAction, help="take each recording's estimated offset off"
    )

    results = parser.add_argument_group("results")
    several(results, "--by", "NAME", "split summaries and figures by these variables")
    several(results, "--window", "NAME=START:END", "also measure from START to END: ms, a message or a variable")
    results.add_argument("--bin-ms", type=float, metavar="N", help="also write a time course")
    results.add_argument("--figures", action=argparse.BooleanOptionalAction, help="draw them (default: yes)")
    results.add_argument(
        "--blur-faces", action=argparse.BooleanOptionalAction, help="in the pictures and videos written"
    )
    results.add_argument(
        "--label-frames", action=argparse.BooleanOptionalAction, help="write a label image for each frame of a video"
    )

    aois = parser.add_argument_group("AOIs")
    aois.add_argument(
        "--aois",
        action="append",
        default=[],
        metavar="FILE",
        help="a COCO or .ias file, or a folder of .ias files, to use",
    )
    aois.add_argument("--margin-deg", type=float, metavar="N", help="widen every AOI by this many degrees")
    add_edit_flags(parser)


@naming_flags
def run(options: argparse.Namespace) -> None:
    # Imported here, so that the other commands start without the table library.
    from gazeseg.study.analysis import analyze

    recordings = expanded(options.recordings)
    check_folder(options.out, options.overwrite, recordings)
    study = _study_options(options)
    with Segmenter(model=options.model or study.model, device=options.device) as segmenter:
        results = analyze(
            recordings,
            options.stimuli,
            reference=options.reference,
            aois=expanded(options.aois) or _edited_earlier(options, study),
            variables=expanded(options.variables),
            examples=options.examples,
            segmenter=segmenter,
            progress=True,
            checkpoints=options.out / UNFINISHED,
            **study.model_dump(exclude={"model", "examples"}),
        )
        results.notes = [with_flags(note) for note in results.notes]
        if kept := results.write(options.out, options.overwrite):
            print(f"The earlier AOI file is kept as {kept}", file=sys.stderr)
    for note in results.notes:
        print(f"Note: {printable(note)}", file=sys.stderr)
    counts = {
        "Participants": len(results.frames["quality"]),
        "Fixations": len(results.frames["fixations"]),
        "AOIs": sum(len(each.aois) for each in results.stimuli),
    }
    print(*(f"{title}: {count:,}." for title, count in counts.items()), f"Open {options.out / 'report.html'}")


def _edited_earlier(options: argparse.Namespace, study: StudyOptions) -> list[Path]:
    """A head-worn study goes on from the results that it replaces, if those were edited or are to be."""
    from gazeseg.study.glasses.coding import Coding

    if options.stimuli or options.reference:
        return []
    with suppress(OSError, InvalidRequest):
        if Coding.read((options.out / AOIS).read_bytes()).edited or study.edits.has_edits:
            print(f"Going on from the AOIs in {options.out}", file=sys.stderr)
            return [options.out / AOIS]
    return []


def _study_options(options: argparse.Namespace) -> StudyOptions:
    study = study_fields(options)
    study.update(describing_fields(options))
    for name in (
        "detail",
        "correct_drift",
        "max_lost_percent",
        "bin_ms",
        "figures",
        "blur_faces",
        "label_frames",
        "margin_deg",
    ):
        if (value := getattr(options, name)) is not None:
            study[name] = value
    study["by"] = options.by or study["by"]
    study["exclude"] += options.exclude
    windows = [pair("--window", text) for text in options.window]
    if len(dict(windows)) < len(windows):
        raise InvalidRequest("--window: two have the same name")
    for name, span in windows:
        start, colon, end = span.partition(":")
        if not colon:
            raise InvalidRequest(f"--window: {name}={span} should be like early=0:1000, or late=1000:")
        study["window"][name] = start, end
    add_edits(options, study)
    return parse(StudyOptions, study)
