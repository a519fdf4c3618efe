from collections.abc import Mapping
from typing import Any

import numpy as np

from gazeseg.models import Arrays
from gazeseg.models.inputs import pack_logits
from gazeseg.models.networks import Networks
from gazeseg.models.regions import label_regions, region_logits, values_under


class IrisNetNetworks(Networks):
    """The features are each class's log probability, so decoding needs no network."""

    def place(self, features: Arrays) -> dict[str, Any]:
        return features

    def decode(self, kind: str, features: Mapping[str, Any], inputs: Arrays) -> Arrays:
        """`regions` gives a mask per region under the points; `classes`, one per class. Neither has the background."""
        classes = features["classes"].astype(np.float32)
        winners = classes.argmax(0)
        winners_hit = values_under(winners, inputs["points"]) if kind == "regions" else winners
        masks, labels, scores = [], [], []
        for label in np.flatnonzero(np.bincount(winners_hit.ravel())[1:]) + 1:
            lead = classes[label] - np.delete(classes, label, 0).max(0)
            regions = label_regions(winners == label) if kind == "regions" else (winners == label).astype(np.int32)
            for region in np.unique(values_under(regions, inputs["points"])) if kind == "regions" else [1]:
                if region:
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
