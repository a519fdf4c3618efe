"""Sessions over plain HTTP."""

from fastapi import APIRouter, Request, Response
from pydantic_core import to_json

from gazeseg import answers
from gazeseg.api import schemas
from gazeseg.api.service import Serving, json_response
from gazeseg.errors import TooMany
from gazeseg.live.messages import Message, SessionOptions
from gazeseg.request import parse, parse_json

router = APIRouter(prefix="/v1/sessions", responses=schemas.ERRORS)

_MESSAGES = {
    "samples": {"seq": 1, "samples": [{"t_ms": 20 * step, "x": 225, "y": 118} for step in range(8)], "flush": True},
    "fixations": {"fixations": [{"start_ms": 1200, "duration_ms": 240, "x": 390, "y": 430}]},
    "clicks": {"clicks": [{"x": 390, "y": 430}]},
}


@router.post(
    "",
    response_model=schemas.SessionId,
    openapi_extra=schemas.json_body(
        SessionOptions, a_session={"image_id": "the id from POST /v1/images", "dwell_ms": 800}
    ),
)
async def start_session(request: Request, service: Serving) -> Response:
    """Starts a session on an uploaded image. Its events are at `WS /v1/sessions/{id}/stream?after=N`."""
    options = parse(SessionOptions, parse_json(await service.bodies.json(request)))
    return json_response(schemas.SessionId(id=await service.decodes.run(service.sessions.create, options)))


@router.post("/{session_id}/gaze", response_model=schemas.Events, openapi_extra=schemas.json_body(Message, **_MESSAGES))
async def send_gaze(session_id: str, request: Request, service: Serving) -> Response:
    """Takes one message, and gives the events that it caused. Subscribers get them too."""
    body = await service.bodies.json(request)
    if service.rate_limit.wait_s(session_id, 1):
        raise TooMany(f"over {service.settings.max_messages_per_s} messages a second: put several samples in each")
    (outcome,), _ = await service.decodes.run(service.sessions.post, session_id, [body])
    # The events were serialised when they were stored.
    events = b'"events":[' + b",".join(outcome.events) + b"]"
    if not outcome.error:
        return json_response(b"{" + events + b"}")
    request.scope["error_code"] = outcome.error.code
    error = to_json(schemas.Problem(code=outcome.error.code, message=str(outcome.error)))
    return json_response(b'{"error":' + error + b"," + events + b"}", outcome.error.status)


@router.get("/{session_id}", response_model=answers.Segmentation)
async def get_session(session_id: str, service: Serving, density: bool = False) -> Response:
    """The segmentation so far, with the fixations that have ended."""
    return json_response(await service.decodes.run(service.sessions.summary, session_id, density))


@router.delete("/{session_id}", response_model=answers.Segmentation)
async def end_session(session_id: str, service: Serving) -> Response:
    """Ends the open fixation, and gives the final segmentation. For a minute, a repeat gets it too."""
    return json_response(await service.decodes.run(service.sessions.end, session_id))
