"""Errors that callers can act on. Each carries a stable code and its HTTP status."""

from collections.abc import Mapping, Sequence
from typing import Any

_PROBLEMS_SHOWN = 5


class GazesegError(Exception):
    code = "internal_error"
    status = 500


class InvalidRequest(GazesegError, ValueError):
    code = "invalid_request"
    status = 422

    @classmethod
    def from_problems(cls, problems: Sequence[Mapping[str, Any]]) -> InvalidRequest:
        """Words pydantic's errors by field, without echoing the values, which may be gaze."""
        lines = [_describe(problem) for problem in problems[:_PROBLEMS_SHOWN]]
        if len(problems) > _PROBLEMS_SHOWN:
            lines.append(f"and {len(problems) - _PROBLEMS_SHOWN} more")
        return cls("; ".join(lines))


class InvalidImage(GazesegError, ValueError):
    code = "invalid_image"
    status = 422


class InvalidVideo(GazesegError, ValueError):
    code = "invalid_video"
    status = 422


class InvalidRecording(GazesegError, ValueError):
    code = "invalid_recording"
    status = 422


class NoRecording(InvalidRecording):
    """The file holds no gaze that we know. In a folder, it is passed over."""


class TooLarge(GazesegError, ValueError):
    code = "too_large"
    status = 413


class ImageNotFound(GazesegError, LookupError):
    code = "image_not_found"
    status = 404

    def __init__(self, message: str = "no image has this id, or it has expired: upload it again (POST /v1/images)"):
        super().__init__(message)


class ImageInUse(GazesegError):
    code = "image_in_use"
    status = 409

    def __init__(self, message: str = "an open session uses this image: end the session first"):
        super().__init__(message)


class SessionNotFound(GazesegError, LookupError):
    code = "session_not_found"
    status = 404

    def __init__(
        self, message: str = "no session has this id, or it has ended or expired: start another (POST /v1/sessions)"
    ):
        super().__init__(message)


class JobNotFound(GazesegError, LookupError):
    code = "job_not_found"
    status = 404

    def __init__(self, message: str = "no job has this id, or it was cancelled or has expired"):
        super().__init__(message)


class JobUnfinished(GazesegError):
    code = "job_unfinished"
    status = 409


class SessionFull(GazesegError):
    code = "session_full"
    status = 409


class ModelNotFound(GazesegError, LookupError):
    code = "model_not_found"
    status = 404


class ModelUnavailable(GazesegError):
    code = "model_unavailable"
    status = 503


class Unavailable(GazesegError):
    """The same request can succeed a moment later."""

    code = "unavailable"
    status = 503


class Overloaded(Unavailable):
    code = "overloaded"

    def __init__(self, message: str = "too many requests are waiting: try again shortly"):
        super().__init__(message)


class TooMany(Unavailable):
    code = "too_many"
    status = 429


class TimedOut(Unavailable):
    code = "timed_out"

    def __init__(self, message: str = "no worker finished the job within GAZESEG_JOB_TIMEOUT_S: try again"):
        super().__init__(message)


class NoWorker(Unavailable):
    code = "no_worker"

    def __init__(self, message: str = "no worker is alive: start one with `gazeseg worker`, or try again shortly"):
        super().__init__(message)


class RedisUnavailable(Unavailable):
    code = "redis_unavailable"


class JobLost(RedisUnavailable):
    """It is neither in the queue nor answered."""


class RedisFull(Unavailable):
    code = "redis_full"


class ModelLoading(Unavailable):
    code = "model_loading"


class FeaturesMissing(Unavailable):
    """The image is not encoded for this model, or no longer. The `Engine` answers by encoding it."""

    code = "features_missing"


class JobFailed(GazesegError):
    code = "job_failed"


def error_called(code: str, message: str) -> GazesegError:
    """One that another process raised."""
    kinds = (kind for kind in globals().values() if isinstance(kind, type) and issubclass(kind, GazesegError))
    return next((kind for kind in kinds if kind.code == code), JobFailed)(message)


def _describe(problem: Mapping[str, Any]) -> str:
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:60]}" for part in problem["loc"])
    reason = "unknown field" if problem["type"] == "extra_forbidden" else problem["msg"].removeprefix("Value error, ")
    return f"{field.removeprefix('.') or 'request'}: {reason}"
