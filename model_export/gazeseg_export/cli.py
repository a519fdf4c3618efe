"""The `gazeseg-export` command."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any, get_args

from gazeseg.commands.shell import positive, run_command
from gazeseg.request import Detail
from gazeseg.settings import Settings, load_settings

_DATA_HELP = "a folder with images/ and masks/ or annotations.json, or a public set as published; may be repeated"


def main() -> None:
    parser = argparse.ArgumentParser(prog="gazeseg-export", description="Train, evaluate and export gazeseg's models.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    train = commands.add_parser("train", help="train on data folders; repeat the command to resume")
    train.add_argument("--data", type=Path, nargs="+", action="extend", required=True, help=_DATA_HELP)
    train.add_argument("--out", type=Path, required=True, help="the run folder, for checkpoints")
    train.add_argument("--model", choices=["gaze", "cfps", "irisnet", "faces"], default="gaze")
    train.add_argument("--config", help="for cfps and irisnet: compact (the default), paper, or paper-voc")
    train.add_argument(
        "--set", nargs="+", action="extend", default=[], metavar="NAME=VALUE", help="change the config or the recipe"
    )
    train.add_argument("--start", help="a model or bundle to go on from, or `scratch` (default: gaze for gaze)")
    train.add_argument("--part", choices=["fixations", "clicks"], help="train only this decoder of gaze")
    train.add_argument("--steps", type=positive(int), help="default: by the amount of data")
    train.add_argument("--view-dir", type=Path, help="where gaze keeps its encoded views (default: in the run folder)")
    train.add_argument("--with-val", action="store_true", help="train on the validation images too, for a final run")
    train.add_argument("--seed", type=int, choices=range(2**31), metavar="N", default=0)
    train.set_defaults(command=_train)

    export = commands.add_parser("export", help="write a run's weights as a bundle that the service can load")
    export.add_argument("--run", type=Path, required=True, help="the run folder")
    export.add_argument("--out", type=Path, required=True, help="the bundle's folder, whose name is the model's")
    export.add_argument("--score-threshold", type=positive(float, 1), help="below it, background")
    export.add_argument("--description")
    export.add_argument("--blend", type=positive(float, 1), help="the starting model's share in an average of weights")
    export.set_defaults(command=_export)

    namer = commands.add_parser("namer", help="write the bundle that labels objects")
    namer.add_argument("--data", type=Path, required=True, help="COCO's scenes, to learn what a person looks like")
    namer.add_argument("--out", type=Path, required=True, help="the bundle's folder, which must be called namer")
    namer.set_defaults(command=_namer)

    tracker = commands.add_parser("tracker", help="write the bundle that follows objects through video")
    tracker.add_argument("--out", type=Path, required=True, help="the bundle's folder, which must be called tracker")
    tracker.set_defaults(command=_tracker)

    evaluate = commands.add_parser("evaluate", help="score a model on held-back images")
    evaluate.add_argument("--data", type=Path, nargs="+", action="extend", required=True, help=_DATA_HELP)
    evaluate.add_argument("--model", help="a model's name or a bundle's folder")
    evaluate.add_argument(
        "--split", choices=["train", "val", "test"], default="test", help="choose on val; report on test"
    )
    evaluate.add_argument("--only", nargs="+", metavar="BENCHMARK", help="such as OSIE-CFPS (default: all)")
    evaluate.add_argument("--drift", action="store_true", help="also score OSIE at 0° to 4° of drift, told and untold")
    evaluate.add_argument("--detail", choices=get_args(Detail), help="default: fast, and fine for the rows of a study")
    evaluate.add_argument("--url", help="score this running server instead of the library")
    evaluate.add_argument("--json", action="store_true", help="print JSON instead of a table")
    evaluate.set_defaults(command=_evaluate)

    pages = commands.add_parser("pages", help="render made-up web pages, adverts and charts as a data set")
    pages.add_argument("--data", type=Path, nargs="+", action="extend", required=True, help="for their photographs")
    pages.add_argument("--out", type=Path, required=True, help="the data set's folder")
    pages.add_argument("--count", type=positive(int), help="pages to train on (default: 1100, or 520 of --sites)")
    pages.add_argument("--sites", type=Path, help="render the sites in this folder's train/, val/ and test/ instead")
    pages.set_defaults(command=_pages)

    label = commands.add_parser("label", help="copy a data set, with further everyday things model-labelled")
    label.add_argument("--data", type=Path, required=True, help="one that labels only some objects, such as OSIE")
    label.add_argument("--out", type=Path, required=True, help="the copy's folder")
    label.set_defaults(command=_label)

    faces = commands.add_parser("label-faces", help="copy data sets' photographs, with their faces model-labelled")
    faces.add_argument("--data", type=Path, nargs="+", action="extend", required=True, help=_DATA_HELP)
    faces.add_argument("--proposals", type=Path, required=True, help="the folder from scripts/propose_faces.py")
    faces.add_argument("--with-ours", action="store_true", help="also check what our face finder proposes")
    faces.add_argument("--out", type=Path, required=True, help="the copy's folder")
    faces.set_defaults(command=_label_faces)

    try:
        run_command(parser)
    except ModuleNotFoundError as error:
        sys.exit(f'gazeseg-export needs {error.name}: install gazeseg with its "train" extra')


# The commands import what they need, so that --help and `evaluate` do not wait for torch.


def _train(options: argparse.Namespace) -> None:
    from gazeseg_export.train import Options, train

    settings = load_settings()
    chosen = {name: value for name, value in vars(options).items() if name != "command"}
    train(Options(**chosen), settings.backbone_dir, _torch_device(settings))
    print(f"Trained. Next: gazeseg-export export --run {options.out} --out models/NAME")


def _export(options: argparse.Namespace) -> None:
    from gazeseg_export.export import export

    difference = export(
        options.run, options.out, options.score_threshold, options.description, options.blend, load_settings()
    )
    _say_exported(options.out, difference)


def _namer(options: argparse.Namespace) -> None:
    from gazeseg_export.export import export_namer

    _say_exported(options.out, export_namer(options.data, options.out, load_settings()))


def _tracker(options: argparse.Namespace) -> None:
    from gazeseg_export.export import export_tracker

    _say_exported(options.out, export_tracker(options.out, load_settings()))


def _say_exported(out: Path, difference: float) -> None:
    print(f"Wrote {out}. ONNX Runtime agrees with PyTorch to {difference:.1g} of each output's range.")


def _pages(options: argparse.Namespace) -> None:
    from gazeseg_export.pages import render, sites

    if options.sites:
        sites.render_sites(options.sites, options.data, options.out, options.count or sites.DEFAULT_COUNT)
    else:
        render.render_pages(options.data, options.out, options.count or render.DEFAULT_COUNT)
    print(f"Wrote {options.out}. Name it in the --data of train or evaluate.")


def _label(options: argparse.Namespace) -> None:
    from gazeseg_export.labelling.detector import Detector
    from gazeseg_export.labelling.relabel import write_labelled

    settings = load_settings()
    write_labelled(options.data, options.out, Detector(settings.backbone_dir, _torch_device(settings)).things_in)
    print(f"Wrote {options.out}. Name it in the --data of train, in place of {options.data}.")


def _label_faces(options: argparse.Namespace) -> None:
    from gazeseg.segmenter import Segmenter
    from gazeseg_export.labelling.faces import write_face_labels

    with Segmenter() as segmenter:
        write_face_labels(options.data, options.proposals, options.out, segmenter, options.with_ours)
    print(f"Wrote {options.out}. Name it in the --data of train --model faces.")


def _evaluate(options: argparse.Namespace) -> None:
    from gazeseg_export.evaluation.report import Options, lines_of, summaries

    rows = summaries(
        Options(**{name: value for name, value in vars(options).items() if name not in ("command", "json")})
    )
    print(json.dumps(rows, indent=2) if options.json else "\n".join(lines_of(rows)))


def _torch_device(settings: Settings) -> Any:
    import torch

    if settings.threads:
        torch.set_num_threads(settings.threads)
    on_gpu = settings.device == "cuda" or (settings.device == "auto" and torch.cuda.is_available())
    return torch.device("cuda" if on_gpu else "cpu")
