"""`gazeseg-export evaluate`: the benchmarks, scored through the library or through a running server."""

import base64
import io
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from tqdm import tqdm

from gazeseg import Segmenter
from gazeseg.masks.formats import decode_rle
from gazeseg_export.datasets import classes_in, layout_of, scenes_in
from gazeseg_export.datasets.osie import PIXELS_PER_DEGREE, Osie
from gazeseg_export.datasets.scene import UNLABELLED, DataError, Split

Binary = NDArray[np.bool_]
Request = dict[str, Any]
# Takes an image and requests about it, and gives each request's mask, or its class map if it asks for that.
Predictor = Callable[[Path, Sequence[Request]], Iterator[NDArray[Any]]]

DRIFTS_DEG = (0, 0.5, 1, 2, 4)
_DRAWS = 3
_SMALL_SHARE = 0.02
_CLEAR_OF_ELEMENTS = 20  # pixels


@dataclass(frozen=True)
class Case:
    benchmarks: tuple[str, ...]
    image: Path
    request: Request
    truth: Callable[[], Binary]


def iou(found: Binary, truth: Binary) -> float:
    union = np.count_nonzero(found | truth)
    return np.count_nonzero(found & truth) / union if union else 1.0


def drift_benchmark(degrees: float, is_told: bool) -> str:
    return f"OSIE-drift, {degrees}°, {'told' if is_told else 'untold'}"


def summary(ious: Sequence[float]) -> dict[str, float]:
    """In per cent: the mean, the cases at an IoU of 0.5 or more, and those with no overlap at all."""
    values = np.array(ious)
    shares = {"miou": values, "found": values >= 0.5, "missed": values == 0}
    return {name: round(100 * float(each.mean()), 2) for name, each in shares.items()} | {"cases": len(ious)}


def evaluate(
    data: Sequence[Path], split: Split, predict: Predictor, only: Sequence[str] | None = None, drift: bool = False
) -> dict[str, list[float]]:
    """Each benchmark's IoUs, at the image's own size: one per case, or for class maps one per class."""
    scores: dict[str, list[float]] = defaultdict(list)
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
                for case, found in zip(same_image, predict(image, [case.request for case in same_image]), strict=True):
                    score = iou(found, case.truth())
                    for benchmark in set(case.benchmarks) & set(only or case.benchmarks):
                        scores[benchmark].append(score)
                progress.update(len(same_image))
    if not scores:
        raise DataError("--only: these data sets have no benchmark of that name")
    return dict(sorted(scores.items()))


def published_scores(root: Path) -> list[float]:
    """The scorer on the paper's own predictions, for which the paper reports 78.5."""
    osie = Osie(root)
    return [iou(osie.mask(*pair, "binary_FDM_test"), osie.mask(*pair)) for pair in osie.pairs_on_objects("test")]


def cases_in(root: Path, split: Split, drift: bool = False) -> Iterator[Case]:
    return _osie_cases(Osie(root), split, drift) if layout_of(root).title == "OSIE" else _object_cases(root, split)


def through_library(segmenter: Segmenter) -> Predictor:
    def predict(image: Path, requests: Sequence[Request]) -> Iterator[NDArray[Any]]:
        added = segmenter.add_image(image)
        for request in requests:
            result = segmenter.segment(added, **request)
            yield result.mask.to_array() if result.class_map is None else result.class_map

    return predict


def through_http(client: httpx.Client, model: str | None) -> Predictor:
    def post(route: str, **content: Any) -> Any:
        try:
            return client.post(route, **content).raise_for_status().json()
        except httpx.HTTPStatusError as error:
            raise DataError(f"--url: the server answered {error.response.text[:300]}") from None
        except httpx.HTTPError as error:
            raise DataError(f"--url: no answer from {client.base_url} ({error})") from None

    def predict(image: Path, requests: Sequence[Request]) -> Iterator[NDArray[Any]]:
        image_id = post("/v1/images", content=image.read_bytes(), params={"model": model} if model else {})["id"]
        for request in requests:
            answer = post(f"/v1/images/{image_id}/segment", json=request | {"model": model})
            if "class_map" in answer:
                yield np.asarray(Image.open(io.BytesIO(base64.b64decode(answer["class_map"]["png"]))))
            else:
                yield decode_rle(**answer["mask"]).to_array()

    return predict


