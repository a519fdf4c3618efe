"""Tables that could be misread: each gives the right numbers, or advice that does."""

import re

import pytest

from gazeseg import GazesegError
from studies import accounts_in

TWO = [("cat", [(100, 200, 5, 6), (400, 250, 7, 8)])]
ROWS = "100,200,5,6\n400,250,7,8\n"
ON_EACH_SAMPLE = "".join(
    f"{t},{'200,5,6' if t < 300 else ',,' if t < 400 else '250,7,8'}\n" for t in range(100, 650, 10)
)

ONE_READING = {
    "a fixation on each of its samples": "time,duration,x,y\n" + ON_EACH_SAMPLE,
    "rows that are there twice": "start,duration,x,y\n100,200,5,6\n100,200,5,6\n400,250,7,8\n",
    "a trial that is there twice": "trial,start,duration,x,y\n" + "1,100,200,5,6\n1,400,250,7,8\n" * 2,
    "rows from last to first": "start,duration,x,y\n400,250,7,8\n100,200,5,6\n",
    "saccades among them": "start,duration,x,y,what\n100,200,5,6,FIXA\n300,100,9,9,SACC\n400,250,7,8,FIXA\n",
    "a row for each eye": "eye,start,duration,x,y\nR,100,200,5,6\nL,102,200,9,9\nR,400,250,7,8\n",
    "a unit for each column": "Stimulus onset [s],start_us,endMs,x,y\n2,2100000,2300,5,6\n2,2400000,2650,7,8\n",
    "a plural that is no unit": "start,durations,x,y\n" + ROWS,
    "a micro sign that was lost": "start [?s],duration [Î¼s],x,y\n100000,200000,5,6\n400000,250000,7,8\n",
    "two onsets": "trial_start,stimulus_onset,start,duration,x,y\n10,900,1000,200,5,6\n10,,1300,250,7,8\n",
    "a target's place beside the gaze": "x,y,start,duration,fix_x,fix_y\n9,9,100,200,5,6\n9,9,400,250,7,8\n",
    "events by their letters": "start,duration,x,y,event\n100,200,5,6,F\n300,100,9,9,S\n400,250,7,8,F\n",
    "a list by AOI": "start,duration,x,y,AOI\n100,200,5,6,a\n400,250,7,8,a\n100,200,5,6,b\n400,250,7,8,b\n",
    "NumPy's text": "# start duration x y\n1.0e+02 2.0e+02 5.0e+00 6.0e+00\n4.0e+02 2.5e+02 7.0e+00 8.0e+00\n",
    "ends alone": "end,duration,x,y\n300,200,5,6\n650,250,7,8\n",
    "starts that count samples": "start,end,t_start,t_end,dur,x,y\n25,75,100,300,200,5,6\n100,162,400,650,250,7,8\n",
    "a stimulus that ends": "start,duration,x,y,stimulus_offset\n100,200,5,6,650\n400,900,7,8,650\n1400,90,9,9,650\n",
    "R's row names": 'start duration x y\n"1" 100 200 5 6\n"2" 400 250 7 8\n',
    "a totals row under names": "subject,start,duration,x,y\nA,100,200,5,6\nA,400,250,7,8\nTotal,500,450,12,14\n",
    "a row of means, and one with no label": "start,duration,x,y\n" + ROWS + ",450,,\nMean,225,6,7\n",
    "a subtotal": "subject,start,duration,x,y\nA,100,200,5,6\nA,400,250,7,8\nA Total,,450,,\nSum,500,450,12,14\n",
}


@pytest.mark.parametrize("case", ONE_READING)
def test_one_reading_is_taken(lab, case):
    assert lab.looks(ONE_READING[case], "cat.png") == TWO


@pytest.mark.parametrize(
    ("text", "cause", "advice"),
    [
        ("trial_start,start,duration,x,y\n9000,100,200,5,6\n9000,400,250,7,8", "before the stimulus's onset", "onset="),
        ("onset,start,duration,x,y\n100,5100,200,5,6\n400,5400,250,7,8", "every row", "start=onset"),
        ("type,start,duration,x,y\nfixation,100,200,5,6\ncue,400,250,7,8", "only some rows", "event="),
        ("start,end,duration,x,y\n100,150,200,5,6\n400,460,250,7,8", "not their durations", "end="),
        ("start,end,duration,x,y\n100,300,50,5,6\n400,650,60,7,8", "not their durations", "duration="),
        (
            "start,duration,x,y,cue,scene\n100,200,5,6,a.png,cat.png\n400,250,7,8,a.png,cat.png",
            "several",
            "stimulus=scene",
        ),
    ],
)
def test_advice_works_when_followed(lab, text, cause, advice):
    with pytest.raises(GazesegError, match=f"{cause}.*`columns.{re.escape(advice)}`"):
        lab.analyse(text, "cat.png")
    assert lab.looks(text, "cat.png", columns=dict([advice.split("=")])) == TWO


