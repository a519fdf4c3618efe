"""Following objects with the real networks, through the library, the command line, HTTP and the clients."""

import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import clips
from gazeseg.errors import InvalidRequest
from gazeseg.settings import load_settings
from gazeseg.study.analysis import analyze
from gazeseg.video import checkpoints
from gazeseg_client import Client, GazesegError
from helpers import FACE, ROOT, iou, needs, photo, pixels
from processes import wait_until
from studies import cells

WALL = slice(120, 200)
XS = range(40, 290, 10)


@pytest.fixture(scope="module")
def passing(tmp_path_factory):
    """The ball goes behind a wall and comes out. A cut follows, to another scene with a ball where it was."""
    frames = [clips.with_ball(clips.backdrop(), x) for x in XS]
    for frame in frames:
        frame[:, WALL] = 30, 90, 160
    frames += [clips.with_ball(clips.backdrop(1), XS[-1])] * 4
    return clips.write(tmp_path_factory.mktemp("clips") / "passing.mp4", frames, crf=14)


@pytest.fixture(scope="module")
def rolling(tmp_path_factory):
    frames = [clips.with_ball(clips.backdrop(), 60 + 3 * number) for number in range(8)]
    return clips.write(tmp_path_factory.mktemp("clips") / "rolling.mp4", frames, crf=14)


def seen(frame):
    ball = clips.disc(XS[frame], 170)
    ball[:, WALL] = False
    return ball


def counting_jobs(segmenter, monkeypatch):
    jobs, run = [], segmenter.engine.run
    monkeypatch.setattr(segmenter.engine, "run", lambda *job: jobs.append(job[1]) or run(*job))
    return jobs


def test_it_is_absent_while_hidden_keeps_its_number_and_stops_at_a_cut(segmenter, passing):
    tracking = segmenter.track(passing, [{"frame": 3, "mask": seen(3)}])
    for frame in (0, 1, 2, 4, 5, 6, 20, 21, 22, 23, 24):
        assert iou(tracking.labels(frame) == 1, seen(frame)) > 0.7, frame
    assert [tracking.masks(frame) for frame in (11, 12, 13, 25, 26, 27, 28)] == [{}] * 7


def test_a_like_thing_that_was_there_all_along_does_not_take_its_place(segmenter, tmp_path):
    twin = clips.with_ball(clips.backdrop(), 70, 60)
    frames = [clips.with_ball(twin, x) for x in range(270, 370, 12)] + [twin] * 3
    tracking = segmenter.track(clips.write(tmp_path / "twins.mp4", frames), [{"mask": clips.disc(270, 170)}])
    assert not any(tracking.labels(frame)[clips.disc(70, 60)].any() for frame in range(len(frames)))


def test_a_still_screen_needs_the_network_only_when_it_changes(segmenter, tmp_path, monkeypatch):
    frames = [clips.with_ball(clips.backdrop(), 100)] * 150 + [clips.with_ball(clips.backdrop(), 120)] * 150
    frames = [frame.copy() for frame in frames]
    for number, frame in enumerate(frames):
        frame[10:16, number : number + 4] = 255  # a cursor
    jobs = counting_jobs(segmenter, monkeypatch)
    tracking = segmenter.track(clips.write(tmp_path / "screen.mp4", frames, crf=14), [{"mask": clips.disc(100, 170)}])
    assert len(jobs) <= 4 and len(tracking.coco()["annotations"][0]["track"]) <= 12
    assert iou(tracking.labels(149), clips.disc(100, 170)) > 0.95
    assert min(iou(tracking.labels(frame), clips.disc(120, 170)) for frame in (150, 299)) > 0.85


