"""A recording for an uploaded image."""

import io
import zipfile
from pathlib import Path

from fastapi import APIRouter, Request, Response
from pydantic import Field

from gazeseg.api import schemas
from gazeseg.api.bodies import Part
from gazeseg.api.service import Serving, json_response
from gazeseg.names import base_name
from gazeseg.request import parse, parse_json
from gazeseg.study.options import StudyOptions

router = APIRouter(prefix="/v1", responses=schemas.ERRORS)
_FILES = ["aois", "variables", "scroll"]


class StudyRequest(StudyOptions):
    stimulus: str = Field(
        "image", min_length=1, max_length=255, description="The image's name, for a recording that names several."
    )


@router.post(
    "/images/{image_id}/analyze",
    responses={200: {"model": schemas.Study, "content": {"application/zip": {}}}},
    openapi_extra=schemas.form_body("recording", StudyRequest, {"stimulus": "photo.jpg"}, optional=_FILES),
)
async def analyze(image_id: str, request: Request, service: Serving) -> Response:
    """AOIs and their measures. With `Accept: application/zip`, the files that `gazeseg analyze` writes."""

    def answer(parts: dict[str, Part]) -> Response:
        # Imported here, so that a server that never analyses does without the table library.
        from gazeseg.recordings.files import File
        from gazeseg.study.analysis import Inputs, run_study
        from gazeseg.study.aois.given import GivenAois
        from gazeseg.study.stimuli import Stimulus

        options = parse(StudyRequest, parse_json(parts["request"].data) if "request" in parts else {})
        image, is_named = service.engine.image_info(image_id), "stimulus" in options.model_fields_set
        stimulus = Stimulus(base_name(options.stimulus) or "image", image, is_named, options.stimulus)

        def uploaded(part: str) -> list[File]:
            return [File(Path(base_name(parts[part].file_name) or part), parts[part].data)] if part in parts else []

        recordings = uploaded("recording") + [
            File(Path("scroll"), log.data, is_scroll_log=True) for log in uploaded("scroll")
        ]
        inputs = Inputs(recordings, stimulus, GivenAois(uploaded("aois")), uploaded("variables"))
        results = run_study(inputs, options, service.segmenter, progress=False)
        if "application/zip" not in request.headers.get("accept", ""):
            return json_response(schemas.Study(**results.tables, aois=results.coco(), notes=results.notes))
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in results.files():
                archive.writestr(name, data)
        return Response(packed.getvalue(), media_type="application/zip")

    return await service.studies.run(answer, await service.bodies.form(request, ["recording"], ["request", *_FILES]))
