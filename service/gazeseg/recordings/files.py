"""A recording's file as text, whatever its encoding or packing."""

import gzip
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from charset_normalizer import from_bytes

from gazeseg.errors import NoRecording, TooLarge
from gazeseg.recordings import workbook

_HEAD_BYTES = 2**20
# Gaze packs about ten to one.
_MOST_PACKING = 100
# A user's own files may be of any size, but a server must bound what one request can cost it.
_UPLOAD_LIMITS = {
    "unpacked bytes": 400_000_000,
    "spreadsheet cells": 10_000_000,
    "rows": 3_000_000,
    "cells to read": 60_000_000,
    "messages": 500_000,
    "trials": 10_000,
    "fixations": 200_000,
    "lines of fixations": 400_000,  # of both eyes
    "trials times AOIs": 250_000,  # and times windows and bins
    "cells of results": 15_000_000,
}


@dataclass
class File:
    """On disk or, with `data`, an upload."""

    path: Path
    data: bytes | None = None
    is_from_folder: bool = False  # the user named the folder, and not this file
    is_scroll_log: bool = False  # the user said so

    @cached_property
    def head(self) -> list[str]:
        """The first lines."""
        with self.text() as text:
            return text.read(_HEAD_BYTES).split("\n")[:500]

    def forget(self) -> None:
        """Lets go of what was kept while reading."""
        for name in ("head", "_first_sheet"):
            self.__dict__.pop(name, None)

    def check_size(self, what: str, count: int) -> None:
        if self.data is not None and count > _UPLOAD_LIMITS[what]:
            raise TooLarge(f"over an upload's limit of {_UPLOAD_LIMITS[what]:,} {what}: use `gazeseg analyze`")

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        with self._bytes() as stream:
            head = stream.read(_HEAD_BYTES)
            stream.seek(0)
            # Cut at a line's end, since half a character would rule out the right encoding.
            head = head[: head.rfind(b"\n") // 2 * 2] if len(head) == _HEAD_BYTES else head
            matches = from_bytes(head, cp_isolation=["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"], threshold=1)
            # Any bytes pass for cp1252, so it comes last among the readings that give sensible text.
            match = min(
                matches, key=lambda match: (match.chaos > 0.2, match.encoding == "cp1252", match.chaos), default=None
            )
            if match is None:
                raise NoRecording(
                    "it is not text. Convert a tracker's own file with its software, as edf2asc does, "
                    "and save an old Excel workbook as XLSX"
                )
            yield io.TextIOWrapper(stream, "utf_8_sig" if match.encoding == "utf_8" else match.encoding, "replace")

    @contextmanager
    def _bytes(self) -> Iterator[Any]:
        with self.path.open("rb") if self.data is None else io.BytesIO(self.data) as stream:
            magic, size = stream.read(4), stream.seek(0, io.SEEK_END)
            stream.seek(0)
            if magic.startswith(b"PK\x03\x04"):
                yield io.BytesIO(self._first_sheet)
            elif magic.startswith(b"\x1f\x8b"):
                self._check_gzip(stream, size)
                yield gzip.GzipFile(fileobj=stream)
            else:
                yield stream

    def _check_gzip(self, stream: Any, size: int) -> None:
        unpacked = gzip.GzipFile(fileobj=stream)
        while unpacked.read(_HEAD_BYTES):
            self._check_packing(size, unpacked.tell())
        stream.seek(0)

    def _check_packing(self, size: int, unpacked: int) -> None:
        self.check_size("unpacked bytes", unpacked)
        if unpacked > max(size * _MOST_PACKING, _HEAD_BYTES):
            raise TooLarge(f"it unpacks to over {_MOST_PACKING} times its size: unpack it first")

    @cached_property
    def _first_sheet(self) -> bytes:
        source = self.path.read_bytes() if self.data is None else self.data
        with zipfile.ZipFile(io.BytesIO(source)) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
            self._check_packing(len(source), unpacked)
            size = workbook.measure(archive)
        self.check_size("spreadsheet cells", size.cells)
        self._check_packing(max(len(source), unpacked), size.characters)
        return workbook.sheet_as_text(source)
