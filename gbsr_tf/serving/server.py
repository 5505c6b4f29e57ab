"""Recommendations over HTTP. docs/serving.md describes the routes."""

import asyncio
import contextlib
import hmac
import ipaddress
import logging
import os
import socket
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from gbsr_tf.common.errors import FieldError
from gbsr_tf.runs.saved import Serving
from gbsr_tf.serving.live import Live
from gbsr_tf.serving.messages import MAX_BODY_BYTES, Answer, Recommend, Refusal, Similar
from gbsr_tf.serving.recommender import REASON_COLUMNS, Query, Row

TOKEN = "GBSR_TOKEN"
_THREADS = 8
_QUICK_BYTES, _QUICK_SECONDS = 2_000, 0.005

log = logging.getLogger(__name__)


def serve(path: Path, host: str, port: int, explain: bool) -> None:
    """Answers until the process is told to stop."""
    token = os.environ.get(TOKEN, "").strip()
    if not token and not _is_loopback(host):
        raise FieldError("host", f"{host} lets other machines in, so set {TOKEN} to a secret.")
    live = Live(path)
    with _listener(host, port) as listener, live.following():
        shown = f"[{host}]" if ":" in host else host
        log.info("Listening on http://%s:%d", shown, listener.getsockname()[1])
        config = uvicorn.Config(make_app(live, token, explain), log_level="error", access_log=False)
        with contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def make_app(live: Live, token: str = "", may_explain: bool = False) -> FastAPI:
    app = FastAPI(title="gbsr-tf", redoc_url=None)
    app.add_middleware(_Guard, token=token)
    workers = _Workers()

    @app.get("/health")
    async def health() -> Response:
        """`stale` means that a newer version could not be loaded. The old one still answers."""
        state = "stale" if live.is_stale else "ok"
        return JSONResponse({"status": state, "version": live.serving.version})

    @app.exception_handler(HTTPException)
    async def refuse(request: Request, error: HTTPException) -> Response:
        return _refusal(error.status_code, error.detail, headers=error.headers)

    def post(
        route: str, model: type[BaseModel], answer: Callable[[Serving, Any], Response]
    ) -> None:
        """The body is read here and not by FastAPI, which knows no limit and parses in the loop."""

        def respond(body: bytes) -> Response:
            try:
                return answer(live.serving, model.model_validate_json(body or b"{}"))
            except ValidationError as error:
                first = error.errors(include_input=False)[0]
                field = str(first["loc"][0]) if first["loc"] else None
                return _refusal(422, f"{field or 'The body'}: {first['msg']}.", field)

        async def endpoint(request: Request) -> Response:
            return await workers.run(respond, await _body(request))

        content = {"application/json": {"schema": model.model_json_schema()}}
        app.post(
            route,
            name=answer.__name__,
            description=answer.__doc__,
            responses={200: {"model": Answer}, "4XX": {"model": Refusal}},
            openapi_extra={"requestBody": {"content": content}},
        )(endpoint)

    def recommend(serving: Serving, asked: Recommend) -> Response:
        """Items for a user, a newcomer or, with nothing known, anyone."""
        if asked.explain and not may_explain:
            return _refusal(403, "explain is off: start the server with --explain.", "explain")
        query = Query(serving, asked.k, asked.exclude, asked.only, fallback=True)
        users = None if asked.user is None else [asked.user]
        rows = query.recommend(
            users, asked.friends, asked.items or (), asked.include_known, asked.explain
        )
        return _answer(serving, query, (row[2:] for row in rows))

    def similar(serving: Serving, asked: Similar) -> Response:
        """Items that are like one item."""
        query = Query(serving, asked.k, asked.exclude, asked.only, fallback=True)
        return _answer(serving, query, (row[1:] for row in query.similar([asked.item])))

    post("/recommend", Recommend, recommend)
    post("/similar", Similar, similar)
    return app


class _Workers:
    """Gives slow work to threads, so that it holds up neither /health nor other requests.

    The handover would add a third to the cost of a usual request. So a short one is answered on
    the spot, as long as the last short one was quick.
    """

    def __init__(self) -> None:
        self._threads, self._is_quick = ThreadPoolExecutor(_THREADS), False

    async def run(self, respond: Callable[[bytes], Response], body: bytes) -> Response:
        def timed() -> Response:
            start, response = time.thread_time(), respond(body)
            if is_short:
                self._is_quick = time.thread_time() - start < _QUICK_SECONDS
            return response

        is_short = len(body) <= _QUICK_BYTES
        if is_short and self._is_quick:
            return timed()
        return await asyncio.get_running_loop().run_in_executor(self._threads, timed)


class _Guard:
    """Stands before every route but /health, those of the OpenAPI page included."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, os.fsencode(token)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "lifespan" or scope["path"] == "/health"
        refusal = None if is_open else self._check(dict(scope["headers"]))
        await (refusal or self._app)(scope, receive, send)

    def _check(self, headers: dict[bytes, bytes]) -> Response | None:
        if self._token:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), self._token):
                return None
            challenge = {"WWW-Authenticate": "Bearer"}
            return _refusal(401, "Send the header Authorization: Bearer TOKEN.", headers=challenge)
        # A web page can point a name of its own at 127.0.0.1, and then read the answers.
        host = headers.get(b"host", b"localhost").decode("latin-1")
        if _is_loopback(host[1:].partition("]")[0] if "]" in host else host.partition(":")[0]):
            return None
        return _refusal(403, f"Call this server as localhost, or start it with {TOKEN} set.")


async def _body(request: Request) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise HTTPException(413, f"The body must be at most {MAX_BODY_BYTES:,} bytes.")
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut short.") from None
    return bytes(body)


def _answer(serving: Serving, query: Query, rows: Iterable[Row]) -> Response:
    keys: Sequence[str] = ("item", "score", *REASON_COLUMNS)
    items = [dict(zip(keys, row, strict=False)) for row in rows]
    return JSONResponse(
        {"items": items, "unknown": query.unknown_ids(), "version": serving.version}
    )


def _refusal(status: int, message: str, field: str | None = None, headers: Any = None) -> Response:
    # Python's names for these two differ between its versions.
    kind = {413: "too_large", 422: "invalid"}.get(status) or HTTPStatus(status).name.lower()
    problem = {"type": kind, "field": field, "message": message}
    return JSONResponse({"error": problem}, status, headers)


def _is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _listener(host: str, port: int) -> socket.socket:
    """asyncio turns Nagle's 40 ms delay off only for a socket that names TCP as its protocol."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    bound = socket.create_server((host, port), family=family)
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, bound.detach())
