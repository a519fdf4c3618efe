"""Who is one participant, and what is one stimulus."""

import json

import pytest

import exports
from gazeseg import GazesegError
from gazeseg.study.analysis import analyze
from studies import Lab, accounts_in


def table(x=5, stimulus=None):
    if stimulus is None:
        return f"start,duration,x,y\n100,200,{x},6\n"
    return "stimulus,start,duration,x,y\n" + "".join(f"{name},100,200,{x},6\n" for name in stimulus.split())


def people(results):
    return [row["participant"] for row in results.tables["quality"]]


@pytest.mark.parametrize(
    "names",
    [
        {"1.5.26_a.csv": "1.5.26_a", "1.5.26_b.csv": "1.5.26_b"},
        {"a/results.csv": "a", "b/results.csv": "b"},
        {"a/data/export.csv": "a", "b/data/export.csv": "b"},
        {"old/p1.csv": "old/p1", "new/p1.csv": "new/p1", "new/p2.csv": "p2"},
        {"x/p.csv": "x/p.csv", "x/p.txt": "x/p.txt"},
    ],
)
def test_different_files_are_different_people(lab, names):
    results = lab.analyse({name: table(number) for number, name in enumerate(names, 5)}, "cat.png")
    assert {row["x"]: row["participant"] for row in results.tables["fixations"]} == dict(enumerate(names.values(), 5))


def test_files_are_one_person_where_they_or_the_user_say_so(lab):
    files = {"p1.a.csv": table(5), "p1.b.csv": table(6)}
    results = lab.analyse(files, "cat.png", participant_of_file=dict.fromkeys(files, "Ann"))
    assert people(results) == ["Ann"] and results.tables["quality"][0]["trials"] == 2
    samples = "time,x,y\n" + "".join(f"{t},5,6\n" for t in range(0, 400, 4))
    one_export = lab.analyse({"p1_fixations.csv": table(), "p1_samples.csv": samples}, "cat.png")
    assert people(one_export) == ["p1"] and len(one_export.tables["fixations"]) == 1
    copied = lab.analyse({"p1.csv": table(), "p1.tsv": table().replace(",", "\t")}, "cat.png")
    assert people(copied) == ["p1"] and accounts_in(copied) == {"read": 2, "used": 1, "repeated": 1}


def test_an_export_folder_is_one_recording_and_its_companions_are_passed_over(lab):
    def neon(x, first_ns):
        columns = "start timestamp [ns],duration [ms],fixation detected on surface,"
        columns += "fixation x [normalized],fixation y [normalized]"
        on_surface = "timestamp [ns],gaze position on surface x [normalized],gaze position on surface y [normalized]\n"
        return {
            "fixations_on_surface_cat.csv": f"{columns}\n{first_ns + 10**8},200,0.75,{x},0.25",
            "gaze_positions_on_surface_cat.csv": on_surface
            + "".join(f"{first_ns + n * 10**7},{x},0.25\n" for n in range(40)),
            "fixations.csv": f"start timestamp [ns],duration [ms],fixation x [px],fixation y [px]\n{first_ns},200,9,9",
            "saccades.csv": "saccade id,start timestamp [ns]\n1,5",
            "mouse.csv": "time,x,y\n0,1,2",
            "info.json": "{}",
            "notes.docx": b"\0\1\2\xff" * 50,
            "scene.mp4": b"\0",
        }

    exports_of = {"Ann": neon(0.25, 17 * 10**17), "Bo": neon(0.5, 18 * 10**17)}
    results = lab.analyse(
        {
            f"{who}/2026-05-01_09-00-00_export/{name}": text
            for who, own in exports_of.items()
            for name, text in own.items()
        }
    )
    rows = [(row["participant"], row["start_ms"], row["x"]) for row in results.tables["fixations"]]
    assert rows == [("Ann", 100, 128), ("Bo", 100, 256)]
    assert accounts_in(results) == {"read": 4, "used": 2, "repeated": 2}
    assert any("notes.docx" in note and "passed over" in note for note in results.notes)