def test_an_interrupted_run_goes_on_and_ends_the_same(segmenter, rolling, tmp_path, monkeypatch):
    objects, jobs = [{"frame": 4, "mask": clips.disc(72, 170)}], counting_jobs(segmenter, monkeypatch)
    whole, needed = segmenter.track(rolling, objects).coco(), len(jobs)
    monkeypatch.setattr(checkpoints, "EVERY_S", 0)
    for stop in (("following", 8), ("following backwards", 7)):

        def interrupt(task, done, total, stop=stop):
            if (task, done) == stop:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            segmenter.track(rolling, objects, progress=interrupt, checkpoints=tmp_path)
    assert segmenter.track(rolling, objects, checkpoints=tmp_path).coco() == whole
    assert len(jobs) == 2 * needed


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        ({"frame": 8, "clicks": [(1, 1)]}, "no frame 8: rolling.mp4 has frames 0 to 7"),
        ({"clicks": [(320, 1)]}, "off the 320×240 video"),
        ({"mask": np.ones((24, 32), bool)}, "is 32×24, but the video is 320×240"),
        ({"mask": np.zeros((240, 320), bool)}, "is empty"),
        ({"mask": np.arange(240 * 320).reshape(240, 320) % 256}, "hard edges"),
        ({"mask": ndimage.uniform_filter(clips.disc(60, 170) * 255, 3)}, "hard edges"),
        ({}, "either clicks"),
    ],
)
def test_a_bad_prompt_is_named(segmenter, rolling, prompt, words):
    with pytest.raises(InvalidRequest, match=words):
        segmenter.track(rolling, [prompt])


def test_the_command_writes_labels_and_an_aoi_file(rolling, tmp_path):
    Image.fromarray(clips.box(130, 20, 50, 60).to_array().astype(np.uint8) * 7).save(tmp_path / "mask.png")
    command = [sys.executable, "-m", "gazeseg", "track", rolling, "--click", "0:60,170=ball", "--review"]
    command += ["--mask", f"0:{tmp_path / 'mask.png'}", "--out", tmp_path / "out"]
    subprocess.run(command, check=True)
    files = sorted((tmp_path / "out/labels").iterdir())
    assert [file.name for file in files] == [f"0000{number}.png" for number in range(8)]
    last = clips.labels_in(files[-1].read_bytes())
    assert iou(last == 1, clips.disc(81, 170)) > 0.85 and (last == 7).sum() == 3000
    assert len(clips.read(tmp_path / "out/review.mp4")) == 8
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "labels",
        "aois.json",
        "analysis.json",
        "review.mp4",
    }
    assert "pass --overwrite" in subprocess.run(command, capture_output=True, text=True).stderr


def pursuit(path, viewers=3):
    """Each follows the ball of `passing` until the cut."""
    rows = [
        f"p{viewer},{t},{40 + t / 4 + 5 * viewer - 5},{165 + 5 * viewer}\n"
        for viewer in range(viewers)
        for t in range(0, 1000, 4)
        if not 280 < t < 740
    ]
    path.write_text("participant,time_ms,x,y\n" + "".join(rows))
    return path


def test_a_study_finds_what_was_followed_and_its_edits_are_followed_too(segmenter, passing, tmp_path):
    options = {"segmenter": segmenter, "viewing": {"pixels_per_degree": 20}, "detail": "fast"}
    study = analyze(pursuit(tmp_path / "gaze.csv"), passing, label_frames=True, **options)
    assert cells(study, "fixations", "aoi") == ["1"] * 6
    study.write(tmp_path / "out")
    assert iou(clips.labels_in((tmp_path / "out/labels/passing/00022.png").read_bytes()), seen(22)) > 0.8
    report = (tmp_path / "out/report.html").read_text()
    assert "review/passing.mp4" in report and (tmp_path / "out/figures/passing/timeline.svg").exists()

    frozen = analyze(tmp_path / "gaze.csv", passing, aois=tmp_path / "out", **options)
    assert frozen.tables["metrics"] == study.tables["metrics"]
    edits = {"frames": {26: {"redraw": [{"aoi": 1, "clicks": [(XS[-1], 170)]}]}}}
    edited = analyze(tmp_path / "gaze.csv", passing, aois=tmp_path / "out", edits=edits, **options)
    (before,), (after,) = (each.coco()["annotations"] for each in (frozen, edited))
    assert after["track"][:-1] == before["track"] and after["track"][-1][:2] == [26, 29]


def test_a_face_is_a_part_that_moves_with_its_person(segmenter, tmp_path):
    frames = [np.roll(np.asarray(photo()), 6 * number, 1) for number in range(8)]
    rows = [f"p1,{t},{FACE[0] + 6 * (t // 40)},{FACE[1]}\n" for t in range(0, 320, 4)]
    (tmp_path / "gaze.csv").write_text("participant,time_ms,x,y\n" + "".join(rows))
    video, viewing = clips.write(tmp_path / "clip.mp4", frames), {"pixels_per_degree": 30}
    options = {"parts": ["face", "body"], "categories": ["person", "dog"], "detail": "fast"}
    study = analyze(tmp_path / "gaze.csv", video, segmenter=segmenter, viewing=viewing, **options)
    assert cells(study, "fixations", "category") == ["person"]
    assert cells(study, "metrics", "visible_ms", "fixation_count", part="face") == [(316, 1)]
    assert cells(study, "metrics", "fixation_count", part="body") == [0]
    (face,) = (each for each in study.coco()["annotations"] if each.get("part_kind") == "face")
    first, last = (np.argwhere(pixels({"size": [512, 512], "counts": face["track"][at][2]})) for at in (0, -1))
    assert last.mean(0) - first.mean(0) == pytest.approx([0, 42], abs=5)


