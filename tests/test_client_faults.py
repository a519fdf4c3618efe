"""Both clients' sessions, when the server drops images, restarts or cannot work."""

import signal
from contextlib import contextmanager

import pytest

from gazeseg_client import Client, GazesegError
from helpers import BACKDROP, FACE, HELMET, PHOTO, SHUTTLE, another_photo, aoi_file, gaze, looks, points
from processes import Server, Worker, free_port, wait_until
from test_page import page  # noqa: F401

SAMPLES = [tuple(sample.values()) for sample in gaze(*[(FACE, 900), (HELMET, 300), (None, 40), (BACKDROP, 300)] * 3)]
TARGETS = aoi_file({"name": "Wall", "bbox": [300, 20, 60, 40]})


@contextmanager
def restartable(**settings):
    with Server(port=free_port(), **settings) as server:

        def restart():
            server.kill()
            server.start()

        yield server, restart


def test_a_session_changes_to_images_that_the_server_has_dropped(tmp_path):
    with Server(memory_mb=12) as small, Client(small.url) as client:
        (tmp_path / "a.jpg").write_bytes(another_photo(9))
        by_path = client.upload(tmp_path / "a.jpg").id
        images = [client.upload(another_photo(number)) for number in range(4)]
        ids = [by_path, *(image.id for image in images)]
        assert small.http.head(f"/v1/images/{by_path}").status_code == 404
        with client.session(PHOTO) as session:
            for number, image_id in enumerate([*ids, "unknown"]):
                session.send(image_id=image_id)
                session.add_samples(tuple(sample.values()) for sample in gaze((FACE, 200), start_ms=200 * number))
    assert [fixation["image_id"] for fixation in session.result.fixations] == ids
    assert [event.code for event in session.poll() if event.type == "error"] == ["image_not_found"]


def test_the_python_client_resumes_after_restarts():
    def trial(client, interrupt):
        other = client.upload(another_photo(3))
        with client.session(PHOTO, aois=TARGETS) as session:
            session.add_samples(SAMPLES[:400])
            session.post(clicks=points(SHUTTLE))
            events = session.poll()
            interrupt()
            session.add_samples(SAMPLES[400:700])
            session.send(image_id=other.id)
            session.add_samples(SAMPLES[700:])
            session.drain()
            events += session.poll()
            interrupt()
        return [event.json for event in events + session.poll()], session.result.json

    with restartable() as (server, restart), Client(server.url, retry_s=120) as client:
        expected = trial(client, lambda: None)
        assert trial(client, restart) == expected and len(expected[1]["fixations"]) > 8


def test_after_a_restart_numbers_go_on_rising_a_watcher_stays_and_a_reused_file_does_no_harm(tmp_path):
    with restartable(memory_mb=8) as (server, restart), Client(server.url, retry_s=120) as client:
        with client.session(PHOTO) as session, client.join(session.id) as watcher:
            with client.session(PHOTO):  # it fills the memory, so the change of image is refused for a while
                (tmp_path / "trial.jpg").write_bytes(another_photo(0))
                session.send(image_id=client.upload(tmp_path / "trial.jpg").id, fixations=looks(FACE))
                assert next(session.events()).code == "too_many"
            (tmp_path / "trial.jpg").write_bytes(another_photo(1))
            last = session.summary().json["last_event"]
            wait_until(watcher.poll)
            restart()
            session.send(fixations=looks(HELMET, FACE, HELMET, start_ms=300))
            session.end()
            assert list(watcher.events())[-1].type == "leave"
        assert [event.n for event in session.events()] == list(range(1, len(session.poll()) + 1))
        assert next(session.events(after=last)).type == "object" and len(session.result.fixations) == 4


def test_a_failure_to_end_does_not_hide_ctrl_c_and_a_huge_message_does_not_end_the_session():
    with Server() as doomed, Client(doomed.url, retry_s=600) as client:  # noqa: SIM117
        with pytest.raises(KeyboardInterrupt), client.session(PHOTO) as session:
            with pytest.raises(GazesegError, match="4 MB"):
                session.send(samples=gaze((FACE, 1_000_000)))
            assert session.post(fixations=looks(FACE))
            doomed.kill()
            raise KeyboardInterrupt


