"""Sessions in Redis, where any replica can go on with them: a hash, and lists of events and of fixations."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from gazeseg.errors import SessionNotFound, TooMany, Unavailable
from gazeseg.jobs.redis_store import RedisStore
from gazeseg.live.store import GRACE_S, MAX_EVENT_BYTES, MAX_EVENTS, Change, Page
from gazeseg.settings import Settings

# Every script takes the same keys, and first the session's id, its time to live and the prefix of images' keys.
# `open` scores each open session by its expiry.
_COMMON = """
local session, events, fixations, open = unpack(KEYS)
local id, ttl, images = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local function keep_alive()
    for _, key in ipairs({session, events, fixations}) do redis.call('PEXPIRE', key, ttl) end
    redis.call('PEXPIRE', images .. redis.call('HGET', session, 'image'), ttl, 'GT')
    redis.call('ZADD', open, now + ttl, id)
end
"""
# Then: the channel, the version (-1 creates), the most sessions, state, image, the numbers of events and
# of fixations, those themselves, and pairs of image and scene.
_COMMIT = f"""#!lua{_COMMON}
local version = tonumber(ARGV[5])
if version < 0 then
    redis.call('ZREMRANGEBYSCORE', open, '-inf', now)
    if redis.call('ZCARD', open) >= tonumber(ARGV[6]) then return 'full' end
else
    local stored = redis.call('HGET', session, 'version')
    if not stored then return 'gone' end
    if tonumber(stored) ~= version then return 'stale' end
end
redis.call('HSET', session, 'version', version + 1, 'state', ARGV[7], 'image', ARGV[8])
local at, added = 11, 0
for _ = 1, tonumber(ARGV[9]) do
    redis.call('RPUSH', events, ARGV[at])
    at, added = at + 1, added + #ARGV[at]
end
for _ = 1, tonumber(ARGV[10]) do
    redis.call('RPUSH', fixations, ARGV[at])
    at = at + 1
end
for pair = at, #ARGV, 2 do
    local name, scene = 'scene:' .. ARGV[pair], ARGV[pair + 1]
    if #scene > 0 then redis.call('HSET', session, name, scene) else redis.call('HDEL', session, name) end
end
if added > 0 then
    local bytes, count = redis.call('HINCRBY', session, 'bytes', added), redis.call('LLEN', events)
    while count > {MAX_EVENTS} or (bytes > {MAX_EVENT_BYTES} and count > 1) do
        bytes, count = redis.call('HINCRBY', session, 'bytes', -#redis.call('LPOP', events)), count - 1
        redis.call('HINCRBY', session, 'dropped', 1)
    end
    redis.call('PUBLISH', ARGV[4], id)
end
keep_alive()
return 'done'
"""
# Then: after, most.
_EVENTS = f"""#!lua flags=allow-oom{_COMMON}
if redis.call('EXISTS', session) == 0 then return false end
local is_open = redis.call('HEXISTS', session, 'version')
if is_open == 1 then keep_alive() end
local dropped = tonumber(redis.call('HGET', session, 'dropped') or 0)
local first = math.min(math.max(ARGV[4] - dropped, 0), redis.call('LLEN', events))
return {{dropped + first, redis.call('LRANGE', events, first, first + ARGV[5] - 1), is_open}}
"""
# Then: the channel.
_END = f"""#!lua flags=allow-oom{_COMMON}
if redis.call('HEXISTS', session, 'version') == 0 then return false end
local dropped = redis.call('HGET', session, 'dropped') or 0
redis.call('UNLINK', session, fixations)
redis.call('ZREM', open, id)
redis.call('HSET', session, 'dropped', dropped)
redis.call('EXPIRE', session, {GRACE_S})
redis.call('EXPIRE', events, {GRACE_S})
return redis.call('PUBLISH', ARGV[4], id)
"""


class RedisSessionStore:
    def __init__(self, images: RedisStore, settings: Settings) -> None:
        self._images, self._link, self._settings = images, images.link, settings
        self._commit, self._events, self._end = map(self._link.script, (_COMMIT, _EVENTS, _END))
        self._channel, self._open = self._link.key("news"), self._link.key("sessions")
        self._closed = threading.Event()

    def create(self, session_id: str, change: Change) -> None:
        self.commit(session_id, -1, change)

    def load(self, session_id: str) -> tuple[int, bytes]:
        with self._link() as redis:
            version, state = redis.hmget(self._key(session_id), "version", "state")
        if version is None:
            raise SessionNotFound
        return int(version), state

    def scene(self, session_id: str, image_id: str) -> bytes | None:
        with self._link() as redis:
            return redis.hget(self._key(session_id), f"scene:{image_id}")

    def commit(self, session_id: str, version: int, change: Change) -> bool:
        outcome = self._call(
            self._commit, session_id, self._channel, version, self._settings.max_sessions, change.state,
            change.image_id, len(change.events), len(change.fixations), *change.events, *change.fixations,
            *(part for pair in change.scenes.items() for part in pair),
        )  # fmt: skip
        if outcome == b"gone":
            raise SessionNotFound
        if outcome == b"full":
            raise TooMany(f"{self._settings.max_sessions} sessions are open (GAZESEG_MAX_SESSIONS): end some")
        return outcome == b"done"

    def events(self, session_id: str, after: int, most: int) -> Page:
        first, events, is_open = self._call(self._events, session_id, after, most)
        return Page(first, events, bool(is_open))

    def fixations(self, session_id: str) -> list[bytes]:
        with self._link() as redis:
            return redis.lrange(self._key(session_id, "fixations"), 0, -1)

    def end(self, session_id: str) -> None:
        self._call(self._end, session_id, self._channel)

    def uses_image(self, image_id: str) -> bool:
        with self._link() as redis:
            lookups = redis.pipeline(transaction=False)
            for session_id in redis.zrange(self._open, 0, -1):
                lookups.hget(self._key(session_id.decode()), "image")
            return image_id.encode() in lookups.execute()

    def watch(self, listener: Callable[[str], None]) -> None:
        def listen() -> None:
            while not self._closed.is_set():
                with suppress(Unavailable), self._link() as redis, redis.pubsub(ignore_subscribe_messages=True) as news:
                    news.subscribe(self._channel)
                    while not self._closed.is_set():
                        if message := news.get_message(timeout=1):
                            listener(message["data"].decode())
                self._closed.wait(0.25)

        threading.Thread(target=listen, name="gazeseg-news", daemon=True).start()

    def sweep(self) -> None:
        """Redis expires keys itself."""

    def close(self) -> None:
        self._closed.set()

    def _call(self, script: Any, session_id: str, *arguments: Any) -> Any:
        keys = [self._key(session_id), self._key(session_id, "events"), self._key(session_id, "fixations"), self._open]
        ttl_ms = max(round(self._settings.session_ttl_s * 1000), 1)
        with self._link():
            result = script(keys, [session_id, ttl_ms, self._images.key(""), *arguments])
        if result is None:
            raise SessionNotFound
        return result

    def _key(self, session_id: str, part: str = "session") -> str:
        return self._link.key(part, session_id)
