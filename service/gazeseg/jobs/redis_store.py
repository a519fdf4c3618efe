"""Images in Redis. Each has a hash for its file and size, and one for its features.

They are apart so that a full Redis can evict the features of an image whose file an open session keeps.
"""

from collections.abc import Sequence

from safetensors.numpy import load, save

from gazeseg.jobs.backend import MOST_FEATURE_SETS, WINDOW_MARK
from gazeseg.jobs.redis_link import RedisLink
from gazeseg.models import Arrays
from gazeseg.settings import Settings

# These three take both keys, and first the time to live.
_PUT_IMAGE = """
#!lua
if redis.call('EXISTS', KEYS[1]) == 1 then return end
redis.call('HSET', KEYS[1], 'data', ARGV[2], 'size', ARGV[3])
redis.call('PEXPIRE', KEYS[1], ARGV[1])
"""
_SIZE = """
#!lua flags=allow-oom
local size = redis.call('HGET', KEYS[1], 'size')
if size then
    for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, ARGV[1], 'GT') end
end
return size
"""
_PUT_FEATURES = """
#!lua
if redis.call('EXISTS', KEYS[1]) == 0 then return end
if redis.call('HLEN', KEYS[2]) >= tonumber(ARGV[4]) then
    for _, version in ipairs(redis.call('HRANDFIELD', KEYS[2], ARGV[4])) do
        if version:find(ARGV[5], 1, true) then
            redis.call('HDEL', KEYS[2], version)
            break
        end
    end
end
redis.call('HSET', KEYS[2], ARGV[2], ARGV[3])
redis.call('PEXPIRE', KEYS[1], ARGV[1], 'GT')
redis.call('PEXPIRE', KEYS[2], ARGV[1])
"""
_PRESENT = """
#!lua flags=no-writes
local present = {}
for i, key in ipairs(KEYS) do present[i] = redis.call('EXISTS', key) end
return present
"""


class RedisStore:
    def __init__(self, link: RedisLink, settings: Settings) -> None:
        self.link = link
        self.ttl_ms = max(round(settings.image_ttl_s * 1000), 1)
        self._put_image, self._size, self._put_features, self._present = map(
            link.script, (_PUT_IMAGE, _SIZE, _PUT_FEATURES, _PRESENT)
        )

    def put_image(self, image_id: str, data: bytes, size: tuple[int, int]) -> None:
        with self.link():
            self._put_image(self._both_keys(image_id), [self.ttl_ms, data, "{}x{}".format(*size)])

    def image_size(self, image_id: str) -> tuple[int, int] | None:
        with self.link():
            size = self._size(self._both_keys(image_id), [self.ttl_ms])
        if size is None:
            return None
        width, height = size.split(b"x")
        return int(width), int(height)

    def image_data(self, image_id: str) -> bytes | None:
        with self.link() as redis:
            return redis.hget(self.key(image_id), "data")

    def delete_image(self, image_id: str) -> bool:
        with self.link() as redis:
            return bool(redis.unlink(*self._both_keys(image_id)))

    def present(self, image_ids: Sequence[str]) -> list[bool]:
        with self.link():
            return [bool(found) for found in self._present([self.key(image_id) for image_id in image_ids])]

    def put_features(self, image_id: str, version: str, features: Arrays) -> None:
        with self.link():
            arguments = [self.ttl_ms, version, save(features), MOST_FEATURE_SETS, WINDOW_MARK]
            self._put_features(self._both_keys(image_id), arguments)

    def has_features(self, image_id: str, version: str) -> bool:
        with self.link() as redis:
            return redis.hexists(self._features_key(image_id), version)

    def features(self, image_id: str, version: str) -> Arrays | None:
        with self.link() as redis:
            stored = redis.hget(self._features_key(image_id), version)
        return None if stored is None else load(stored)

    def key(self, image_id: str) -> str:
        return self.link.key("image", image_id)

    def _features_key(self, image_id: str) -> str:
        return self.link.key("features", image_id)

    def _both_keys(self, image_id: str) -> list[str]:
        return [self.key(image_id), self._features_key(image_id)]
