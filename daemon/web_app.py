"""The page and the API, joined to the operators' endpoints."""

import sqlite3
import threading
from importlib.metadata import version
from pathlib import Path

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CollectorRegistry

from socioscope.daemon import api_ailments, api_alerts, api_maps, api_posts, api_status
from socioscope.daemon.api_common import Site
from socioscope.daemon.stage import Context
from socioscope.daemon.supervisor import Supervisor
from socioscope.daemon.web_access import Access, Guard
from socioscope.daemon.web_server import operations_app
from socioscope.models.errors import UserError

log = structlog.get_logger()


def web_app(
    context: Context,
    access: Access,
    supervisor: Supervisor,
    metrics: CollectorRegistry,
    *,
    live: bool,
) -> FastAPI:
    if access.standing(None) == "refused":
        log.warning("posts and writes are refused: this address is not loopback, and no token is set")
    # FastAPI's own documentation pages would load scripts from elsewhere.
    app = FastAPI(
        title="socioscope",
        version=version("socioscope"),
        openapi_url="/api/v1/openapi.json",
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.site = Site(context.settings, access, live)
    app.add_middleware(Guard, access=access)
    app.add_exception_handler(UserError, _refused)
    app.add_exception_handler(sqlite3.OperationalError, _unavailable)
    app.add_exception_handler(Exception, _failed)
    app.include_router(operations_app(supervisor, metrics).router, tags=["operations"])
    for part in (api_status, api_alerts, api_posts, api_maps, api_ailments):
        app.include_router(part.router, prefix="/api/v1")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True, follow_symlink=True))
    # Thousands of outlines take a while to simplify, which the first visitor should not wait for.
    threading.Thread(target=api_maps.shapes_of, args=(context.regions,), daemon=True).start()
    return app


def _refused(_: Request, error: Exception) -> Response:
    return JSONResponse({"detail": str(error)}, 400)


def _unavailable(_: Request, error: Exception) -> Response:
    return JSONResponse({"detail": f"the store cannot be used just now: {error}"}, 503)


def _failed(request: Request, error: Exception) -> Response:
    log.error("request failed", path=request.url.path, exc_info=error)
    return JSONResponse({"detail": "the request failed; the log has the cause"}, 500)
