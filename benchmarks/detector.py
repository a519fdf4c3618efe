"""Fixations from the session API against two human coders.

The data are the Lund 2013 image trials (Andersson et al. 2017), as `*_labelled_<coder>.mat`.
"""

import io
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.io import loadmat
from tests.processes import Server

from benchmarks.common import PHOTO, Data, row, table
from gazeseg_client import Client

_VIEWING = {"monitor_diagonal_cm": math.hypot(38, 30), "distance_cm": 67}


def kappa(first: NDArray[Any], second: NDArray[Any]) -> float:
    chance = first.mean() * second.mean() + (1 - first.mean()) * (1 - second.mean())
    return float(((first == second).mean() - chance) / (1 - chance))


def agreement(client: Client, folder: Path) -> dict[str, list[NDArray[np.bool_]]]:
    """For each coder and trial, which samples are fixations: to us, and to the coder."""
    screen = io.BytesIO()
    Image.open(PHOTO).resize((1024, 768)).save(screen, "JPEG")  # only its size matters to the detector
    trials = defaultdict(list)
    for path in sorted(folder.glob("*_labelled_*.mat")):
        microseconds, _, _, xs, ys, labels = loadmat(path, squeeze_me=True, struct_as_record=False)["ETdata"].pos.T
        times, lost = (microseconds - microseconds[0]) / 1000, (xs == 0) & (ys == 0)
        with client.session(screen.getvalue(), viewing=_VIEWING) as session:
            session.add_samples(zip(times, np.where(lost, np.nan, xs), np.where(lost, np.nan, ys), strict=True))
            fixations = session.end().fixations
        ours = np.any(
            [(times >= each["start_ms"]) & (times <= each["start_ms"] + each["duration_ms"]) for each in fixations], 0
        )
        trials[path.stem.rpartition("_")[2]].append(np.stack([ours, labels == 1]))
    return trials


def main(data: Data) -> None:
    with Server() as server, Client(server.url) as client:
        table("Coder", "Trials", "Kappa over all samples", "Mean per trial")
        for coder, trials in agreement(client, data / "trackers/lund2013").items():
            row(
                coder,
                len(trials),
                f"{kappa(*np.hstack(trials)):.2f}",
                f"{np.mean([kappa(*trial) for trial in trials]):.2f}",
            )
