"""Random recordings, written in every format and read back."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exports
from exports import Recording, Shown
from studies import accounts_in

# These hold the whole recording with its own fixations, so also those between the stimuli.
WHOLE = [
    exports.tobii, exports.tobii_by_computer_clock, exports.tobii_studio_3, exports.imotions_text,
    exports.imotions_sensors, exports.eyelink_asc, exports.smi,
]  # fmt: skip


def random_recording(seed, who):
    """Stimuli repeat, some follow a blank screen, and a fixation may reach across any change of display."""
    random = np.random.default_rng(seed)
    showings, end = [], 0
    for _ in range(random.integers(1, 5)):
        onset = end + 200 * int(random.choice([0, 2, 4]))
        end = onset + 200 * int(random.integers(5, 10))
        others = [
            name for name in ("cat.png", "dog.png", "owl.png") if not showings or showings[-1][::2] != (name, onset)
        ]
        showings.append(Shown(str(random.choice(others)), onset, end))
    fixations, start = [], 100
    while (ms := 200 * int(random.integers(1, 3))) + start < end:
        # Each is far from the last, and has at least 100 ms on any stimulus, so that our detector finds the same.
        place = (int(random.integers(10, 150)) + 340 * (len(fixations) % 2), int(random.integers(10, 500)))
        fixations.append((start, ms - 20, place))
        start += ms
    return Recording(who, showings, fixations)


@pytest.mark.parametrize("export", exports.FORMATS)
@settings(max_examples=8)
@given(seed=st.integers(0, 10**6))
def test_every_format_gives_back_its_trials(lab, export, seed):
    recordings, files = [random_recording(seed + number, who) for number, who in enumerate(("Ann", "Bo"))], {}
    for recording in recordings:
        own, options = export(recording)
        files |= {name if export is exports.bids else f"lab {recording.who}/{name}": text for name, text in own.items()}
    results = lab.analyse(files, **options)

    scanpaths = [(each.stimulus.name, scanpath) for each in results.stimuli for scanpath in each.scanpaths]
    detected = scanpaths[0][1].detected
    found = sorted(
        (
            scanpath.trial.participant,
            name,
            [(*look[2:], *look[:2]) for look in scanpath.as_fixations() if look.start_ms >= 0],
        )
        for name, scanpath in scanpaths
    )
    expected = [
        (recording.who, shown.stimulus, [(*place, start, ms) for start, ms, place in recording.on(shown)])
        for recording in recordings
        for shown in recording.showings
    ]
    assert sorted(trial[:2] for trial in found) == sorted(trial[:2] for trial in expected)
    assert len({(row["participant"], row["trial"], row["stimulus"]) for row in results.tables["metrics"]}) == len(
        expected
    )
    tolerance = (0.3, 0.3, 45, 65) if detected else (0.3, 0.3, 0.01, 0.01)
    for who, name, looks in expected:
        others = (other for *names, other in found if names == [who, name] and len(other) == len(looks))
        assert any((np.abs(np.subtract(other, looks)) <= tolerance).all() for other in others), (who, name, looks)

    if export in WHOLE:
        accounts = accounts_in(results)
        seen = [
            any(start < shown.end and start + ms > shown.onset for shown in recording.showings)
            for recording in recordings
            for start, ms, _ in recording.fixations
        ]
        assert accounts["read"] - accounts.get("other_eye", 0) == len(seen) and accounts["used"] == sum(seen)
