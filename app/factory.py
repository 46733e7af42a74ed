"""Construction of the ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

from fastapi import APIRouter, FastAPI, Request
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.routing import Route

from app import __version__
from app.routers import draws
from app.server.tuning import tune_runtime
from app.serving import openapi, problems
from app.serving.admission import AdmissionController
from app.serving.metrics import Metrics
from app.serving.telemetry import TelemetryMiddleware, configure_logging
from app.settings import Settings
lazy from app.routers import (
    distribution,
    factorization,
    levy_measure,
    moments,
    occurrence,
    pages,
    posterior,
    service,
    species,
    survival,
    tally,
    wear,
)

_DESCRIPTION = """\
Beta, gamma and kernel beta processes: draws with their exact truncation error, exact moments, and models of
unseen features, diversity, occurrence, latent factors, survival and wear that are fitted to your tables.
Errors are RFC 9457 problem documents. The [explorer](./) plots the same routes.
"""
_EXPOSED_HEADERS = [
    "Levy-Seed",
    "Levy-Version",
    "Levy-Diagnostics",
    "Levy-Warnings",
    "Retry-After",
    "Server-Timing",
    "X-Request-ID",
]


def create_app(settings: Settings) -> FastAPI:
    """Build the application, with its own admission controller and metrics."""
    app = create_minimal_app(settings)
    include_remaining_routers(app)
    return app


def include_remaining_routers(app: FastAPI) -> None:
    """Import and add every router that a minimal application lacks."""
    process_modules = (moments, levy_measure, distribution)
    data_modules = (tally, species, posterior, occurrence, survival, wear, factorization)
    for module in (*process_modules, *data_modules, service, pages):
        _include_router(app, module.router)


def create_minimal_app(settings: Settings) -> FastAPI:
    """Build an application that has only the routes for draws."""
    app = FastAPI(
        title="levy-api",
        version=__version__,
        description=_DESCRIPTION,
        root_path=settings.root_path,
        openapi_url=None,
        redirect_slashes=False,
        separate_input_output_schemas=False,
        lifespan=_lifespan,
        exception_handlers={problems.Problem: _handle_problem, HTTPException: _handle_routing_error},
    )
    app.state.settings = settings
    app.state.admission = AdmissionController(settings)
    app.state.metrics = Metrics()
    _include_router(app, draws.router)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "X-Request-ID"],
            expose_headers=_EXPOSED_HEADERS,
        )
    app.add_middleware(TelemetryMiddleware, app.state.metrics)
    generate_document = app.openapi

    @cache
    def get_openapi_document() -> dict[str, Any]:
        return openapi.complete_document(generate_document(), requires_api_key=settings.api_key is not None)

    app.openapi = get_openapi_document  # type: ignore[method-assign]
    return app


def _include_router(app: FastAPI, router: APIRouter) -> None:
    app.include_router(router)
    app.state.metrics.register_routes(route.path for route in router.routes if isinstance(route, Route))


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    configure_logging(app.state.settings.log_level)
    with tune_runtime():
        yield


async def _handle_problem(request: Request, problem: problems.Problem) -> Response:
    return problem.build_response()


async def _handle_routing_error(request: Request, error: HTTPException) -> Response:
    allowed_methods = (error.headers or {}).get("Allow")
    problem_type, detail = {
        404: (problems.NOT_FOUND, "There is nothing at this path. /docs lists the routes."),
        405: (problems.METHOD_NOT_ALLOWED, f"This route does not take {request.method}. Use {allowed_methods}."),
    }.get(error.status_code, (problems.BAD_REQUEST, "The request is malformed. /docs describes the routes."))
    return problems.Problem(problem_type, detail, error.headers).build_response()
