"""Video: masks on DAVIS from a first mask and from simulated gaze, and what following costs."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from benchmarks.common import Data, row, run_gazeseg, table
from gazeseg import Mask, Segmenter
from gazeseg.study.analysis import analyze

_FRAME_MS, _SAMPLE_MS, _PIXELS_PER_DEGREE = 1000 / 24, 1000 / 60, 24
_VIEWERS, _FAR_DEG, _NOISE_DEG = 6, 2, 0.05
# In car-turn: the car, a rock, a post, a tree and a peak.
_FIVE_THINGS = ["0:750,250", "0:165,262", "0:128,385", "0:560,160", "0:470,30"]


class Clip(NamedTuple):
    path: Path
    truth: list[NDArray[np.bool_]]


def clips(data: Data) -> Iterator[Clip]:
    """Where a clip has several objects, it is the first."""
    for path in sorted((data / "davis" / data.split).glob("*.mp4")):
        yield Clip(path, [np.asarray(Image.open(file)) == 1 for file in sorted(path.with_suffix("").glob("*.png"))])


def mean_iou(masks: list[Mask], truth: list[NDArray[np.bool_]]) -> float:
    pairs = zip(masks, map(Mask.from_array, truth), strict=True)
    return 100 * statistics.fmean(mask.iou(true) if mask.area or true.area else 1 for mask, true in pairs)


def from_masks(data: Data) -> None:
    """The peer runs before, between and after the clips, so that both meet the same load."""
    scores, seconds, frames, peer_s = [], 0.0, 0, []
    table("Clip", "Frames", "J", "ms a frame")
    with Segmenter() as segmenter, tempfile.TemporaryDirectory() as folder:
        every = list(clips(data))
        segmenter.track(
            looped(Path(folder, "warm.mp4"), every[0].path, 2, every[0].truth[0].shape[::-1]),
            [{"mask": every[0].truth[0]}],
        )
        for number, clip in enumerate(every):
            if data.split == "test" and number == len(every) // 2:
                peer_s.append(_peer_seconds(clip))
            started = time.perf_counter()
            tracking = segmenter.track(clip.path, [{"mask": clip.truth[0]}])
            took = time.perf_counter() - started
            masks = [tracking.tracked.tracks[1].at(frame) for frame in range(1, len(tracking))]
            scores.append(mean_iou(masks, clip.truth[1:]))
            seconds, frames = seconds + took, frames + len(tracking)
            row(clip.path.stem, len(tracking), scores[-1], round(1000 * took / len(tracking)))
    row("**All**", frames, f"**{statistics.fmean(scores):.1f}**", round(1000 * seconds / frames))
    for each in peer_s:
        print(f"\nThe stock predictor takes {each:.1f} s a frame, which is **{each * frames / seconds:.0f}×** as long.")


def _peer_seconds(clip: Clip) -> float:
    command = [sys.executable, "-m", "benchmarks.peer_video", str(clip.path)]
    return float(subprocess.run(command, check=True, capture_output=True, cwd=Path(__file__).parents[1]).stdout)


def from_gaze(data: Data) -> None:
    results = []
    table("Clip", "AOIs", "J of the best", "Samples assigned rightly, %", "ms a frame")
    with Segmenter() as segmenter, tempfile.TemporaryDirectory() as folder:
        for seed, clip in enumerate(clips(data)):
            samples = _simulated_gaze(clip.truth, np.random.default_rng(seed))
            samples.drop("is_on_object").write_csv(file := Path(folder, "gaze.csv"))
            started = time.perf_counter()
            study = analyze(file, clip.path, segmenter=segmenter, viewing={"pixels_per_degree": _PIXELS_PER_DEGREE})
            frame_ms = 1000 * (time.perf_counter() - started) / len(clip.truth)
            film = study.stimuli[0].film
            scores = {
                number: mean_iou([track.at(frame) for frame in range(len(clip.truth))], clip.truth)
                for number, track in (film.outlines.tracks if film else {}).items()
            }
            best = max(scores, key=scores.__getitem__, default=-1)
            results.append((scores.get(best, 0.0), _share_right(samples, study.frames["fixations"], best), frame_ms))
            row(clip.path.stem, len(scores), *results[-1][:2], round(frame_ms))
    score, right, frame_ms = np.mean(results, 0)
    row("**All**", "", f"**{score:.1f}**", f"**{right:.1f}**", round(frame_ms))


def _simulated_gaze(truth: list[NDArray[np.bool_]], random: np.random.Generator) -> pl.DataFrame:
    """A look at the object keeps its place within the object's box, and never leaves the object."""
    boxes = [Mask.from_array(mask).bbox for mask in truth]
    nearest = [ndimage.distance_transform_edt(~mask, return_indices=True) for mask in truth]
    times = np.arange(0, len(truth) * _FRAME_MS, _SAMPLE_MS)
    rows = []
    for viewer in range(_VIEWERS):
        start_ms = 0.0
        while start_ms < times[-1]:
            end_ms = start_ms + random.uniform(250, 600)
            own = times[(times >= start_ms) & (times < end_ms)]
            frames = np.minimum(own // _FRAME_MS, len(truth) - 1).astype(int)
            is_far = np.all([nearest[frame][0] > _FAR_DEG * _PIXELS_PER_DEGREE for frame in set(frames)], 0)
            is_on = (random.random() < 2 / 3 or not is_far.any()) and all(truth[frame].any() for frame in frames)
            point = random.choice(np.argwhere(truth[frames[0]] if is_on else is_far))[::-1] + 0.5
            points = np.tile(point, (len(own), 1))
            if is_on:
                share = (point - boxes[frames[0]][:2]) / boxes[frames[0]][2:]
                for at, frame in enumerate(frames):
                    x, y = (boxes[frame][:2] + share * boxes[frame][2:]).astype(int)
                    points[at] = nearest[frame][1][::-1, y, x] + 0.5
                # An eye glides, and does not jump with each frame.
                points = ndimage.uniform_filter1d(points, 5, axis=0, mode="nearest")
            points += random.normal(0, _NOISE_DEG * _PIXELS_PER_DEGREE, points.shape)
            rows += [(f"p{viewer}", t, x, y, is_on) for t, (x, y) in zip(own.tolist(), points.tolist(), strict=True)]
            start_ms = end_ms
    return pl.DataFrame(rows, ["participant", "time_ms", "x", "y", "is_on_object"], orient="row")


def _share_right(samples: pl.DataFrame, fixations: pl.DataFrame, best: int) -> float:
    """A sample is on the AOI of the fixation that it lies in, and otherwise on none."""
    looks = fixations.select("participant", "start_ms", "aoi_id", end_ms=pl.col("start_ms") + pl.col("duration_ms"))
    joined = samples.with_columns(pl.col("time_ms").round(3)).join_asof(
        looks, left_on="time_ms", right_on="start_ms", by="participant", check_sortedness=False
    )
    is_on_best = ((pl.col("aoi_id") == best) & (pl.col("time_ms") <= pl.col("end_ms") + 0.01)).fill_null(False)
    return 100 * joined.select((is_on_best == pl.col("is_on_object")).mean()).item()


def costs(data: Data) -> None:
    """Through the command line, so with its start and its files. A long video is a short one in a loop."""
    source = data / "davis/val" / "car-turn.mp4"
    table("Video", "Objects", "Seconds", "ms a frame", "Peak memory, MB")
    with tempfile.TemporaryDirectory() as folder:
        for title, clicks in (("1", _FIVE_THINGS[:1]), ("5", _FIVE_THINGS)):
            _timed(["480p, 80 frames", title], data / "davis/val" / "car-turn.mp4", 80, clicks, folder)
        for title, seconds, held in (
            ("moving", 6, 1),
            ("moving", 60, 1),
            ("moving", 600, 1),
            ("a new picture every 5 s", 600, 150),
        ):
            video = looped(Path(folder, "long.mp4"), source, 30 * seconds, (1920, 1080), held)
            _timed([f"1080p, {seconds} s, {title}", "1"], video, 30 * seconds, ["0:1690,560"], folder)


def _timed(titles: list[str], video: Path, frames: int, clicks: list[str], folder: str) -> None:
    seconds, peak_mb = run_gazeseg("track", video, "--click", *clicks, "--out", f"{folder}/out", "--overwrite")
    row(*titles, round(seconds), round(1000 * seconds / frames), peak_mb)


def looped(path: Path, source: Path, frames: int, size: tuple[int, int], held: int = 1) -> Path:
    """The source forwards and backwards in turn, at 30 frames a second, with each picture `held` for so many."""
    with av.open(source) as container:
        pictures = [frame.reformat(*size) for frame in container.decode(video=0)][:: 1 if held == 1 else 20]
    pictures += pictures[-2:0:-1]
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, options={"preset": "veryfast", "bf": "0"})
        stream.cctx.width, stream.cctx.height = size
        packets = []
        for number in range(min(len(pictures) * held, frames)):
            picture = pictures[number // held]
            picture.pts, picture.time_base, picture.pict_type = number, Fraction(1, 30), 0
            packets += stream.encode(picture)
        packets += stream.encode(None)
        for number in range(frames):
            packet = av.Packet(bytes(earlier := packets[number % len(packets)]))
            packet.pts = packet.dts = number
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, 30), earlier.is_keyframe
            container.mux(packet)
    return path
