"""Small recordings in each vendor's layout. Every frame shows its own number, and gaze glides steadily to the right."""

import gzip
import json

import msgpack
import numpy as np
import polars as pl

from filming import START_NS, write_video

SIZE = WIDTH, HEIGHT = 256, 192
FRAMES_MS = 200 + 40.0 * np.arange(50)
SAMPLES_MS = np.arange(100.0, 2300, 10)
EVENTS = [(500.0, "trial start"), (1000.0, "trial end"), (1400.0, "trial start")]
_BITS = 12


def gaze_at(t_ms):
    """A jump every 500 ms. Two frames on, it is 2 px further."""
    return 40 + np.asarray(t_ms) / 40 + 25 * (np.asarray(t_ms) // 500), 50 + 0 * np.asarray(t_ms)


XS, YS = gaze_at(SAMPLES_MS)


def numbered_video(path, times_ms, first=0, size=SIZE):
    def frame(number):
        pixels = np.full((size[1], size[0], 3), 128, np.uint8)
        pixels[-size[1] // 8 :] = (255 * (number >> np.arange(size[0]) * _BITS // size[0] & 1))[:, None]
        return pixels

    write_video(path, map(frame, range(first, first + len(times_ms))), times_ms, preset="ultrafast")


def number_in(rgb):
    columns = ((np.arange(_BITS) + 0.5) * rgb.shape[1] / _BITS).astype(int)
    return int((rgb[-4, columns, 0] > 128) @ 2 ** np.arange(_BITS))


def _ns(times_ms):
    return START_NS + np.int64(np.multiply(times_ms, 1e6))


def _csv(path, columns):
    pl.DataFrame(columns).write_csv(path)


def _lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows).encode()))


def _pldata(path, rows):
    path.write_bytes(b"".join(msgpack.packb(["topic", msgpack.packb(row)]) for row in rows))


def pupil_cloud(folder):
    numbered_video(folder / "abc_0.0-2.0.mp4", FRAMES_MS - 200)
    _csv(folder / "world_timestamps.csv", {"section id": "s", "timestamp [ns]": _ns(FRAMES_MS)})
    _csv(folder / "gaze.csv", {"timestamp [ns]": _ns(SAMPLES_MS), "gaze x [px]": XS, "gaze y [px]": YS})
    _csv(folder / "events.csv", {"timestamp [ns]": _ns([t for t, _ in EVENTS]), "name": [name for _, name in EVENTS]})
    (folder / "info.json").write_text(json.dumps({"start_time": START_NS, "wearer_name": "W"}))


def neon(folder, camera="Neon Scene Camera v1"):
    for part, (frames, samples) in enumerate(((slice(0, 20), slice(0, 90)), (slice(20, 50), slice(90, None))), 9):
        numbered_video(folder / f"{camera} ps{part}.mp4", FRAMES_MS[frames] - FRAMES_MS[frames][0], frames.start)
        _ns(FRAMES_MS[frames]).tofile(folder / f"{camera} ps{part}.time")
        _ns(SAMPLES_MS[samples]).tofile(folder / f"gaze ps{part}.time")
        np.float32([XS, YS]).T[samples].copy().tofile(folder / f"gaze ps{part}.raw")
    _ns([t for t, _ in EVENTS]).tofile(folder / "event.time")
    (folder / "event.txt").write_text("".join(f"{name}\n" for _, name in EVENTS))
    (folder / "info.json").write_text(json.dumps({"start_time": START_NS}))


def invisible(folder):
    neon(folder, "PI world v1")


def pupil_core(folder):
    for name, frames in (("world", slice(0, 20)), ("world_002", slice(20, 50))):
        numbered_video(folder / f"{name}.mp4", FRAMES_MS[frames] - FRAMES_MS[frames][0], frames.start)
        np.save(folder / f"{name}_timestamps.npy", FRAMES_MS[frames] / 1000 - 700)
    np.save(folder / "world_001_timestamps.npy", np.zeros(0))
    rows = zip(SAMPLES_MS.tolist(), XS.tolist(), YS.tolist(), strict=True)
    gaze = [{"timestamp": t / 1000 - 700, "norm_pos": [x / WIDTH, 1 - y / HEIGHT], "confidence": 1} for t, x, y in rows]
    _pldata(folder / "gaze.pldata", gaze[::-1])
    _pldata(folder / "annotation.pldata", [{"timestamp": t / 1000 - 700, "label": name} for t, name in EVENTS])
    (folder / "info.player.json").write_text(json.dumps({"start_time_synced_s": -700}))


def pupil_player(folder):
    numbered_video(folder / "world.mp4", FRAMES_MS - 200)
    _csv(folder / "world_timestamps.csv", {"# timestamps [seconds]": 60 + FRAMES_MS / 1000, "pts": 0})
    gaze = {"gaze_timestamp": 60 + SAMPLES_MS / 1000, "world_index": 1910, "confidence": 1}
    _csv(folder / "gaze_positions.csv", gaze | {"norm_pos_x": XS / WIDTH, "norm_pos_y": 1 - YS / HEIGHT})
    (folder / "fixations.csv").write_text("id,start_timestamp,duration,norm_pos_x,norm_pos_y\n")
    _csv(folder / "annotations.csv", {"timestamp": [60 + t / 1000 for t, _ in EVENTS], "label": [n for _, n in EVENTS]})
    (folder / "info.player.json").write_text(json.dumps({"start_time_synced_s": 60}))


def tobii_g3(folder):
    numbered_video(folder / "scenevideo.mp4", FRAMES_MS)
    rows = zip(SAMPLES_MS.tolist(), XS.tolist(), YS.tolist(), strict=True)
    gaze = [{"type": "gaze", "timestamp": t / 1000, "data": {"gaze2d": [x / WIDTH, y / HEIGHT]}} for t, x, y in rows]
    _lines(folder / "gazedata.gz", [{"type": "gaze", "timestamp": 0.09, "data": {}}, *gaze])
    _lines(folder / "eventdata.gz", [{"type": "event", "timestamp": t / 1000, "data": {"tag": n}} for t, n in EVENTS])
    camera = {"focal-length": [120, 121], "principal-point": [127, 95], "resolution": SIZE, "skew": 0}
    camera |= {"radial-distortion": [-0.04, 0.06, -0.04], "tangential-distortion": [0, 0]}
    (folder / "recording.g3").write_text(json.dumps({"scenecamera": {"camera-calibration": camera}}))


def tobii_g2(folder):
    rows = zip(SAMPLES_MS.tolist(), XS.tolist(), YS.tolist(), strict=True)
    lines = [{"ts": 84e6 + 1000 * t, "s": 0, "gp": [x / WIDTH, y / HEIGHT]} for t, x, y in rows]
    lines += [{"ts": 84e6 + 1000 * t, "s": 0, "type": "trial", "tag": name[6:]} for t, name in EVENTS]
    lines += [{"ts": 84e6 + 1000 * t, "s": 0, "vts": 1000 * t} for t in (0, 640)] + [{"ts": 84e6, "s": 1, "gp": [0, 0]}]
    _lines(folder / "segments/1/livedata.json.gz", lines[::-1])
    numbered_video(folder / "segments/1/fullstream.mp4", FRAMES_MS)


def table_on_the_videos_clock(folder):
    numbered_video(folder / "walk.mkv", FRAMES_MS)
    _csv(folder / "gaze.csv", {"time_s": SAMPLES_MS / 1000, "gaze_x": XS, "gaze_y": YS})


VENDORS = [pupil_cloud, neon, invisible, pupil_core, pupil_player, tobii_g3, tobii_g2]
