"""Sessions in Redis, where any replica can go on with them: a hash, and lists of events and of fixations.

A full Redis evicts keys that have a time to live, one by one. So an open session's keys have none, and neither has
its image's file. The servers' `sweep` ends the sessions that are idle for too long.
"""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from gazeseg.errors import SessionNotFound, Unavailable
from gazeseg.jobs.redis_store import RedisStore
from gazeseg.live.store import GRACE_S, MAX_EVENT_BYTES, MAX_EVENTS, Change, Page, too_many_sessions
from gazeseg.settings import Settings

# Every script takes the same first arguments. `open` scores each open session by its expiry.
_COMMON = """
local prefix, id, replica, ttl, image_ttl = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5]
local function keys_of(id)
    return prefix .. 'session:' .. id, prefix .. 'events:' .. id, prefix .. 'fixations:' .. id
end
local session, events, fixations = keys_of(id)
local open = prefix .. 'sessions'
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- An image counts the sessions that show it, and can expire only while there are none.
local function count_user(image_id, change)
    local image = image_id and prefix .. 'image:' .. image_id
    if not image or redis.call('EXISTS', image) == 0 then return end
    if redis.call('HINCRBY', image, 'sessions', change) > 0 then
        redis.call('PERSIST', image)
    else
        redis.call('HDEL', image, 'sessions')
        redis.call('PEXPIRE', image, image_ttl)
    end
end
local function sweep()
    for _, idle in ipairs(redis.call('ZRANGEBYSCORE', open, '-inf', now)) do
        local idle_session = keys_of(idle)
        count_user(redis.call('HGET', idle_session, 'image'), -1)
        redis.call('UNLINK', keys_of(idle))
        redis.call('ZREM', open, idle)
    end
end
local function is_anothers_turn()
    local holder, held_until = unpack(redis.call('HMGET', session, 'turn', 'turn_until'))
    return holder and holder ~= replica and tonumber(held_until) > now
end
"""
# After the named arguments: the events, the fixations, and pairs of a key and a scene. Version -1 creates.
_COMMIT = f"""{_COMMON}
local version, most_sessions, state, image_id, result = tonumber(ARGV[6]), tonumber(ARGV[7]), ARGV[8], ARGV[9], ARGV[10]
local event_count, fixation_count, at = tonumber(ARGV[11]), tonumber(ARGV[12]), 13
if version < 0 then
    sweep()
    if redis.call('EXISTS', session) == 1 then return 'done' end
    if redis.call('ZCARD', open) >= most_sessions then return 'full' end
    redis.call('UNLINK', events)
else
    local stored = redis.call('HGET', session, 'version')
    if not stored then return false end
    if tonumber(stored) ~= version or is_anothers_turn() then return 'stale' end
end
local shown = redis.call('HGET', session, 'image')
if shown ~= image_id then
    count_user(shown, -1)
    count_user(image_id, 1)
end
redis.call('HSET', session, 'version', version + 1, 'state', state, 'image', image_id)
redis.call('HDEL', session, 'turn')
redis.call('ZADD', open, now + ttl, id)
local added = 0
for _ = 1, event_count do
    redis.call('RPUSH', events, ARGV[at])
    at, added = at + 1, added + #ARGV[at]
end
for _ = 1, fixation_count do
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
end
if #result > 0 then
    local dropped = redis.call('HGET', session, 'dropped') or 0
    count_user(image_id, -1)
    redis.call('UNLINK', session, fixations)
    redis.call('ZREM', open, id)
    redis.call('HSET', session, 'dropped', dropped, 'result', result)
    redis.call('EXPIRE', session, {GRACE_S})
    redis.call('EXPIRE', events, {GRACE_S})
end
if added > 0 or #result > 0 then redis.call('PUBLISH', prefix .. 'news', id) end
return 'done'
"""
_EVEN_WHEN_FULL = "#!lua flags=allow-oom"
_CLAIM_TURN = f"""{_EVEN_WHEN_FULL}{_COMMON}
if redis.call('HEXISTS', session, 'version') == 0 then return false end
if is_anothers_turn() then return 0 end
redis.call('HSET', session, 'turn', replica, 'turn_until', now + ARGV[6])
return 1
"""
_EVENTS = f"""{_EVEN_WHEN_FULL}{_COMMON}
local after, most = ARGV[6], ARGV[7]
if redis.call('EXISTS', session) == 0 then return false end
local is_open = redis.call('HEXISTS', session, 'version')
if is_open == 1 then redis.call('ZADD', open, now + ttl, id) end
local dropped = tonumber(redis.call('HGET', session, 'dropped') or 0)
local first = math.min(math.max(after - dropped, 0), redis.call('LLEN', events))
return {{dropped + first, redis.call('LRANGE', events, first, first + most - 1), is_open}}
"""
_SWEEP = f"{_EVEN_WHEN_FULL}{_COMMON} sweep() return 1"


