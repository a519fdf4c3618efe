"""Trial variables: from recordings and from tables, to split by and to leave trials out by."""

import json

import pytest

import exports
from gazeseg import GazesegError
from helpers import FACE
from studies import accounts_in, cells

HEADER = ["participant", "stimulus", "start_ms", "duration_ms", "x", "y"]
PEOPLE = exports.table(
    [*HEADER, "group", "rt", "pupil"],
    [
        (who, image, start, ms, 9, 9, group, rt, start + ms)
        for who, group, ms, rt in (("P01", "old", 100, 900), ("P02", "Old", 300, 2500), ("P03", "young", 400, "NA"))
        for image in ("cat.png", "dog.png")
        for start in (0, 1000)
    ],
)


def with_table(lab, text, **options):
    return lab.analyse(PEOPLE, variables=lab.write(text) / "p01", **options)


def test_a_further_column_reaches_every_table_and_splits_the_summary(lab):
    results = lab.analyse(PEOPLE, by=["Group"], window={"a": (0, 500)}, bin_ms=500)
    for name, frame in results.frames.items():
        assert name == "files" or ("group" in frame and "pupil" not in frame)
    assert cells(results, "summary", "group", "participants", "mean_dwell_ms", stimulus="cat.png") == [
        ("old", 2, 400),
        ("young", 1, 800),
    ]
    assert "rt" in results.frames["quality"] and "rt" not in results.frames["summary"]
    with pytest.raises(GazesegError, match=r"by: no trial has a variable 'age'\. There are group, rt"):
        lab.analyse(PEOPLE, by=["age"])


def test_a_value_is_one_however_it_was_typed(lab):
    rows = [("A", "cat", start, 200, 9, 9, hand, "1.250,5", "#DIV/0!") for start, hand in ((0, "Left"), (300, "left "))]
    (trial,) = lab.analyse(exports.table([*HEADER, "hand", "rt", "ratio"], rows, ";")).tables["trials"]
    assert (trial["hand"], trial["rt"], trial.get("ratio")) == ("Left", "1250.5", None)


def test_a_variable_never_replaces_a_measure(lab):
    results = lab.analyse(
        exports.table([*HEADER, "category", "visits", "^a.*$"], [("A", "cat", 0, 200, 9, 9, "sad", 7, 1)])
    )
    assert cells(results, "metrics", "visits", "trial_visits", "trial_category") == [(1, "7", "sad")]


def test_trackers_variables_are_kept(lab):
    recording = exports.Recording(showings=[exports.Shown("cat.png", 0, 1600)], fixations=[(100, 400, FACE)])
    (text,) = exports.eyelink_asc(recording)[0].values()
    assert cells(lab.analyse(text + "MSG 2700 !V TRIAL_VAR load very high\n"), "metrics", "load") == ["very high"]
    header, *rows = exports.tobii(recording)[0]["export.tsv"].splitlines()
    text = "\n".join([f"{header}\tGaze cue\tPupil diameter left", *(f"{row}\tleft\t3" for row in rows)])
    (trial,) = lab.analyse(text).tables["trials"]
    assert trial["Gaze cue"] == "left" and "Pupil diameter left" not in trial
    files, options = exports.jspsych_json(recording)
    trials = [
        each | {"load": 2, "from": "192.0.2.1", "contact": "a@example.org"} for each in json.loads(*files.values())
    ]
    (trial,) = lab.analyse(json.dumps(trials), **options).tables["trials"]
    assert trial["load"] == "2" and not {"from", "contact"} & trial.keys()


@pytest.mark.parametrize(
    "text",
    [
        "participant,age\nP01,70.5\nP02,81\nP03,20\nP04,33\n",
        "My people\n\nSubject;age\np1;70,5\n\np2;81,0\np3;20\n",
        "age\tparticipant_id\n20\tsub-P03\n70.5\tsub-P01\n81\tsub-P02\n20\tsub-P03\n",
    ],
)
def test_a_table_of_participants_is_joined_however_it_was_saved(lab, text):
    assert cells(with_table(lab, text), "quality", "age") == ["70.5", "81", "20"]


def test_tables_of_stimuli_and_trials_are_joined_and_gaps_are_noted(lab):
    results = with_table(lab, "image,mood\nCAT.jpg,sad\n")
    assert cells(results, "summary", "stimulus", "mood") == [("cat.png", "sad"), ("dog.png", None)]
    assert any("no row for dog.png" in note for note in results.notes)
    results = with_table(lab, "participant,stimulus,seen\nP02,dog,yes\n")
    assert cells(results, "trials", "participant", "stimulus", seen="yes") == [("P02", "dog.png")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("participant,age\nP01,70\nP01,71\n", "two different rows for P01"),
        ("participant,age\nQ1,70\n", "no row for any trial"),
        ("participant,trial,rt\nP01,1,500\nP01,2,600\n", "call that column trial_order"),
        ("who is it,age\nP01,70\n", "needs a column called participant"),
    ],
)
def test_a_table_that_cannot_be_joined_is_refused(lab, text, cause):
    with pytest.raises(GazesegError, match=cause):
        with_table(lab, text)


