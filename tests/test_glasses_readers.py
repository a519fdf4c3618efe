import gzip
import json
import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import cv2
import msgpack
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import head_worn
from filming import write_video
from gazeseg.errors import GazesegError, InvalidRequest
from gazeseg.gaze.lens import Calibration, Lens
from gazeseg.glasses.camera import Camera
from gazeseg.glasses.footage import Footage
from gazeseg.glasses.scanning import Scan
from gazeseg.glasses.shelf import Shelf
from gazeseg.progress import unreported
from gazeseg.recordings.files import File
from gazeseg.recordings.glasses.read import find_recordings, read_glasses
from gazeseg.recordings.options import ReadOptions
from gazeseg.recordings.reading import Reading
from gazeseg.study.analysis import analyze
from head_worn import FRAMES_MS, SAMPLES_MS, VENDORS, gaze_at, number_in, numbered_video
from helpers import photo, public_data


def made(write, tmp_path, name="p1"):
    (folder := tmp_path / name).mkdir(parents=True)
    write(folder)
    return folder


def opened(folder, **options):
    (path,) = find_recordings([folder])
    reading = Reading(File(path), ReadOptions(**options))
    return Footage.of(read_glasses(reading), "p1", None, unreported), reading


def glimpses(footage, reading):
    """Each one's `placed` is the number that its frame shows."""
    with closing(Shelf()) as shelf:
        scan, (trial,) = Scan(footage, shelf, lambda still, point: number_in(still.rgb), unreported), reading.trials
        if trial.fixations is not None:
            return scan.of_known(footage.in_pixels(trial.fixations), 0)
        return scan.detecting(0, trial.showing.end_ms, 1)[1]


def errors_px(footage, reading):
    return [
        abs(each.x - gaze_at(FRAMES_MS[each.placed])[0]) + abs(each.y - 50)
        for each in glimpses(footage, reading)
        if each
    ]


@pytest.mark.parametrize("write", [*VENDORS, head_worn.table_on_the_videos_clock])
def test_gaze_meets_its_own_frame(tmp_path, write):
    footage, reading = opened(made(write, tmp_path))
    errors = errors_px(footage, reading)
    assert len(errors) >= 4 and max(errors) < 0.3
    assert np.median(errors_px(replace(footage, times_ms=footage.times_ms + 80), reading)) > 1.5


@pytest.mark.parametrize("write", VENDORS)
def test_events_mark_trials(tmp_path, write):
    _, reading = opened(made(write, tmp_path), onset_message="Trial Start", end_message="trial end")
    spans = [(each.showing.onset_ms, each.showing.end_ms) for each in reading.trials]
    assert np.allclose(spans, [(500, 1000), (1400, SAMPLES_MS[-1])], atol=0.01)
    with pytest.raises(GazesegError, match="onset_message"):
        opened(tmp_path / "p1", onset_message="go")


