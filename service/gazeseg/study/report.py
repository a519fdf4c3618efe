"""The report: one HTML file that needs nothing else."""

import base64
import io
import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment
from PIL import Image, ImageDraw, ImageOps

from gazeseg.engine import Engine
from gazeseg.gaze.density import density_map
from gazeseg.images import read_picture
from gazeseg.overlay import COLOURS, colour_of, draw_objects, fitted
from gazeseg.study.accounts import REASONS
from gazeseg.study.measures import Analysed, Row
from gazeseg.study.options import StudyOptions
from gazeseg.study.scanpaths import pooled_points, typical_scale

_SIDE = 720
_SCANPATHS_DRAWN = 15
_FIXATIONS_DRAWN = 100


def render_report(
    stimuli: Sequence[Analysed],
    tables: dict[str, list[Row]],
    notes: list[str],
    options: StudyOptions,
    source: str,
    engine: Engine,
) -> str:
    summaries, moves = defaultdict(list), defaultdict[str, Counter[tuple[str, str]]](Counter)
    for row in tables["summary"]:
        summaries[row["stimulus"]].append(row)
    for row in tables["transitions"]:
        moves[row["stimulus"]][row["from_aoi"], row["to_aoi"]] += row["count"]
    scanpaths = [scanpath for each in stimuli for scanpath in each.scanpaths]
    degrees = [scanpath.scale.pixels_per_degree for scanpath in scanpaths]
    template = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(
        Path(__file__).with_name("report.html").read_text("utf-8")
    )
    return template.render(
        version=version("gazeseg"),
        source=source,
        notes=notes,
        quality=tables["quality"],
        files=tables["files"],
        reasons=REASONS,
        drift=tables.get("drift"),
        fixation_count=len(tables["fixations"]),
        formats=sorted({scanpath.trial.format for scanpath in scanpaths}),
        trials=len(scanpaths),
        detected=sum(scanpath.detected for scanpath in scanpaths),
        degree_range=(min(degrees), max(degrees)),
        assumed={name: value for scanpath in scanpaths for name, value in scanpath.scale.assumed.items()},
        options=options.model_dump_json(exclude_defaults=True, indent=1),
        stimuli=[
            {
                "name": each.stimulus.name,
                "pictures": _pictures(each, engine),
                "aois": [
                    {"number": aoi.id, "name": aoi.name or "", "colour": colour_of(aoi.id), **row}
                    for aoi, row in zip(each.aois, summaries[each.stimulus.name], strict=True)
                ],
                "moves": moves[each.stimulus.name].most_common(8),
            }
            for each in stimuli
        ],
    )


def _pictures(each: Analysed, engine: Engine) -> dict[str, str]:
    source, size = each.stimulus.source, each.image.size
    with engine.decoding:
        picture = (
            read_picture(source.read_bytes(), size[0] * size[1], _SIDE)
            if isinstance(source, Path)
            else engine.picture(source.id, _SIDE)
        )
    rgb = fitted(picture.rgb, size, _SIDE)
    faded = Image.blend(ImageOps.grayscale(rgb).convert("RGB"), Image.new("RGB", rgb.size, "white"), 0.25)

    density = density_map(pooled_points(each.scanpaths), size, typical_scale(each.scanpaths).sigma_px, rgb.size)
    level = Image.fromarray((np.sqrt(density) * 255).astype(np.uint8))
    heat = Image.composite(
        ImageOps.colorize(level, "#5b21b6", "#fde047", "#ef4444"),
        faded,
        level.point(lambda value: min(value * 3 // 2, 215)),
    )

    paths, draw = faded, ImageDraw.Draw(faded, "RGBA")
    for scanpath, colour in zip(each.scanpaths[:_SCANPATHS_DRAWN], itertools.cycle(COLOURS)):
        drawn = np.flatnonzero(scanpath.usable)[:_FIXATIONS_DRAWN]
        places: list[Any] = (scanpath.points[drawn] * rgb.width / size[0]).tolist()
        if len(places) > 1:
            draw.line([tuple(place) for place in places], f"{colour}b0", 2)
        for place, duration in zip(places, scanpath.fixations["duration_ms"][drawn], strict=True):
            draw.circle(place, 2 + min(duration, 2000) ** 0.5 / 5, f"{colour}b0", "black")
    outlined = draw_objects(rgb, size, [(aoi.id, "", aoi.mask) for aoi in each.aois])
    shown = {"AOIs": outlined, "Heat map": heat, f"Scanpaths (up to {_SCANPATHS_DRAWN})": paths}
    return {title: _data_url(image) for title, image in shown.items()}


def _data_url(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
