"""Video, as jobs."""

from fastapi import APIRouter, Request, Response
from pydantic_core import to_json

from gazeseg.api import schemas
from gazeseg.api.service import Serving, json_response
from gazeseg.api.study_routes import FILES, StudyRequest, study_answer, study_request, wants_zip
from gazeseg.images import ImageInfo
from gazeseg.names import base_name
from gazeseg.progress import Progress
from gazeseg.request import parse, parse_json
from gazeseg.track_request import TrackRequest

router = APIRouter(prefix="/v1/jobs", responses=schemas.ERRORS)
_EXAMPLE = {"objects": [{"frame": 0, "clicks": [{"x": 390, "y": 430}], "name": "ball"}]}


@router.post(
    "/track",
    status_code=202,
    response_model=schemas.Job,
    openapi_extra=schemas.form_body("video", TrackRequest, _EXAMPLE),
)
async def start_tracking(request: Request, service: Serving) -> Response:
    """Follows objects through a video. The result is an AOI file."""
    service.video_jobs.check_room()
    parts = await service.bodies.form(request, ["video", "request"])
    wanted, upload = parse(TrackRequest, parse_json(parts["request"].data)), parts["video"]

    def work(progress: Progress) -> tuple[bytes, str]:
        # Imported here, since they need the `video` extra.
        from gazeseg.video.media import read_video
        from gazeseg.video.tracking import track

        name = base_name(upload.file_name) or "video"
        video = read_video(upload.data, name, progress, service.settings.max_video_frames)
        tracking = track(video, wanted, service.engine, service.segmenter.catalogue, progress)
        return to_json(tracking.coco()), "application/json"

    return json_response(await service.studies.run(service.video_jobs.start, work), 202)


@router.post(
    "/analyze",
    status_code=202,
    response_model=schemas.Job,
    openapi_extra=schemas.form_body("video", StudyRequest, {"stimulus": "clip.mp4"}, FILES, ["recording"]),
)
async def start_study(request: Request, service: Serving) -> Response:
    """A recording on a video. The result is as for an image, and a zip file if this has `Accept: application/zip`."""
    service.video_jobs.check_room()
    parts = await service.bodies.form(request, ["video", "recording"], ["request", *FILES], files=2)
    options, as_zip = study_request(parts), wants_zip(request)
    name = options.stimulus if "stimulus" in options.model_fields_set else parts["video"].file_name

    def work(progress: Progress) -> tuple[bytes, str]:
        from gazeseg.study.stimuli import Stimulus  # with the table library

        stimulus = Stimulus(base_name(name) or "video", ImageInfo("", 0, 0), True, name, parts["video"].data)
        return study_answer(parts, options, stimulus, service.segmenter, as_zip, progress)

    return json_response(await service.studies.run(service.video_jobs.start, work), 202)


@router.get("/{job_id}", response_model=schemas.Job)
async def get_job(job_id: str, service: Serving) -> Response:
    """How far it has come."""
    return json_response(await service.decodes.run(service.video_jobs.status, job_id))


@router.get("/{job_id}/result", responses={200: {"content": {"application/json": {}, "application/zip": {}}}})
async def get_result(job_id: str, service: Serving) -> Response:
    """A job that has failed gives its error here."""
    content, media_type = await service.studies.run(service.video_jobs.result, job_id)
    return Response(content, media_type=media_type)


@router.delete("/{job_id}", status_code=204)
async def cancel_job(job_id: str, service: Serving) -> None:
    """Stops it, and deletes its result."""
    await service.decodes.run(service.video_jobs.cancel, job_id)