def _class_scores(root: Path, split: Split, classes: list[str], predict: Predictor) -> dict[str, list[float]]:
    """As is usual for semantic segmentation, a class's IoU is over all of the images' pixels together."""
    count = len(classes)
    confusion = np.zeros(count * count, np.int64)
    for scene in tqdm(scenes_in(root, split), root.name, unit="image", mininterval=1):
        (found,), truth = predict(scene.image, [{"class_map": True}]), scene.objects().labels.astype(np.int64)
        if found.max() >= count:
            raise DataError(f"the model has more classes than {root}")
        confusion += np.bincount((truth * count + found)[truth != UNLABELLED], minlength=count * count)
    table = confusion.reshape(count, count)
    unions, title = table.sum(0) + table.sum(1) - table.diagonal(), layout_of(root).title or root.name
    ious = {name: float(table[at, at] / unions[at]) for at, name in enumerate(classes) if unions[at]}
    return {title: list(ious.values())} | {f"{title}, {name}": [score] for name, score in ious.items()}


def _osie_cases(osie: Osie, split: Split, drift: bool) -> Iterator[Case]:
    on_objects = set(osie.pairs_on_objects(split))
    for pair in osie.pairs(split):
        image, fixations, truth = osie.image(pair[0]), osie.fixations(*pair), partial(osie.mask, *pair)
        benchmarks = ("OSIE-free", "OSIE-CFPS") if pair in on_objects else ("OSIE-free",)
        yield Case(benchmarks, image, {"fixations": _points(fixations)}, truth)
        angle = np.random.default_rng(pair).uniform(0, math.tau)
        one_degree = PIXELS_PER_DEGREE * np.array([math.cos(angle), math.sin(angle)])
        for degrees, is_told in itertools.product(DRIFTS_DEG, (False, True)):
            names = (drift_benchmark(degrees, is_told),) * drift + ("OSIE-noisy",) * (degrees == 1 and is_told)
            viewing = {"accuracy_deg": degrees} if is_told else {}
            if names:
                yield Case(
                    names, image, {"fixations": _points(fixations + degrees * one_degree), "viewing": viewing}, truth
                )


def _object_cases(root: Path, split: Split) -> Iterator[Case]:
    title = layout_of(root).title or root.name
    for number, scene in enumerate(scenes_in(root, split)):
        objects = scene.objects()
        labels = objects.labels
        if objects.kinds:
            yield from _blank_cases(title, scene.image, labels, np.random.default_rng(number))
        draws = 1 if objects.kinds else _DRAWS  # a page has many elements
        for label, draw in itertools.product(np.unique(labels[labels > 0]).tolist(), range(draws)):
            pixels = np.argwhere(labels == label)[:, ::-1]
            points = _points(np.random.default_rng([number, label, draw]).choice(pixels, 4) + 0.5)
            requests = {f"{title}-clicks": {"clicks": points}}
            if title != "GrabCut":
                requests |= {
                    f"{title}-glance": {"fixations": points[:1]},
                    f"{title}-four-fixations": {"fixations": points},
                }
            small = title != "GrabCut" and len(pixels) < _SMALL_SHARE * labels.size
            groups = [objects.kinds[label - 1]] if objects.kinds else ["small objects"] * small
            for name, request in requests.items():
                benchmarks = (name, *(f"{name}, {group}" for group in groups))
                yield Case(benchmarks, scene.image, request, partial(np.equal, labels, label))


def _blank_cases(title: str, image: Path, labels: NDArray[np.uint8], random: np.random.Generator) -> Iterator[Case]:
    """A look at a page's empty space should give nothing."""
    blank = np.argwhere(ndimage.maximum_filter(labels, 2 * _CLEAR_OF_ELEMENTS + 1) == 0)[:, ::-1]
    for point in random.choice(blank, _DRAWS) if len(blank) else ():
        request = {"fixations": _points(point[None] + 0.5)}
        yield Case((f"{title}-blank",), image, request, lambda: np.zeros(labels.shape, bool))


def _points(points: NDArray[np.float64]) -> list[dict[str, float]]:
    return [{"x": x, "y": y} for x, y in points.tolist()]
