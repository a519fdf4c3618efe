"""One contract for the library's sessions and the Python client's."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gazeseg
import gazeseg_client
from helpers import BACKDROP, FACE, HELMET, PHOTO, SUIT, another_photo, aoi_file, gaze, looks, points
from processes import wait_until

REFUSED = (gazeseg.GazesegError, gazeseg_client.GazesegError)
TOUR = [tuple(sample.values()) for sample in gaze((FACE, 1000), (None, 100), (HELMET, 300), (BACKDROP, 300))]
MENU = aoi_file({"name": "Utilities", "bbox": [300, 20, 60, 40]}, {"name": "Face", "bbox": [180, 60, 100, 110]})


@pytest.fixture(params=["library", "client"])
def entry(request):
    if request.param == "library":
        yield request.getfixturevalue("segmenter")
    else:
        with gazeseg_client.Client(request.getfixturevalue("server").url) as client:
            yield client


def test_the_library_gives_the_clients_events_and_result(segmenter, server):
    def trial(entry):
        with entry.session(PHOTO, aois=MENU) as session:
            session.add_samples(TOUR)
            session.send(clicks=np.array([HELMET]))
            session.send(nonsense=1)
        return session.poll(), session.result

    with gazeseg_client.Client(server.url) as client:
        (local, local_result), (remote, remote_result) = trial(segmenter), trial(client)
    assert len(local) > 12 and local_result.to_dict() == remote_result.json
    for one, other in zip(local, remote, strict=True):
        assert one.json == other.json
        assert all(np.array_equal(getattr(one, name), getattr(other, name)) for name in [*one.json, "name", "object"])


def test_a_frame_loop_polls_while_a_trackers_thread_sends(entry):
    with entry.session(PHOTO, dwell_ms=600) as session, ThreadPoolExecutor(1) as tracker:
        tracker.submit(session.add_samples, TOUR[:200])
        events = []
        wait_until(lambda: events.extend(session.poll()) or "dwell" in [event.type for event in events])
        found, enter, dwell = events
        assert found.mask[FACE[1], FACE[0]] and dwell.t_ms - enter["t_ms"] == 600 and dwell.name is None
        assert not hasattr(dwell, "mask") and not hasattr(dwell, "to")
        session.add_sample(float("nan"), 1, 1)
        session.add_samples(TOUR[200:])
        assert len(session.summary().fixations) == 2
        with pytest.raises(REFUSED, match="object"):
            session.post(object=9, clicks=[])
    assert [fixation["object"] for fixation in session.result.fixations] == [1, 2, None]
    assert [event.n for event in session.events(after=3)] == [event.n for event in session.poll()]
    with pytest.raises(REFUSED, match="ended"):
        session.add_sample(5000, 1, 1)


@pytest.mark.parametrize("only_aois", [False, True])
def test_events_carry_the_targets_names(entry, tmp_path, only_aois):
    (tmp_path / "menu.json").write_text(json.dumps(MENU))
    with entry.session(PHOTO, aois=tmp_path / "menu.json", only_aois=only_aois, dwell_ms=150) as session:
        events = session.post(fixations=looks((364, 40), FACE, HELMET, SUIT, FACE))
    assert [(event.type, event.name) for event in events[:5]] == [
        ("enter", "Utilities"), ("dwell", "Utilities"), ("fixation", "Utilities"), ("leave", "Utilities"),
        ("enter", "Face"),
    ]  # fmt: skip
    assert events[3].to_name == "Face"
    assert [event.name for event in events if event.type == "fixation"] == ["Utilities", "Face", None, None, "Face"]
    objects = [(found.id, found.name, found.area) for found in session.result.objects]
    assert objects[:2] == [(1, "Utilities", 2400), (2, "Face", 11_000)] and len(objects) == (2 if only_aois else 4)


def test_new_targets_replace_the_old_and_clicks_cannot_gut_one(entry):
    with entry.session(PHOTO, aois=MENU) as session:
        session.post(fixations=looks(BACKDROP))
        moved = aoi_file({"name": "Helmet", "bbox": [290, 350, 220, 162]}, {"name": "Face", "bbox": [180, 60, 90, 90]})
        events = session.post(aois=moved)
        assert [(event.type, event.object, event.name) for event in events] == [
            ("object", 1, "Utilities"), ("object", 2, "Face"), ("object", 3, "Helmet"), ("leave", 1, "Utilities"),
        ]  # fmt: skip
        with pytest.raises(REFUSED, match="most of 'Helmet'"):
            session.post(clicks=points(HELMET))
        assert session.post(object=3, replace=True, clicks=points(HELMET))[0].name == "Helmet"
    assert [fixation["name"] for fixation in session.result.fixations] == ["Utilities"]


def test_a_fixation_on_nothing_joins_an_object_found_later_on_every_image_but_never_a_later_target(entry):
    other = (entry.add_image if isinstance(entry, gazeseg.Segmenter) else entry.upload)(another_photo(8))
    with entry.session(PHOTO, aois=aoi_file(), only_aois=True) as session:
        session.send(fixations=looks(HELMET, BACKDROP), clicks=[HELMET])
        session.send(aois=MENU)
        session.send(image_id=other.id)
    assert [event.object for event in session.events() if event.type == "fixation"] == [None, None]
    assert [fixation["object"] for fixation in session.result.fixations] == [1, None]


@pytest.mark.parametrize(
    ("aois", "cause"),
    [
        (aoi_file({"bbox": [0, 0, 9, 9]}, file_name="cat.jpg"), "only cat.jpg"),
        (aoi_file({"bbox": [0, 0, 9, 9]}, size=(800, 600)), "800×600"),
        (aoi_file({"name": "far", "bbox": [600, 0, 9, 9]}), "far .* no pixel"),
        (aoi_file({"bbox": [0, 0, 0.5, 0.5]}), r"0\.\.1"),
        ({"images": []}, "aois.annotations"),
        (None, "only_aois: needs aois"),
    ],
)
def test_targets_that_do_not_fit_are_refused(entry, aois, cause):
    with pytest.raises(REFUSED, match=cause), entry.session(PHOTO, aois=aois, only_aois=True):
        pass


def test_a_library_session_changes_to_images_that_the_cache_has_dropped(tmp_path):
    (tmp_path / "b.jpg").write_bytes(another_photo(1))
    with gazeseg.Segmenter(memory_mb=1) as small:
        held = small.add_image(another_photo(2))
        ids = [small.add_image(tmp_path / "b.jpg").id, held.id]
        aois = aoi_file({"name": "B", "bbox": [180, 60, 100, 110]}, file_name="b.jpg")
        with small.session(shutil.copy(PHOTO, tmp_path), aois=aois, stimulus="b.jpg") as session:
            for number, image_id in enumerate(ids):
                session.post(image_id=image_id, fixations=looks(FACE, start_ms=300 * number))
    assert [(each["image_id"], each["object"], each["name"]) for each in session.result.fixations] == [
        (ids[0], 2, "B"),
        (ids[1], 3, None),
    ]


def test_targets_follow_the_latest_file_and_the_name_that_a_picture_is_shown_under(entry, tmp_path):
    def file_with(**names):
        images = [{"id": stem, "file_name": stem, "width": 512, "height": 512} for stem in names]
        boxes = [{"image_id": stem, "name": name, "bbox": [0, 0, 99, 99]} for stem, name in names.items()]
        return {"images": images, "annotations": boxes}

    def added(stem, number):
        (tmp_path / f"{stem}.jpg").write_bytes(another_photo(number))
        return (entry.add_image if isinstance(entry, gazeseg.Segmenter) else entry.upload)(tmp_path / f"{stem}.jpg")

    def name_after(**message):
        return session.post(**message, fixations=looks((50, 50)))[-1].name

    a, b, twin, _ = added("a", 20), added("b", 21), added("c", 22), added("d", 22)
    with entry.session(a, aois=file_with(a="A", b="B"), only_aois=True) as session:
        assert [name_after(image_id=image.id) for image in (b, a)] == ["B", "A"]
        assert name_after(aois=file_with(a="new A", b="new B", c="C", d="D")) == "new A"
        assert name_after(image_id=b.id) == "new B"
        with pytest.raises(REFUSED, match=r"no image called b\.jpg"):
            name_after(aois=file_with(a="wrong"))
        with pytest.raises(REFUSED, match="`stimulus`"):
            name_after(image_id=twin.id)
        assert [name_after(image_id=twin.id, stimulus=stem) for stem in "cde"] == ["C", "D", None]


def test_closing_the_segmenter_ends_its_sessions_with_all_of_their_gaze():
    with gazeseg.Segmenter() as segmenter:
        session = segmenter.session(PHOTO)
        session.add_samples(TOUR)
    assert len(session.end().fixations) == 3


def test_a_failure_is_raised_and_what_came_before_it_is_kept():
    segmenter = gazeseg.Segmenter()
    session = segmenter.session(PHOTO)
    session.post(fixations=looks(FACE))
    segmenter._stop_worker()
    session.send(fixations=looks(HELMET, start_ms=300))
    with pytest.raises(gazeseg.GazesegError, match="closed"):
        session.end()
    assert [fixation["object"] for fixation in session.result.fixations] == [1]


def test_a_library_user_gets_no_thread_but_the_models():
    program = f"""
import threading, gazeseg
with gazeseg.Segmenter().session({str(PHOTO)!r}) as session:
    session.send(fixations={looks(FACE)})
print(len(session.result.objects), [each.name for each in threading.enumerate() if "session" in each.name])"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1 []\n"
