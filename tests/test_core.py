"""The rules that requests, sessions and studies share, and that all three do share them."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import distance_transform_edt

from gazeseg import Mask, SceneObject
from gazeseg.core.scene import Scene
from gazeseg.core.visits import Visits
from gazeseg.study.analysis import analyze
from gazeseg_export.datasets.osie import Osie
from helpers import PHOTO, SCANPATH, aoi_file, looks, public_data
from test_study import drawn, recording

SIDE = 40
BOXES = st.tuples(*[st.integers(0, SIDE - 8)] * 2, *[st.integers(4, SIDE)] * 2)
SOURCES = st.sampled_from(["gaze", "clicks", "drawn"])


def box(x, y, width, height):
    array = np.zeros((SIDE, SIDE), bool)
    array[y : y + height, x : x + width] = True
    return Mask.from_array(array)


def assert_disjoint(scene):
    assert sum((each.mask.to_array().astype(int) for each in scene.visible), np.zeros((SIDE, SIDE))).max() <= 1


@given(st.lists(st.tuples(BOXES, SOURCES), max_size=6))
def test_masks_never_overlap_and_the_model_never_covers_the_user(shapes):
    scene = Scene(SceneObject(number, box(*place), source) for number, (place, source) in enumerate(shapes, 1))
    assert_disjoint(scene)
    for first, second in itertools.permutations(scene.visible, 2):
        assert not (first.mask - first.shape).area
        if first.source == "gaze" and second.source != "gaze":
            assert not (first.mask & second.shape).area


@given(st.lists(BOXES, min_size=1, max_size=4), st.floats(0, 4))
def test_a_look_is_at_what_it_is_on_and_never_at_what_is_beyond_the_accuracy(boxes, accuracy):
    scene = Scene(SceneObject(number, box(*place), "drawn") for number, place in enumerate(boxes, 1))
    ids = scene.assign(np.indices((SIDE, SIDE)).T.reshape(-1, 2) + 0.5, accuracy).reshape(SIDE, SIDE)
    for each in scene.visible:
        distances = distance_transform_edt(~each.mask.to_array())
        assert (ids[distances == 0] == each.id).all() and (ids[distances > accuracy + 1] != each.id).all()
        assert (ids[distances < accuracy - 1] > 0).all()


@given(st.lists(st.tuples(BOXES, st.integers(0, 3)), max_size=8))
def test_in_live_gaze_an_object_keeps_its_id_and_its_ground(sightings):
    scene = Scene()
    for number, ((x, y, width, height), doubt) in enumerate(sightings, 1):
        grounds = {each.id: each.sure_part & each.mask for each in scene.visible}
        looked_at = next((each.id for each in scene.visible if each.mask.contains(x + doubt, y + doubt)), 0)
        ground = box(x + doubt, y + doubt, width - doubt, height - doubt)
        scene.add_sighting(SceneObject(number, box(x, y, width, height), ground=ground), looked_at)
        assert_disjoint(scene)
        assert Scene(map(replace, scene.visible)).visible == scene.visible
        assert all(scene.objects[id_].area and not (old - scene.objects[id_].mask).area for id_, old in grounds.items())


@given(st.lists(st.tuples(st.sampled_from([None, 1, 2]), st.integers(0, 900), st.integers(0, 600)), max_size=20))
def test_visits_enter_dwell_once_and_leave(fixations):
    visits, events, now = Visits(dwell_ms=400), [], 0
    expected = []
    for object_id, gap, duration in fixations:
        events += visits.fixate(object_id, now + gap) + visits.stay(now + gap + duration)
        if expected and expected[-1][0] == object_id and gap <= 500:
            expected[-1][2] = now + gap + duration
        else:
            expected.append([object_id, now + gap, now + gap + duration])
        now += gap + duration
    told = [(event.kind, event.visit.object, event.t_ms) for event in events + visits.leave()]
    assert told == [
        (kind, object_id, t_ms)
        for object_id, start, end in expected
        for kind, t_ms in (("enter", start), ("dwell", start + 400), ("leave", end))
        if object_id and t_ms <= end
    ]


def grouping(ids):
    """Which fixations go together and which are on nothing, whatever the objects' numbers."""
    numbers = {None: 0}
    return [numbers.setdefault(id_, len(numbers)) for id_ in ids]


