"""Small files that would take all of the memory."""

import io
import json
import re
import zipfile

import pytest
import xlsxwriter

from gazeseg import GazesegError
from helpers import aoi_file, error_of


def workbook(change=lambda sheet, book: None, rewrite=lambda xml: xml):
    file, changed = io.BytesIO(), io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["start", "duration", "x", "y"])
        sheet.write_row(1, 0, [100, 200, 5, 6])
        change(sheet, book)
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, rewrite(old.read(name).decode()) if name.endswith("sheet1.xml") else old.read(name))
    return changed.getvalue()


def stray(cell):
    return lambda sheet, book: sheet.write(cell, "oops")


@pytest.mark.parametrize(
    "data",
    [
        workbook(stray("XFD1048576")),
        workbook(stray("Z1048576")),
        workbook(stray("XFD1048576"), lambda xml: re.sub(r"<dimension [^>]*>", '<dimension ref="A1:D2"/>', xml)),
        workbook(stray("A1048576"), lambda xml: xml.replace('<c r="A1048576"', "<c/>" * 9000 + "<c")),
    ],
    ids=["corner", "far below", "size misstated", "cells without places"],
)
def test_a_stray_cell_is_refused_and_the_server_lives(server, image_id, data):
    url = f"/v1/images/{image_id}/analyze"
    assert "stray cell" in error_of(server.http.post(url, files={"recording": ("a.xlsx", data)}), 413)["message"]
    assert server.http.post(url, files={"recording": ("a.xlsx", workbook())}).json()["fixations"][0]["x"] == 5


@pytest.mark.parametrize(
    "change",
    [
        lambda sheet, book: sheet.write_blank("XFD1048576", None, book.add_format({"bold": True})),
        lambda sheet, book: book.add_worksheet().write("XFD1048576", "oops"),
        stray("H900"),
    ],
    ids=["only formatted", "on another sheet", "near"],
)
def test_a_harmless_stray_cell_changes_nothing(lab, change):
    assert lab.looks(workbook(change), "cat.png") == [("cat", [(100, 200, 5, 6)])]


def test_one_long_text_in_many_cells(lab):
    text = "".join(map(str, range(7000)))
    with pytest.raises(GazesegError, match="unpacks"):
        lab.analyse(workbook(lambda sheet, book: sheet.write_column("F1", [text] * 3000)), "cat.png")


def test_an_upload_is_bounded_in_trials_times_aois(server, image_id):
    aois = aoi_file(*({"bbox": [10 * (n % 50), 10 * (n // 50), 9, 9]} for n in range(300)))
    recording = "trial,duration,x,y\n" + "".join(f"{n},200,5,6\n" for n in range(900))
    answer = server.http.post(
        f"/v1/images/{image_id}/analyze", files={"recording": recording, "aois": json.dumps(aois)}
    )
    assert "250,000 trials times AOIs" in error_of(answer, 413)["message"]
