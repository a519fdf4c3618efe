"""Settings, read from `GAZESEG_*` variables."""

from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_cache_path
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from gazeseg.errors import InvalidRequest

Names = Annotated[
    list[str],
    NoDecode,
    BeforeValidator(lambda names: names.replace(",", " ").split() if isinstance(names, str) else names),
]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GAZESEG_", env_ignore_empty=True, allow_inf_nan=False)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    api_key: SecretStr | None = None
    allowed_origins: Names = []
    allowed_hosts: Names = []
    log_format: Literal["auto", "json", "text"] = "auto"
    drain_s: PositiveInt = 20

    redis_url: SecretStr | None = None
    redis_prefix: str = "gazeseg"
    worker_port: int | None = Field(None, ge=0, le=65535)

    model: str = "gaze"
    model_dir: Path | None = None
    backbone_dir: Path | None = None
    cache_dir: Path = Field(default_factory=lambda: user_cache_path("gazeseg"))
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "int8", "int7", "fp16", "fp32"] = "auto"
    threads: PositiveInt | None = None

    memory_mb: PositiveFloat = 512
    image_ttl_s: PositiveFloat = 3600
    max_queue: PositiveInt = 256
    max_batch: PositiveInt = 32
    job_timeout_s: PositiveFloat = 30

    session_ttl_s: PositiveFloat = 1800
    max_sessions: PositiveInt = 500
    max_messages_per_s: PositiveInt = 5000

    max_video_jobs: PositiveInt = 4
    max_video_frames: PositiveInt = 54_000
    result_ttl_s: PositiveFloat = 3600

    max_upload_mb: PositiveFloat = 100
    max_megapixels: PositiveFloat = 100
    max_fixations: PositiveInt = 10_000

    @property
    def max_upload_bytes(self) -> int:
        return round(self.max_upload_mb * 2**20)

    @property
    def max_json_bytes(self) -> int:
        return 400 * max(self.max_fixations, 10_000)

    @property
    def memory_bytes(self) -> int:
        return round(self.memory_mb * 2**20)

    @property
    def max_pixels(self) -> int:
        return round(self.max_megapixels * 1e6)


def load_settings(**overrides: Any) -> Settings:
    """The environment's settings under `overrides`, of which those that are None do not count."""
    given = {name: value for name, value in overrides.items() if value is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        problems = [
            {
                **problem,
                "loc": problem["loc"] if problem["loc"][0] in given else [f"GAZESEG_{problem['loc'][0]}".upper()],
            }
            for problem in error.errors()
        ]
        raise InvalidRequest.from_problems(problems) from None