class RedisSessionStore:
    def __init__(self, images: RedisStore, settings: Settings) -> None:
        self._images, self._link, self._settings = images, images.link, settings
        self._commit = self._link.script(f"#!lua{_COMMIT}")
        self._last_commit = self._link.script(f"{_EVEN_WHEN_FULL}{_COMMIT}")  # it frees memory
        self._claim_turn, self._events, self._sweep = map(self._link.script, (_CLAIM_TURN, _EVENTS, _SWEEP))
        self._replica = secrets.token_hex(8)
        self._closed = threading.Event()

    def create(self, session_id: str, change: Change) -> None:
        self.commit(session_id, -1, change)

    def load(self, session_id: str) -> tuple[int, bytes]:
        version, state = self._fields(session_id, "version", "state")
        return int(version), state

    def scene(self, session_id: str, key: str) -> bytes | None:
        with self._link() as redis:
            return redis.hget(self._link.key("session", session_id), f"scene:{key}")

    def commit(self, session_id: str, version: int, change: Change) -> bool:
        arguments = [version, self._settings.max_sessions, change.state, change.image_id, change.result]
        arguments += [len(change.events), len(change.fixations), *change.events, *change.fixations]
        for key, scene in change.scenes.items():
            arguments += [key, scene]
        outcome = self._call(self._last_commit if change.result else self._commit, session_id, *arguments)
        if outcome == b"full":
            raise too_many_sessions(self._settings)
        return outcome == b"done"

    def claim_turn(self, session_id: str, seconds: float) -> bool:
        return bool(self._call(self._claim_turn, session_id, round(seconds * 1000)))

    def events(self, session_id: str, after: int, most: int) -> Page:
        first, events, is_open = self._call(self._events, session_id, after, most)
        return Page(first, events, bool(is_open))

    def fixations(self, session_id: str) -> list[bytes]:
        # Read together, since a session that has just ended must not pass for one with no fixations.
        with self._link() as redis:
            both = redis.pipeline().hexists(self._link.key("session", session_id), "version")
            is_open, fixations = both.lrange(self._link.key("fixations", session_id), 0, -1).execute()
        if not is_open:
            raise SessionNotFound
        return fixations

    def result(self, session_id: str) -> bytes:
        return self._fields(session_id, "result")[0]

    def check_room(self, session_id: str, image_id: str) -> None:
        """Redis has a limit of its own."""

    def uses_image(self, image_id: str) -> bool:
        with self._link() as redis:
            return redis.hexists(self._images.key(image_id), "sessions")

    def watch(self, listener: Callable[[str], None]) -> None:
        def listen() -> None:
            while not self._closed.is_set():
                with suppress(Unavailable), self._link() as redis, redis.pubsub(ignore_subscribe_messages=True) as news:
                    news.subscribe(self._link.key("news"))
                    while not self._closed.is_set():
                        if message := news.get_message(timeout=1):
                            listener(message["data"].decode())
                self._closed.wait(0.25)

        threading.Thread(target=listen, name="gazeseg-news", daemon=True).start()

    def sweep(self) -> None:
        self._call(self._sweep, "")

    def close(self) -> None:
        self._closed.set()

    def _fields(self, session_id: str, *names: str) -> list[bytes]:
        with self._link() as redis:
            values = redis.hmget(self._link.key("session", session_id), *names)
        if None in values:
            raise SessionNotFound
        return values

    def _call(self, script: Any, session_id: str, *arguments: Any) -> Any:
        ttl_ms = max(round(self._settings.session_ttl_s * 1000), 1)
        with self._link():
            result = script(
                [], [self._link.key(""), session_id, self._replica, ttl_ms, self._images.ttl_ms, *arguments]
            )
        if result is None:
            raise SessionNotFound
        return result
