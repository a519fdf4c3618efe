"""Every failure leaves as `{"error": {"code": …, "message": …}}`."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Scope

from gazeseg.api import schemas
from gazeseg.errors import GazesegError, InvalidRequest


def error_response(
    scope: Scope, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    scope["error_code"] = code  # for the log and the metrics
    retry = {"Retry-After": "1"} if status in (429, 503) else {}
    # A field's name is the user's text, and may hold half of a surrogate pair.
    message = message.encode(errors="replace").decode()
    error = schemas.Error(error=schemas.Problem(code=code, message=message))
    return JSONResponse(error.model_dump(), status, retry | dict(headers or {}))


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(GazesegError)
    async def ours(request: Request, error: GazesegError) -> JSONResponse:
        return error_response(request.scope, error.status, error.code, str(error))

    @app.exception_handler(RequestValidationError)
    async def parameters(request: Request, error: RequestValidationError) -> JSONResponse:
        return await ours(request, InvalidRequest.from_problems(error.errors()))

    @app.exception_handler(ClientDisconnect)
    async def hung_up(request: Request, error: ClientDisconnect) -> JSONResponse:
        return error_response(request.scope, 400, "bad_request", "the connection closed before the body was complete")

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> JSONResponse:
        code = HTTPStatus(error.status_code).name.lower()
        return error_response(request.scope, error.status_code, code, f"{error.detail}: see /docs", error.headers)
