import json
import time
from contextlib import ExitStack

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosedOK, InvalidStatus
from websockets.sync.client import connect

from gazeseg.api import schemas
from gazeseg.live.messages import Message, SessionOptions
from helpers import BACKDROP, FACE, FOREHEAD, HELMET, PHOTO_BYTES, SUIT, another_photo, error_of, gaze, pixels, points
from processes import Server, Worker, wait_until

TOUR = gaze((FACE, 1000), (HELMET, 300), (BACKDROP, 300), (FOREHEAD, 300))


class Live:
    def __init__(self, server, image=PHOTO_BYTES, **options):
        self.server, self.image_id = server, server.upload(image)
        self.path = (
            "/v1/sessions/" + server.http.post("/v1/sessions", json={"image_id": self.image_id, **options}).json()["id"]
        )

    def post(self, via=None, **message):
        return (via or self.server).http.post(f"{self.path}/gaze", json=message).raise_for_status().json()["events"]

    def look(self, *places, start_ms=0):
        return self.post(
            fixations=[
                {"start_ms": start_ms + 220 * n, "duration_ms": 200, "x": x, "y": y} for n, (x, y) in enumerate(places)
            ]
        )

    def summary(self, via=None):
        return (via or self.server).http.get(self.path).raise_for_status().json()

    def socket(self, via=None, query="", **options):
        return connect(
            f"{(via or self.server).url.replace('http', 'ws')}{self.path}/stream{query}",
            proxy=None,
            max_size=None,
            **options,
        )


def read(socket, count):
    return [json.loads(socket.recv(30)) for _ in range(count)]


def story(events):
    return [(event["type"], event.get("object")) for event in events]


def test_a_tour_tells_its_story(pair):
    live = Live(pair[0])
    events = live.post(samples=TOUR, flush=True)
    assert story(events) == [
        ("object", 1), ("enter", 1), ("dwell", 1), ("fixation", 1),
        ("object", 2), ("leave", 1), ("enter", 2), ("fixation", 2),
        ("leave", 2), ("fixation", None),
        ("enter", 1), ("fixation", 1),
    ]  # fmt: skip
    assert [event["n"] for event in events] == list(range(1, 13))
    assert (events[2]["t_ms"] - events[1]["t_ms"], events[5]["to"], events[8]["to"]) == (800, 2, None)
    summary = live.summary(pair[1])
    schemas.Session.model_validate(summary)
    assert ([found["fixations"] for found in summary["objects"]], summary["background_fixations"]) == (
        [[0, 3], [1]],
        [2],
    )
    assert summary["objects"][0]["mask"] == events[0]["mask"] and pixels(events[0]["mask"])[FACE[1], FACE[0]]


def test_the_object_comes_while_the_fixation_is_still_open(server):
    assert story(Live(server).post(samples=gaze((FACE, 100)))) == [("object", 1), ("enter", 1)]


@pytest.mark.parametrize("size", [1, 37])
def test_events_do_not_depend_on_how_samples_are_split_or_where_they_are_sent(pair, size):
    whole, split = Live(pair[0]), Live(pair[0])
    events = [
        event
        for n, at in enumerate(range(0, len(TOUR), size))
        for event in split.post(pair[n % 2], samples=TOUR[at : at + size])
    ]
    assert events == whole.post(samples=TOUR)


def test_every_subscriber_gets_every_event_however_late(pair):
    live = Live(pair[0])
    with live.socket(pair[1]) as watcher, live.socket() as tracker:
        for at in range(0, len(TOUR), 5):
            tracker.send(json.dumps({"samples": TOUR[at : at + 5]}))
        events = read(tracker, 11)
        events += live.post(pair[1], flush=True)
        assert read(watcher, 12) == events
        with live.socket(pair[1], "?after=4") as late:
            assert read(late, 8) == events[4:]
        assert len(pair[0].http.delete(live.path).json()["fixations"]) == 4
        assert story(read(watcher, 1)) == [("leave", 1)]
        with pytest.raises(ConnectionClosedOK):
            watcher.recv(30)
    assert error_of(pair[1].http.get(live.path), 404)["code"] == "session_not_found"


