import asyncio
import json
import os
import signal
import subprocess

import numpy as np
import pytest

import trackers
from gazeseg_client import AsyncClient, Client, GazesegError
from gazeseg_client.sources import SourceError
from gazeseg_client.sources.replay import read_samples
from helpers import FACE, HELMET, PHOTO, ROOT, SCANPATH, another_photo, gaze
from processes import Process, free_port, wait_until
from relay import unreliable_link


def test_masks_are_arrays_and_an_expired_image_is_uploaded_again(server, segmenter):
    with Client(server.url) as client:
        image = client.upload(another_photo(6))
        client.delete(image)
        result = client.segment(image, np.array(SCANPATH))
        expected = segmenter.segment(PHOTO, SCANPATH)
        assert result.mask.dtype == bool and np.array_equal(result.mask, expected.mask)
        assert [found.bbox for found in result.objects] == [found.bbox for found in expected.objects]
        with pytest.raises(GazesegError, match=r"viewing\.distance_cm") as refusal:
            client.segment(image, [FACE], viewing={"distance_cm": -1})
        assert (refusal.value.code, refusal.value.status) == ("invalid_request", 422)


def test_requests_wait_for_a_server_that_is_not_there_yet(server):
    port = free_port()
    with pytest.raises(GazesegError, match="no answer"), Client(f"http://127.0.0.1:{port}", retry_s=0.2) as client:
        client.models()

    async def main():
        async with AsyncClient(f"http://127.0.0.1:{port}") as client:
            asked = asyncio.create_task(client.models())
            await asyncio.sleep(0.2)
            with unreliable_link(server, port):
                return await asked

    assert asyncio.run(main())["default"] == "gaze"


def test_a_stream_loses_and_repeats_nothing_when_its_connections_break(server):
    samples = [tuple(sample.values()) for sample in gaze(*[(FACE, 200), (HELMET, 200)] * 10)]
    with unreliable_link(server) as (url, cut), Client(url) as client, client.session(PHOTO) as session:
        events = session.poll()
        for at in range(0, len(samples), 125):
            session.add_samples(samples[at : at + 100])
            session.drain()
            session.add_samples(samples[at + 100 : at + 125])
            cut()
        session.send(flush=True)
        last = session.summary().json["last_event"]
        wait_until(lambda: events.extend(session.poll()) or len(events) >= last)
    assert [event.n for event in events] == list(range(1, last + 1))
    assert [fixation["object"] for fixation in session.result.fixations] == [1, 2] * 10
    assert session.result.ignored["late"] == 0 and events[0].mask[FACE[1], FACE[0]]


def test_an_async_watcher_sees_a_session_to_its_end(server):
    async def main():
        async with (
            AsyncClient(server.url) as client,
            client.session(PHOTO, dwell_ms=100) as own,
            client.join(own.id) as joined,
        ):
            own.send(nonsense=True)
            own.send(fixations=[{"start_ms": 0, "duration_ms": 200, "x": FACE[0], "y": FACE[1]}])
            kinds = []
            async for event in joined.events():
                kinds.append(event.type)
                if event.type == "fixation":
                    await own.end()
            return kinds

    assert asyncio.run(main()) == ["error", "object", "enter", "dwell", "fixation", "leave"]


@pytest.mark.parametrize("tracker", ["gazepoint", "pupil", "lsl"])
def test_bridges(server, tmp_path, monkeypatch, tracker):
    monkeypatch.setenv("LSLAPICFG", str(ROOT / "tests/lsl.cfg"))
    out = tmp_path / "result.json"
    with getattr(trackers, tracker)() as flags:
        command = [*trackers.BRIDGE, tracker, "--url", server.url, "--image", str(PHOTO), "--out", str(out), *flags]
        with Process(command, dict(os.environ)) as bridge:
            bridge.logged(r'"type": "fixation".*"object": 2')
            if tracker != "gazepoint":  # whose stand-in hangs up
                bridge.popen.send_signal(signal.SIGINT)
            assert bridge.popen.wait(30) == 0, bridge.log
    result = json.loads(out.read_text())
    assert np.allclose(
        [(fixation["x"], fixation["y"]) for fixation in result["fixations"][:2]], [FACE, HELMET], atol=0.1
    )
    assert result["ignored"]["invalid"] == 12


def test_replay_into_someone_elses_session(server, tmp_path):
    rows = [f"{sample['t_ms'] / 1000},{sample['x'] or ''},{sample['y'] or ''}" for sample in trackers.SAMPLES]
    (tmp_path / "gaze.csv").write_text("\n".join(["time,gx,gy", *rows]))
    with Client(server.url) as client, client.session(PHOTO) as session:
        flags = ["--columns", "time", "gx", "gy", "--time-unit", "s", "--url", server.url, "--session", session.link]
        subprocess.run([*trackers.BRIDGE, "replay", tmp_path / "gaze.csv", *flags], check=True)
    assert [fixation["object"] for fixation in session.result.fixations] == [1, 2, 1]


@pytest.mark.parametrize(
    "data",
    [
        b"t_ms,x,y\n0,1.5,2\n4,3,4\n",
        "Session 3\r\n\r\nT_MS;Y;X;\r\n0;2;1,5;\r\n;;;\r\n4;4;3;\r\n".encode("utf-16"),
        '\ufeff"t ms"\t x\ty\n0\t1.5\t2\n\n4\t3\t4'.encode(),
    ],
)
def test_tables_as_people_save_them(tmp_path, data):
    (tmp_path / "gaze.csv").write_bytes(data)
    assert read_samples(tmp_path / "gaze.csv", ["t_ms", "x", "y"], 1) == [(0, 1.5, 2), (4, 3, 4)]
    with pytest.raises(SourceError, match="--columns"):
        read_samples(tmp_path / "gaze.csv", ["time", "x", "y"], 1)
