import json
import os
import signal
import struct

import numpy as np
import pytest
from PIL import Image
from websockets.sync.client import connect

import trackers
from gazeseg.errors import InvalidRequest
from gazeseg.live.frames import Frames, SceneFrame
from gazeseg_client import Client
from helpers import PHOTO, pixels, saved
from processes import Process
from trackers import HEAD, PICTURE, head_gaze

CAMERA = {"size": HEAD.size, "matrix": HEAD.matrix.tolist()}


def jpeg_at(t_ms, picture=PICTURE):
    return saved(Image.fromarray(HEAD.frame(t_ms, picture)), "JPEG")


def look(session, start_ms, picture=PICTURE, as_array=False):
    """For most of a second, in steps that wait for each other."""
    events = []
    for first_ms in range(start_ms, start_ms + 1000, 100):
        session.add_frame(first_ms, HEAD.frame(first_ms, picture) if as_array else jpeg_at(first_ms, picture))
        samples = [
            dict(zip(("t_ms", "x", "y"), (t, *head_gaze(t)), strict=True)) for t in range(first_ms, first_ms + 100, 10)
        ]
        events += session.post(samples=samples)
    return events


def check_visits(events, result):
    assert [event.object for event in events if event.type == "enter"] == [1, 2, 1]
    assert [event.object for event in events if event.type == "dwell"] == [1, 2, 1]
    assert [each["object"] for each in result.fixations] == [1, 2, 1]
    assert [round(each.duration_ms, -3) for each in result.objects] == [2000, 1000]
    outlines = [event for event in events if event.type == "object"]
    assert len(outlines) == 3
    for event in outlines:
        x, y = head_gaze(event.t_ms)
        assert pixels(event["mask"])[int(y), int(x)]


def test_objects_keep_their_ids_while_the_head_moves_and_no_frame_outlives_the_session(segmenter):
    with segmenter.session(camera=CAMERA) as session:
        events = [event for start_ms in (0, 1000, 2000) for event in look(session, start_ms, as_array=True)]
        (kept,) = (key.view.image.id for key in session._sight.key_frames._frames.values())
        assert segmenter.engine.store.image_size(kept)
    check_visits(events, session.result)
    assert segmenter.engine.store.image_size(kept) is None


def test_through_a_server(pair):
    with Client(pair[0].url) as client, client.session(camera=CAMERA) as session:
        events = [event for start_ms in (0, 1000, 2000) for event in look(session, start_ms)]
        assert len(pair[1].http.get(f"/v1/sessions/{session.id}").json()["objects"]) == 2
    check_visits(events, session.result)
    assert session.result.json["last_event"] < 20


def test_a_thing_is_known_again_in_another_key_frame(segmenter):
    """A patch beside the face changes, so the second look at it cannot use the first key frame."""
    changed = PICTURE.copy()
    changed[100:150, 318:335] = (20, 20, 220)
    with segmenter.session(camera=CAMERA) as session:
        look(session, 0)
        look(session, 2000, changed)
        assert len(session._sight.key_frames._frames) == 2
    assert [each["object"] for each in session.result.fixations] == [1, 1]


def test_a_fixation_with_no_frame_or_only_a_stale_one_is_unseen_and_not_background(segmenter):
    fixation = {"duration_ms": 200, **dict(zip("xy", head_gaze(0), strict=True))}
    with segmenter.session(camera=CAMERA) as session:
        session.post(fixations=[fixation | {"start_ms": 0}])
        for t_ms in (1000, 2000):
            session.add_frame(t_ms, jpeg_at(0))
        session.post(fixations=[fixation | {"start_ms": 1000}, fixation | {"start_ms": 2000}])
    assert [(each["object"], each.get("unseen")) for each in session.result.fixations] == [
        (None, True),
        (None, True),
        (1, None),
    ]


def test_few_frames_are_kept():
    frames = Frames()
    for t_ms in range(0, 60_000, 5):
        frames.add(SceneFrame(t_ms, b""))
    assert len(frames._frames) < 32
    assert frames.within(59_000, 59_100).t_ms == pytest.approx(59_050, abs=100)
    assert frames.within(50_000, 50_100) is None


def test_what_does_not_fit_a_camera_is_refused(segmenter, server, image_id):
    for options, words in (({"parts": ["face"]}, "parts"), ({"camera": {"size": [0, 9]}}, "camera.size")):
        with pytest.raises(InvalidRequest, match=words):
            segmenter.session(**{"camera": CAMERA} | options)
    with pytest.raises(InvalidRequest, match="camera"):
        segmenter.session(PHOTO, camera=CAMERA)
    with segmenter.session(camera=CAMERA) as session:
        with pytest.raises(InvalidRequest, match="clicks"):
            session.post(clicks=[{"x": 5, "y": 5}])
        session.add_frame(0, np.zeros((48, 64, 3), np.uint8))
        error, *_ = session.post(fixations=[{"start_ms": 0, "duration_ms": 100, "x": 5, "y": 5}])
        assert "64×48" in error.message
    on_image = server.http.post("/v1/sessions", json={"image_id": image_id}).json()["id"]
    with connect(f"{server.url.replace('http', 'ws')}/v1/sessions/{on_image}/stream") as socket:
        for _ in range(3):
            socket.send(struct.pack("<4sd", b"GZF1", 0) + jpeg_at(0))
        assert "Start one with camera" in json.loads(socket.recv(10))["message"]
    assert server.http.delete(f"/v1/sessions/{on_image}").json()["last_event"] == 1


@pytest.mark.parametrize("tracker", ["neon", "pupil_with_camera"])
def test_bridges(server, tmp_path, tracker):
    out = tmp_path / "result.json"
    with getattr(trackers, tracker)() as flags:
        command = [*trackers.BRIDGE, *flags, "--url", server.url, "--out", str(out)]
        with Process(command, dict(os.environ)) as bridge:
            bridge.logged(r'(?s)("type": "dwell".*){5}')
            bridge.popen.send_signal(signal.SIGINT)
            assert bridge.popen.wait(30) == 0, bridge.log
    result = json.loads(out.read_text())
    seen = [each for each in result["fixations"] if each["object"]]
    assert len({(each["object"], each["y"] < 240) for each in seen}) == len(result["objects"]) == 2
