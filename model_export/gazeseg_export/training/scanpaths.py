"""Real and simulated scanpaths on a view, with what the fixation decoder should make of them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazeseg.models import Arrays
from gazeseg.models.gaze.inputs import COMPANIONS, fixation_inputs
from gazeseg_export.datasets.scene import Objects
from gazeseg_export.networks.gaze.fixation_decoder import LEAST_ERROR, MOST_ERROR
from gazeseg_export.training.prompts import Targets
from gazeseg_export.training.task import Random

Points = NDArray[np.float64]

_NEAR_MISS = 16  # label pixels: about one degree
_CLOSE_MISS = 5
_DRIFTED_SHARE = 0.25
_ALONE_SHARE = 0.15  # as in live gaze
_LOOKS_AT_AN_OBJECT = (1, 1, 2, 3, 4, 4, 4, 6)


class Scanpath(NamedTuple):
    """Only its first `decoded` points cost a pass of the network. The rest are their company."""

    points: Points
    decoded: int
    score_weight: float


def draw_fixations(objects: Objects, targets: Targets, random: Random) -> Arrays | None:
    """The decoder's inputs and what it should give, a row per fixation. `targets` may have a teacher's objects too."""
    drawn = [_recorded(path, objects, targets, random) for path in _scanpaths(objects, targets, random)]
    return {name: np.concatenate([rows[name] for rows in drawn]) for name in drawn[0]} if drawn else None


def likely_places(objects: Objects, targets: Targets, random: Random) -> Points:
    """Real gaze; or, where all objects are labelled, points on them; or none."""
    if len(objects.fixations) or not objects.complete or not len(targets.present):
        return objects.fixations
    points = np.concatenate([targets.points_on(label, 6, random) for label in targets.choose(8, random)])
    return (points + random.normal(size=points.shape) * LEAST_ERROR).clip(0, 0.999)


def _scanpaths(objects: Objects, targets: Targets, random: Random) -> Iterator[Scanpath]:
    """Real gaze where there is some, and points spread over the objects, so that small and rare ones count."""
    last = int(objects.labels.max())
    if len(objects.fixations):
        # They are kept in the order in which they were made.
        run = np.roll(objects.fixations, random.integers(len(objects.fixations)), 0)[: random.integers(6, 12)]
        yield Scanpath(random.permutation(run), 7, 1)
    count = 11 if objects.complete else min(len(targets.present[targets.present <= last]) + 1, 3)
    chosen = [*targets.choose(count, random, last), *targets.present[targets.present > last]]
    looks = [_looks_at(label, targets, random) for label in chosen]
    if objects.complete and targets.areas[0] > 0:
        looks += list(targets.points_on(0, 3, random)[:, None])
    for number, own in enumerate(looks):
        elsewhere = random.permutation(np.concatenate([*looks, objects.fixations[:20]]))
        elsewhere = elsewhere[~np.isin(elsewhere[:, 0], own[:, 0])]
        strangers = random.integers(COMPANIONS + 2 - len(own)) * (random.random() < 0.5)
        weight = 1 if objects.complete else 0.3 * (chosen[number] <= last)
        yield Scanpath(
            np.concatenate([own, elsewhere[:strangers]]), min(len(own), 1 if objects.complete else 2), weight
        )


def _looks_at(label: int, targets: Targets, random: Random) -> Points:
    points = targets.points_on(label, 48, random)
    if random.random() < 0.2:  # gaze often stays with one part of a large object
        points = points[np.argsort(np.hypot(*(points - points[0]).T))]
    return points[: random.choice(_LOOKS_AT_AN_OBJECT)]


def _recorded(path: Scanpath, objects: Objects, targets: Targets, random: Random) -> Arrays:
    """As a tracker would give it."""
    error = LEAST_ERROR * (MOST_ERROR / LEAST_ERROR) ** (random.random() ** 1.5 * (random.random() < _DRIFTED_SHARE))
    shared = random.random() ** 0.5
    noise = np.sqrt(shared) * random.normal(size=2) + np.sqrt(1 - shared) * random.normal(size=path.points.shape)
    # Real gaze already has the least error in it. A square view's diagonal is √2, and the offset has two axes.
    inputs = fixation_inputs((path.points + noise * 1.15 * np.sqrt(error**2 - LEAST_ERROR**2)).clip(0, 0.999), error)
    inputs["companions"][random.random(len(path.points)) < _ALONE_SHARE] = -1

    # A near miss should give the object's mask, so that it can join the fixations that hit it.
    labels = np.array([targets.label_near(point, _NEAR_MISS) for point in path.points], np.int64)
    # Real gaze is labelled by where it was recorded. Simulated gaze has no error yet, so a close miss counts.
    hit = np.array([targets.label_near(point, _CLOSE_MISS * objects.complete) for point in path.points])
    is_taught = labels > objects.labels.max()
    companions_labels = fixation_inputs(np.column_stack([labels, labels]), 0)["companions"][..., 0]
    rows = inputs | {
        "labels": labels,
        "mask_weights": np.where(hit > 0, 1, 0.3) * np.where(is_taught, 0.7, 1),
        "on_object": (hit > 0) & ~is_taught,
        "score_weights": np.full(len(labels), path.score_weight),
        "together": companions_labels == labels[:, None],
    }
    return {name: rows[name][: path.decoded].astype(np.int64 if name == "labels" else np.float32) for name in rows}