def test_a_damaged_recording_in_a_folder_is_not_passed_over(lab):
    with pytest.raises(GazesegError, match=r"b\.csv: line 2"):
        lab.analyse({"a.csv": table(), "b.csv": table("five")}, "cat.png")
    with pytest.raises(GazesegError, match=r"`columns.x`"):
        lab.analyse({"a.csv": "a,b\n1,2"}, "cat.png")


def test_pictures_of_one_name_in_two_folders_stay_two(tmp_path, segmenter):
    lab = Lab(tmp_path, segmenter, {"happy/cat.png": (64, 64), "sad/cat.png": (64, 64), "sad/dog.png": (64, 64)})
    text = table(stimulus=r"C:\study\HAPPY\cat.png img/sad/cat.png dog")
    results = lab.analyse(text, per_stimulus={"sad/cat.png": {"name": {1: "Tears"}}})
    rows = [(row["stimulus"], row["aoi"]) for row in results.tables["fixations"]]
    assert rows == [("dog.png", "1"), ("happy/cat.png", "1"), ("sad/cat.png", "Tears")]
    results.write(tmp_path / "out")
    assert {path.name for path in (tmp_path / "out/labels").iterdir()} == {"dog.png", "happy_cat.png", "sad_cat.png"}
    again = analyze(lab.write(text), lab.stimuli, aois=tmp_path / "out/aois.json", segmenter=segmenter)
    assert again.tables["fixations"] == results.tables["fixations"]
    for text_, options, cause in (
        (table(stimulus="cat.png"), {}, "could be"),
        (table(stimulus="happy/dog.png"), {}, "no image for happy/dog.png"),
        (text, {"per_stimulus": {"cat.png": {"drop": [1]}}}, "could be happy/cat.png or sad/cat.png"),
    ):
        with pytest.raises(GazesegError, match=cause):
            lab.analyse(text_, **options)
    drawn = json.loads((tmp_path / "drawn.json").read_text())
    (tmp_path / "drawn.json").write_text(json.dumps(drawn | {"images": drawn["images"][1:]}))
    assert "`aois` has none for happy/cat.png, so the model finds those" in lab.analyse(text).notes


def test_one_image_is_not_two_stimuli_unless_the_user_says_so(lab):
    by_folder = {"a.csv": table(5, "happy/cat.png"), "b.csv": table(6, "sad/cat.png")}
    with pytest.raises(GazesegError, match="`ignore_folders`"):
        lab.analyse(by_folder)
    assert len(lab.looks(by_folder, ignore_folders=True)) == 2
    assert len(lab.looks({"a.csv": table(5, r"C:\lab\img\cat.png"), "b.csv": table(6, "/home/bo/img/cat.png")})) == 2
    others = {"a.csv": table(5, "eel.png"), "b.csv": table(6, "fox.png")}
    with pytest.raises(GazesegError, match=r"`columns\.stimulus=`"):
        lab.analyse(others, "cat.png")
    assert len(lab.looks(others, "cat.png", columns={"stimulus": ""})) == 2
    assert "name eel.png, and cat.png is used" in lab.analyse(table(5, "eel.png"), "cat.png").notes[0]


def test_a_video_is_not_its_still(lab):
    with pytest.raises(GazesegError, match=r"no image or video for cat\.mp4"):
        lab.analyse(table(stimulus="cat.mp4 cat.png"))
    assert len(lab.looks(table(stimulus="cat.mp4 cat.png"), "cat.png")) == 1
    assert len(lab.looks(table(stimulus="cat.mp4"), per_stimulus={"cat.mp4": {"file": "cat.png"}})) == 1


def test_a_report_beside_its_asc_counts_once(lab):
    recording = exports.Recording(showings=[exports.Shown("cat.png", 0, 2000)])
    recording.fixations = [(100 + 300 * n, 200, (9 * n + 9, 50)) for n in range(6)]
    files = exports.eyelink_asc_with_variables(recording)[0] | exports.eyelink_report(recording)[0]
    assert accounts_in(lab.analyse(files, **exports.ON_SCREEN)) == {"read": 12, "used": 6, "repeated": 6}