@pytest.mark.parametrize("first_frame", [0, 1])
def test_a_table_that_numbers_its_frames_may_have_any_clock(tmp_path, first_frame):
    numbered_video(tmp_path / "a.mp4", FRAMES_MS - 200)
    times_ms = np.arange(185.0, 2180, 10)
    xs, ys = gaze_at(times_ms)
    table = {"timestamp": 92_000 + times_ms, "Frame": (times_ms - 180) // 40 + first_frame}
    pl.DataFrame(table | {"norm_pos_x": xs / 256, "norm_pos_y": 1 - ys / 192}).write_csv(
        tmp_path / "a.tsv", separator="\t"
    )
    with pytest.raises(GazesegError, match="origin"):
        opened(tmp_path)
    assert max(errors_px(*opened(tmp_path, origin="bottom-left"))) < 0.3
    with pytest.raises(GazesegError, match=r"its gaze runs from 92\.2"):
        opened(tmp_path, origin="bottom-left", columns={"frame": ""})


def test_no_frame_is_taken_from_a_gap_or_a_filler(tmp_path):
    folder = made(head_worn.neon, tmp_path)
    late = folder / "Neon Scene Camera v1 ps10.time"
    (np.fromfile(late, "<i8") + 700_000_000).tofile(late)
    write_video(folder / "Neon Scene Camera v1 ps9.mp4", [np.full((192, 256, 3), 128, np.uint8)] * 20, FRAMES_MS[:20])
    assert [each and each.placed >= 20 for each in glimpses(*opened(folder))] == [None, None, None, True, True]


def test_a_damaged_frame_shifts_no_other(tmp_path):
    folder = made(head_worn.tobii_g3, tmp_path)
    data = bytearray((video := folder / "scenevideo.mp4").read_bytes())
    middle = (data.index(b"mdat") + data.index(b"moov")) // 2
    data[middle : middle + 300] = bytes(300)
    video.write_bytes(data)
    footage, _ = opened(folder)
    frames = list(footage.frames(range(50)))
    assert 20 < len(frames) < 50
    assert (
        [number_in(frame.rgb()) for frame in frames[-15:]]
        == [frame.number for frame in frames[-15:]]
        == [*range(35, 50)]
    )


@pytest.mark.parametrize(
    ("write", "file", "content", "words"),
    [
        (head_worn.pupil_cloud, "abc_0.0-2.0.mp4", None, "scene video is missing"),
        (head_worn.pupil_cloud, "abc_0.0-2.0.mp4", b"", "empty"),
        (head_worn.pupil_cloud, "world_timestamps.csv", b"a,timestamp [ns]\ns,1700000000200000000\n", "lists 1 frames"),
        (head_worn.pupil_cloud, "world_timestamps.csv", b"a,timestamp [ns]\ns,\n" + b"s,17\n" * 49, "lists 49"),
        (head_worn.pupil_cloud, "world_timestamps.csv", b"a,timestamp [ns]\n" + b"s,1.7E+18\n" * 50, "one time"),
        (head_worn.pupil_cloud, "scene_camera.json", b"{}", "scene_camera.json.*camera_matrix"),
        (head_worn.neon, "info.json", None, "info.json is missing"),
        (head_worn.neon, "Neon Scene Camera v1 ps10.mp4", None, "ps10.mp4, is missing"),
        (head_worn.pupil_core, "gaze.pldata", b"\xc1\xc1", "gaze.pldata is damaged"),
        (head_worn.pupil_core, "gaze.pldata", None, "no gaze"),
        (head_worn.tobii_g3, "gazedata.gz", gzip.compress(b'{"type":"gaze"}\n' * 99)[:30], "gazedata.gz is damaged"),
    ],
)
def test_a_fault_names_its_file(tmp_path, write, file, content, words):
    path = made(write, tmp_path) / file
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(GazesegError, match=words):
        opened(path.parent)


def test_recordings_are_found_once_however_they_are_named(tmp_path, segmenter):
    first, second = made(head_worn.tobii_g3, tmp_path, "all/a"), made(head_worn.pupil_core, tmp_path, "all/b/000")
    made(head_worn.pupil_player, second, "exports/000")
    (tmp_path / "all/sections.csv").write_text("section id\n")
    for paths in ([tmp_path], list((tmp_path / "all").iterdir()), [second, *first.iterdir(), first]):
        assert find_recordings(paths) == [first, second]
    with pytest.raises(InvalidRequest, match="pass `stimuli`"):
        analyze(tmp_path / "all/sections.csv", segmenter=segmenter)
    shutil.copytree(first, tmp_path / "all/a copy")
    results = analyze([first, tmp_path / "all/a copy"], segmenter=segmenter, detail="fast")
    assert len(results.tables["quality"]) == 2 and any("is one a copy?" in note for note in results.notes)
    shown = subprocess.run([sys.executable, "-m", "gazeseg", "inspect", first], capture_output=True, text=True).stdout
    assert "Tobii Glasses 3" in shown and "trial start" in shown and "gazedata" not in shown


def test_a_tables_own_participant_and_trials_count_and_nothing_is_dropped_unsaid(tmp_path, segmenter):
    xs, ys = gaze_at(SAMPLES_MS)
    table = {"subject": "P7", "trial": np.where(SAMPLES_MS < 1000, "a", "b"), "time_ms": SAMPLES_MS, "x": xs, "y": ys}
    (tmp_path / "p3").mkdir()
    for name in ("p1.csv", "p2_gaze.csv", "p3/gaze.csv"):
        pl.DataFrame(table).write_csv(tmp_path / name)
    for name in ("p1.mp4", "p2.mp4"):
        numbered_video(tmp_path / name, FRAMES_MS)
    results = analyze(tmp_path, segmenter=segmenter, detail="fast")
    assert results.frames["trials"]["participant", "trial", "trial_duration_ms"].rows() == [
        ("P7", "a", 890),
        ("P7", "b", 1290),
    ]
    (note,) = (note for note in results.notes if "passed over" in note)
    assert all(name in note for name in ("p2.mp4", "p2_gaze.csv", "p3")) and "p1." not in note


def test_pupil_players_marker_is_taken_out(tmp_path):
    folder, scene = made(head_worn.pupil_player, tmp_path), np.asarray(photo().resize(head_worn.SIZE)) // 2 + 40
    write_video(folder / "world.mp4", [scene] * 50, FRAMES_MS)
    assert opened(folder)[0].marker is None

    def marked(t_ms):
        pixels = scene.copy()
        for point in np.int64(gaze_at(SAMPLES_MS[(t_ms - 20 <= SAMPLES_MS) & (t_ms + 20 > SAMPLES_MS)])).T.tolist():
            pixels = cv2.addWeighted(pixels, 0.8, cv2.circle(pixels.copy(), point, 20, (0, 178, 64), -1), 0.2, 0)
        return cv2.circle(pixels, point, 25, (255, 255, 0), 3)

    write_video(folder / "world.mp4", map(marked, FRAMES_MS), FRAMES_MS, crf="10")
    frame = next(opened(folder)[0].frames([10]))
    before, after = (
        np.abs(each.astype(int) - scene)[25:75, 55:105].mean() for each in (marked(FRAMES_MS[10]), frame.rgb())
    )
    assert after < before / 3


LENSES = [
    Calibration((888, 888), (805, 618), (-0.13, 0.108, 0, 0, 0, 0.17, 0.052, 0.025)),
    Calibration((1000, 960), (790, 600), (-0.14, 0.025, -0.21, 0.23), is_fisheye=True),
]


@given(st.sampled_from(LENSES), st.floats(100, 1500), st.floats(100, 1100), st.sampled_from([1, 2]))
def test_pixels_and_rays_agree_also_in_a_shrunken_video(calibration, x, y, shrink):
    lens, point = Lens(103, calibration, (1600, 1200)), np.array([[x, y]])
    full, small = Camera.of(lens, (1600, 1200)), Camera.of(lens, (1600 // shrink, 1200 // shrink))
    assert np.allclose(small.pixels(full.rays(point)), point / shrink, atol=0.1)


def real(name, tmp_path):
    """With a made-up video. Gives the folder, and frames' and samples' times and x, read on their own."""
    folder = shutil.copytree(
        public_data("glasses") / "without_video" / name, tmp_path / name, copy_function=shutil.copyfile
    )
    if name == "invisible_cloud":
        gaze, frames = (pl.read_csv(folder / f"{file}.csv") for file in ("gaze", "world_timestamps"))
        videos = {folder / "a.mp4": frames["timestamp [ns]"].to_numpy() / 1e6}
        size, samples = (1088, 1080), (gaze["timestamp [ns]"].to_numpy() / 1e6, gaze["gaze x [px]"].to_numpy())
    elif name.startswith("neon"):
        videos = {
            path.with_suffix(".mp4"): np.fromfile(path, "<i8") / 1e6 for path in sorted(folder.glob("Neon*.time"))
        }
        times = np.fromfile(folder / "gaze_200hz.time", "<i8") / 1e6
        size, samples = (1600, 1200), (times, np.fromfile(folder / "gaze_200hz.raw", "<f4")[::2])
    elif name == "pupil_core_native":
        with next(folder.rglob("*.pldata")).open("rb") as file:
            data = [msgpack.unpackb(packed) for _, packed in msgpack.Unpacker(file)]
        rows = sorted(
            (1000 * each["timestamp"], 1280 * each["norm_pos"][0]) for each in data if each["confidence"] >= 0.6
        )
        videos, size, samples = (
            {folder / "world.mp4": 1000 * np.load(folder / "world_timestamps.npy")},
            (1280, 720),
            np.transpose(rows),
        )
    else:
        path = next(folder.rglob("livedata.json.gz" if name == "tobii_g2" else "gazedata.gz"))
        lines, size = list(map(json.loads, gzip.decompress(path.read_bytes()).splitlines())), (960, 540)
        if name == "tobii_g2":
            zero = next(line["ts"] for line in lines if line.get("vts") == 0)
            rows = [
                ((line["ts"] - zero) / 1000, 960 * line["gp"][0]) for line in lines if "gp" in line and not line["s"]
            ]
        else:
            rows = [(1000 * line["timestamp"], 960 * line["data"]["gaze2d"][0]) for line in lines if line["data"]]
        video = path.with_name("fullstream.mp4" if name == "tobii_g2" else "scenevideo.mp4")
        videos, samples = {video: 40.0 * np.arange(450) + 120 * (name == "tobii_g3")}, np.transpose(sorted(rows))
    first = 0
    for path, times_ms in videos.items():
        numbered_video(path, times_ms - (0 if name.startswith("tobii") else times_ms[0]), first, size)
        first += len(times_ms)
    return folder, np.concatenate(list(videos.values())), samples


@pytest.mark.parametrize(
    "name", ["invisible_cloud", "neon_native", "neon_native_parts", "pupil_core_native", "tobii_g2", "tobii_g3"]
)
def test_the_vendors_own_folders(tmp_path, name):
    folder, frames_ms, (samples_ms, xs) = real(name, tmp_path)
    found = [each for each in glimpses(*opened(folder)) if each and each.placed is not None]
    assert len(found) >= 10 and all(each.frame == each.placed for each in found)

    def error_px(shift):
        times_ms = frames_ms[[min(max(each.placed + shift, 0), len(frames_ms) - 1) for each in found]]
        return np.abs(np.interp(times_ms, samples_ms, xs) - [each.x for each in found]).mean()

    assert 2 * error_px(0) < min(error_px(-2), error_px(2))
