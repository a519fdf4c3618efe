"""A mask's outlines, linked up from the ends of its runs, so that the cost follows their length."""

import numpy as np
from numpy.typing import NDArray

from gazeseg.masks.mask import Mask

Ring = NDArray[np.float64]


def outlines(mask: Mask) -> list[list[Ring]]:
    """For each piece, its exterior and then its holes, as (N, 2) corners. They cut across the pixels' corners."""
    columns, tops, bottoms = _runs_by_column(mask)
    runs = len(columns)
    # Each run has two level sides: its top, which is walked to the right, and its bottom, to the left.
    xs, ys, rightwards = np.tile(columns, 2), np.concatenate([tops, bottoms]), np.arange(2 * runs) < runs
    ends, starts = xs + rightwards, xs + ~rightwards
    # Down each line between two columns, sides end and start in pairs, which an upright side joins.
    # The order of ties keeps pixels that touch only at a corner in one piece.
    following = np.empty(2 * runs, np.int64)
    following[np.lexsort((-xs, ys, ends))] = np.lexsort((xs, ys, starts))

    half = np.sign(ys[following] - ys) / 2
    points = np.stack([xs + 0.5, ys, ends, ys + half, ends, ys[following] - half], 1).reshape(-1, 3, 2)
    rings, ring_of = _cycles(following.tolist())
    pieces: list[list[Ring]] = []
    piece_of: dict[int, list[Ring]] = {}
    for highest, number in sorted((int(ys[ring].min()), number) for number, ring in enumerate(rings)):
        ring = rings[number]
        side = ring[np.argmax(ys[ring] == highest)]
        if side < runs:
            pieces.append([])
        # A hole's highest side is a run's bottom, and that run's top is on a higher ring of the same piece.
        piece_of[number] = pieces[-1] if side < runs else piece_of[ring_of[side - runs]]
        piece_of[number].append(_corners(points[ring].reshape(-1, 2)))
    return pieces


def _runs_by_column(mask: Mask) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """Each run's column, first row and the row after its last. A run that goes on into the next column is cut."""
    seams = np.arange(1, mask.width) * mask.height
    seams = seams[mask.contains(0, seams) & mask.contains(0, seams - 1)]
    starts, stops = np.sort(np.concatenate([mask.edges, seams, seams])).reshape(-1, 2).T
    columns, tops = np.divmod(starts, mask.height)
    return columns, tops, tops + stops - starts


def _cycles(following: list[int]) -> tuple[list[NDArray[np.int64]], list[int]]:
    """A permutation's cycles, and the one that each item is on."""
    cycles: list[NDArray[np.int64]] = []
    cycle_of = [-1] * len(following)
    for item in range(len(following)):
        cycle = []
        while cycle_of[item] < 0:
            cycle_of[item] = len(cycles)
            cycle.append(item)
            item = following[item]
        if cycle:
            cycles.append(np.array(cycle))
    return cycles, cycle_of


def _corners(ring: Ring) -> Ring:
    ring = ring[(ring != np.roll(ring, 1, axis=0)).any(1)]
    leaving = np.roll(ring, -1, axis=0) - ring
    arriving = np.roll(leaving, 1, axis=0)
    return ring[arriving[:, 0] * leaving[:, 1] != arriving[:, 1] * leaving[:, 0]]
