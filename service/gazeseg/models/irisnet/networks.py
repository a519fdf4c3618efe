from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazeseg.models import Arrays
from gazeseg.models.inputs import pack_logits
from gazeseg.models.networks import Networks
from gazeseg.models.regions import label_regions, region_logits, values_under

# A class, a map that numbers its regions, and the numbers that are wanted.
_Regions = tuple[int, NDArray[np.int32], list[int]]


class IrisNetNetworks(Networks):
    """The features are each class's log probability, so decoding needs no network."""

    def place(self, features: Arrays) -> dict[str, Any]:
        return features

    def decode(self, kind: str, features: Mapping[str, Any], inputs: Arrays) -> Arrays:
        """`regions` gives a mask per region under the points; `classes`, one per class. Neither has the background."""
        classes = features["classes"].astype(np.float32)
        winners = classes.argmax(0)
        found = _regions_under(winners, inputs["points"]) if kind == "regions" else _whole_classes(winners)
        masks, labels, scores = [], [], []
        for label, regions, wanted in found:
            lead = classes[label] - np.delete(classes, label, 0).max(0)
            for region in wanted:
                masks.append(pack_logits(region_logits(lead, regions, region)))
                labels.append(label)
                scores.append(np.exp(classes[label][regions == region]).mean())
        return {
            "masks": np.array(masks, np.int8).reshape(-1, *winners.shape),
            "labels": np.array(labels, np.int64),
            "scores": np.array(scores, np.float32),
        }

    def _warm_up_jobs(self) -> list[tuple[str, Arrays]]:
        return [("regions", {"points": np.zeros((1, 2), np.float32)})]


def _regions_under(winners: NDArray[np.int64], points: NDArray[np.float32]) -> Iterator[_Regions]:
    for label in _other_than_zero(values_under(winners, points)):
        regions = label_regions(winners == label)
        yield label, regions, _other_than_zero(values_under(regions, points))


def _whole_classes(winners: NDArray[np.int64]) -> Iterator[_Regions]:
    return ((label, (winners == label).astype(np.int32), [1]) for label in _other_than_zero(winners))


def _other_than_zero(values: NDArray[Any]) -> list[int]:
    return (np.flatnonzero(np.bincount(values.ravel())[1:]) + 1).tolist()
