"""The application: routes inside their middleware."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from gazeseg.api import image_routes, job_routes, session_routes, status_routes, stream, study_routes
from gazeseg.api.errors import handle_errors
from gazeseg.api.guard import Guard
from gazeseg.api.observe import Observe
from gazeseg.api.schemas import complete_openapi
from gazeseg.api.service import Service
from gazeseg.segmenter import Segmenter

_PAGE = Path(__file__).parents[1] / "web" / "static"
_PAGE_POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'"


async def _page() -> FileResponse:
    return FileResponse(_PAGE / "index.html", headers={"Content-Security-Policy": _PAGE_POLICY})


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    app.state.service.video_jobs.close()
    app.state.service.sessions.close()


def create_app(segmenter: Segmenter) -> FastAPI:
    # This variant serves the docs page's scripts itself, so that it works offline and calls no other site.
    app = FastAPIOffline(
        title="gazeseg",
        version=version("gazeseg"),
        summary="Which object is this person looking at?",
        redoc_url=None,
        lifespan=_lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = Service(segmenter)
    app.include_router(image_routes.router, tags=["images"])
    app.include_router(session_routes.router, tags=["sessions"])
    app.include_router(stream.router)
    app.include_router(study_routes.router, tags=["studies"])
    app.include_router(job_routes.router, tags=["video"])
    app.include_router(status_routes.router, tags=["status"])
    app.mount("/static", StaticFiles(directory=_PAGE, follow_symlink=True))
    app.add_api_route("/", _page, include_in_schema=False)
    handle_errors(app)
    complete_openapi(app)

    # The last added is the outermost.
    app.add_middleware(Guard, segmenter.settings)
    if origins := segmenter.settings.allowed_origins:
        exposed = ["Retry-After", "X-Request-ID"]
        app.add_middleware(
            CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"], expose_headers=exposed
        )
    app.add_middleware(Observe, segmenter.engine.metrics)
    return app
