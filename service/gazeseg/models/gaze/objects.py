"""From a mask and a score per fixation to the objects that were looked at."""

import numpy as np
from numpy.typing import NDArray

from gazeseg.models.bundle import Manifest
from gazeseg.models.candidates import (
    PART_SHARE,
    SAME_OBJECT_IOU,
    Candidate,
    Decode,
    Prompt,
    count_bits,
    mean_probability,
    overlaps,
    to_bits,
)
from gazeseg.models.gaze.inputs import MASK_SIDE
from gazeseg.models.inputs import unpack_logits

_UNSHARED_FIXATIONS = 256
_SHARING_GRID = 64
_LEAST_SHARE_LEFT = 0.3
_AGREEMENT_IOU = 0.65
# A long scanpath goes as several jobs, one after another, so that other users' jobs get in between.
_POINTS_PER_JOB = 36


def find_objects(decode: Decode, prompt: Prompt, manifest: Manifest) -> list[Candidate]:
    clicked = None
    if any(prompt.positive):
        clicks = (prompt.clicks / prompt.image).astype(np.float32)
        logits = unpack_logits(
            decode("clicks", {"points": clicks, "positive": np.array(prompt.positive, np.int64)})["masks"][0]
        )
        clicked = Candidate(logits, mean_probability(logits), clicked=True)
    points, stand_ins = share_decodes(prompt.fixations / prompt.image)
    error = prompt.scale.accuracy_px / np.hypot(*prompt.image)
    candidates = merge_fixations(*decode_fixations(decode, points, error), prompt.threshold, clicked)
    if len(stand_ins) > _UNSHARED_FIXATIONS:
        for candidate in candidates:
            candidate.members = np.flatnonzero(np.isin(stand_ins, candidate.members)).tolist()
    return candidates


def decode_fixations(
    decode: Decode, points: NDArray[np.float64], error: float
) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Masks and scores for points in 0..1. `error` is the tracker's, as a share of the image's diagonal."""
    masks, scores = np.empty((len(points), MASK_SIDE, MASK_SIDE), np.int8), np.empty(len(points), np.float32)
    errors = np.full(len(points), error, np.float32)
    for start in range(0, len(points), _POINTS_PER_JOB):
        part = slice(start, start + _POINTS_PER_JOB)
        outputs = decode("fixations", {"points": points[part].astype(np.float32), "errors": errors[part]})
        masks[part], scores[part] = outputs["masks"], outputs["scores"]
    return masks, scores


def share_decodes(points: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The points to decode, and for each fixation which of them stands for it. Points are in 0..1.

    In a large set, neighbours within 1/64 of the image share one, which bounds the work however many there are.
    """
    if len(points) <= _UNSHARED_FIXATIONS:
        return points, np.arange(len(points))
    cells = (points * _SHARING_GRID).astype(int) @ (1, _SHARING_GRID)
    _, stand_in, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.column_stack([np.bincount(stand_in, axis) / counts for axis in points.T]), stand_in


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
            members = others[overlaps(bits[others], bits[leader]) > _AGREEMENT_IOU]
            free[members] = False
            weights = scores[members] ** 2 + 1e-6
            logits = unpack_logits(np.einsum("n,nij->ij", weights / weights.sum(), masks[members]))
            objects.append(Candidate(logits, float(scores[leader]), members.tolist()))
    return _settle_overlaps(_absorb_parts(objects)) + ([clicked] if clicked else [])


def _absorb_parts(objects: list[Candidate]) -> list[Candidate]:
    """A mask that lies mostly within a larger one, as a face's within a person's, is part of that object."""
    if len(objects) < 2:
        return objects
    bits = to_bits(np.stack([found.logits for found in objects]))
    areas = count_bits(bits)
    wholes: list[int] = []
    for part in np.argsort(-areas, kind="stable").tolist():
        shared = count_bits(bits[wholes] & bits[part])
        around = wholes[shared.argmax()] if wholes and shared.max() > PART_SHARE * areas[part] else None
        if around is not None and not _stands_alone(objects[part], objects[around], areas[part] / areas[around]):
            whole = objects[around]
            whole.logits = np.maximum(whole.logits, objects[part].logits)
            whole.score = max(whole.score, objects[part].score)
            whole.members += objects[part].members
        else:
            wholes.append(part)
    return [objects[whole] for whole in wholes]


def _stands_alone(part: Candidate, whole: Candidate, share: float) -> bool:
    """Many fixations that see a clearly smaller thing are right, as with one of two animals that others see as one."""
    return len(part.members) >= max(5, len(whole.members) / 4) and share < 0.7


def _settle_overlaps(objects: list[Candidate]) -> list[Candidate]:
    """A cell that two masks claim goes to the surer and more often seen. One that loses most was a duplicate."""
    if len(objects) < 2:
        return objects
    logits = np.stack([found.logits.ravel() for found in objects])
    inside = logits > 0
    contested = np.flatnonzero(inside.sum(0, dtype=np.int16) > 1)
    support = np.log([len(found.members) for found in objects])[:, None]
    claims = np.where(inside[:, contested], logits[:, contested] + support, 0)
    # A close second keeps the cell too, so that no gap opens between the two when they are enlarged.
    behind = claims.max(0) - claims
    logits[:, contested] = np.minimum(logits[:, contested], np.where((claims > 0) & (behind > 0), 1 - behind, np.inf))
    for found, settled in zip(objects, logits, strict=True):
        found.logits = settled.reshape(found.logits.shape)
    is_left = np.count_nonzero(logits > 0, 1) > _LEAST_SHARE_LEFT * np.count_nonzero(inside, 1)
    return [found for found, kept in zip(objects, is_left, strict=True) if kept]
