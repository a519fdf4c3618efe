"""What is done with a scanpath as a whole, before and after the network."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gazeseg.gaze.drift import estimate_drift
from gazeseg.models.gaze.inputs import COMPANIONS, fixation_inputs
from gazeseg.models.gaze.merging import merge_fixations, outvote

SPOTS = np.array([[12.5, 20.5], [44.5, 14.5], [30.5, 47.5]]) / 64
DEVIATION = np.array([0.04, 0.05])


def three_spots():
    centres = (np.indices((64, 64)).T + 0.5) / 64
    density = np.exp(-((centres[:, :, None] - SPOTS) ** 2).sum(3) / 4e-4).sum(2)
    return density / density.sum()


@given(st.floats(-1.5, 1.5), st.floats(-1.5, 1.5), st.integers(2, 300))
def test_a_shared_shift_is_found(x, y, repeats):
    shift = DEVIATION * (x, y)
    found, share_left = estimate_drift(three_spots(), np.repeat(SPOTS, repeats, 0) + shift, DEVIATION)
    assert np.allclose(found, shift, atol=0.01) and share_left < 0.35


def test_jitter_and_a_blank_image_shift_nothing():
    jittered = np.repeat(SPOTS, 4, 0) + np.tile([[1, 1], [-1, 1], [1, -1], [-1, -1]], (3, 1)) * DEVIATION
    for salience, points in ((three_spots(), jittered), (np.full((64, 64), 1 / 64**2), SPOTS)):
        found, share_left = estimate_drift(salience, points, DEVIATION)
        assert np.allclose(found, 0, atol=0.003) and share_left > 0.8


@given(st.integers(0, 60))
def test_each_fixation_carries_others_and_none_twice(count):
    points = np.repeat(np.arange(count, dtype=float), 2).reshape(-1, 2)
    for own, companions in enumerate(fixation_inputs(points, 0)["companions"][..., 0].tolist()):
        others = set(companions) - {-1, own}
        assert len(others) == min(count - 1, COMPANIONS) == COMPANIONS - companions.count(-1)


def test_a_far_speck_goes_and_a_second_large_piece_stays():
    masks = np.full((1, 128, 128), -40, np.int8)
    masks[0, 10:40, 10:40] = masks[0, 10:30, 50:70] = 40
    expected = masks[0] > 0
    masks[0, 100:102, 20:22] = masks[0, 20:22, 120:122] = 40
    (found,) = merge_fixations(masks, np.ones(1, np.float32), 0.5)
    assert np.array_equal(found.logits > 0, expected)


def test_one_look_that_sees_the_holder_is_outvoted_but_a_look_at_the_holder_is_not():
    cup, person = np.full((2, 128, 128), -40, np.int8)
    cup[20:30, 20:30] = person[10:100, 10:60] = 40
    masks, points = np.stack([cup, cup, person, person]), np.array([[22, 22], [27, 25], [29, 21], [40, 80]]) / 128
    outvote(masks, np.ones(4, np.float32), points, 0.5)
    assert np.array_equal(masks, [cup, cup, cup, person])