def test_the_shipped_graphs_agree_with_pytorch(segmenter):
    from gazeseg_export.export import compare
    from gazeseg_export.families.tracker import TrackerFamily

    family, settings = TrackerFamily(segmenter.settings.backbone_dir), load_settings(precision="fp32", device="cpu")
    _, difference = compare(segmenter.catalogue.tracker, family.graphs, family.example_inputs(1), settings)
    assert difference < 1e-3


def start(server, video, objects):
    files = {"video": (video.name, video.read_bytes()), "request": ("request", json.dumps({"objects": objects}))}
    return server.http.post("/v1/jobs/track", files=files)


def test_a_job_is_followed_and_cancelled_from_any_replica(pair, passing, rolling):
    first, second = pair
    ball = {"mask": {"size": [240, 320], "counts": clips.Mask.from_array(seen(0)).counts}}
    long, short = (start(first, video, [ball]).json()["id"] for video in (passing, rolling))
    assert second.http.get(f"/v1/jobs/{short}").json()["state"] == "waiting"
    assert second.http.get(f"/v1/jobs/{long}/result").json()["error"]["code"] == "job_unfinished"
    wait_until(lambda: second.http.get(f"/v1/jobs/{long}").json()["task"] == "following", 120)
    assert [second.http.delete(f"/v1/jobs/{each}").status_code for each in (short, long, long)] == [204, 204, 404]

    with Client(second.url) as client:
        states = []
        tracking = client.track(rolling, [{"mask": clips.disc(60, 170), "name": "ball"}], progress=states.append)
        assert tracking.names == {1: "ball"} and iou(tracking.masks(7)[1], clips.disc(81, 170)) > 0.85
        assert first.http.get(f"/v1/jobs/{states[0]['id']}").status_code == 404
        with pytest.raises(GazesegError, match="not an MP4") as refusal:
            client.track(b"no video", [ball])
        assert refusal.value.code == "invalid_video"
    assert first.http.get(f"/v1/jobs/{long}").status_code == 404


def test_a_study_on_video_is_a_job_too(server, passing, tmp_path):
    aois = clips.aoi_file(tmp_path / "aois.json", "passing.mp4", 29, {"left": [(0, 10, clips.box(0, 140, 120, 60))]})
    files = {"video": passing, "recording": pursuit(tmp_path / "gaze.csv", 1), "aois": aois}
    files = {part: (path.name, path.read_bytes()) for part, path in files.items()}
    request = {"request": json.dumps({"viewing": {"pixels_per_degree": 20}, "figures": False})}
    job = server.http.post("/v1/jobs/analyze", files=files, data=request, headers={"Accept": "application/zip"}).json()
    wait_until(lambda: server.http.get(f"/v1/jobs/{job['id']}").json()["state"] in ("done", "failed"))
    archive = zipfile.ZipFile(io.BytesIO(server.http.get(f"/v1/jobs/{job['id']}/result").content))
    assert b"passing.mp4,left,1," in archive.read("metrics.csv")


def test_the_javascript_client_tracks(server, rolling):
    script = f"""
        import {{ openAsBlob }} from "node:fs";
        import {{ Client }} from {json.dumps((ROOT / "clients/js/gazeseg.js").as_uri())};
        const video = await openAsBlob({json.dumps(str(rolling))});
        const tracking = await new Client({json.dumps(server.url)}).track(video, [{{ clicks: [{{ x: 60, y: 170 }}] }}]);
        console.log(JSON.stringify(tracking.masks(7).get(1)));
    """
    printed = subprocess.run([needs("node"), "--input-type=module", "-e", script], capture_output=True, check=True)
    assert iou(pixels(json.loads(printed.stdout)), clips.disc(81, 170)) > 0.85