def test_a_repeat_counts_once_and_gets_the_first_answer(pair):
    live = Live(pair[0])
    message = {"fixations": [{"start_ms": 0, "duration_ms": 200, "x": FACE[0], "y": FACE[1]}]}
    assert live.post(seq=5, **message) == live.post(pair[1], seq=5, **message) != []
    for again in ({"seq": 3}, {"seq": 3}, {"seq": 5, "sender": "another"}):
        live.post(**again, **message)
    assert len(live.summary()["fixations"]) == 3


def test_a_bad_message_gets_an_error_event_and_changes_nothing(pair):
    live = Live(pair[0])
    half_good = {"samples": gaze((HELMET, 300), start_ms=5000), "frame": {"screen": [100, 10]}}
    bad = {"not valid JSON": "{", "samples[0].t_ms": {"samples": [{"x": 1, "y": 1}]}, "frame.image_rect": half_good}
    bad |= {"object": {"object": 9, "clicks": []}, "image_id": {"image_id": "none"}, "4 MB": " " * 4_000_001}
    with live.socket() as socket:
        socket.send(json.dumps({"samples": TOUR[:10]}))
        for cause, message in bad.items():
            socket.send(message if isinstance(message, str) else json.dumps(message))
            (event,) = read(socket, 1)
            assert event["type"] == "error" and cause in event["message"]
        socket.send(json.dumps({"samples": TOUR[10:], "flush": True}))
        assert story(read(socket, 12)) == story(Live(pair[0]).post(samples=TOUR, flush=True))
    refused = pair[1].http.post(f"{live.path}/gaze", json={"sample": []})
    assert "sample: unknown" in error_of(refused, 422)["message"] and story(refused.json()["events"]) == [
        ("error", None)
    ]


def test_what_was_sent_just_before_hanging_up_still_counts(pair):
    live = Live(pair[0])
    with live.socket() as socket:
        for sample in TOUR:
            socket.send(json.dumps({"samples": [sample]}))
        socket.send('{"flush": true}')
    wait_until(lambda: len(live.summary()["fixations"]) == 4)


def test_gaze_at_an_edge_does_not_flicker_and_a_blink_does_not_leave(server):
    live = Live(server)
    row = pixels(live.look(FACE)[0]["mask"])[100]
    edge = int(np.flatnonzero(row[:330])[-1])
    assert {kind for kind, _ in story(live.look(*[(edge + 4, 100), (edge - 4, 100)] * 3, start_ms=220))} == {
        "fixation",
        "dwell",
    }
    blinking = story(Live(server).post(samples=gaze((FACE, 400), (None, 200), (FACE, 400), (None, 700))))
    assert [kind for kind, _ in blinking] == ["object", "enter", "fixation", "dwell", "fixation", "leave"]


def test_lost_late_and_off_image_gaze_is_counted(server):
    live = Live(server)
    samples = gaze((FACE, 200), ((700, 50), 200), (None, 40))
    assert story(live.post(samples=samples + samples[:3], flush=True))[2:] == [("fixation", 1), ("leave", 1)]
    assert live.summary()["ignored"] == {"off_image": 50, "invalid": 10, "late": 3}


def test_frame_and_image_change_mid_stream_and_ids_stay(pair):
    live, other = Live(pair[0]), pair[0].upload(another_photo(5))
    live.look(FACE)
    live.post(pair[1], frame={"units": "normalized"})
    assert story(live.look((0.44, 0.24), start_ms=220)) == [("fixation", 1)]
    assert story(live.post(pair[1], image_id=other)) == [("leave", 1), ("view", None)]
    assert story(live.look((0.44, 0.24), start_ms=440))[0] == ("object", 2)
    live.post(image_id=live.image_id)
    assert story(live.look((0.44, 0.24), start_ms=660)) == [("enter", 1), ("fixation", 1)]
    assert [found["fixations"] for found in live.summary(pair[1])["objects"]] == [[0, 1, 3]]


