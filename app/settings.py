"""Every setting, read from `LEVY_*` environment variables."""

from contextlib import suppress
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.core.limits import MAX_OBSERVATIONS

MIB = 1 << 20
_DEFAULT_STREAM_WORK_FACTOR = 20


def _parse_number(value: object) -> object:
    """Parse text as a float, so that an integer may be written as 1e6."""
    with suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value


_Integer = Annotated[int, BeforeValidator(_parse_number)]
_Count = Annotated[_Integer, Field(ge=1)]
# Socket options hold milliseconds in 32 bits.
_Seconds = Annotated[float, Field(gt=0, le=1_000_000)]


class Settings(BaseSettings):
    """The address, limits and timeouts of the service. docs/reference/operations.md describes each field."""

    model_config = SettingsConfigDict(env_prefix="LEVY_", extra="ignore", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    # Not `port`: Kubernetes sets LEVY_PORT to a URL for a service named levy.
    http_port: _Integer = Field(8000, ge=0, le=65535)
    workers: _Count | None = None
    root_path: str = ""
    api_key: SecretStr | None = None
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()
    log_level: Literal["debug", "info", "warning", "error", "critical"] = "info"

    max_body_bytes: _Count = 64 * MIB
    max_decompressed_bytes: _Count = 256 * MIB
    max_draw_work: PositiveFloat = 1e7
    max_request_work: PositiveFloat = 1e9
    max_stream_work: PositiveFloat | None = None
    max_answer_numbers: PositiveFloat = 2e8
    max_matrix_covariates: _Count = 1000
    max_observations: _Integer = Field(MAX_OBSERVATIONS, ge=1, le=MAX_OBSERVATIONS)
    max_json_values: _Count = 7_000_000

    max_requests: _Count = 32
    memory_bytes: _Count = 1536 * MIB
    queue_seconds: _Seconds = 10
    stall_seconds: _Seconds = 30
    answer_seconds: _Seconds = 60
    grace_seconds: _Count = Field(25, le=1_000_000)

    @property
    def stream_work_limit(self) -> float:
        """The limit on the work of an event stream. Its default follows `max_request_work`."""
        return self.max_stream_work or _DEFAULT_STREAM_WORK_FACTOR * self.max_request_work

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split_origins(cls, origins: object) -> object:
        return tuple(origins.replace(",", " ").split()) if isinstance(origins, str) else origins

    @field_validator("log_level", mode="before")
    @classmethod
    def _normalize_log_level(cls, level: object) -> object:
        return level.strip().lower() if isinstance(level, str) else level

    @field_validator("root_path")
    @classmethod
    def _normalize_root_path(cls, path: str) -> str:
        return f"/{path.strip('/')}".rstrip("/")
