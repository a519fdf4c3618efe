"""Head-worn recordings: real scanpaths on photographs, filmed by a made-up head camera."""

import json
import shutil
import tempfile
import threading
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
import polars as pl
from PIL import Image
from scipy.optimize import linear_sum_assignment
from tests.filming import START_NS, Fixation, Head, Pixels, record
from tests.processes import Server

from benchmarks.common import Data, row, run_gazeseg, table
from benchmarks.study import true_labels, write_osie
from gazeseg import Segmenter
from gazeseg.study.analysis import analyze
from gazeseg_client import Client
from gazeseg_export.datasets.osie import PIXELS_PER_DEGREE, Osie
from gazeseg_export.datasets.scene import Scene

_SETS, _PHOTOGRAPHS, _VIEWERS = 3, 4, 6
_BETWEEN_MS, _FPS = 100, 30
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 85]
_COSTS = [
    ("With all outputs", 5, []),
    ("`--no-figures`", 5, ["--no-figures"]),
    ("`--no-figures --detect`", 1, ["--no-figures", "--detect"]),
    ("`--no-figures`", 20, ["--no-figures"]),
]


class Filmed(NamedTuple):
    folder: Path  # of the recordings
    scenes: Sequence[Scene]
    fixations: pl.DataFrame  # on the photographs, in the recordings' order, each with its true `object` or 0


def filmed_sets(data: Data, scratch: Path, count: int = _SETS) -> Iterator[Filmed]:
    """Of the split's first photographs. Recordings that are in the folder already are used again."""
    osie = Osie(data / "osie")
    write_osie(osie, data.split, scratch / "osie.csv")
    every, scenes = pl.read_csv(scratch / "osie.csv"), list(osie.scenes(data.split))
    viewers = every["participant"].unique(maintain_order=True)[:_VIEWERS]
    for number in range(count):
        own, rows = scenes[number * _PHOTOGRAPHS :][:_PHOTOGRAPHS], []
        pictures = [np.asarray(Image.open(scene.image).convert("RGB")) for scene in own]
        labels = list(map(true_labels, own))
        for seed, viewer in enumerate(viewers, number * _VIEWERS):
            onsets_ms, fixations = [0.0], list[Fixation]()
            for place, scene in enumerate(own):
                looks = every.filter(participant=viewer, stimulus=scene.image.name)
                looks = looks.filter(pl.col("x").is_between(0, 799), pl.col("y").is_between(0, 599))
                for look in looks.rows(named=True):
                    label = int(labels[place][int(look["y"]), int(look["x"])])
                    rows.append(look | {"object": label and 1000 * place + label})
                    start_ms = onsets_ms[-1] + _BETWEEN_MS + look["start_ms"]
                    fixations.append(Fixation(start_ms, look["duration_ms"], look["x"], look["y"]))
                onsets_ms.append(fixations[-1].start_ms + fixations[-1].duration_ms + _BETWEEN_MS)
            if not (folder := scratch / f"set{number}" / viewer).exists():
                record(folder, Head(seed), _in_turn(pictures, onsets_ms), fixations)
        yield Filmed(folder.parent, own, pl.DataFrame(rows))


def _in_turn(pictures: Sequence[Pixels], onsets_ms: Sequence[float]) -> Callable[[float], Pixels]:
    return lambda t_ms: pictures[min(bisect_right(onsets_ms, t_ms), len(pictures)) - 1]


def share_right(objects: pl.Series, aois: pl.Series) -> float:
    """With AOIs and objects paired one to one so that the most fixations are right. Background pairs with no AOI."""
    true, given = (np.unique(np.r_[0, each.fill_null(0)], return_inverse=True)[1][1:] for each in (objects, aois))
    counts = np.zeros((true.max() + 1, given.max() + 1))
    np.add.at(counts, (true, given), 1)
    return 100 * (counts[0, 0] + counts[1:, 1:][linear_sum_assignment(-counts[1:, 1:])].sum()) / len(true)


