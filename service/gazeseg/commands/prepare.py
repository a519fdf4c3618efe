"""`gazeseg prepare`: does the first start's work ahead of time, as when an image is built."""

import argparse

from gazeseg.models.bundle import Catalogue
from gazeseg.settings import load_settings


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", nargs="+", help="names, or bundles' folders (default: gaze)")
    parser.add_argument(
        "--precision",
        nargs="+",
        choices=["int8", "int7", "fp16", "fp32"],
        help="for other machines (default: this one's)",
    )


def run(options: argparse.Namespace) -> None:
    from gazeseg.models.runtime import Runtime, prepare

    for model in options.model or [None]:
        settings = load_settings(model=model)
        bundle = Catalogue(settings).default
        for precision in options.precision or [Runtime(settings).precision]:
            prepare(bundle, precision, settings)
        print(f"{bundle.name} is prepared in {settings.cache_dir}")