def three_ways(segmenter, image, scanpath, folder, **options):
    """Asserts that a study equals the request. Gives whether a session groups alike."""
    options.setdefault("detail", "fast")
    asked = segmenter.segment(image, scanpath, **options)
    ids = dict.fromkeys(asked.background_fixations)
    ids |= {index: found.id for found in asked.objects for index in found.fixations}

    study = analyze(recording(folder / "one.csv", "A", *scanpath), image, segmenter=segmenter, **options)
    assert [(aoi.id, aoi.mask) for aoi in study.stimuli[0].aois] == [(found.id, found.mask) for found in asked.objects]
    assert study.stimuli[0].scanpaths[0].aois.tolist() == [ids.get(index) or 0 for index in range(len(scanpath))]

    with segmenter.session(image, viewing=options.get("viewing")) as session:
        session.send(fixations=looks(*scanpath))
    told = [event.object for event in session.events() if event.type == "fixation"]
    final = [fixation["object"] for fixation in session.result.fixations]
    assert all(first in (None, last) for first, last in zip(told, final, strict=True))
    return grouping(final) == grouping(ids[index] for index in sorted(ids))


def test_the_same_scanpaths_three_ways(segmenter, tmp_path):
    random = np.random.default_rng(0)
    scanpaths = [random.normal(random.choice(SCANPATH, 9), 10).tolist() for _ in range(25)]
    assert np.mean([three_ways(segmenter, PHOTO, scanpath, tmp_path) for scanpath in scanpaths]) >= 0.8


@pytest.mark.parametrize("count", [0, 1, 9, 400])
@pytest.mark.parametrize(
    "options",
    [
        {"viewing": {"accuracy_deg": 0}},
        {"viewing": {"accuracy_deg": 2}, "correct_drift": False},
        {"viewing": {"accuracy_deg": 1}, "correct_drift": True},
        {"model": "irisnet", "detail": "fine"},
        {"detail": "fine"},
    ],
    ids=str,
)
def test_a_one_viewer_study_equals_the_request_with_any_options(segmenter, tmp_path, options, count):
    anywhere = np.random.default_rng(count).uniform(-20, 530, (count, 2)).tolist()
    three_ways(segmenter, PHOTO, [*anywhere, *anywhere[:2], (-9, -9)], tmp_path, **options)


def test_real_scanpaths_three_ways(segmenter, tmp_path):
    osie = Osie(public_data("osie"))
    pairs = osie.pairs("val")[::4]
    alike = [three_ways(segmenter, osie.image(pair[0]), osie.fixations(*pair).tolist(), tmp_path) for pair in pairs]
    assert np.mean(alike) >= 0.8


def test_a_sessions_visits_are_a_studys(segmenter, tmp_path):
    boxes = [{"name": name, "bbox": [x, 0, 100, 100]} for name, x in (("a", 0), ("b", 100))]
    random = np.random.default_rng(0)
    starts = np.cumsum(random.integers(200, 900, 60)).tolist()
    fixations = [{"start_ms": start, "duration_ms": 200, "x": random.uniform(0, 260), "y": 50} for start in starts]
    with segmenter.session(PHOTO, aois=aoi_file(*boxes), only_aois=True) as session:
        session.send(fixations=fixations)
    lines = ["start_ms,duration_ms,x,y", *(",".join(map(str, fixation.values())) for fixation in fixations)]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    study = analyze(tmp_path / "a.csv", PHOTO, aois=drawn(tmp_path / "aois.json", *boxes), segmenter=segmenter)
    for row in study.tables["metrics"]:
        enters, leaves = (
            [event.t_ms for event in session.events() if (event.type, event.name) == (kind, row["aoi"])]
            for kind in ("enter", "leave")
        )
        assert (row["visits"], row["dwell_ms"]) == (len(enters), sum(leaves) - sum(enters))
        assert 5 < row["visits"] < row["fixation_count"]
