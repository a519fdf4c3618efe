"""The default model's masks: through HTTP, and in studies."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from tests.processes import Server

from benchmarks.common import Data, row, table
from gazeseg import Segmenter
from gazeseg.request import Detail
from gazeseg_export.evaluation.cases import DRIFTS_DEG, drift_benchmark
from gazeseg_export.evaluation.predictors import through_http
from gazeseg_export.evaluation.scoring import evaluate
from gazeseg_export.evaluation.studies import study_scores
from gazeseg_export.pages.render import DEFAULT_COUNT, render_pages

Summaries = dict[str, dict[str, float]]
_DETAILS: tuple[Detail, ...] = ("fast", "fine")


def photographs(data: Data) -> None:
    scores = _scores([data / "osie", data / "coco_objects", *[data / "grabcut"] * (data.split == "test")], data)
    table("With `fast`", "Images", "Cases", "mIoU", "Boundary F", "mIoU, objects under 2% of the image")
    for name, score in scores.items():
        if "," not in name:
            small = scores.get(f"{name}, small objects", {}).get("miou", "")
            row(name, score["images"], f"{score['cases']:,}", score["miou"], score["boundary_f"], small)


def small_things(data: Data) -> None:
    names = {f"COCO-{way}, small objects": way for way in ("glance", "four-fixations", "clicks")}
    fast, fine = (_scores([data / "coco_objects"], data, list(names), detail=detail) for detail in _DETAILS)
    table("Objects under 2% of the image", "Cases", "`fast`: mIoU", "Boundary F", "`fine`: mIoU", "Boundary F")
    for name, way in names.items():
        figures = (each[name][measure] for each in (fast, fine) for measure in ("miou", "boundary_f"))
        row(f"COCO-{way}", fast[name]["cases"], *figures)


def scenes(data: Data) -> None:
    _own_aois(data / "coco_scenes", data, "COCO-scenes")


def sites(data: Data) -> None:
    _own_aois(data / "site-pages", data, "Real pages")


def drift(data: Data) -> None:
    names = {is_told: [drift_benchmark(degrees, is_told) for degrees in DRIFTS_DEG] for is_told in (False, True)}
    scores = _scores([data / "osie"], data, [*names[False], *names[True]], drift=True)
    table("mIoU at a drift of", *(f"{degrees}°" for degrees in DRIFTS_DEG))
    for is_told, title in ((False, "Not told"), (True, "Told, as `accuracy_deg`")):
        row(title, *(scores[name]["miou"] for name in names[is_told]))


def pages(data: Data) -> None:
    with tempfile.TemporaryDirectory() as folder:
        render_pages([data / "osie", data / "coco_objects"], Path(folder), DEFAULT_COUNT, [data.split])
        scores = _scores([Path(folder)], data)
    table(
        "Element", "Cases", "One fixation: mIoU", "Found, %", "Missed, %", "Four fixations: mIoU", "Four clicks: mIoU"
    )
    for kind in (name.removeprefix("Pages-glance") for name in scores if name.startswith("Pages-glance")):
        glance, others = scores[f"Pages-glance{kind}"], (f"Pages-{way}{kind}" for way in ("four-fixations", "clicks"))
        figures = (*(glance[name] for name in ("miou", "found", "missed")), *(scores[name]["miou"] for name in others))
        row(kind.strip(", ").capitalize() or "All", f"{glance['cases']:,}", *figures)
    blank = scores["Pages-blank"]
    print(f"\nOf {blank['cases']} looks at empty space, {blank['miou']:.1f}% give no object.")


def _own_aois(root: Path, data: Data, title: str) -> None:
    with Segmenter() as segmenter:
        fast, fine = (study_scores(root, data.split, segmenter, detail) for detail in _DETAILS)
    table(
        title,
        "Images",
        "Objects",
        "`fast`: own AOI, %",
        "mIoU",
        "Boundary F",
        "`fine`: own AOI, %",
        "mIoU",
        "Boundary F",
    )
    for name in sorted(fine):
        both = fast[name].summary(), fine[name].summary()
        figures = (each[measure] for each in both for measure in ("found", "miou", "boundary_f"))
        row(name.partition(", ")[2].capitalize() or "All", both[0]["images"], f"{both[0]['cases']:,}", *figures)


def _scores(
    roots: Sequence[Path], data: Data, only: Sequence[str] = (), drift: bool = False, detail: Detail = "fast"
) -> Summaries:
    with Server() as server:
        scores = evaluate(roots, data.split, through_http(server.http, None), only, drift, detail)
    return {name: each.summary() for name, each in scores.items()}