def test_gaze_that_others_sent_is_never_lost_in_silence():
    with restartable() as (server, restart), Client(server.url, retry_s=120) as client:
        with pytest.raises(GazesegError, match="others") as failure, client.session(PHOTO) as session:
            server.http.post(f"/v1/sessions/{session.id}/gaze", json={"fixations": looks(FACE)})
            wait_until(session.poll)
            restart()
        assert failure.value.code == "session_lost" and session.result is None


@pytest.mark.parametrize("fault", ["no_worker", "timed_out", "image_not_found"])
def test_the_python_client_gives_up_when_the_server_cannot_go_on(own_redis, fault):
    with (
        Worker(redis_url=own_redis.url) as worker,
        Server(redis_url=own_redis.url, job_timeout_s=600) as api,
        Client(api.url, retry_s=2) as owner,
        Client(api.url, retry_s=2) as guest,
        owner.session(PHOTO) as session,
    ):
        session.post(fixations=looks(FACE))
        if fault == "image_not_found":
            own_redis.client.delete(
                *own_redis.client.keys("gazeseg:image:*"), *own_redis.client.keys("gazeseg:features:*")
            )
            worker.kill()  # with the features that it holds
            worker.start()
            worker.logged("is running")
        elif fault == "no_worker":
            worker.popen.terminate()
            worker.popen.wait()
        else:
            worker.popen.send_signal(signal.SIGSTOP)
        with pytest.raises(GazesegError) as failure, guest.join(session.id) as joined:
            joined.send(fixations=looks(HELMET, start_ms=300))
        assert failure.value.code == fault
        if fault == "image_not_found":  # the owner has the file
            session.send(fixations=looks(HELMET, start_ms=300))
            assert session.summary().fixations[-1]["object"] == 2


def test_the_python_client_gives_up_when_session_memory_is_full():
    with Server(memory_mb=8) as small, Client(small.url, retry_s=2) as client, client.session(PHOTO):
        other = client.upload(another_photo(0))
        with pytest.raises(GazesegError, match="GAZESEG_MEMORY_MB"), client.session(PHOTO) as session:
            session.send(fixations=looks(FACE))
            session.send(image_id=other.id)
            session.send(fixations=looks(HELMET, start_ms=300))
    assert len(session.result.fixations) == 1


START = """async (aois) => {
    const { Client } = await import("/static/gazeseg.js");
    const client = new Client(location.origin, { retryMs: 120000 });
    const photo = await (await fetch("/static/astronaut.jpg")).blob();
    window.other = await client.upload(new Blob([photo, "other"]));
    window.session = await client.startSession(await client.upload(photo), { aois });
    await client.fetch("DELETE", `/v1/images/${other.id}`);
    window.events = [];
    session.listen((event) => events.push(event));
}"""


def test_the_javascript_client_uploads_again_and_resumes_after_restarts(page):  # noqa: F811
    def trial(interrupt):
        def add(samples):
            page.evaluate("(samples) => samples.forEach((sample) => session.addSample(...sample))", samples)

        page.evaluate(START, TARGETS)
        add(SAMPLES[:400])
        page.evaluate("(clicks) => session.post({ clicks })", points(SHUTTLE))
        page.evaluate("() => session.post({ nonsense: 1 }).catch(() => {})")
        interrupt()
        add(SAMPLES[400:700])
        page.evaluate("() => session.send({ image_id: other.id })")
        add(SAMPLES[700:])
        page.evaluate("() => session.drain()")
        interrupt()
        return tuple(page.evaluate("async () => { const result = await session.end(); return [[...events], result] }"))

    with restartable() as (server, restart):
        page.goto(server.url)
        events, result = trial(lambda: None)
        assert trial(restart) == (events, result)
    assert len({fixation["image_id"] for fixation in result["fixations"]}) == 2
    assert ("enter", "Wall") in [(event["type"], event.get("name")) for event in events]
    assert [event["code"] for event in events if event["type"] == "error"] == ["invalid_request"]
    assert [event["n"] for event in events] == list(range(1, result["last_event"] + 1))


def test_the_javascript_client_gives_up_without_a_worker(page, own_redis):  # noqa: F811
    with Server(redis_url=own_redis.url) as api:
        page.goto(api.url)
        with Worker(redis_url=own_redis.url) as worker:
            page.evaluate(START.replace("120000", "2000"), TARGETS)
            worker.popen.terminate()
            worker.popen.wait()
        page.evaluate("(fixations) => session.send({ fixations })", looks(FACE))
        assert page.evaluate("() => session.end().catch((error) => error.code)") == "no_worker"
