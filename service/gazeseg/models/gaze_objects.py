"""From a mask and a score per fixation to the objects that were looked at."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gazeseg.models.gaze_inputs import unpack_logits

SAME_OBJECT_IOU = 0.5
PART_SHARE = 0.8
_UNSHARED_FIXATIONS = 256
_SHARING_GRID = 64


@dataclass
class Candidate:
    """An object at the network's resolution. `members` index the decoded fixations."""

    logits: NDArray[np.float32]
    score: float
    members: list[int] = field(default_factory=list)
    clicked: bool = False


def share_decodes(points: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The points to decode, and for each fixation which of them stands for it. Points are in 0..1.

    In a large set, neighbours within 1/64 of the image share one, which bounds the work however many there are.
    """
    if len(points) <= _UNSHARED_FIXATIONS:
        return points, np.arange(len(points))
    cells = (points * _SHARING_GRID).astype(int) @ (1, _SHARING_GRID)
    _, stand_in, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.column_stack([np.bincount(stand_in, axis) / counts for axis in points.T]), stand_in


def clicked_candidate(mask: NDArray[np.int8]) -> Candidate:
    """Its score is the mean probability on the mask."""
    logits = unpack_logits(mask)
    inside = logits[logits > 0]
    return Candidate(logits, float((1 / (1 + np.exp(-inside))).mean()) if len(inside) else 0, clicked=True)


def merge_fixations(
    masks: NDArray[np.int8], scores: NDArray[np.float32], threshold: float, clicked: Candidate | None = None
) -> list[Candidate]:
    """Groups fixations whose masks agree. A group is an object if its surest fixation reaches `threshold`.

    So a near miss joins the object that others hit, but makes no object alone. Clicks are exact, so their
    mask stands for every fixation that agrees with it.
    """
    bits = to_bits(masks)
    areas = count_bits(bits)
    free = areas > 0
    objects = []
    if clicked:
        joins = free & (overlaps(bits, to_bits(clicked.logits[None])[0]) > SAME_OBJECT_IOU)
        clicked.members = np.flatnonzero(joins).tolist()
        free &= ~joins
    for leader in np.lexsort((-areas, -scores)):
        if scores[leader] < threshold:
            break
        if free[leader]:
            others = np.flatnonzero(free)
            members = others[overlaps(bits[others], bits[leader]) > SAME_OBJECT_IOU]
            free[members] = False
            weights = scores[members] ** 2 + 1e-6
            logits = np.einsum("n,nij->ij", weights / weights.sum(), unpack_logits(masks[members]))
            objects.append(Candidate(logits, float(scores[leader]), members.tolist()))
    return _absorb_parts(objects) + ([clicked] if clicked else [])


def to_bits(logits: NDArray[np.int8] | NDArray[np.float32]) -> NDArray[np.uint64]:
    """(N, S, S) to (N, S * S / 64), on which overlaps cost a few hundred operations."""
    return np.packbits(logits.reshape(len(logits), logits.shape[1] * logits.shape[2]) > 0, axis=1).view(np.uint64)


def overlaps(many: NDArray[np.uint64], one: NDArray[np.uint64]) -> NDArray[np.float64]:
    """IoU of each of `many` with `one`."""
    return count_bits(many & one) / np.maximum(count_bits(many | one), 1)


def _absorb_parts(objects: list[Candidate]) -> list[Candidate]:
    """A mask that lies mostly within a larger one, as a face's within a person's, is part of that object."""
    if len(objects) < 2:
        return objects
    bits = to_bits(np.stack([found.logits for found in objects]))
    areas = count_bits(bits)
    wholes: list[int] = []
    for part in np.argsort(-areas, kind="stable").tolist():
        shared = count_bits(bits[wholes] & bits[part])
        if wholes and shared.max() > PART_SHARE * areas[part]:
            whole = objects[wholes[shared.argmax()]]
            whole.logits = np.maximum(whole.logits, objects[part].logits)
            whole.score = max(whole.score, objects[part].score)
            whole.members += objects[part].members
        else:
            wholes.append(part)
    return [objects[whole] for whole in wholes]


def count_bits(bits: NDArray[np.uint64]) -> NDArray[np.int64]:
    return np.bitwise_count(bits).sum(-1, dtype=np.int64)
