"""What the routes share: the segmenter, the sessions, and the threads on which they call both."""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from pydantic_core import to_json

from gazeseg.answers import Answer
from gazeseg.api.bodies import Bodies
from gazeseg.api.rate_limit import RateLimit
from gazeseg.api.subscribers import Subscribers
from gazeseg.api.video_jobs import VideoJobs
from gazeseg.errors import InvalidRequest, Overloaded
from gazeseg.jobs.backend import lane_limit
from gazeseg.live.sessions import Sessions
from gazeseg.segmenter import Segmenter


class Threads:
    """Runs blocking calls off the event loop. When all of its threads are busy it refuses at once."""

    def __init__(self, count: int) -> None:
        self._pool = ThreadPoolExecutor(count, "gazeseg-request")
        self._free = count

    async def run[Result](self, call: Callable[..., Result], *arguments: Any) -> Result:
        if not self._free:
            raise Overloaded
        self._free -= 1
        try:
            return await asyncio.wrap_future(self._pool.submit(contextvars.copy_context().run, call, *arguments))
        finally:
            self._free += 1


class Service:
    def __init__(self, segmenter: Segmenter) -> None:
        self.segmenter, self.engine, self.settings = segmenter, segmenter.engine, segmenter.settings
        self.sessions = Sessions(segmenter.engine, segmenter.catalogue, segmenter.settings)
        self.bodies = Bodies(self.settings)
        # Apart, so that a flood of uploads leaves room for gaze, and a flood of either for the probes.
        self.uploads = Threads(lane_limit("encode", self.settings))
        self.decodes = Threads(lane_limit("decode", self.settings))
        self.studies = Threads(4)
        self.video_jobs = VideoJobs(self.settings)
        self.probes = Threads(32)
        self.rate_limit = RateLimit(self.settings)
        self.subscribers = Subscribers(self.sessions.store)


async def _service_for(request: Request) -> AsyncIterator[Service]:
    known = {parameter.alias for parameter in request.scope["route"].dependant.query_params}
    for name in request.query_params.keys() - known:
        raise InvalidRequest(f"{name[:60]}: unknown query parameter")
    service: Service = request.app.state.service
    try:
        yield service
    finally:
        service.bodies.release(request)


Serving = Annotated[Service, Depends(_service_for)]


def json_response(answer: Answer | bytes, status: int = 200) -> Response:
    """Bytes are an answer that was serialised when it was stored."""
    return Response(answer if isinstance(answer, bytes) else to_json(answer), status, media_type="application/json")