@pytest.mark.parametrize(
    ("rule", "people"),
    [("group=OLD", ["P03"]), ("rt>2000", ["P01", "P03"]), ("rt != 900.0", ["P01"]), ("participant=p2", ["P01", "P03"])],
)
def test_trials_are_left_out_by_a_variable_and_listed(lab, rule, people):
    results = lab.analyse(PEOPLE, exclude=[rule])
    assert cells(results, "quality", "participant") == people
    assert cells(results, "excluded", "reason") == [rule] * 2 * (3 - len(people))
    assert accounts_in(results)["excluded"] == 4 * (3 - len(people))


def test_trials_are_left_out_by_their_lost_samples(lab):
    rows = [
        (who, "cat", 4 * n, *((None, None) if n < lost else (50, 50)))
        for who, lost in (("A", 25), ("B", 30))
        for n in range(100)
    ]
    rows += [("C", "cat", 4 * n, 50, 50) for n in range(100) if not 20 <= n < 60]
    rows += [("D", "cat", 4 * n, 50, 50) for n in range(50)]
    text = exports.table(["participant", "stimulus", "time_ms", "x", "y"], rows)
    results = lab.analyse(text, max_lost_percent=25, shown_ms=400)
    assert cells(results, "excluded", "participant", "lost_samples_percent") == [("B", 30), ("C", 40), ("D", 50)]
    with pytest.raises(GazesegError, match="no samples"):
        lab.analyse(PEOPLE, max_lost_percent=25)


def test_a_log_is_joined_to_the_trials_that_it_is_about(lab):
    def joined(gaze, log):
        return cells(lab.analyse(gaze, variables=lab.write(log) / "p01"), "trials", "answer", participant="P01")

    assert joined(PEOPLE, "trial_order,answer\n1,a\n2,b\n") == ["a", "b"]
    with pytest.raises(GazesegError, match="3 rows for P01, whose recordings have 2 trials"):
        joined(PEOPLE, "trial_order,answer\n1,a\n2,b\n3,c\n")
    assert joined(PEOPLE, "trial,image,answer\n1,dog,b\n2,cat,a\n") == ["a", "b"]
    shown = [("cat", 1, 1), ("dog", 2, 1), ("cat", 1, 2)]
    rows = [("P01", image, ms, 200, 9, block, trial, block) for image, trial, block in shown for ms in (0, 300, 600)]
    blocks = exports.table([*HEADER, "trial", "block"], rows)
    assert joined(blocks, "trial,block,answer\n1,1,a\n2,1,b\n1,2,c\n") == ["a", "c", "b"]
    with pytest.raises(GazesegError, match="count from 0, and the recordings' from 1"):
        joined(blocks, "trial,answer\n0,a\n1,b\n")


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        (["2,981", "1,09", "3"], ["2.981", "1.09", "3"]),
        (["2,981", "0,825", "1 500"], ["2.981", "0.825", "1500"]),
        (["2,981", "1,250.5", "3.0"], ["2981", "1250.5", "3"]),
        (["2,981", "1,461", "3"], ["2,981", "1,461", "3"]),
        (["1,2", "1,2,3", "007"], ["1,2", "1,2,3", "007"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
    ],
)
def test_a_columns_values_are_read_alike(lab, typed, read):
    text = exports.table(["participant", "value"], zip(("P01", "P02", "P03"), typed, strict=True), ";")
    assert cells(with_table(lab, text), "quality", "value") == read


def test_a_time_in_a_variable_has_its_unit(lab):
    text, windows = "participant,answer,answer_s\nP01,1.05,1.05\nP02,-1,-1\n", {"a": ("", "answer_s")}
    assert cells(with_table(lab, text, window=windows), "windows", "dwell_ms", stimulus="cat.png") == [150, None, None]
    with pytest.raises(GazesegError, match="seems to be in seconds"):
        with_table(lab, text, window={"a": ("", "answer")})


def test_a_condition_called_valid_is_not_taken_for_lost_gaze(lab):
    text = PEOPLE.replace("group", "valid").replace("young", "0").replace("Old", "1").replace("old", "1")
    with pytest.raises(GazesegError, match="'valid' never changes within a trial"):
        lab.analyse(text)
    assert cells(lab.analyse(text, columns={"valid": ""}), "quality", "valid", "in_an_aoi")[2] == ("0", 4)


@pytest.mark.parametrize("by", ["participant", "stimulus", "trial", "trial_order"])
def test_a_study_with_no_variables_can_be_split(lab, by):
    results = lab.analyse(exports.table(HEADER, [(who, "cat", 0, 200, 9, 9) for who in "AB"]), by=[by])
    assert len(cells(results, "summary", by)) == (2 if by == "participant" else 1)


def test_over_http_a_table_of_variables_is_a_part(server, image_id):
    parts = {"recording": ("A.csv", b"start_ms,duration_ms,x,y\n0,200,225,125"), "variables": b"participant,age\nA,30"}
    answer = server.http.post(f"/v1/images/{image_id}/analyze", files=parts | {"request": '{"bin_ms": 100}'}).json()
    assert [(row["age"], row["dwell_share"]) for row in answer["timecourse"]] == [("30", 1), ("30", 1)]
