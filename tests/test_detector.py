import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from gazeseg.gaze.detector import Detector
from helpers import gaze

PER_DEGREE = 30
LOOKS = [((100, 100), 400), ((400, 120), 400), ((380, 400), 400)]


def samples_of(*looks, hz=250, noise_deg=0.02):
    rows = np.array([list(sample.values()) for sample in gaze(*looks, hz=hz)], float)
    rows[:, 1:] += np.random.default_rng(0).normal(0, noise_deg * PER_DEGREE, (len(rows), 2))
    return rows.tolist()


def detect(samples, **options):
    detector = Detector(PER_DEGREE, **options)
    notices = [notice for sample in samples for notice in detector.add(*sample)] + detector.flush()
    assert [notice.kind for notice in notices] == ["established", "ended"] * (len(notices) // 2)
    return [notice.fixation for notice in notices[1::2]]


def assert_found(fixations, looks, within_px=5):
    assert np.allclose([fixation[2:] for fixation in fixations], [place for place, _ in looks], atol=within_px)


@pytest.mark.parametrize(
    ("hz", "noise_deg"), [(30, 0.1), (60, 0.2), (120, 0.1), (250, 0.05), (1000, 0.03), (2000, 0.02)]
)
def test_three_looks_at_any_rate(hz, noise_deg):
    fixations = detect(samples_of(*LOOKS, hz=hz, noise_deg=noise_deg))
    assert_found(fixations, LOOKS)
    assert all(400 - 25 - 2000 / hz <= fixation.duration_ms <= 400 for fixation in fixations)


def test_a_fixation_is_established_long_before_it_ends():
    detector = Detector(PER_DEGREE)
    (moment,) = [sample[0] for sample in samples_of(((100, 100), 1000)) if detector.add(*sample)]
    assert 50 <= moment <= 80


def test_a_short_loss_is_bridged_and_a_blink_is_not():
    here = ((100, 100), 300)
    assert (len(detect(samples_of(here, (None, 40), here))), len(detect(samples_of(here, (None, 200), here)))) == (1, 2)


def test_repeated_and_late_samples_change_nothing():
    clean = samples_of(*LOOKS)
    messy = [row for sample in clean for row in (sample, [sample[0], 0, 0], [sample[0] - 9, 700, 700])]
    assert detect(messy) == detect(clean)


def test_dropped_samples_and_a_restarted_clock():
    uneven = [
        sample
        for sample, kept in zip(samples_of(*LOOKS), np.random.default_rng(1).random(300) < 0.4, strict=True)
        if kept
    ]
    assert_found(detect([[t + 1e6, x, y] for t, x, y in uneven] + uneven), LOOKS * 2)


@pytest.mark.parametrize("options", [{"hz": 6}, {"hz": 30, "accuracy_deg": 3}, {"hz": 30, "method": "dwell"}])
def test_webcam_gaze_takes_the_dwell_method(options):
    looks, hz = [(place, 1500) for place, _ in LOOKS], options.pop("hz")
    noise = 0.8 if "accuracy_deg" in options else 0.25
    assert_found(detect(samples_of(*looks, hz=hz, noise_deg=noise), **options), looks, 12)


coordinate = st.one_of(st.sampled_from([100.0, 101.0, 300.0, math.nan]), st.floats(-1e6, 1e6))


@given(
    st.lists(
        st.tuples(st.sampled_from([-20_000, -5, 0, 1e-9, 2, 4, 16, 170]), coordinate, st.integers(1, 40)), max_size=25
    )
)
def test_stored_state_is_all_of_the_state_and_fixations_are_sound(stretches):
    steps = [(step, x) for step, x, count in stretches for _ in range(count)]
    samples = [(t, x, 50.0) for t, (_, x) in zip(np.cumsum([step for step, _ in steps]).tolist(), steps, strict=True)]
    stored, detector, notices = TypeAdapter(Detector), Detector(PER_DEGREE), []
    for sample in samples:
        notices += detector.add(*sample)
        detector = stored.validate_json(stored.dump_json(detector))
    fixations = [notice.fixation for notice in notices + detector.flush() if notice.kind == "ended"]
    assert fixations == detect(samples)
    assert all(fixation.duration_ms >= 40 and math.isfinite(fixation.x) for fixation in fixations)
