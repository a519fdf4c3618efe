"""When and where each stimulus was shown, by an EyeLink file's messages."""

import pytest

from gazeseg import GazesegError
from studies import accounts_in, looks_in


def asc(*lines, coords="0 0 511 511"):
    """A line is a time with a message, a start with a duration and a place, or written out."""

    def written(line):
        if isinstance(line, str):
            return line
        if len(line) == 2:
            return "MSG {} {}".format(*line)
        start, ms, x, y = line
        return f"EFIX R {start} {start + ms - 1} {ms} {x} {y} 900"

    return "\n".join(["** CONVERTED FROM p01.edf", f"MSG 1 GAZE_COORDS {coords}", *map(written, lines), ""])


def start(t):
    return f"START {t} RIGHT EVENTS"


def end(t):
    return f"END {t} EVENTS"


def load(t, name, place="256 256"):
    return t, f"!V IMGLOAD CENTER {name}.png {place}"


def variable(t, name, value):
    return t, f"!V TRIAL_VAR {name} {value}"


CASES = {
    "a picture ends where the next begins, and a fixation across is shared": (
        [
            (900, "TRIALID 1"),
            start(1000),
            load(1000, "cat"),
            (1100, 600, 5, 6),
            load(1500, "dog"),
            (1800, 100, 7, 8),
            end(2000),
        ],
        [("cat", [(100, 400, 5, 6)]), ("dog", [(0, 200, 5, 6), (300, 100, 7, 8)])],
    ),
    "a clear that goes with the drawing ends nothing, and a later one does": (
        [
            start(1000),
            (1100, "image_onset"),
            (1101, "!V CLEAR 9 9 9"),
            load(1102, "cat"),
            (1200, 200, 5, 6),
            (1500, "blank_screen"),
            (1600, 200, 7, 8),
            end(2000),
        ],
        [("cat", [(100, 200, 5, 6)])],
    ),
    "a picture that comes back after a blank is a second trial": (
        [
            start(1000),
            load(1000, "cat"),
            (1100, 100, 5, 6),
            (1300, "!V CLEAR 0 0 0"),
            load(1600, "cat"),
            (1700, 100, 7, 8),
            end(2000),
        ],
        [("cat", [(100, 100, 5, 6)]), ("cat", [(100, 100, 7, 8)])],
    ),
    "a picture moves": (
        [
            start(1000),
            load(1000, "cat"),
            (1100, 100, 5, 6),
            load(1300, "cat", "356 256"),
            (1400, 100, 105, 6),
            end(2000),
        ],
        [("cat", [(100, 100, 5, 6), (400, 100, 5, 6)])],
    ),
    "pictures stand side by side": (
        [
            start(1000),
            load(1000, "cat", "128 128 256 256"),
            load(1001, "dog", "384 128 256 256"),
            (1100, 100, 5, 6),
            (1400, 100, 261, 6),
            end(2000),
        ],
        [("cat", [(100, 100, 10, 12)]), ("dog", [(400, 100, 10, 12)])],
    ),
    "a picture that is named at the end is a background": (
        [start(1000), (1100, "SYNCTIME"), (1200, 200, 5, 6), load(2950, "cat"), end(3000)],
        [("cat", [(100, 200, 5, 6)])],
    ),
    "a picture that is loaded before the recording": (
        [(900, "TRIALID 1"), load(950, "cat"), start(1000), (1100, "STIM_ON"), (1200, 200, 5, 6), end(3000)],
        [("cat", [(100, 200, 5, 6)])],
    ),
    "a trial's mark follows its start, and its variable its end": (
        [
            start(1000),
            (1040, "TRIALID a"),
            (1200, 200, 5, 6),
            end(2000),
            variable(2010, "pic", "dog.png"),
            start(3000),
            (3040, "TRIALID b"),
            (3300, 200, 7, 8),
            end(4000),
            variable(4010, "pic", "cat.png"),
        ],
        [("cat", [(300, 200, 7, 8)]), ("dog", [(200, 200, 5, 6)])],
    ),
    "names come before unmarked recordings": (
        [
            (900, "show dog.png"),
            start(1000),
            (1200, 200, 5, 6),
            end(2000),
            (2900, "show cat.png"),
            start(3000),
            (3300, 200, 7, 8),
            end(4000),
        ],
        [("cat", [(300, 200, 7, 8)]), ("dog", [(200, 200, 5, 6)])],
    ),
    "a trial has a drift check's recording before its own": (
        [
            (900, "TRIALID 1"),
            start(1000),
            (1010, 100, 9, 9),
            end(1200),
            start(1500),
            load(1600, "cat"),
            (1700, 200, 5, 6),
            end(3000),
        ],
        [("cat", [(100, 200, 5, 6)])],
    ),
    "OpenSesame's words, and variables in a list": (
        [
            (5, "TRIAL_VAR_LABELS n pic"),
            start(1000),
            (1100, "start_trial"),
            (1200, 200, 5, 6),
            (1500, "!V TRIAL_VAR_DATA 1 owl.png"),
            (1600, "stop_trial"),
            (1700, 100, 7, 8),
            end(2000),
        ],
        [("owl", [(100, 200, 5, 6)])],
    ),
    "an end that names its picture": (
        [
            start(1000),
            (1100, "STIM_ON cat.png"),
            (1200, 200, 5, 6),
            (1500, "STIM_OFF cat.png"),
            (1600, 200, 9, 9),
            end(2000),
        ],
        [("cat", [(100, 200, 5, 6)])],
    ),
    "the stimulus's own onset comes before the display's": (
        [
            start(1000),
            (1001, "SYNCTIME"),
            (1500, "STIM_ONSET"),
            (1600, 200, 5, 6),
            end(2000),
            variable(2001, "a", "cat.png"),
        ],
        [("cat", [(100, 200, 5, 6)])],
    ),
    "one mark for several recordings": (
        [
            (900, "TRIALID 1"),
            start(1000),
            (1200, 200, 5, 6),
            end(2000),
            variable(2001, "a", "cat.png"),
            start(3000),
            (3300, 200, 7, 8),
            end(4000),
            variable(4001, "a", "dog.png"),
        ],
        [("cat", [(200, 200, 5, 6)]), ("dog", [(300, 200, 7, 8)])],
    ),
    "variables come before their trials' marks": (
        [
            variable(880, "a", "cat.png"),
            (900, "TRIALID 1"),
            start(1000),
            (1200, 200, 5, 6),
            end(2000),
            variable(2880, "a", "dog.png"),
            (2900, "TRIALID 2"),
            start(3000),
            (3300, 200, 7, 8),
            end(4000),
        ],
        [("cat", [(200, 200, 5, 6)]), ("dog", [(300, 200, 7, 8)])],
    ),
    "marks come after their recordings": (
        [
            start(1000),
            (1200, 200, 5, 6),
            end(2000),
            (2001, "TRIALID 1"),
            variable(2002, "a", "cat.png"),
            start(3000),
            (3300, 200, 7, 8),
            end(4000),
            (4001, "TRIALID 2"),
            variable(4002, "a", "dog.png"),
        ],
        [("cat", [(200, 200, 5, 6)]), ("dog", [(300, 200, 7, 8)])],
    ),
    "the better validated eye was lost in one trial": (
        [
            (5, "!CAL VALIDATION HV9 LR LEFT GOOD ERROR 0.2 avg."),
            (5, "!CAL VALIDATION HV9 LR RIGHT GOOD ERROR 0.4 avg."),
            start(1000),
            (1000, "TRIALID 1"),
            load(1000, "cat"),
            "EFIX L 1200 1399 200 5 6 9",
            (1200, 200, 9, 9),
            (2000, "TRIALID 2"),
            load(2000, "dog"),
            (2300, 200, 7, 8),
            end(3000),
        ],
        [("cat", [(200, 200, 5, 6)]), ("dog", [(300, 200, 7, 8)])],
    ),
    "two files were joined, so the clock starts again": (
        [
            start(5000),
            load(5000, "cat"),
            (5200, 200, 5, 6),
            end(6000),
            start(1000),
            load(1000, "dog"),
            (1100, 200, 7, 8),
            end(9000),
        ],
        [("cat", [(200, 200, 5, 6)]), ("dog", [(100, 200, 7, 8)])],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_what_the_messages_say(lab, case):
    lines, expected = CASES[case]
    assert lab.looks(asc(*lines)) == expected


@pytest.mark.parametrize(
    ("coords", "place"),
    [("0 0 512 512", (5, 6)), ("-256.00 -256.00 255.00 255.00", (-251, -250)), ("-256 256 256 -256", (-251, 250))],
)
def test_the_screens_own_coordinates(lab, coords, place):
    text = asc(start(1000), (1100, 200, *place), end(2000), coords=coords)
    assert lab.looks(text, "cat.png") == [("cat", [(100, 200, 5, 6)])]


def test_variables_are_asked_for_and_can_have_any_role(lab):
    named = {"cue": "owl.png", "Scene": "cat.png", "copy": "cat.png", "who": "Ann", "item": "17"}
    text = asc(start(1000), (1100, 200, 5, 6), end(2000), *(variable(2001, *pair) for pair in named.items()))
    with pytest.raises(GazesegError, match=r"`columns.stimulus=cue` or `columns.stimulus=copy`$"):
        lab.analyse(text)
    (row,) = lab.analyse(text, columns={"stimulus": "scene", "participant": "who", "trial": "item"}).tables["fixations"]
    assert (row["participant"], row["trial"], row["stimulus"]) == ("Ann", "17", "cat.png")
    with pytest.raises(GazesegError, match="no variable 'pic'"):
        lab.analyse(text, columns={"stimulus": "pic"})


def test_the_users_own_messages_mark_onset_and_end(lab):
    lines = [(1000, "go 1"), (1100, 200, 5, 6), (1400, "rate"), (1500, 200, 9, 9), (2000, "go 2"), (2200, 200, 7, 8)]
    text = asc(start(900), *lines, end(3000))
    results = lab.analyse(text, "cat.png", onset_message="go", end_message="rate")
    assert looks_in(results) == [("cat", [(100, 200, 5, 6)]), ("cat", [(200, 200, 7, 8)])]
    assert accounts_in(results) == {"read": 3, "used": 2, "no_stimulus": 1}
    with pytest.raises(GazesegError, match="no message in its trials has 'og'"):
        lab.analyse(text, "cat.png", onset_message="og")


def test_a_named_message_is_not_every_longer_one(lab):
    lines = [(1000, "code 10"), (1100, "code 1"), (1200, 200, 5, 6), (1500, "code 11"), (1600, 200, 9, 9)]
    looks = lab.looks(asc(start(900), *lines, end(2000)), "cat.png", onset_message="code 1", end_message="code 11")
    assert looks == [("cat", [(100, 200, 5, 6)])]


def test_a_video_ends_a_picture_and_a_picture_that_nobody_looked_at_is_reported(lab):
    lines = [
        load(1000, "cat"),
        (1100, 200, 5, 6),
        load(1400, "dog"),
        (1450, "!V VFRAME 1 0 0 a.mp4"),
        (1500, 200, 9, 9),
    ]
    results = lab.analyse(asc(start(1000), *lines, end(2000)), skip_missing=True)
    assert accounts_in(results) == {"read": 2, "used": 1, "no_image": 1}
    assert b"dog.png" in dict(results.files())["report.html"]


def test_a_variable_can_give_the_onset(lab):
    text = asc(start(1000), (1600, 200, 5, 6), end(2000), variable(2001, "shown", 1500), variable(2001, "rt", 450))
    assert lab.looks(text, "cat.png", columns={"onset": "shown"}) == [("cat", [(100, 200, 5, 6)])]
    with pytest.raises(GazesegError, match="no time within it"):
        lab.analyse(text, "cat.png", columns={"onset": "rt"})


def test_a_late_onset_or_an_early_blank_is_asked_about_and_the_answer_works(lab):
    before = [(1100 + 300 * n, 200, 5, 6 + n) for n in range(4)]
    late = asc(start(1000), *before, load(2500, "cat"), (2600, 200, 7, 8), end(5000))
    blank = asc(start(1000), before[0], (1400, "BLANK_SCREEN"), (1500, "go"), (2600, 200, 7, 8), end(5000))
    for text in (late, blank):
        with pytest.raises(GazesegError, match="`onset_message`; START"):
            lab.analyse(text, "cat.png")
    assert lab.looks(late, onset_message="IMGLOAD") == [("cat", [(100, 200, 7, 8)])]
    assert len(lab.looks(late, onset_message="START")[0][1]) == 5
    assert lab.looks(blank, "cat.png", onset_message="go") == [("cat", [(1100, 200, 7, 8)])]


def test_positions_that_are_no_pixels(lab):
    samples = [f"{t} 5.0 6.0 900 ..." for t in range(1000, 1400, 2)]
    with pytest.raises(GazesegError, match="HREF"):
        lab.analyse(asc(start(1000), "EVENTS HREF RIGHT", "SAMPLES HREF RIGHT", *samples, (1100, 200, 9, 9)), "cat.png")
    results = lab.analyse(
        asc(start(1000), "EVENTS HREF RIGHT", "SAMPLES GAZE RIGHT", *samples, (1100, 200, 9, 9)), "cat.png"
    )
    assert looks_in(results)[0][1][0][2:] == (5, 6)
    assert accounts_in(results) == {"read": 1, "detected": 1, "used": 1, "replaced": 1}
