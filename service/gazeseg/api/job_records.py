"""What is known of each video job, where every replica can read it."""

import threading
import time
from typing import Protocol

from gazeseg.settings import Settings

_MOST_KEPT_BYTES = 1_000_000_000


class Records(Protocol):
    def put(self, key: str, value: bytes, ttl_s: float, only_if_there: bool = False) -> bool:
        """Gives whether it was put."""

    def get(self, key: str) -> bytes | None: ...

    def delete(self, *keys: str) -> bool:
        """Gives whether any was there."""


class LocalRecords:
    """Past its budget, it drops the largest."""

    def __init__(self) -> None:
        self._records: dict[str, tuple[bytes, float]] = {}
        self._lock = threading.RLock()

    def put(self, key: str, value: bytes, ttl_s: float, only_if_there: bool = False) -> bool:
        with self._lock:
            if self.get(key) is None and only_if_there:
                return False
            while self._records and sum(len(each) for each, _ in self._records.values()) > _MOST_KEPT_BYTES:
                del self._records[max(self._records, key=lambda each: len(self._records[each][0]))]
            self._records[key] = value, time.monotonic() + ttl_s
            return True

    def get(self, key: str) -> bytes | None:
        with self._lock:
            now = time.monotonic()
            self._records = {each: (value, end) for each, (value, end) in self._records.items() if end > now}
            return self._records[key][0] if key in self._records else None

    def delete(self, *keys: str) -> bool:
        with self._lock:
            there = [key for key in keys if self.get(key) is not None]
            for key in there:
                del self._records[key]
            return bool(there)


class RedisRecords:
    def __init__(self, settings: Settings) -> None:
        from gazeseg.jobs.redis_link import RedisLink  # only where it is used

        self._link = RedisLink(settings)

    def put(self, key: str, value: bytes, ttl_s: float, only_if_there: bool = False) -> bool:
        with self._link() as redis:
            return bool(redis.set(self._key(key), value, px=max(round(1000 * ttl_s), 1), xx=only_if_there))

    def get(self, key: str) -> bytes | None:
        with self._link() as redis:
            return redis.get(self._key(key))

    def delete(self, *keys: str) -> bool:
        with self._link() as redis:
            return bool(redis.delete(*map(self._key, keys)))

    def _key(self, key: str) -> str:
        return self._link.key("video-job", key)
