"""Work that is done, by key. In a file, it lets an interrupted run go on, and keeps a long one's memory small."""

import json
import sqlite3
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load, save

from gazeseg.models import Arrays

EVERY_S = 20.0
_TABLES = """
    CREATE TABLE IF NOT EXISTS items (key TEXT PRIMARY KEY, fields TEXT, arrays BLOB);
    CREATE TABLE IF NOT EXISTS words (word INTEGER, view INTEGER, PRIMARY KEY (word, view)) WITHOUT ROWID;
"""


class Item(NamedTuple):
    fields: Any
    arrays: Arrays


class Shelf:
    def __init__(self, path: Path | None = None) -> None:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(path or ":memory:", check_same_thread=False)
        self._database.executescript(_TABLES)
        self._saved_at = time.monotonic()

    def close(self) -> None:
        """What was put since the last `save` is lost."""
        self._database.close()

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= EVERY_S

    def save(self) -> None:
        self._database.commit()
        self._saved_at = time.monotonic()

    def get(self, key: str) -> Item | None:
        row = self._database.execute("SELECT fields, arrays FROM items WHERE key = ?", [key]).fetchone()
        return row and Item(json.loads(row[0]), load(row[1]))

    def put(self, key: str, fields: Any, **arrays: np.ndarray) -> None:
        packed = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
        self._database.execute("REPLACE INTO items VALUES (?, ?, ?)", [key, json.dumps(fields), packed])

    def remove(self, key: str) -> None:
        self._database.execute("DELETE FROM items WHERE key = ?", [key])

    def list_under(self, words: list[int], view: int) -> None:
        self._database.execute("INSERT INTO words SELECT value, ? FROM json_each(?)", [view, json.dumps(words)])

    def unlist(self, words: list[int], view: int) -> None:
        self._database.executemany("DELETE FROM words WHERE word = ? AND view = ?", [(word, view) for word in words])

    def views_with(self, words: list[int], most: int) -> list[int]:
        """Those that have the most of the words first. Of a common word, only its latest views are asked."""
        query = """
            SELECT words.view FROM json_each(?) AS asked JOIN words ON word = asked.value AND words.view IN
                (SELECT view FROM words WHERE word = asked.value ORDER BY view DESC LIMIT 16)
            GROUP BY words.view HAVING count(*) > 2 ORDER BY count(*) DESC, words.view LIMIT ?
        """
        return [view for (view,) in self._database.execute(query, [json.dumps(words), most])]
