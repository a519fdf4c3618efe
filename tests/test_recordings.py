import contextlib
import csv
import gzip
import io
import re
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import exports
from gazeseg import GazesegError
from gazeseg.recordings.files import File
from gazeseg.recordings.options import ReadOptions
from gazeseg.recordings.read import read_recording
from gazeseg.recordings.reading import Reading
from gazeseg.study.analysis import analyze
from helpers import PHOTO, public_data

EXPECTED = np.array([(start, ms, *place) for start, ms, place in exports.FIXATIONS])
TABLES = [
    exports.plain, exports.tobii, exports.tobii_snapshots, exports.tobii_studio_3, exports.eyelink_report,
    exports.pupil_cloud, exports.gazepoint, exports.smi_raw_data,
]  # fmt: skip


def numbers(results):
    return np.array(
        [[row[name] for name in ("start_ms", "duration_ms", "x", "y")] for row in results.tables["fixations"]], float
    )


def trials_in(data, **options):
    file = File(Path("file"), data if isinstance(data, bytes) else data.encode())
    return read_recording(Reading(file, ReadOptions(**options))).trials


def read(data, **options):
    return [
        (t.participant, t.name, t.stimulus, t.showing.onset_ms, t.showing.frame, str(t.fixations), str(t.samples))
        for t in trials_in(data, **options)
    ]


@pytest.mark.parametrize("export", exports.FORMATS)
def test_every_format_gives_the_same_fixations_and_aois(tmp_path, segmenter, export):
    files, options = export()
    results = analyze(exports.write(tmp_path, files), PHOTO, segmenter=segmenter, **options)
    found = numbers(results)
    assert np.allclose(found[:, 2:], EXPECTED[:, 2:], atol=0.5)
    detected = any(scanpath.detected for scanpath in results.stimuli[0].scanpaths)
    assert np.allclose(found[:, :2], EXPECTED[:, :2], atol=45 if detected else 0.01)
    assert [(row["participant"], row["aoi"], row["on_image"]) for row in results.tables["fixations"]] == [
        ("P1", "1", True), ("P1", "2", True), ("P1", None, False), ("P1", "1", True),
    ]  # fmt: skip
    assert not any(b"hunter2" in data for _, data in results.files())


@pytest.mark.parametrize("export", [exports.tobii, exports.eyelink_asc, exports.gazepoint, exports.pupil_core])
def test_our_detector_on_request(tmp_path, segmenter, export):
    files, options = export()
    results = analyze(exports.write(tmp_path, files), PHOTO, segmenter=segmenter, detect=True, **options)
    assert results.stimuli[0].scanpaths[0].detected and np.allclose(numbers(results), EXPECTED, atol=45)
    assert results.tables["quality"][0]["lost_samples_percent"] == pytest.approx(100 * 220 / 1520, abs=0.1)


def as_xlsx(rows):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"strings_to_numbers": True}) as workbook:
        sheet = workbook.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return file.getvalue()


