"""The queue in Redis: a stream per lane, read by one consumer group, and a list per job for its reply.

A job stays in its stream until it is answered. So the stream's length is the queue's depth, and a
job that is neither there nor answered was lost.
"""

import json
import logging
import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from redis import ResponseError

from gazeseg.errors import JobFailed, JobLost, NoWorker, Overloaded, TimedOut
from gazeseg.jobs import redis_scripts as scripts
from gazeseg.jobs.backend import LANES, Job, Lane, Reply, WorkerStatus, lane_limit
from gazeseg.jobs.redis_link import RedisLink
from gazeseg.jobs.wire import pack_job, pack_reply, unpack_job, unpack_reply
from gazeseg.settings import Settings

logger = logging.getLogger(__name__)

_SILENCE_MEANS_DEAD_S = 2.5
_MOST_DELIVERIES = 3
_WAIT_S = 0.5


class RedisQueue:
    def __init__(self, link: RedisLink, settings: Settings) -> None:
        self._link, self._settings = link, settings
        self._submit, self._whereabouts, self._adopt, self._finish, self._announce = map(
            link.script, (scripts.SUBMIT, scripts.WHEREABOUTS, scripts.ADOPT, scripts.FINISH, scripts.ANNOUNCE)
        )
        self._roll = link.key("workers")
        self._clock_offset = time.time() - time.monotonic()
        self._next_adoption = dict.fromkeys(LANES, 0.0)

    def run(self, job: Job) -> Reply:
        stream, reply_key = self._stream(job.lane), self._link.key("reply", job.id)
        keys = [stream, self._roll]
        if job.kind == "encode":
            keys.append(self._link.key("encoding", job.image_id, job.model))
        timeout_s = self._settings.job_timeout_s
        deadline = time.monotonic() + timeout_s
        with self._link() as redis:
            while True:
                outcome, entry = self._submit(
                    keys, [pack_job(job), job.id, timeout_s, lane_limit(job.lane, self._settings)]
                )
                if outcome == b"queued":
                    break
                if outcome != b"twin":
                    raise Overloaded if outcome == b"full" else NoWorker
                # The same image is being encoded. Once that is done, this job finds the features and costs nothing.
                while self._whereabouts([stream, reply_key], [entry]) and time.monotonic() < deadline:
                    time.sleep(0.01)
                if time.monotonic() >= deadline:
                    raise TimedOut
            while (left := deadline - time.monotonic()) > 0.001:
                if popped := redis.blpop([reply_key], min(left, _WAIT_S)):
                    return unpack_reply(popped[1])
                if not self._whereabouts([stream, reply_key], [entry]):
                    raise JobLost("Redis lost the job, as it does when restarted or flushed: try again")
            redis.xdel(stream, entry)
        raise TimedOut

    def take(self, lane: Lane, worker_id: str, most: int) -> list[Job]:
        stream = self._stream(lane)
        with self._link() as redis:
            if time.monotonic() >= self._next_adoption[lane]:
                # Orphans come one at a time, so that a job that kills workers takes no other with it twice.
                if orphan := self._adopt([stream, self._roll], [worker_id]):
                    entry, flat, deliveries = orphan
                    return self._read(stream, entry, dict(zip(flat[::2], flat[1::2], strict=True)), deliveries)
                self._next_adoption[lane] = time.monotonic() + _WAIT_S
            try:
                found = redis.xreadgroup(scripts.GROUP, worker_id, {stream: ">"}, most, round(_WAIT_S * 1000))
            except ResponseError as error:
                if not str(error).startswith(("NOGROUP", "UNBLOCKED")):
                    raise
                self._next_adoption[lane] = 0  # which makes the group anew
                return []
            return [
                job for _, entries in found for entry, fields in entries for job in self._read(stream, entry, fields, 1)
            ]

    def wake(self) -> None:
        """A blocked read ends by itself within half a second."""

    def finish(self, done: Sequence[tuple[Job, Reply]]) -> None:
        with self._link():
            self._answer(self._stream(done[0][0].lane), [(job.receipt, job.id, reply) for job, reply in done])

    def depths(self) -> dict[Lane, int]:
        with self._link() as redis:
            return {lane: redis.xlen(self._stream(lane)) for lane in LANES}

    def now(self) -> float:
        """Redis's clock, so that the hosts' clocks need not agree."""
        return time.monotonic() + self._clock_offset

    def announce(self, status: WorkerStatus) -> None:
        with self._link():
            asked = time.monotonic()
            now = self._announce([self._roll], [status.id, json.dumps(asdict(status)), _SILENCE_MEANS_DEAD_S])
        if (waited := time.monotonic() - asked) < 0.05:
            self._clock_offset = float(now) - asked - waited / 2

    def retire(self, worker_id: str) -> None:
        with self._link() as redis:
            redis.hdel(self._roll, worker_id)

    def workers(self) -> list[WorkerStatus]:
        with self._link() as redis:
            (seconds, microseconds), entries = redis.pipeline(transaction=False).time().hvals(self._roll).execute()
        beats = (entry.split(b" ", 1) for entry in entries)
        return [
            WorkerStatus(**json.loads(status)) for until, status in beats if float(until) > seconds + microseconds / 1e6
        ]

    def _read(self, stream: str, entry: bytes, fields: dict[bytes, Any], deliveries: int) -> list[Job]:
        """The entry's job, or none if it had to be failed."""
        try:
            if deliveries > _MOST_DELIVERIES:
                raise JobFailed(f"{_MOST_DELIVERIES} workers died while running this job, so it was given up")
            job = unpack_job(fields[b"job"], float(fields[b"queued_at"]), float(fields[b"deadline"]))
        except Exception as error:
            failure = (
                error
                if isinstance(error, JobFailed)
                else JobFailed("the worker cannot read the job: are the versions equal?")
            )
            logger.error("%s", failure)
            self._answer(stream, [(entry, fields.get(b"id", b"").decode(errors="replace"), Reply(error=failure))])
            return []
        job.receipt = entry
        return [job]

    def _answer(self, stream: str, answers: list[tuple[bytes, str, Reply]]) -> None:
        keys = [stream, *(self._link.key("reply", job_id) for _, job_id, _ in answers)]
        self._finish(keys, [part for entry, _, reply in answers for part in (entry, pack_reply(reply))])

    def _stream(self, lane: Lane) -> str:
        return self._link.key("jobs", lane)
