"""Runs a data set's cases, and scores the answers."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from gazeseg.request import Detail
from gazeseg_export.datasets import classes_in, layout_of, scenes_in
from gazeseg_export.datasets.osie import Osie
from gazeseg_export.datasets.scene import UNLABELLED, DataError, Split
from gazeseg_export.evaluation.cases import cases_in
from gazeseg_export.evaluation.measures import Scores, boundary_f, iou
from gazeseg_export.evaluation.predictors import Predictor


def evaluate(
    data: Sequence[Path],
    split: Split,
    predict: Predictor,
    only: Sequence[str] | None = None,
    drift: bool = False,
    detail: Detail = "fast",
) -> dict[str, Scores]:
    """Each benchmark's IoUs, at the image's own size: one per case, or for class maps one per class."""
    scores: dict[str, Scores] = defaultdict(Scores)
    for root in data:
        if not scenes_in(root, split):
            raise DataError(f"{root} has no {split} images. A tenth is held back, so it needs more than a few")
    for root in data:
        if classes := classes_in(root):
            scores |= _class_scores(root, split, classes, predict)
            continue
        cases = [case for case in cases_in(root, split, drift) if not only or set(only) & set(case.benchmarks)]
        with tqdm(desc=root.name, total=len(cases), unit="case", mininterval=1) as progress:
            for image, group in itertools.groupby(cases, lambda case: case.image):
                same_image = list(group)
                requests = [case.request | {"detail": detail} for case in same_image]
                for case, found in zip(same_image, predict(image, requests), strict=True):
                    truth = case.truth()
                    measures = iou(found, truth), boundary_f(found, truth)
                    for benchmark in set(case.benchmarks) & set(only or case.benchmarks):
                        scores[benchmark].add(image, *measures)
                progress.update(len(same_image))
    return dict(sorted(scores.items()))


def published_scores(root: Path) -> Scores:
    """The scorer on the paper's own predictions, for which the paper reports 78.5."""
    osie, scores = Osie(root), Scores()
    for image, subject in osie.pairs_on_objects("test"):
        found, truth = osie.mask(image, subject, "binary_FDM_test"), osie.mask(image, subject)
        scores.add(osie.image(image), iou(found, truth), boundary_f(found, truth))
    return scores


def _class_scores(root: Path, split: Split, classes: list[str], predict: Predictor) -> dict[str, Scores]:
    """As is usual for semantic segmentation, a class's IoU is over all of the images' pixels together."""
    count = len(classes)
    confusion = np.zeros(count * count, np.int64)
    scenes = scenes_in(root, split)
    for scene in tqdm(scenes, root.name, unit="image", mininterval=1):
        (found,), truth = predict(scene.image, [{"class_map": True}]), scene.objects().labels.astype(np.int64)
        if found.max() >= count:
            raise DataError(f"the model has more classes than {root}")
        confusion += np.bincount((truth * count + found)[truth != UNLABELLED], minlength=count * count)
    table = confusion.reshape(count, count)
    unions, title = table.sum(0) + table.sum(1) - table.diagonal(), layout_of(root).title or root.name
    ious = {name: float(table[at, at] / unions[at]) for at, name in enumerate(classes) if unions[at]}
    images = {scene.image for scene in scenes}
    by_class = {f"{title}, {name}": Scores([score], images=images) for name, score in ious.items()}
    return {title: Scores(list(ious.values()), images=images)} | by_class