SAVED = {
    "semicolons and decimal commas": lambda rows: exports.table(
        rows[0], [[re.sub(r"^(-?\d+)\.(\d+)$", r"\1,\2", cell) for cell in row] for row in rows[1:]], ";"
    ),
    "UTF-16 with CRLF": lambda rows: exports.table(rows[0], rows[1:], "\t").replace("\n", "\r\n").encode("utf-16"),
    "BOM, title and empty rows": lambda rows: (
        "\ufeffMy study, wave 2\n\n" + exports.table(rows[0], [*rows[1:3], [""] * len(rows[0]), [], *rows[3:]])
    ),
    "upper-case header, quoted": lambda rows: exports.table(
        [f'"{name.upper()}"' for name in rows[0]], [[f'"{cell}"' for cell in row] for row in rows[1:]]
    ),
    "joined files": lambda rows: exports.table(rows[0], [*rows[1:3], rows[0], *rows[3:]]),
    "gzip": lambda rows: gzip.compress(exports.table(rows[0], rows[1:]).encode()),
    "XLSX": as_xlsx,
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("export", TABLES)
def test_tables_as_people_save_them(export, how):
    (clean,) = export()[0].values()
    if (export, how) == (exports.pupil_cloud, "XLSX"):
        clean = clean.replace("1685088813", "")  # a spreadsheet's numbers have 15 digits
    rows = list(csv.reader(clean.splitlines(), delimiter="\t" if "\t" in clean else ","))
    assert str(read(SAVED[how](rows))).lower() == str(read(clean)).lower()


def test_a_totals_row_is_no_fixation_but_a_participant_may_have_its_name():
    clean = "id,start_timestamp,duration,norm_pos_x,norm_pos_y\n1,0.1,200,0.2,0.3\n2,0.4,300,0.4,0.1\n"
    assert read(clean + "Total,0.5,500,0.6,0.4\n") == read(clean)
    assert [trial[0] for trial in read("subject,x,y,duration\nAli,1,2,200\nSum,1,2,200\n")] == ["Ali", "Sum"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "empty"),
        (PHOTO.read_bytes(), "not text|not known"),
        ("a,b\n1,2\n", "`columns.x`"),
        ("x,y\n1,2\n", "`columns.duration`"),
        ("x,y,duration\n", "no rows"),
        ("Title\nx,y,duration\n1,2,200\n1,left,200\n", "line 4: the column 'y'"),
        ("x;y;duration\n1;2;200\n1;2;1,250\n", "decimals or thousands"),
        ("x,y,duration\n900,2,200\n1.104,2,200\n", "decimals or thousands"),
        ("x,y,duration\n1,2,-5\n", "negative"),
        ("subject,x,y,duration\nA,1,2,200\n,1,2,200\n", "participant column is empty"),
        (gzip.compress(b"0" * 5_000_000), "unpacks"),
        ("x,y,duration\n" + "1,2,200\n" * 200_001, "200,000 fixations"),
        (gzip.compress(b"x,y,duration\n1,2,200\n")[:-9], "truncated"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_is_named(data, cause):
    with pytest.raises(GazesegError, match=cause):
        read(data)


def test_units_and_onsets_of_a_plain_table():
    def times(text):
        return [
            (trial.showing.onset_ms, list(trial.fixations[["start_ms", "duration_ms"]][0].tolist()))
            for trial in trials_in(text)
        ]

    assert (
        times("start,duration,x,y\n0.1,0.25,9,9\n0.4,0.2,9,9")
        == times("start,end,x,y\n100,350,9,9\n400,600,9,9")
        == [(0, [100, 250])]
    )
    assert [onset for onset, _ in times("trial,start,duration,x,y\n1,100,250,9,9\n2,5100,200,9,9")] == [100, 5100]
    assert times("stimulus_onset,start,duration,x,y\n5000,5100,250,9,9") == [(5000, [5100, 250])]


@pytest.mark.parametrize("export", [each for each in exports.FORMATS if each is not exports.bids])
@given(
    cut=st.tuples(st.integers(0, 1500), st.integers(0, 200)),
    put=st.sampled_from(["", '"', "\n", ",", "\t", "x", "-", "1e999", "\0"]),
)
def test_damaged_files_give_trials_or_our_own_error(export, cut, put):
    files, options = export()
    text = next(iter(files.values()))[:6000]
    start = cut[0] % len(text)
    with contextlib.suppress(GazesegError):
        assert isinstance(read(text[:start] + put + text[start + cut[1] :], columns=options.get("columns", {})), list)


def test_the_real_exports(segmenter):
    root = public_data("trackers")
    rabbits = root / "lund2013/konijntjes1024x768.png"

    def study(pattern, stimuli=rabbits, **options):
        return analyze(sorted(root.glob(pattern)), stimuli, segmenter=segmenter, **options)

    plain, tobii = (study(f"converted/*{name}*", viewing={"pixels_per_degree": 32}) for name in ("fixations", "tobii"))
    gazepoint = study("converted/*gazepoint*", screen=(1920, 1080), image_rect=(448, 156, 1024, 768))
    assert np.allclose(numbers(tobii), numbers(plain), atol=1) and np.allclose(
        numbers(gazepoint), numbers(plain)[27:], atol=1
    )
    assert [row["aoi"] for row in tobii.tables["fixations"]] == [row["aoi"] for row in plain.tables["fixations"]]
    (analysed,) = plain.stimuli
    left, right, basket = (
        [aoi.id for aoi in analysed.aois if aoi.mask.contains(*place)] for place in ((280, 300), (650, 480), (900, 250))
    )
    assert len(left) == len(right) == 1 and left != right != basket != left
    full = {"image_rect": (0, 0, 1920, 1080)}
    counts = {
        "eyelink/mono*": (1, full),
        "eyelink/sbsat*": (112, full),
        "smi/*": (600, full),
        "eyelink/reading*": (199, {"stimuli": root / "eyelink"}),
    }
    counts |= {"pupil_core/*": (10, {"fixed_view": True}), "pupil_cloud/*": (17, {"fixed_view": True})}
    for pattern, (count, options) in counts.items():
        assert len(study(pattern, **options).tables["fixations"]) == count, pattern
    assert len(study("jspsych/*", **full).stimuli[0].scanpaths) == 332


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "cp1252"])
def test_names_keep_their_letters_and_one_spelling(encoding):
    minus = "-" if encoding == "cp1252" else "−"
    text = f"participant,trial,duration,x,y\nZoë,1,200,{minus}9.5,3\nZOË,1.0,200,4,3\n"
    (trial,) = trials_in(text.encode(encoding))
    assert (trial.participant, trial.name, trial.fixations["x"].tolist()) == ("Zoë", "1", [-9.5, 4])
