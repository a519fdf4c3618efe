"""Work on a video, which outlasts a request. The server that took a job runs it, and any replica can answer for it.

A job exists while its status does, so deleting that cancels it. Its server renews the status while it works.
"""

import logging
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic_core import to_json

from gazeseg.api import schemas
from gazeseg.api.job_records import LocalRecords, Records, RedisRecords
from gazeseg.errors import GazesegError, JobFailed, JobNotFound, JobUnfinished, TooMany, Unavailable, error_called
from gazeseg.progress import Progress
from gazeseg.settings import Settings

logger = logging.getLogger(__name__)

# Gives the result, and its media type.
Work = Callable[[Progress], tuple[bytes, str]]
_BEAT_S = 0.25
# So long after its server has died, a job is no longer found.
_UNRENEWED_S = 30


@dataclass
class _Job:
    work: Work
    status: schemas.Job
    is_cancelled: bool = False
    task_began: float = field(default_factory=time.monotonic)
    frames_at_start: int = 0

    def report(self, task: str, done: int, total: int) -> None:
        if self.is_cancelled:
            raise JobNotFound
        now = time.monotonic()
        if task != self.status.task:
            self.task_began, self.frames_at_start = now, done
        since = done - self.frames_at_start
        left = round((now - self.task_began) / since * (total - done), 1) if since > 0 else None
        self.status = schemas.Job(
            id=self.status.id, state="running", task=task, frames_done=done, frames=total, seconds_left=left
        )


class VideoJobs:
    """One runs at a time, so that the workers have room for other requests."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._records: Records = RedisRecords(settings) if settings.redis_url else LocalRecords()
        self._jobs: deque[_Job] = deque()  # the first is the one that runs
        self._lock = threading.Lock()

    def check_room(self) -> None:
        if len(self._jobs) >= self._settings.max_video_jobs:
            raise TooMany(f"{len(self._jobs)} video jobs are under way (GAZESEG_MAX_VIDEO_JOBS): try again later")

    def start(self, work: Work) -> schemas.Job:
        job = _Job(work, schemas.Job(id=secrets.token_urlsafe(16), state="waiting"))
        with self._lock:
            self.check_room()
            self._records.put(job.status.id, to_json(job.status), _UNRENEWED_S)
            self._jobs.append(job)
            if len(self._jobs) == 1:
                self._begin(job)
            return job.status

    def status(self, job_id: str) -> schemas.Job:
        if "/" in job_id or (data := self._records.get(job_id)) is None:
            raise JobNotFound
        return schemas.Job.model_validate_json(data)

    def result(self, job_id: str) -> tuple[bytes, str]:
        status = self.status(job_id)
        if status.error:
            # Asking again cannot mend a job that has failed, whatever it failed of.
            error = error_called(status.error.code, status.error.message)
            raise JobFailed(status.error.message) if error.status in (429, 503) else error
        if status.state != "done":
            raise JobUnfinished(f"the job is {status.state}: ask again when its state is done")
        if (data := self._records.get(f"{job_id}/result")) is None:
            raise JobNotFound
        media_type, _, content = data.partition(b"\n")
        return content, media_type.decode()

    def cancel(self, job_id: str) -> None:
        if not self._records.delete(job_id, f"{job_id}/result"):
            raise JobNotFound

    def close(self) -> None:
        with self._lock:
            for job in self._jobs:
                job.is_cancelled = True
                self._fail(job, JobFailed("the server was stopped: start the job again"))
                self._publish(job, self._settings.result_ttl_s)

    def _begin(self, job: _Job) -> None:
        """The lock must be held."""
        running = threading.Thread(target=self._run, args=(job,), name="gazeseg-video", daemon=True)
        running.start()
        threading.Thread(target=self._beat, args=(running,), name="gazeseg-video", daemon=True).start()

    def _beat(self, running: threading.Thread) -> None:
        while running.is_alive():
            with self._lock:
                for job in list(self._jobs):
                    if not job.is_cancelled and not job.status.error and job.status.state != "done":
                        self._publish(job, _UNRENEWED_S)
                    if job.is_cancelled and job is not self._jobs[0]:
                        self._jobs.remove(job)
            running.join(_BEAT_S)

    def _run(self, job: _Job) -> None:
        ttl_s, result = self._settings.result_ttl_s, f"{job.status.id}/result"
        try:
            content, media_type = job.work(job.report)
            self._records.put(result, media_type.encode() + b"\n" + content, ttl_s)
            job.status = job.status.model_copy(update={"state": "done", "task": None, "seconds_left": None})
        except GazesegError as error:
            self._fail(job, error)
        except Exception as error:
            logger.exception("a video job failed")
            self._fail(job, JobFailed(f"the job failed ({type(error).__name__}): see the server's log"))
        with self._lock:
            if not job.is_cancelled:
                self._publish(job, ttl_s)
            if job.is_cancelled:
                with suppress(Unavailable):
                    self._records.delete(result)
            self._jobs.popleft()
            if self._jobs:
                self._begin(self._jobs[0])

    def _fail(self, job: _Job, error: GazesegError) -> None:
        job.status = schemas.Job(
            id=job.status.id, state="failed", error=schemas.Problem(code=error.code, message=str(error))
        )

    def _publish(self, job: _Job, ttl_s: float) -> None:
        with suppress(Unavailable):  # Redis may be back for the next beat
            if not self._records.put(job.status.id, to_json(job.status), ttl_s, only_if_there=True):
                job.is_cancelled = True
