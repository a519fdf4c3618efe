"""COCO images with all of their objects, from one annotation file with run lengths."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json

from gazeseg.masks.formats import decode_rle
from gazeseg_export.datasets.scene import MOST_OBJECTS, DataError, Objects, Scene, Split

# By the image id's last digit: a fifth, and a seventh.
_SPLITS: dict[int, Split] = {3: "test", 4: "test", 1: "val"}


def split_of(image_id: int) -> Split:
    return _SPLITS.get(image_id % 10, "train")


def whole_scenes(root: Path, split: Split) -> list[Scene]:
    source = root / "annotations.json"
    try:
        coco = from_json(source.read_bytes())
        things = {category["id"] for category in coco["categories"] if category.get("isthing", 1)}
        by_image = defaultdict(list)
        for annotation in coco["annotations"]:
            if annotation["category_id"] in things and not annotation.get("iscrowd"):
                by_image[annotation["image_id"]].append(annotation["segmentation"])
        return [
            # Whole scenes are scarce and teach the most, so each is shown in more ways.
            Scene(root / "images" / image["file_name"], (source,), partial(_objects, source, outlines), view_share=2)
            for image in coco["images"]
            if split_of(image["id"]) == split and (outlines := by_image[image["id"]])
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(f"{source} is no COCO file of objects: {error!r}") from None


def _objects(source: Path, outlines: list[Any]) -> Objects:
    """A smaller object covers a larger. What is left is not known to be background, as COCO has only 80 classes."""
    try:
        masks = sorted((decode_rle(**outline) for outline in outlines), key=lambda mask: -mask.area)[:MOST_OBJECTS]
    except (ValueError, TypeError):
        raise DataError(f"{source}: each segmentation must be run lengths, with `size` and `counts`") from None
    labels = np.zeros((masks[0].height, masks[0].width), np.uint8)
    for label, mask in enumerate(masks, 1):
        labels[mask.to_array()] = label
    return Objects(labels)
