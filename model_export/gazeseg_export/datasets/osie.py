"""OSIE: real fixations, and for each viewer the union of the objects that they fixated."""

from functools import cache, partial
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from scipy.io import loadmat

from gazeseg_export.datasets.scene import Objects, Scene, Split

IMAGES = {"train": range(1001, 1551), "val": range(1551, 1601), "test": range(1601, 1701)}
SUBJECTS = range(1001, 1016)
PIXELS_PER_DEGREE = 24
# Smaller regions are slivers where two outlines overlap.
_LEAST_AREA = 120


class Osie:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._recordings = loadmat(root / "fixations.mat", squeeze_me=True, struct_as_record=False)["fixations"]

    def image(self, image: int) -> Path:
        return self.root / "JPEGimages" / f"{image}.jpg"

    def mask(self, image: int, subject: int, folder: str = "GT_N") -> NDArray[np.bool_]:
        return np.asarray(Image.open(self.root / folder / str(image) / f"{subject}.png").convert("L")) > 127

    def fixations(self, image: int, subject: int) -> NDArray[np.float64]:
        viewing = self._recordings[image - 1001].subjects[subject - 1001]
        return np.column_stack([viewing.fix_x, viewing.fix_y]).astype(float) - 0.5  # MATLAB counts from 1

    def pairs(self, split: Split) -> list[tuple[int, int]]:
        return [(image, subject) for image in IMAGES[split] for subject in SUBJECTS]

    def pairs_on_objects(self, split: Split) -> list[tuple[int, int]]:
        """The paper's selection: viewings with no background fixation."""
        with h5py.File(self.root / "True_GT_N.mat") as file:
            rows = file["True_GT"][()].T.astype(int).tolist()
        return [(image, subject) for image, subject in rows if image in IMAGES[split]]

    def scenes(self, split: Split) -> list[Scene]:
        sources = (self.root / "fixations.mat",)
        return [Scene(self.image(image), sources, cache(partial(self._objects, image))) for image in IMAGES[split]]

    def _objects(self, image: int) -> Objects:
        masks = [self.mask(image, subject) for subject in SUBJECTS]
        return recover_objects(masks, [self.fixations(image, subject) for subject in SUBJECTS])


def recover_objects(masks: list[NDArray[np.bool_]], scanpaths: list[NDArray[np.float64]]) -> Objects:
    """Single objects from each viewer's union: pixels covered for the same set of viewers belong together."""
    height, width = masks[0].shape
    viewers = np.sum([mask.astype(np.int32) << bit for bit, mask in enumerate(masks)], axis=0)
    points = np.concatenate(scanpaths)
    viewer_bits = np.concatenate([np.full(len(path), 1 << bit) for bit, path in enumerate(scanpaths)])
    inside = (points >= 0).all(1) & (points < (width, height)).all(1)
    points, viewer_bits = points[inside], viewer_bits[inside]
    columns, rows = points.astype(int).T

    labels = np.zeros((height, width), np.uint8)
    twins = []
    for seen_by, area in zip(*np.unique(viewers, return_counts=True), strict=True):
        if seen_by == 0 or area < _LEAST_AREA:
            continue
        for region in _separate(viewers == seen_by, rows, columns, viewer_bits, seen_by):
            label = int(labels.max()) + 1
            labels[region] = label
            hits = region[rows, columns]
            other_half = _possible_second_object(region, points[hits], viewer_bits[hits], seen_by)
            if other_half is not None:
                labels[other_half] = label + 1
                twins.append((label, label + 1))
    slivers = (labels == 0) & (viewers > 0)
    if labels.any():
        labels[slivers] = nearest_label(labels)[slivers]
    return Objects(labels, points, tuple(twins), viewers=viewer_bits)


def _separate(
    region: NDArray[np.bool_], rows: NDArray[np.int_], columns: NDArray[np.int_], bits: NDArray[np.int_], seen_by: int
) -> list[NDArray[np.bool_]]:
    """A piece that all of the region's viewers fixated is an object. Other pieces are parts of the nearest."""
    pieces, _ = ndimage.label(region)
    hit = pieces[rows, columns]
    whole = [piece for piece in np.unique(hit[hit > 0]) if np.bitwise_or.reduce(bits[hit == piece]) == seen_by]
    if len(whole) < 2:
        return [region]
    owner = nearest_label(np.where(np.isin(pieces, whole), pieces, 0))
    return [region & (owner == piece) for piece in whole]


def _possible_second_object(
    region: NDArray[np.bool_], points: NDArray[np.float64], bits: NDArray[np.int_], seen_by: int
) -> NDArray[np.bool_] | None:
    """Two people who touch, and whom everyone saw, form one region. Their sign is two far clusters of gaze."""
    if int(seen_by).bit_count() < 8 or len(points) < 16:
        return None
    centred = points - points.mean(0)
    second = centred @ np.linalg.svd(centred, full_matrices=False)[2][0] > 0
    for _ in range(5):
        if second.all() or not second.any():
            return None
        first_centre, second_centre = points[~second].mean(0), points[second].mean(0)
        direction, middle = second_centre - first_centre, (first_centre + second_centre) / 2
        second = (points - middle) @ direction > 0
    both_seen_by_all = all(np.bitwise_or.reduce(bits[half]) == seen_by for half in (second, ~second))
    if not both_seen_by_all or np.linalg.norm(direction) < 2.5 * PIXELS_PER_DEGREE:
        return None
    rows, columns = np.indices(region.shape)
    return region & ((columns - middle[0]) * direction[0] + (rows - middle[1]) * direction[1] > 0)


def nearest_label(labels: NDArray[np.integer]) -> NDArray[np.integer]:
    return labels[tuple(ndimage.distance_transform_edt(labels == 0, return_distances=False, return_indices=True))]
