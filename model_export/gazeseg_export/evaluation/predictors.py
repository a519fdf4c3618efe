"""The two ways in which a benchmark asks a model."""

import base64
import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gazeseg import Segmenter
from gazeseg.masks.formats import decode_rle
from gazeseg_export.datasets.scene import DataError

Request = dict[str, Any]
# Takes an image and requests about it, and gives each request's mask, or its class map if it asks for that.
Predictor = Callable[[Path, Sequence[Request]], Iterator[NDArray[Any]]]


def through_library(segmenter: Segmenter) -> Predictor:
    def predict(image: Path, requests: Sequence[Request]) -> Iterator[NDArray[Any]]:
        added = segmenter.add_image(image)
        for request in requests:
            result = segmenter.segment(added, **request)
            yield result.mask.to_array() if result.class_map is None else result.class_map

    return predict


def through_http(client: httpx.Client, model: str | None) -> Predictor:
    def post(route: str, **content: Any) -> Any:
        try:
            return client.post(route, **content).raise_for_status().json()
        except httpx.HTTPStatusError as error:
            raise DataError(f"--url: the server answered {error.response.text[:300]}") from None
        except httpx.HTTPError as error:
            raise DataError(f"--url: no answer from {client.base_url} ({error})") from None

    def predict(image: Path, requests: Sequence[Request]) -> Iterator[NDArray[Any]]:
        image_id = post("/v1/images", content=image.read_bytes(), params={"model": model} if model else {})["id"]
        for request in requests:
            answer = post(f"/v1/images/{image_id}/segment", json=request | {"model": model})
            if "class_map" in answer:
                yield np.asarray(Image.open(io.BytesIO(base64.b64decode(answer["class_map"]["png"]))))
            else:
                yield decode_rle(**answer["mask"]).to_array()

    return predict