def test_samples_that_carry_their_fixations_duration(lab):
    text = "time,duration,x,y\n" + "".join(f"{t},200,{50 + t % 8 / 4},60\n" for t in range(100, 300, 4))
    with pytest.raises(GazesegError, match=r"overlap.*`columns.duration=`"):
        lab.analyse(text, "cat.png")
    ((_, [(start, duration, x, y)]),) = lab.looks(text, "cat.png", columns={"duration": ""})
    assert (start, duration, x, y) == pytest.approx((100, 200, 50, 60), abs=10)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("start,duration,x,y\n100,200,5,5,6,25", "line 2 has more cells.*Decimal commas"),
        ("who,start,duration,x,y\nA,100,200,5,6\nB,120,200,7,8", "overlap.*`columns.participant`"),
        (
            "ID,start,duration,x,y\nA,100,200,5,6\nA,400,200,7,6\nB,120,200,7,8\nB,400,90,9,9",
            "`columns.participant=ID`",
        ),
        ("start,duration,X (%),Y (%)\n100,200,50,60", "not in pixels"),
        ("side,start,duration,x,y\nL,100,200,5,6\nR,104,200,6,6\nL,350,300,7,8\nR,354,300,8,8", "overlap"),
        ("stimulus_onset,start,duration,x,y\n5,5100,200,5,6\n5,5400,250,7,8", "another unit"),
        ("stimulus_onset,start,duration,x,y\n500,905100,200,5,6\n500,905400,250,7,8", "long after"),
        ("start_ms,duration_ms,x,y\n0.1,0.2,5,6\n0.4,0.25,7,8", "last about"),
        ("time_s,x,y\n" + "".join(f"{t},5,6\n" for t in range(0, 200, 4)), "4000 ms apart"),
        ("start,duration,x,y\n100,200,5,6\n,250,7,8", "no start"),
        ("start;duration;x;y\n100;200;5,5;6\n1.400;250;7;8", "'start' could mean decimals or thousands"),
        ("start\tduration\tx\ty\n100\t200\t1,005\t6\n400\t250\t1,007\t8", "'x' could mean decimals or thousands"),
        ("start;duration;x;y\n1.100.000;200;5;6", "without thousands separators"),
        ("start;duration;x;y\n1 100;200;5;6", "without thousands separators"),
        ("start_ms;duration_ms;x;y\n1.100;200;5;6\n1.400;250;7;8", "thousands"),
    ],
)
def test_what_makes_no_sense_is_refused(lab, text, cause):
    with pytest.raises(GazesegError, match=cause):
        lab.analyse(text, "cat.png")


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("time,eye,x,y", "{t},L,40,60\n{t},R,60,60"),
        ("time,left_x,left_y,right_x,right_y", "{t},40,60,60,60"),
        ("time,left_x,left_y,right_x,right_y", "{t},0,0,50,60"),
        ("time,x,y,gaze_x,gaze_y", "{t},9,9,50,60"),
        ("time,x,y,valid", "{t},50,60,TRUE\n{t}.5,300,300,FALSE"),
    ],
)
def test_samples_of_two_eyes_or_with_marks(lab, header, rows):
    text = "\n".join([header, *(rows.format(t=t) for t in range(0, 300, 4))])
    assert [look[2:] for _, looks in lab.looks(text, "cat.png") for look in looks] == [(50, 60)]


def test_three_decimals_are_no_thousands_where_they_cannot_be(lab):
    assert lab.looks("start,duration,x,y\n0.100,0.200,300.125,400\n1.400,0.250,500,200.500", "cat.png") == [
        ("cat", [(100, 200, 300.125, 400), (1400, 250, 500, 200.5)])
    ]


def test_trials_that_no_column_marks(lab):
    def starts(text):
        return [
            (name, [look[0] for look in looks]) for name, looks in lab.looks(text, "cat.png" * ("stim" not in text))
        ]

    again = "start,duration,x,y\n" + ROWS + "90,200,1,9\n410,250,9,9\n"
    assert starts(again) == [("cat", [100, 400]), ("cat", [90, 410])]
    report = again.replace("start,duration,x,y", "CURRENT_FIX_START,CURRENT_FIX_DURATION,CURRENT_FIX_X,CURRENT_FIX_Y")
    assert len(lab.looks(report, "cat.png", image_rect=(0, 0, 512, 512))) == 2
    one_clock = "stimulus,start,duration,x,y\ncat,0,200,9,9\ncat,300,200,9,8\ndog,900,200,9,9\ncat,2000,200,9,9"
    assert starts(one_clock) == [("cat", [0, 300]), ("cat", [0]), ("dog", [0])]
    by_time = "stimulus,start,duration,x,y\ncat,0,200,9,9\ndog,0,200,9,9\ncat,300,200,9,8\ndog,310,200,9,8"
    assert starts(by_time) == [("cat", [0, 300]), ("dog", [0, 310])]


def test_one_trial_in_the_corner_is_in_pixels_but_a_person_is_not(lab):
    text = "subject,trial,start,duration,x,y\n" + "".join(f"A,1,{300 * n},200,50,{60 + n}\n" for n in range(9))
    assert lab.looks(text + "A,2,0,200,1,1", "cat.png")[1] == ("cat", [(0, 200, 1, 1)])
    with pytest.raises(GazesegError, match="`units`"):
        lab.analyse(text + "".join(f"B,1,{300 * n},200,0.5,0.{n}\n" for n in range(6)), "cat.png")


def test_the_accounts_name_every_reason_and_the_ignored_columns(lab):
    rows = ["cat,L,500,100,200,5,6", "cat,L,500,600,200,5,6", "cat,L,500,600,200,5,6", "cat,R,500,600,200,5,6"]
    rows += ["cat,L,500,900,200,-5,6", "cat,L,500,1200,200,,", "cat,L,500,2500,200,9,9", "eel,L,500,600,200,5,6"]
    text = "stimulus,eye,stimulus_onset,start,duration,x,y,stimulus_end,pupil,group\n"
    results = lab.analyse(text + "".join(f"{row},2000,{row[10:13]},a\n" for row in rows), skip_missing=True)
    reasons = (
        "used",
        "off_image",
        "without_position",
        "before_onset",
        "no_image",
        "repeated",
        "other_eye",
        "no_stimulus",
    )
    assert accounts_in(results) == {"read": 8, **dict.fromkeys(reasons, 1)}
    assert results.tables["files"][0]["ignored_columns"] == "pupil"
    assert b"1 of the other eye" in dict(results.files())["report.html"]
