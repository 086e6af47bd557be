"""The routes. Bodies are parsed here, not by FastAPI, so that access and size are checked first."""

import ipaddress
import re
import secrets
import timeit
from collections.abc import Callable
from importlib.resources import files
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from textweave import __version__
from textweave.classifier.explanation import Explanation, explain
from textweave.classifier.pipeline import FittedPipeline, ModelSource, resolve_model
from textweave.dataset.targets import Label
from textweave.runtime.device import selected_device, use_device
from textweave.runtime.errors import TextweaveError
from textweave.runtime.threads import get_thread_count, limit_threads

# Below both limits, a prediction runs on the event loop, since a thread switch would cost more.
_MAX_INLINE_LATENCY_SECONDS = 0.001
_MAX_INLINE_BODY_BYTES = 200_000
_LATENCY_SAMPLE_COUNT = 5
_JSON_ESCAPE = re.compile(
    rb"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<lone>\\ud[89a-f][0-9a-f]{2})",
    re.IGNORECASE,
)
_STATUS_BY_ERROR_TYPE = {"too_long": 413, "json_invalid": 400}
_REQUEST_CONFIG = ConfigDict(extra="forbid", strict=True)
_CONTENT_SECURITY_POLICY = "default-src 'unsafe-inline'; connect-src 'self'; img-src data:"


class ExplainRequest(BaseModel):
    model_config = _REQUEST_CONFIG
    text: str | dict[str, object]
    label: Label | None = Field(None, description="The class; by default the most probable one")


class Prediction(BaseModel):
    """Parallel lists for a multi-label model. The label is null below `min_confidence`."""

    label: Label | list[Label] | None
    confidence: float | list[float]


class PredictResponse(BaseModel):
    predictions: list[Prediction]


def create_app(
    model: ModelSource, *, token: str | None, no_token: bool, max_bytes: int, max_texts: int
) -> FastAPI:
    """The ASGI application. The parameters are those of `serve`."""
    with resolve_model(model) as pipeline:
        device, thread_count = selected_device.get(), get_thread_count()
        has_low_latency = _measure_latency(pipeline) < _MAX_INLINE_LATENCY_SECONDS
    app = FastAPI(title="textweave", version=__version__, redoc_url=None)

    class PredictRequest(BaseModel):
        model_config = _REQUEST_CONFIG
        texts: Annotated[
            list[str | dict[str, object] | None], Field(max_length=max_texts, fail_fast=True)
        ]
        min_confidence: float = Field(0.0, ge=0, le=1)

    async def handle_request[BodyT: BaseModel](
        request: Request,
        body_type: type[BodyT],
        handler: Callable[[BodyT], object],
        *,
        allow_inline: bool,
    ) -> Response:
        _authorize_request(request, token, no_token)
        body = await _read_body(request, max_bytes)

        def compute_content() -> bytes:
            try:
                with use_device(device), limit_threads(thread_count):
                    return to_json(handler(_parse_body(body_type, body)))
            except TextweaveError as error:
                raise HTTPException(422, str(error)) from None

        is_inline = allow_inline and len(body) < _MAX_INLINE_BODY_BYTES
        content = compute_content() if is_inline else await run_in_threadpool(compute_content)
        return Response(content, media_type="application/json")

    def compute_predictions(body: PredictRequest) -> object:
        columns = pipeline.select_labels(pipeline.predict_proba(body.texts), body.min_confidence)
        return {
            "predictions": [
                {"label": label, "confidence": confidence}
                for label, confidence in zip(*columns, strict=True)
            ]
        }

    def compute_explanation(body: ExplainRequest) -> object:
        explanation = explain(pipeline, body.text, body.label)
        return explanation.to_dict() | {"highlights": explanation.highlights()}

    @app.post(
        "/predict", response_model=PredictResponse, openapi_extra=_describe_body(PredictRequest)
    )
    async def predict(request: Request) -> Response:
        """One prediction for each text, in order."""
        return await handle_request(
            request, PredictRequest, compute_predictions, allow_inline=has_low_latency
        )

    @app.post("/explain", response_model=Explanation, openapi_extra=_describe_body(ExplainRequest))
    async def explain_text(request: Request) -> Response:
        """Each word's contribution to a class's score."""
        return await handle_request(
            request, ExplainRequest, compute_explanation, allow_inline=False
        )

    @app.get("/health")
    async def get_health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/model")
    async def get_model_info(request: Request) -> dict[str, object]:
        _authorize_request(request, token, no_token)
        return {
            "model": pipeline.config.model,
            "text_columns": pipeline.columns.text,
            "classes": pipeline.classes,
            "multilabel": pipeline.multilabel,
            "validation": {"method": pipeline.validation.method, **pipeline.validation.scores},
            "limits": {"bytes": max_bytes, "texts": max_texts},
        }

    @app.get("/", include_in_schema=False)
    async def get_page() -> Response:
        html = files("textweave.server").joinpath("page.html").read_bytes()
        return HTMLResponse(html, headers={"Content-Security-Policy": _CONTENT_SECURITY_POLICY})

    return app


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _authorize_request(request: Request, token: str | None, no_token: bool) -> None:
    """Without a token, the Host header must be a loopback name, which prevents DNS rebinding."""
    if token:
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        is_match = secrets.compare_digest(credentials.encode("latin-1"), token.encode())
        if not (is_match and scheme.lower() == "bearer"):
            message = "Send the token in the header 'Authorization: Bearer TOKEN'."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
    elif not (no_token or is_loopback(_get_host_name(request))):
        raise HTTPException(403, "Without a token, the Host header must be a loopback name.")


def _get_host_name(request: Request) -> str:
    try:
        return urlsplit(f"//{request.headers.get('host', 'localhost')}").hostname or ""
    except ValueError:
        return ""


async def _read_body(request: Request, max_bytes: int) -> bytearray:
    def check_size(byte_count: int) -> None:
        if byte_count > max_bytes:
            message = f"The body exceeds the limit of {max_bytes:,} bytes. Send fewer texts."
            raise HTTPException(413, message)

    check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            check_size(len(body))
    except ClientDisconnect:
        raise HTTPException(400, "The client disconnected before the body ended.") from None
    return body


def _parse_body[BodyT: BaseModel](body_type: type[BodyT], body: bytearray) -> BodyT:
    try:
        return body_type.model_validate_json(_replace_lone_surrogates(body))
    except ValidationError as error:
        details = error.errors(include_input=False)[0]
        location = ".".join(map(str, details["loc"][:2]))[:100] or "body"
        status_code = _STATUS_BY_ERROR_TYPE.get(details["type"], 422)
        raise HTTPException(status_code, f"{location}: {details['msg']}.") from None


def _replace_lone_surrogates(body: bytearray) -> bytes | bytearray:
    """JavaScript sends a lone surrogate when it truncates an emoji. That becomes U+FFFD."""
    if b"\\ud" not in body and b"\\uD" not in body:
        return body
    return _JSON_ESCAPE.sub(lambda match: rb"\ufffd" if match["lone"] else match[0], body)


def _describe_body(body_type: type[BaseModel]) -> dict[str, object]:
    content = {"application/json": {"schema": body_type.model_json_schema()}}
    return {"requestBody": {"required": True, "content": content}}


def _measure_latency(pipeline: FittedPipeline) -> float:
    """The seconds to predict one text. This also loads every kernel before the first request."""
    explain(pipeline, "A first text, with a nonceword.")
    timer = timeit.Timer(lambda: pipeline.predict_proba(["A short text"]))
    return min(timer.repeat(_LATENCY_SAMPLE_COUNT, number=1))
