"""Jobs and replies as bytes: a line of JSON, then the arrays as safetensors. Reading them runs no code."""

import json
from typing import Any

from safetensors.numpy import load, save

from gazeseg.errors import error_called
from gazeseg.jobs.backend import Job, Reply
from gazeseg.models import Arrays


def pack_job(job: Job) -> bytes:
    return _pack({name: getattr(job, name) for name in ("kind", "image_id", "model", "window", "id")}, job.inputs)


def unpack_job(data: bytes, queued_at: float, deadline: float) -> Job:
    fields, inputs = _unpack(data)
    return Job(**fields, inputs=inputs, queued_at=queued_at, deadline=deadline)


def pack_reply(reply: Reply) -> bytes:
    fields = {name: value for name, value in vars(reply).items() if name != "outputs"}
    return _pack(fields | {"error": reply.error and [reply.error.code, str(reply.error)]}, reply.outputs)


def unpack_reply(data: bytes) -> Reply:
    fields, outputs = _unpack(data)
    error = fields.pop("error")
    return Reply(outputs, error and error_called(*error), **fields)


def _pack(fields: dict[str, Any], arrays: Arrays) -> bytes:
    # safetensors writes an array's memory as it lies, whatever its strides.
    return json.dumps(fields).encode() + b"\n" + save({name: array.copy("C") for name, array in arrays.items()})


def _unpack(data: bytes) -> tuple[dict[str, Any], Arrays]:
    fields, _, arrays = data.partition(b"\n")
    return json.loads(fields), load(arrays)
