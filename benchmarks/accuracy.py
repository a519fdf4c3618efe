"""The default model's masks, through HTTP."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from tests.processes import Server

from benchmarks.common import Data, row, table
from gazeseg_export import evaluation
from gazeseg_export.pages.render import DEFAULT_COUNT, render_pages


def photographs(data: Data) -> None:
    scores = _scores([data / "osie", data / "coco_objects", *[data / "grabcut"] * (data.split == "test")], data)
    table("Benchmark", "Cases", "mIoU", "mIoU, objects under 2% of the image")
    for name, score in scores.items():
        if "," not in name:
            row(name, f"{score['cases']:,}", score["miou"], scores.get(f"{name}, small objects", {}).get("miou", ""))


def drift(data: Data) -> None:
    names = {
        is_told: [evaluation.drift_benchmark(degrees, is_told) for degrees in evaluation.DRIFTS_DEG]
        for is_told in (False, True)
    }
    scores = _scores([data / "osie"], data, [*names[False], *names[True]])
    table("mIoU at a drift of", *(f"{degrees}°" for degrees in evaluation.DRIFTS_DEG))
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


def _scores(roots: Sequence[Path], data: Data, drifts: Sequence[str] = ()) -> dict[str, dict[str, float]]:
    with Server() as server:
        ious = evaluation.evaluate(roots, data.split, evaluation.through_http(server.http, None), drifts, bool(drifts))
    return {name: evaluation.summary(values) for name, values in ious.items()}
