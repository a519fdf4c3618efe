"""Gaze on a page of 512×4000 that was seen through a smaller window."""

import pytest
from PIL import Image

import exports
from gazeseg import GazesegError
from helpers import error_of, saved
from studies import accounts_in

WINDOW = {"screen": (1280, 720), "image_rect": (100, 80, 1024, 600)}  # at twice the picture's size
WITH_COLUMN = "start,duration,x,y,scroll_y\n0,200,200,280,0\n300,200,200,280,1000\n600,200,200,100,3000\n"
GAZE = "start,duration,x,y\n0,200,200,280\n300,200,200,280\n600,200,200,100\n"
LOG = "time_ms,scrollTop\n250,400\n320,1000\n560,3000\n"


def places(looks):
    return [look[2:] for _, own in looks for look in own]


def test_a_column_and_a_log_put_gaze_on_the_page(lab):
    for files in (WITH_COLUMN, {"p1.csv": GAZE, "p1_scroll.csv": LOG}):
        assert places(lab.looks(files, "page.png")) == [(200, 280), (200, 1280), (200, 3100)]
        assert places(lab.looks(files, "page.png", **WINDOW)) == [(50, 100), (50, 600), (50, 1510)]
        header = {"fixed_regions": [(100, 80, 1024, 60)]}
        assert places(lab.looks(files, "page.png", **WINDOW, **header)) == [(50, 100), (50, 600), (50, 10)]


def test_the_pages_length_changes_neither_the_scale_nor_what_was_in_view(lab):
    results = lab.analyse(WITH_COLUMN + "900,200,200,40,3000\n1200,200,200,700,3000\n", "page.png", **WINDOW)
    assert accounts_in(results) == {"read": 5, "used": 3, "off_image": 2}
    unscrolled = lab.analyse("start,duration,x,y,scroll_y\n0,200,200,280,0", "page.png", **WINDOW)
    assert (unscrolled.tables["fixations"][0]["x"], unscrolled.tables["fixations"][0]["y"]) == (50, 100)
    square = lab.analyse(GAZE, "cat.png", screen=(1280, 720), image_rect=(0, 0, 1024, 1024))
    ours, usual = (each.stimuli[0].scanpaths[0].scale.pixels_per_degree for each in (results, square))
    assert ours == pytest.approx(usual, rel=0.03)


def test_samples_follow_the_page_between_scroll_events(lab):
    rows = [(t, 200, 250, {0: 0, 400: 900}.get(t)) for t in range(0, 800, 4)]
    assert places(lab.looks(exports.table(["time", "x", "y", "scroll_y"], rows), "page.png")) == [
        (200, 250),
        (200, 1150),
    ]


def test_each_log_goes_to_its_own_recording_and_trial(lab):
    two_trials = "trial,start,duration,x,y\n1,100,200,5,6\n2,100,200,7,8\n"
    files = {"a.csv": two_trials, "b.csv": GAZE, "a-scroll.csv": "trial,t_s,scroll_y\n2,0.05,70", "b-scroll.csv": LOG}
    assert places(lab.looks(files, "page.png")) == [(5, 6), (7, 78), (200, 280), (200, 1280), (200, 3100)]


def test_whoever_did_not_scroll_saw_the_top_of_the_page(lab):
    gaze = "subject,start,duration,x,y\nA,400,200,200,280\nB,400,200,200,280\n"
    shared = {"gaze.csv": gaze, "scroll.csv": "subject,time_ms,scroll_y\nA,100,1000"}
    each = {"gaze.csv": gaze, "A_scroll.csv": "time_ms,scroll_y\n100,1000", "B_scroll.csv": "time_ms,scroll_y\n"}
    for files in (shared, each):
        assert places(lab.looks(files, "page.png", **WINDOW)) == [(50, 600), (50, 100)]
    with pytest.raises(GazesegError, match="no scroll for B"):
        lab.analyse({name: text for name, text in each.items() if name != "B_scroll.csv"}, "page.png", **WINDOW)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.csv": GAZE, "b.csv": GAZE.replace("280", "9"), "scroll.csv": LOG}, "whose scrolling"),
        ({"a.csv": GAZE, "a_scroll.csv": "time_ms,scroll_y\n1700000000000,50"}, "miss those of the gaze"),
        ({"a.csv": "trial,start,duration,x,y\n1,0,200,5,6\n2,0,200,7,8", "a_scroll.csv": LOG}, "needs a trial column"),
        ("start,duration,x,y,scroll_y\n0,200,9,3100,3000", "`columns.scroll_y=`"),
        ("start,duration,x,y,scroll_y\n0,200,9,100,-900", "negative"),
    ],
)
def test_scrolling_that_cannot_be_placed(lab, files, cause):
    with pytest.raises(GazesegError, match=cause):
        lab.analyse(files, "page.png")


def test_over_http(server):
    url = f"/v1/images/{server.upload(saved(Image.new('L', (512, 4000))))}/analyze"
    answer = server.http.post(url, files={"recording": ("a.csv", GAZE), "scroll": ("log.csv", LOG)}).json()
    assert [row["y"] for row in answer["fixations"]] == [280, 1280, 3100]
    assert (
        "scroll"
        in error_of(server.http.post(url, files={"recording": ("a.csv", GAZE), "scroll": GAZE}), 422)["message"]
    )
