"""The health check and the metrics."""

from typing import Literal

from fastapi import APIRouter, Request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import Field
from starlette.responses import PlainTextResponse, Response

from app import __version__
from app.schemas.common.base import ResponseModel

router = APIRouter(tags=["Service"])


class Health(ResponseModel):
    """The liveness of a worker."""

    status: Literal["ok"] = Field(description="Always `ok`: any response shows that the worker is alive.")
    version: str = Field(description="The version of the service.")


# Async, so that it never waits for a thread.
@router.get("/health", operation_id="health", summary="Check liveness.")
async def get_health() -> Health:
    """Responds even while the request queue is full."""
    return Health(status="ok", version=__version__)


@router.get("/metrics", operation_id="metrics", summary="Get Prometheus metrics.", response_class=PlainTextResponse)
def get_metrics(request: Request) -> Response:
    """Prometheus metrics, summed over all workers."""
    return Response(request.app.state.metrics.render_text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
