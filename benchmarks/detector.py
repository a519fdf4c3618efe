"""Fixations from the session API against two human coders.

The data are the Lund 2013 trials (Andersson et al. 2017), as `*_labelled_<coder>.mat`.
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
from gazeseg.gaze.detector import Detector
from gazeseg.gaze.frames import Frame
from gazeseg.gaze.viewing import Viewing, visual_scale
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
        samples, labels = _trial(path)
        with client.session(screen.getvalue(), viewing=_VIEWING) as session:
            session.add_samples(samples)
            fixations = session.end().fixations
        ours = _within(samples[:, 0], [(each["start_ms"], each["duration_ms"]) for each in fixations])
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


def on_video(data: Data) -> None:
    """Looks are fixations or pursuits. Sessions take no video, so this calls the detector itself."""
    table("Coder", "Trials", "Kappa over all samples", "Looks for each of the coder's", "The same, as for a picture")
    paths = sorted((data / "trackers/lund2013_video").glob("*_labelled_*.mat"))
    for coder in ("MN", "RA"):
        trials = [_trial(path) for path in paths if path.stem.endswith(coder)]
        theirs = np.concatenate([np.isin(labels, (1, 4)) for _, labels in trials])
        their_count = np.count_nonzero(np.diff(theirs, prepend=False) & theirs)
        looks = {glides: [_detected(samples, glides) for samples, _ in trials] for glides in (True, False)}
        ours = [_within(samples[:, 0], own) for (samples, _), own in zip(trials, looks[True], strict=True)]
        shares = (f"{sum(map(len, each)) / their_count:.2f}" for each in looks.values())
        row(coder, len(trials), f"{kappa(np.concatenate(ours), theirs):.2f}", *shares)


def _trial(path: Path) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Rows of time, x and y, and each one's label."""
    microseconds, _, _, xs, ys, labels = loadmat(path, squeeze_me=True, struct_as_record=False)["ETdata"].pos.T
    samples = np.column_stack([(microseconds - microseconds[0]) / 1000, xs, ys])
    samples[(xs == 0) & (ys == 0), 1:] = np.nan
    return samples, labels


def _detected(samples: NDArray[np.float64], follows_pursuit: bool) -> list[tuple[float, float]]:
    scale = visual_scale((1024, 768), Viewing.model_validate(_VIEWING), Frame())
    detector = Detector(scale.pixels_per_degree, follows_pursuit=follows_pursuit)
    notices = [notice for t_ms, x, y in samples.tolist() for notice in detector.add(t_ms, x, y)] + detector.flush()
    return [(each.fixation.start_ms, each.fixation.duration_ms) for each in notices if each.kind == "ended"]


def _within(times: NDArray[np.float64], looks: list[tuple[float, float]]) -> NDArray[np.bool_]:
    return np.any([(times >= start) & (times <= start + duration) for start, duration in looks], 0)
