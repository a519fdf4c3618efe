"""The `gazeseg-export` command."""

import argparse
import json
import sys
from pathlib import Path

from gazeseg import Segmenter
from gazeseg.commands.shell import positive, run_command
from gazeseg.settings import load_settings

_DATA_HELP = "a folder with images/ and masks/, or OSIE, GrabCut or COCO_MVal as published; may be repeated"


def main() -> None:
    parser = argparse.ArgumentParser(prog="gazeseg-export", description="Train, evaluate and export gazeseg's models.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    train = commands.add_parser("train", help="train on data folders; repeat the command to resume")
    train.add_argument("--data", type=Path, nargs="+", action="extend", required=True, help=_DATA_HELP)
    train.add_argument("--out", type=Path, required=True, help="the run folder, for checkpoints")
    train.add_argument("--model", choices=["gaze", "cfps", "irisnet"], default="gaze")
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
    export.set_defaults(command=_export)

    evaluate = commands.add_parser("evaluate", help="score a model on held-back images")
    evaluate.add_argument("--data", type=Path, nargs="+", action="extend", required=True, help=_DATA_HELP)
    evaluate.add_argument("--model", help="a model's name or a bundle's folder")
    evaluate.add_argument("--split", choices=["val", "test"], default="test", help="choose on val; report on test")
    evaluate.add_argument("--only", nargs="+", metavar="BENCHMARK", help="such as OSIE-CFPS (default: all)")
    evaluate.add_argument("--drift", action="store_true", help="also score OSIE at 0° to 4° of drift, told and untold")
    evaluate.add_argument("--url", help="score this running server instead of the library")
    evaluate.add_argument("--json", action="store_true", help="print JSON instead of a table")
    evaluate.set_defaults(command=_evaluate)

    pages = commands.add_parser("pages", help="render made-up web pages, adverts and charts as a data set")
    pages.add_argument("--data", type=Path, nargs="+", action="extend", required=True, help="for their photographs")
    pages.add_argument("--out", type=Path, required=True, help="the data set's folder")
    pages.add_argument("--count", type=positive(int), help="pages to train on (default: 1100)")
    pages.set_defaults(command=_pages)

    try:
        run_command(parser)
    except ModuleNotFoundError as error:
        sys.exit(f'gazeseg-export needs {error.name}: install gazeseg with its "train" extra')


# The commands import what they need, so that --help and `evaluate` do not wait for torch.


def _train(options: argparse.Namespace) -> None:
    import torch

    from gazeseg_export.train import Options, train

    settings = load_settings()
    if settings.threads:
        torch.set_num_threads(settings.threads)
    on_gpu = settings.device == "cuda" or (settings.device == "auto" and torch.cuda.is_available())
    chosen = {name: value for name, value in vars(options).items() if name != "command"}
    train(Options(**chosen), settings.backbone_dir, torch.device("cuda" if on_gpu else "cpu"))
    print(f"Trained. Next: gazeseg-export export --run {options.out} --out models/NAME")


def _export(options: argparse.Namespace) -> None:
    from gazeseg_export.export import export

    difference = export(options.run, options.out, options.score_threshold, options.description, load_settings())
    print(f"Wrote {options.out}. ONNX Runtime agrees with PyTorch to {difference:.1g} of each output's range.")


def _pages(options: argparse.Namespace) -> None:
    from gazeseg_export.pages.render import DEFAULT_COUNT, render_pages

    render_pages(options.data, options.out, options.count or DEFAULT_COUNT)
    print(f"Wrote {options.out}. Name it in the --data of train or evaluate.")


def _evaluate(options: argparse.Namespace) -> None:
    import httpx

    from gazeseg_export import evaluation

    if options.url:
        key = load_settings().api_key
        headers = {"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}
        predict = evaluation.through_http(
            httpx.Client(base_url=options.url, headers=headers, timeout=120), options.model
        )
    else:
        predict = evaluation.through_library(Segmenter(model=options.model))
    scores = evaluation.evaluate(options.data, options.split, predict, options.only, options.drift)
    for root in options.data:
        if options.split == "test" and (root / "binary_FDM_test").is_dir():
            scores["OSIE-CFPS, the paper's own predictions"] = evaluation.published_scores(root)
    rows = {name: evaluation.summary(ious) for name, ious in scores.items()}
    table = (f"{name:<42}{row['miou']:6.1f} mIoU, mean of {row['cases']}" for name, row in rows.items())
    print(json.dumps(rows, indent=2) if options.json else "\n".join(table))
