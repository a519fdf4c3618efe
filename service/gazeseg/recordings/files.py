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

import polars as pl
from charset_normalizer import from_bytes

from gazeseg.errors import TooLarge
from gazeseg.recordings.trial import InvalidRecording

_HEAD_BYTES = 2**20
# Gaze packs about ten to one.
_MOST_PACKING = 100
# A user's own files may be of any size, but a server must bound what one request can cost it.
_UPLOAD_LIMITS = {"unpacked bytes": 400_000_000, "rows": 3_000_000, "trials": 10_000, "fixations": 200_000}


@dataclass
class File:
    """On disk or, with `data`, an upload."""

    path: Path
    data: bytes | None = None

    @cached_property
    def head(self) -> list[str]:
        """The first lines."""
        with self.text() as text:
            return text.read(_HEAD_BYTES).split("\n")[:500]

    @property
    def participant(self) -> str:
        """For formats that name none: the file's name, or its folder's where every export has the same names."""
        name = self.path.name.split(".")[0]
        if self.data is None and name.casefold() in ("fixations", "gaze", "samples", "data", "export"):
            return self.path.resolve().parent.name
        return name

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
                raise InvalidRecording(
                    "it is not text. Convert a tracker's own file with its software, as edf2asc does"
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
            self._check_packing(len(source), sum(entry.file_size for entry in archive.infolist()))
        try:
            sheet = pl.read_excel(source, has_header=False, infer_schema_length=0, drop_empty_rows=False)
        except Exception:
            raise InvalidRecording("it is a ZIP archive, but no XLSX workbook with data: unpack it first") from None
        return sheet.write_csv(separator="\t", include_header=False).encode()