def on_stills(filmed: Filmed, segmenter: Segmenter) -> float:
    filmed.fixations.drop("object").write_csv(file := filmed.folder.with_suffix(".csv"))
    scale = {"pixels_per_degree": PIXELS_PER_DEGREE}
    found = analyze(file, filmed.scenes[0].image.parent, segmenter=segmenter, viewing=scale).frames["fixations"]
    keys = ["participant", "stimulus", "start_ms"]
    joined = filmed.fixations.cast({"start_ms": float}).join(found, keys, "left")
    return share_right(joined["object"], joined["aoi_id"] + 1000 * joined["stimulus"].rank("dense"))


def main(data: Data) -> None:
    results = []
    table(
        "Photographs",
        "Fixations",
        "Objects",
        "AOIs",
        "Right, %",
        "On the stills",
        "`--reference`: mapped, %",
        "Wrongly",
        "Median error, °",
    )
    with Segmenter() as segmenter, tempfile.TemporaryDirectory() as scratch:
        for filmed in filmed_sets(data, Path(scratch)):
            truth = filmed.fixations
            found = analyze(filmed.folder, segmenter=segmenter).frames["fixations"]
            counts = len(truth), truth["object"].n_unique() - 1, found["aoi_id"].drop_nulls().n_unique()
            right = share_right(truth["object"], found["aoi_id"]), on_stills(filmed, segmenter)
            results.append((*right, *on_reference(filmed, segmenter)))
            row(f"{filmed.scenes[0].image.stem} to {filmed.scenes[-1].image.stem}", *counts, *_cells(*results[-1]))
    row("**Mean**", "", "", "", *(f"**{cell}**" for cell in _cells(*np.mean(results, 0))))


def _cells(right: float, on_stills: float, mapped: float, wrongly: float, error_deg: float) -> list[str]:
    return [f"{right:.1f}", f"{on_stills:.1f}", f"{mapped:.1f}", f"{wrongly:g}", f"{error_deg:.2f}"]


def on_reference(filmed: Filmed, segmenter: Segmenter) -> tuple[float, int, float]:
    """Of the fixations on the first photograph, the share mapped; of the others, the number; and the median error."""
    image, truth = filmed.scenes[0].image, filmed.fixations
    found = analyze(filmed.folder, reference=image, segmenter=segmenter, detail="fast").frames["fixations"]
    is_own, is_mapped = truth["stimulus"] == image.name, found["x"].is_not_null()
    errors_px = np.hypot(*((found[axis] - truth[axis]).filter(is_own & is_mapped) for axis in "xy"))
    mapped = 100 * float(is_mapped.filter(is_own).to_numpy().mean())
    return mapped, int((is_mapped & ~is_own).sum()), float(np.median(errors_px)) / PIXELS_PER_DEGREE


def costs(data: Data) -> None:
    """Through the command line, so with its start. A long recording is six viewers' in a loop."""
    table("`gazeseg analyze`", "Minutes of video", "Fixations", "Seconds", "Times real time", "Peak memory, MB")
    with tempfile.TemporaryDirectory() as scratch:
        folder = next(filmed_sets(data, Path(scratch), 1)).folder
        for title, minutes, flags in _COSTS:
            timed(title, looped(folder, Path(scratch, f"{minutes} minutes"), minutes), flags)
        timed("Tobii Glasses 3, real, at 1920×1080", data / "glasses/tobii_g3_table", [])


