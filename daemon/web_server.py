"""The HTTP server, with the endpoints that operators use: metrics, liveness and readiness."""

import socket
import threading

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from socioscope.daemon.supervisor import Supervisor
from socioscope.models.errors import UserError


def listen(address: str) -> socket.socket:
    """Bound before anything starts, so that a port in use is a plain refusal."""
    host, _, port = address.rpartition(":")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host.strip("[]"), int(port)), family=family)
    except OSError as error:
        raise UserError(
            f"cannot listen on {address} ({error.strerror}): give --listen another address"
        ) from None
    # Connections inherit it. Otherwise each small body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def operations_app(supervisor: Supervisor, metrics: CollectorRegistry) -> FastAPI:
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)

    @app.get("/metrics")
    def scrape() -> Response:
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_LATEST)

    @app.get("/healthz")
    async def alive() -> Response:
        return _verdict(supervisor.healthy, "a stage is dead or stuck")

    @app.get("/readyz")
    async def ready() -> Response:
        if supervisor.disk_full:
            return _verdict(False, "the disk is full")
        return _verdict(supervisor.healthy and supervisor.ready, "starting or stopping")

    return app


def _verdict(well: bool, otherwise: str) -> Response:
    return PlainTextResponse("ok\n") if well else PlainTextResponse(f"{otherwise}\n", 503)


def serve(app: FastAPI, listener: socket.socket, supervisor: Supervisor) -> None:
    """A supervised service: it beats for as long as the event loop turns."""

    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            return await super().on_tick(counter) or not supervisor.beat()

    assert threading.current_thread() is not threading.main_thread()  # or uvicorn would take the signals
    config = uvicorn.Config(
        app, log_config=None, access_log=False, server_header=False, ws="none", timeout_graceful_shutdown=1
    )
    Server(config).run([listener])
