"""`gazeseg segment`: one image, with no server."""

import argparse
import json
import sys
from pathlib import Path

from PIL import Image

from gazeseg.commands.flag_names import naming_flags
from gazeseg.commands.geometry import add_geometry_flags, geometry_of
from gazeseg.commands.shell import (
    add_describing_flags,
    add_detail_flag,
    add_model_flags,
    describing_fields,
    numbers,
    printable,
)
from gazeseg.errors import InvalidRequest
from gazeseg.gaze.viewing import Viewing
from gazeseg.images import ANIMATED, is_animated, read_picture, to_png
from gazeseg.masks.png import mask_png
from gazeseg.overlay import LONGEST_SIDE, draw_overlay
from gazeseg.request import parse, parse_json, parse_request
from gazeseg.segmenter import Segmenter
from gazeseg.settings import load_settings


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="folder for mask.png, overlay.png and result.json")
    for flag, form, meaning in (
        ("--fixation", "X,Y[,MS]", "a fixation, and optionally its duration"),
        ("--click", "X,Y", "a point on the one object that the clicks describe"),
        ("--negative-click", "X,Y", "a point that is not part of it"),
    ):
        parser.add_argument(
            flag, type=numbers(form), nargs="+", action="extend", default=[], metavar=form, help=meaning
        )
    parser.add_argument("--request", type=Path, help="a JSON request as the HTTP API takes it; flags add to it")
    parser.add_argument("--mask-format", choices=["rle", "png", "polygons"], help="within result.json (default: rle)")
    parser.add_argument("--density", action="store_true", help="also write density.png")
    parser.add_argument(
        "--class-map", action="store_true", help="also write classes.png, with a model that has classes"
    )
    parser.add_argument(
        "--correct-drift",
        action=argparse.BooleanOptionalAction,
        help="take the fixations' common shift off (default: if --accuracy-deg is over 0.5)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in the folder")
    add_detail_flag(parser)
    add_model_flags(parser)
    add_describing_flags(parser, "face: add every face, with its eyes, nose and mouth")
    add_geometry_flags(parser)


@naming_flags
def run(options: argparse.Namespace) -> None:
    fields = parse_json(options.request.read_bytes()) if options.request else {}
    settings = load_settings(model=options.model, device=options.device)
    if options.request:
        fields = parse_request(fields, settings.max_fixations).model_dump(exclude_unset=True)
    elif not (options.fixation or options.click or options.negative_click or options.class_map or options.parts):
        raise InvalidRequest("give --fixation X,Y, --click X,Y or --request FILE")
    fixations = [dict(zip(("x", "y", "duration_ms"), values, strict=False)) for values in options.fixation]
    clicks = [*options.click, *({"x": x, "y": y, "positive": False} for x, y in options.negative_click)]
    fields |= {name: fields.get(name, []) + added for name, added in (("fixations", fixations), ("clicks", clicks))}
    geometry = geometry_of(options)
    fields["frame"] = fields.get("frame", {}) | geometry["frame"]
    fields["viewing"] = parse(Viewing, fields.get("viewing", {})).updated(parse(Viewing, geometry["viewing"]))
    fields["detail"] = options.detail or fields.get("detail", "fine")
    if options.correct_drift is not None:
        fields["correct_drift"] = options.correct_drift
    if options.class_map:
        fields["class_map"] = True
    if options.model:
        fields.pop("model", None)
    fields |= describing_fields(options)
    request = parse_request(fields, settings.max_fixations)

    paths = {
        name: options.out / name for name in ("mask.png", "overlay.png", "result.json", "density.png", "classes.png")
    }
    earlier = [path for path in paths.values() if path.exists()]
    if earlier and not options.overwrite:
        raise InvalidRequest(f"{earlier[0]} exists: choose another --out, or pass --overwrite")
    options.image.stat()  # a mistyped name should not wait for the model
    with Segmenter(settings) as segmenter:
        if options.examples:
            fields["examples"] = segmenter.keep_examples(options.examples)
            request = parse_request(fields, settings.max_fixations)
        image = segmenter.add_image(options.image, request.model)
        result = segmenter.answer(image, request)

    if is_animated(image.data or b""):
        print(f"Note: {printable(options.image.name)}: {ANIMATED}", file=sys.stderr)
    rgb = read_picture(image.data or b"", settings.max_pixels, LONGEST_SIDE // 2).rgb
    options.out.mkdir(parents=True, exist_ok=True)
    for path in earlier:
        path.unlink()
    paths["mask.png"].write_bytes(mask_png(result.mask))
    paths["overlay.png"].write_bytes(to_png(draw_overlay(rgb, result)))
    paths["result.json"].write_text(json.dumps(result.to_dict(options.mask_format or request.mask_format)) + "\n")
    if options.density or request.density:
        paths["density.png"].write_bytes(to_png(result.density()))
    if result.class_map is not None:
        paths["classes.png"].write_bytes(to_png(Image.fromarray(result.class_map)))
    if result.drift_px:
        print("A drift of {:g}, {:g} px was taken off the fixations.".format(*result.drift_px))
    print(
        f"Objects: {len(result.objects)}. Background fixations: {len(result.background_fixations)}. "
        f"Points off the image: {result.ignored['off_image']}; invalid: {result.ignored['invalid']}. "
        f"Sigma: {result.sigma_px} px. Wrote {options.out}"
    )
