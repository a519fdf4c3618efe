"""Readers for the data sets, each in the layout in which it is published."""

from pathlib import Path
from typing import Literal

from gazeseg_export.datasets.folders import coco_scenes, grabcut_scenes, own_scenes
from gazeseg_export.datasets.osie import Osie
from gazeseg_export.datasets.scene import DataError, Scene, Split

Layout = Literal["osie", "grabcut", "coco", "own"]
_CONTENTS: dict[Layout, tuple[str, ...]] = {
    "osie": ("JPEGimages", "GT_N", "fixations.mat"),
    "grabcut": ("img", "binary_gt"),
    "coco": ("img", "gt"),
    "own": ("images", "masks"),
}


def layout_of(root: Path) -> Layout:
    for layout, names in _CONTENTS.items():
        if all((root / name).exists() for name in names):
            return layout
    raise DataError(f"{root} is no data set: it needs images/ and masks/, or the layout of OSIE, GrabCut or COCO_MVal")


def scenes_in(root: Path, split: Split) -> list[Scene]:
    layout = layout_of(root)
    if layout == "osie":
        return Osie(root).scenes(split)
    return {"grabcut": grabcut_scenes, "coco": coco_scenes, "own": own_scenes}[layout](root, split)
