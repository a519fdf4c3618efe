"""What the routes share: the segmenter, and the threads on which they call it."""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request, Response
from pydantic_core import to_json

from gazeseg.api.bodies import Bodies
from gazeseg.api.news import News
from gazeseg.api.pace import Pace
from gazeseg.errors import InvalidRequest, Overloaded
from gazeseg.jobs.backend import lane_limit
from gazeseg.segmenter import Segmenter

Result = TypeVar("Result")


class Threads:
    """Runs blocking calls off the event loop. When all of its threads are busy it refuses at once."""

    def __init__(self, count: int) -> None:
        self._pool = ThreadPoolExecutor(count, "gazeseg-request")
        self._free = count

    async def run(self, call: Callable[..., Result], *arguments: Any) -> Result:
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
        self.sessions = segmenter.sessions
        self.bodies = Bodies(self.settings)
        # Apart, so that a flood of uploads leaves room for gaze, and a flood of either for the probes.
        self.uploads = Threads(lane_limit("encode", self.settings))
        self.decodes = Threads(lane_limit("decode", self.settings))
        self.studies = Threads(4)
        self.probes = Threads(32)
        self.pace = Pace(self.settings)
        self.news = News(self.sessions.store)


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


def json_response(content: Any, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")
