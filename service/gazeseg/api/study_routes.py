"""A recording for an uploaded image."""

import io
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from fastapi import APIRouter, Request, Response
from pydantic import Field
from pydantic_core import to_json

from gazeseg.api import schemas
from gazeseg.api.bodies import Part
from gazeseg.api.service import Serving
from gazeseg.names import base_name
from gazeseg.progress import Progress, unreported
from gazeseg.request import parse, parse_json
from gazeseg.segmenter import Segmenter
from gazeseg.study.options import StudyOptions

if TYPE_CHECKING:
    from gazeseg.study.stimuli import Stimulus

router = APIRouter(prefix="/v1", responses=schemas.ERRORS)
FILES = ["aois", "variables", "scroll"]


class StudyRequest(StudyOptions):
    stimulus: str = Field(
        "image", min_length=1, max_length=255, description="The image's name, for a recording that names several."
    )


@router.post(
    "/images/{image_id}/analyze",
    responses={200: {"model": schemas.Study, "content": {"application/zip": {}}}},
    openapi_extra=schemas.form_body("recording", StudyRequest, {"stimulus": "photo.jpg"}, optional=FILES),
)
async def analyze(image_id: str, request: Request, service: Serving) -> Response:
    """AOIs and their measures. With `Accept: application/zip`, the files that `gazeseg analyze` writes."""

    def answer(parts: dict[str, Part]) -> Response:
        from gazeseg.study.stimuli import Stimulus  # with the table library

        options = study_request(parts)
        image, is_named = service.engine.image_info(image_id), "stimulus" in options.model_fields_set
        stimulus = Stimulus(base_name(options.stimulus) or "image", image, is_named, options.stimulus)
        data, media_type = study_answer(parts, options, stimulus, service.segmenter, wants_zip(request))
        return Response(data, media_type=media_type)

    return await service.studies.run(answer, await service.bodies.form(request, ["recording"], ["request", *FILES]))


def study_request(parts: dict[str, Part]) -> StudyRequest:
    return parse(StudyRequest, parse_json(parts["request"].data) if "request" in parts else {})


def wants_zip(request: Request) -> bool:
    return "application/zip" in request.headers.get("accept", "")


def study_answer(
    parts: dict[str, Part],
    options: StudyRequest,
    stimulus: Stimulus,
    segmenter: Segmenter,
    as_zip: bool,
    progress: Progress = unreported,
) -> tuple[bytes, str]:
    """With its media type."""
    # Imported here, so that a server that never analyses does without the table library.
    from gazeseg.recordings.files import File
    from gazeseg.study.aois.given import GivenAois
    from gazeseg.study.steps import Inputs, Study

    def uploaded(part: str) -> list[File]:
        return [File(Path(base_name(parts[part].file_name) or part), parts[part].data)] if part in parts else []

    logs = [File(Path("scroll"), log.data, is_scroll_log=True) for log in uploaded("scroll")]
    inputs = Inputs(uploaded("recording") + logs, stimulus, GivenAois(uploaded("aois")), uploaded("variables"))
    inputs.most_frames = segmenter.settings.max_video_frames
    results = Study(inputs, options, segmenter, progress).results()
    if not as_zip:
        return to_json(schemas.Study(**results.tables, aois=results.coco(), notes=results.notes)), "application/json"
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in results.files():
            archive.writestr(name, data)
    return packed.getvalue(), "application/zip"