def test_clicks_start_refine_and_remove_objects(pair):
    live = Live(pair[0])
    (both,) = live.post(clicks=points(FACE, SUIT, HELMET))
    (person,) = live.post(pair[1], object=1, replace=True, clicks=points(FACE, SUIT))
    (refined,) = live.post(object=1, clicks=points(HELMET, positive=False))
    assert both["area"] > person["area"] and refined["id"] == 1 and not pixels(refined["mask"])[HELMET[1], HELMET[0]]
    assert story(live.look(SUIT)) == [("enter", 1), ("fixation", 1)]
    assert live.post(object=1, replace=True, clicks=[])[0]["area"] == 0
    assert (live.summary()["objects"], live.summary()["background_fixations"]) == ([], [0])


def test_a_stalled_subscriber_holds_up_no_one_and_old_events_give_way_to_a_snapshot(pair):
    live = Live(pair[0])
    with live.socket(max_queue=1, close_timeout=0) as _stalled:
        for turn in range(2):
            last = live.look(*[FACE, HELMET] * 4500, start_ms=turn * 1e7)[-1]["n"]
    with live.socket(pair[1]) as late:
        events = read(late, 5)
    assert story(events[:4]) == [("error", None), ("view", None), ("object", 1), ("object", 2)]
    assert (events[0]["code"], events[4]["n"]) == ("events_expired", last - 50_000 + 1)
    assert len(live.summary()["fixations"]) == 18_000


@pytest.mark.parametrize("with_redis", [False, True], ids=["in-process", "redis"])
def test_limits_and_expiry(request, with_redis):
    settings = {"session_ttl_s": 1.5, "image_ttl_s": 0.7, "max_sessions": 1, "max_messages_per_s": 20}
    if with_redis:
        settings |= {"redis_url": request.getfixturevalue("own_redis").url}
        request.addfinalizer(Worker(**settings).__exit__)
    with Server(**settings) as small:
        live = Live(small)
        assert (
            "GAZESEG_MAX_SESSIONS"
            in error_of(small.http.post("/v1/sessions", json={"image_id": live.image_id}), 429)["message"]
        )
        with live.socket():
            time.sleep(2)
            assert error_of(small.http.delete(f"/v1/images/{live.image_id}"), 409)["code"] == "image_in_use"
            assert live.look(FACE)[0]["type"] == "object"
            assert wait_until(
                lambda: 429 in [small.http.post(f"{live.path}/gaze", json={}).status_code for _ in range(30)]
            )
        wait_until(lambda: small.http.get(live.path).status_code == 404)
        wait_until(lambda: small.http.delete(f"/v1/images/{live.image_id}").status_code != 409)
        with pytest.raises(InvalidStatus, match="404"):
            live.socket().__enter__()


def test_a_session_outlives_its_replica(shared_redis, replicas):
    with Server(redis_url=shared_redis.url) as doomed:
        live = Live(doomed)
        events = live.post(samples=TOUR[:260])
    events += live.post(replicas[0], samples=TOUR[260:])
    assert events == Live(replicas[0]).post(samples=TOUR)


def test_a_busy_server_gives_the_same_events_and_stores_all_samples(pair):
    live, twin = Live(pair[0]), Live(pair[0])
    samples = TOUR + gaze((None, 700), start_ms=1900)
    with ExitStack() as stack:
        tracker, *_ = (stack.enter_context(live.socket(query="?acks=true", max_queue=None)) for _ in range(16))
        events = (message for text in tracker if (message := json.loads(text))["type"] != "ack")
        for seq, at in enumerate(range(0, len(samples), 5)):
            tracker.send(json.dumps({"seq": seq, "samples": samples[at : at + 5]}))
            expected = twin.post(samples=samples[at : at + 5])
            assert [next(events) for _ in expected] == expected
        wait_until(lambda: live.summary()["ignored"] == twin.summary()["ignored"])


def test_a_forecast_is_never_quiet_about_a_message_that_causes_an_event(segmenter):
    session_id = segmenter.sessions.create(SessionOptions(image_id=segmenter.add_image(PHOTO_BYTES).id))
    samples, quiet = TOUR + gaze((None, 700), start_ms=1900), 0
    _, forecast = segmenter.sessions.post(session_id, [])
    for at in range(0, len(samples), 5):
        message = Message(samples=samples[at : at + 5])
        is_quiet = forecast.is_quiet(message)
        (outcome,), forecast = segmenter.sessions.post(session_id, [message])
        assert not (is_quiet and outcome.events)
        quiet += is_quiet
    assert quiet > 80
