"""`gazeseg analyze` on OSIE and on a large export."""

import csv
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray
from PIL import Image
from scipy.io import loadmat

from benchmarks.common import PHOTO, Data, row, table
from gazeseg_export.datasets.osie import IMAGES, PIXELS_PER_DEGREE, SUBJECTS, Osie
from gazeseg_export.datasets.scene import Scene, Split


def write_osie(osie: Osie, split: Split, path: Path, copies: int = 1) -> None:
    """Further copies of the viewers look a little elsewhere. The groups, and the saccades' 35 ms, are made up."""
    recordings = loadmat(osie.root / "fixations.mat", squeeze_me=True, struct_as_record=False)["fixations"]
    random = np.random.default_rng(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["participant", "group", "stimulus", "start_ms", "duration_ms", "x", "y"])
        for copy in range(copies):
            for image, subject in osie.pairs(split):
                points = osie.fixations(image, subject)
                points += random.normal(0, 10 * (copy > 0), points.shape)
                durations = np.atleast_1d(recordings[image - 1001].subjects[subject - SUBJECTS[0]].fix_duration)
                starts = np.cumsum([0, *durations[:-1].astype(int) + 35])
                writer.writerows(
                    (f"{copy}-{subject}", subject % 2, f"{image}.jpg", start, ms, *point)
                    for start, ms, point in zip(starts, durations, points, strict=True)
                )


def analyze(title: str, recording: Path, stimuli: Path, out: Path, *flags: str) -> None:
    started, peak = time.monotonic(), 0
    command = [sys.executable, "-m", "gazeseg", "analyze", recording, "--stimuli", stimuli, "--out", out, *flags]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
    fixations = (out / "fixations.csv").read_text().count("\n") - 1
    row(title, f"{fixations:,}", time.monotonic() - started, round(peak / 1e6))


def true_labels(scene: Scene) -> NDArray[np.int64]:
    objects = scene.objects()
    labels = objects.labels.astype(int)
    for first, second in objects.twins:
        labels[labels == second] = first
    return labels


def score(title: str, osie: Osie, split: Split, out: Path) -> None:
    by_image = defaultdict(list)
    with (out / "fixations.csv").open() as file:
        for fixation in csv.DictReader(file):
            if fixation["on_image"] == "true":
                by_image[fixation["stimulus"]].append(fixation)
    results: dict[str, list[Any]] = defaultdict(list)
    for scene in osie.scenes(split):
        objects, fixations = scene.objects(), by_image[scene.image.name]
        truth, ours = true_labels(scene), np.asarray(Image.open(out / "labels" / f"{scene.image.stem}.png"))
        shared = np.histogram2d(ours.ravel(), truth.ravel(), [range(int(ours.max()) + 2), range(truth.max() + 2)])[0]
        ious = shared / np.maximum(shared.sum(0) + shared.sum(1, keepdims=True) - shared, 1)
        # Neither side's masks overlap, so pairs at 0.5 are one to one.
        matches = {0: 0} | {aoi + 1: label + 1 for aoi, label in np.argwhere(ious[1:, 1:] >= 0.5).tolist()}
        wanted = np.array([truth[int(float(each["y"])), int(float(each["x"]))] for each in fixations])
        given = np.array([matches.get(int(each["aoi"] or 0), -1) for each in fixations])
        who, durations = (np.array([each[name] for each in fixations]) for name in ("participant", "duration_ms"))
        totals = [
            [durations[(who == viewer) & (labels == label)].astype(float).sum() for labels in (wanted, given)]
            for viewer in np.unique(who)
            for label in np.unique(truth[truth > 0])
        ]
        for group in ("All", "Labels seem to merge touching objects" if objects.twins else "The others"):
            results[group].append((wanted == given, totals))
    table(title, "Images", "Assigned rightly, %", "*r*")
    for group, images in sorted(results.items()):
        right, times = (np.concatenate(part) for part in zip(*images, strict=True))
        row(group, len(images), 100 * float(right.mean()), f"{np.corrcoef(times.T)[0, 1]:.2f}")


def write_tobii(path: Path, megabytes: int) -> None:
    """Ten-second trials at 300 Hz, with as many columns as a default export."""
    used = ["Recording timestamp", "Sensor", "Participant name", "Recording name", "Presented Media name"]
    used += [f"Presented Media {part} (DACSpx)" for part in ("position X", "position Y")]
    used += ["Presented Media width", "Presented Media height", "Gaze point X", "Gaze point Y", "Eye movement type"]
    used += ["Gaze event duration", "Eye movement type index", "Fixation point X", "Fixation point Y"]
    places, padding = np.random.default_rng(0).integers(0, 512, (30, 2)).tolist(), "\t12,345" * 40
    shown = f"{PHOTO.name}\t0\t0\t512\t512"
    trial = "".join(
        f"{step * 3333}\tEye Tracker\t@\t@\t{shown}\t{x}\t{y}\tFixation\t333\t{look}\t{x}\t{y}{padding}\n"
        for look, (x, y) in enumerate(places)
        for step in range(100 * look, 100 * look + 100)
    )
    with path.open("w") as file:
        file.write("\t".join([*used, *(f"Unused {number}" for number in range(40))]) + "\n")
        for number in range(megabytes * 10**6 // len(trial)):
            file.write(trial.replace("@", f"P{number}"))


def main(data: Data) -> None:
    osie, images = Osie(data / "osie"), data / "osie/JPEGimages"
    with tempfile.TemporaryDirectory() as scratch:
        folder, scale = Path(scratch), ("--pixels-per-degree", str(PIXELS_PER_DEGREE))

        def on_osie(title: str, out: str, *flags: str, copies: int = 1) -> None:
            write_osie(osie, data.split, folder / "osie.csv", copies)
            analyze(title, folder / "osie.csv", images, folder / out, *scale, *flags)

        table("`gazeseg analyze --no-figures`", "Fixations", "Seconds", "Peak MB")
        on_osie(f"OSIE's {len(IMAGES[data.split])} images, 15 viewers", "1", "--no-figures")
        on_osie("The same with `--detail fast`", "fast", "--no-figures", "--detail", "fast")
        given = ("--aois", str(folder / "1/aois.json"))
        on_osie("With `--aois`", "exact", *given, "--no-figures", "--accuracy-deg", "0")
        if data.split == "test":
            on_osie("With `--aois`, 150 viewers", "10", *given, "--no-figures", copies=10)
            on_osie("With `--aois`, 1,500 viewers", "100", *given, "--no-figures", copies=100)
            periods = ("--by", "group", "--window", "first=0:1000", "rest=1000:", "--bin-ms", "100")
            title = "With `--aois`, 150 viewers, two groups, two windows and 100 ms bins"
            on_osie(title, "periods", *given, *periods, "--no-figures", copies=10)
            write_tobii(folder / "tobii.tsv", 1000)
            analyze("A made-up Tobii export of 1 GB", folder / "tobii.tsv", PHOTO, folder / "tobii", "--no-figures")
            table("With figures and `--aois`", "Fixations", "Seconds", "Peak MB")
            on_osie("15 viewers: four figures an image", "figures", *given)
            on_osie("With the groups, windows and bins: seven an image", "all", *given, *periods)
        score("Allowing 0.5°, the default", osie, data.split, folder / "1")
        score("With `--detail fast`", osie, data.split, folder / "fast")
        score("With `--accuracy-deg 0`", osie, data.split, folder / "exact")
