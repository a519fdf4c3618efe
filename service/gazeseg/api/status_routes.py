"""Models, probes and metrics."""

from contextlib import suppress

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from gazeseg.api import schemas
from gazeseg.api.service import Service, Serving
from gazeseg.errors import NoWorker, Unavailable

router = APIRouter(responses=schemas.ERRORS)


@router.get("/v1/models")
async def list_models(service: Serving) -> schemas.Models:
    """The models, and what the workers really run them on."""
    workers = await service.probes.run(service.engine.queue.workers)
    catalogue = service.segmenter.catalogue
    return schemas.Models(
        default=catalogue.default.name,
        provider=", ".join(sorted({worker.provider for worker in workers})) or None,
        precision=", ".join(sorted({worker.precision for worker in workers})) or None,
        models=[
            schemas.Model(
                name=name,
                version=bundle.version,
                family=bundle.manifest.family,
                description=bundle.manifest.description,
                classes=bundle.manifest.classes,
                loaded=any(name in worker.loaded for worker in workers),
            )
            for name, bundle in catalogue.bundles.items()
        ],
    )


@router.get("/health/live")
async def live() -> schemas.Health:
    """Depends on nothing but this process."""
    return schemas.Health(status="live")


@router.get("/health/ready")
async def ready(request: Request) -> schemas.Health:
    """Needs the queue, and a living worker with the default model warm. A 503 says which is missing."""
    service: Service = request.app.state.service
    workers = await service.probes.run(service.engine.queue.workers)
    default = service.segmenter.catalogue.default.name
    if not workers:
        raise NoWorker
    if not any(default in worker.loaded for worker in workers):
        raise NoWorker(f"no worker has the model {default} loaded: give the workers the same GAZESEG_MODEL")
    return schemas.Health(status="ready")


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(service: Serving) -> Response:
    """For Prometheus."""
    engine = service.engine

    def collect() -> bytes:
        engine.metrics.workers.set(0)
        engine.metrics.queue_depth.clear()
        with suppress(Unavailable):  # the other figures matter most while Redis is down
            engine.metrics.workers.set(len(engine.queue.workers()))
            for lane, depth in engine.queue.depths().items():
                engine.metrics.queue_depth.labels(lane).set(depth)
        return generate_latest(engine.metrics.registry)

    return Response(await service.probes.run(collect), media_type=CONTENT_TYPE_LATEST)
