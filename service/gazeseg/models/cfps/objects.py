"""From points to the density map, and from the network's map to objects."""

import numpy as np
from numpy.typing import NDArray

from gazeseg.models.bundle import Manifest
from gazeseg.models.candidates import Candidate, Decode, Prompt, sigmoid
from gazeseg.models.cfps.inputs import network_density
from gazeseg.models.inputs import unpack_logits
from gazeseg.models.regions import label_regions, region_logits, values_under

# Of the image. A smaller region is a speck, unless a point lies on it.
_LEAST_SHARE = 0.002
# Otsu's method splits any map, even one with nothing on it.
_LEAST_THRESHOLD = 0.2


def find_objects(decode: Decode, prompt: Prompt, manifest: Manifest) -> list[Candidate]:
    """Clicks are treated as fixations, as in the paper."""
    points = np.concatenate([prompt.fixations, prompt.clicks])
    if not len(points):
        return []
    logits = unpack_logits(
        decode("map", {"density": network_density(points, prompt.image, prompt.scale.sigma_px)})["logits"]
    )
    probabilities = sigmoid(logits)
    threshold = max(otsu_threshold(probabilities), _LEAST_THRESHOLD)
    shift = np.float32(np.log(threshold / (1 - threshold)))
    regions = label_regions(logits > shift)
    fixated, clicked = np.split(values_under(regions, points / prompt.image), [len(prompt.fixations)])
    large = np.flatnonzero(np.bincount(regions.ravel()) >= _LEAST_SHARE * regions.size)
    return [
        Candidate(
            region_logits(logits - shift, regions, region),
            float(probabilities[regions == region].mean()),
            np.flatnonzero(fixated == region).tolist(),
            region in clicked,
        )
        for region in np.unique(np.concatenate([large, fixated, clicked])).tolist()
        if region
    ]


def otsu_threshold(probabilities: NDArray[np.float32]) -> float:
    """The cut that leaves the most variance between the two sides."""
    counts, edges = np.histogram(probabilities, 256, (0, 1))
    below, sum_below = counts.cumsum()[:-1], (counts * edges[:-1]).cumsum()
    between = (sum_below[-1] * below - sum_below[:-1] * counts.sum()) ** 2 / np.maximum(
        below * (counts.sum() - below), 1
    )
    return float(edges[1 + between.argmax()])