def timed(title: str, recording: Path, flags: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as out:
        seconds, peak_mb = run_gazeseg("analyze", recording, "--out", out, *flags)
        trials = pl.read_csv(Path(out, "trials.csv"))
    length_s = float(trials["trial_duration_ms"].sum()) / 1000
    row(title, length_s / 60, f"{trials['fixations'].sum():,}", round(seconds), f"{length_s / seconds:.2f}", peak_mb)


def looped(recordings: Path, folder: Path, minutes: int) -> Path:
    """One recording of those in turn, again and again. Their videos are copied, and not encoded anew."""
    if folder.exists():
        return folder
    parts, tables = sorted(recordings.iterdir()), defaultdict(list)
    shutil.copytree(parts[0], folder)
    with av.open(folder / "scene.mp4", "w") as container, av.open(parts[0] / "scene.mp4") as first:
        stream, frames = container.add_stream_from_template(first.streams.video[0]), 0
        for part in cycle(parts):
            if frames >= minutes * 60 * _FPS:
                break
            for name in ("gaze.csv", "fixations.csv", "world_timestamps.csv"):
                tables[name].append(
                    pl.read_csv(part / name).with_columns(pl.col(r"^.*\[ns\]$") + frames * 10**9 // _FPS)
                )
            with av.open(part / "scene.mp4") as source:
                for packet in (each for each in source.demux(video=0) if each.size):
                    packet.pts = packet.dts = frames
                    packet.stream, packet.time_base, packet.duration, frames = stream, Fraction(1, _FPS), 1, frames + 1
                    container.mux(packet)
    for name, own in tables.items():
        pl.concat(own).write_csv(folder / name)
    return folder


def live(data: Data) -> None:
    """At the pace of the recording, over a WebSocket. The frames were packed as JPEG beforehand."""
    table("Minutes", "Fixations", "Unseen", "Median, ms", "90th percentile, ms")
    with tempfile.TemporaryDirectory() as scratch:
        play(next(filmed_sets(data, Path(scratch), 1)).folder, 10)


def play(recordings: Path, minutes: int) -> None:
    """A delay is from a fixation's start to the `enter` on its object."""
    clips = [_clip(folder) for folder in sorted(recordings.iterdir())]
    camera = json.loads(next(recordings.glob("*/scene_camera.json")).read_text())
    camera = {"size": Head.size, "matrix": camera["camera_matrix"], "distortion": camera["distortion_coefficients"][0]}
    delays: list[tuple[float, float]] = []
    with Server() as server, Client(server.url) as client, client.session(camera=camera) as session:
        started, first_ms = time.monotonic(), 0.0

        def listen() -> None:
            entered = (event.t_ms for event in session.events() if event.type == "enter")
            delays.extend((t_ms, 1000 * (time.monotonic() - started) - t_ms) for t_ms in entered)

        (listener := threading.Thread(target=listen)).start()
        for clip in cycle(clips):
            if first_ms >= minutes * 60_000:
                break
            for t_ms, item in clip:
                time.sleep(max(started + (first_ms + t_ms) / 1000 - time.monotonic(), 0))
                if isinstance(item, bytes):
                    session.add_frame(first_ms + t_ms, item)
                else:
                    session.add_sample(first_ms + t_ms, *item)
            first_ms += clip[-1][0] + _BETWEEN_MS
        fixations = session.end().fixations
        listener.join()
    for first, end in ((0, 1), (1, minutes - 1), (minutes - 1, minutes)):
        own = [each for each in fixations if first <= each["start_ms"] / 60_000 < end]
        waits_ms = [delay for t_ms, delay in delays if first <= t_ms / 60_000 < end]
        unseen = sum("unseen" in each for each in own)
        row(f"{first} to {end}", len(own), unseen, *np.percentile(waits_ms, [50, 90]).round().astype(int).tolist())


def _clip(folder: Path) -> list[tuple[float, bytes | tuple[float, float]]]:
    """Its frames and samples, in the order of their times."""
    items: list[tuple[float, bytes | tuple[float, float]]] = []
    with av.open(folder / "scene.mp4") as container:
        for number, frame in enumerate(container.decode(video=0)):
            items.append(
                (1000 * number / _FPS, cv2.imencode(".jpg", frame.to_ndarray(format="bgr24"), _JPEG)[1].tobytes())
            )
    items += [((t_ns - START_NS) / 1e6, (x, y)) for t_ns, x, y in pl.read_csv(folder / "gaze.csv").rows()]
    return sorted(items, key=lambda item: item[0])
