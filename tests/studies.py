"""Small studies on blank images with drawn AOIs, in which only the reading of the recordings can go wrong."""

import json
import tempfile
from pathlib import Path

from PIL import Image

import exports
from gazeseg.study.accounts import REASONS
from gazeseg.study.analysis import analyze

IMAGES = {"cat.png": (512, 512), "dog.png": (512, 512), "owl.png": (512, 512), "page.png": (512, 4000)}


class Lab:
    def __init__(self, folder, segmenter, images=IMAGES):
        self.folder, self.segmenter, self.stimuli = folder, segmenter, folder / "images"
        self.images = images
        coco = {"images": [], "annotations": []}
        for number, (name, (width, height)) in enumerate(images.items()):
            (self.stimuli / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (width, height), number).save(self.stimuli / name)
            coco["images"].append({"id": number, "file_name": name, "width": width, "height": height})
            coco["annotations"].append({"image_id": number, "bbox": [0, 0, width, height]})
        (folder / "drawn.json").write_text(json.dumps(coco))

    def write(self, files):
        """Into a new folder, which it gives. One text is a file called p01."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        exports.write(folder, files if isinstance(files, dict) else {"p01": files})
        return folder

    def analyse(self, files, image="", **options):
        """Every study's accounts must add up."""
        folder = self.write(files)
        recordings = folder if isinstance(files, dict) else folder / "p01"
        aois = self.folder / "drawn.json"
        results = analyze(recordings, self.stimuli / image, aois=aois, segmenter=self.segmenter, **options)
        for row in results.tables["files"]:
            left_out = sum(row[reason] for reason in REASONS)
            assert row["fixations_read"] + row["fixations_detected"] == row["fixations_used"] + left_out
        return results

    def drawn(self, files, boxes, image="cat.png", **options):
        """With AOIs of its own on one image: for each name, a box and any category."""
        annotations = [
            {"image_id": 1, "name": name, "bbox": box, "category_id": category[0] if category else None}
            for name, (box, *category) in boxes.items()
        ]
        categories = [{"id": name, "name": name} for name in {each["category_id"] for each in annotations} if name]
        width, height = self.images[image]
        images = [{"id": 1, "file_name": image, "width": width, "height": height}]
        aois = self.write(json.dumps({"images": images, "annotations": annotations, "categories": categories})) / "p01"
        return analyze(self.write(files), self.stimuli / image, aois=aois, segmenter=self.segmenter, **options)

    def looks(self, files, image="", **options):
        return looks_in(self.analyse(files, image, **options))


def looks_in(results):
    """For each trial, its stimulus and the start, duration, x and y of the fixations that count."""
    trials = {}
    for row in results.tables["fixations"]:
        if row["aoi"]:
            look = tuple(row[name] for name in ("start_ms", "duration_ms", "x", "y"))
            trials.setdefault((row["participant"], row["trial"], row["stimulus"]), []).append(look)
    return [(stimulus.removesuffix(".png"), looks) for (_, _, stimulus), looks in trials.items()]


def cells(results, table, *columns, **where):
    """Those columns of the rows that fit; with one column, its values."""
    rows = [row for row in results.tables[table] if all(row[name] == value for name, value in where.items())]
    return [row[columns[0]] if len(columns) == 1 else tuple(row[name] for name in columns) for row in rows]


def accounts_in(results):
    """The numbers that are not zero, over all files."""
    names = ("fixations_read", "fixations_detected", "fixations_used", *REASONS)
    totals = {name.removeprefix("fixations_"): sum(row[name] for row in results.tables["files"]) for name in names}
    return {name: total for name, total in totals.items() if total}
