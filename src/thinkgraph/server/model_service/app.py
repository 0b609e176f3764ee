"""The model service's routes."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from thinkgraph.blocks.models.model import Model
from thinkgraph.server.model_service.openapi import describe_paths
from thinkgraph.server.model_service.rows import RequestError, RowPredictor
from thinkgraph.server.service import PendingRequests, create_service

# Below this, a thread switch would be a large part of the time.
_INLINE_BYTES = 2**13
# Parsed JSON takes some twenty times its size, so large requests run one at a time.
_LARGE_BYTES = 2**20
_SMALL_WORKER_COUNT = 4


def create_model_app(model: Model, token: str | None = None, loopback: bool = True) -> FastAPI:
    """Return the service that answers `POST /predict` with `model`.

    Args:
        model: The trained model.
        token: Required on all routes but the API's documentation. None requires none.
        loopback: Accept only loopback names in the `Host` header.
    """
    predictor, pending = RowPredictor(model), PendingRequests()
    small_pool = ThreadPoolExecutor(_SMALL_WORKER_COUNT, "predict")
    large_pool = ThreadPoolExecutor(1, "large-predict")
    summary = "Predictions for raw rows, from a saved model."
    # The description needs no token, so with one it omits the values that the model saw.
    paths = describe_paths(model, lists_values=token is None)
    app = create_service("thinkgraph model", summary, paths, token, loopback)

    async def post_predict(request: Request) -> Response:
        try:
            async with pending.admit(request) as body:
                if len(body) <= _INLINE_BYTES:
                    content = predictor.answer_request(body)
                else:
                    pool = large_pool if len(body) > _LARGE_BYTES else small_pool
                    content = await asyncio.wrap_future(pool.submit(predictor.answer_request, body))
        except RequestError as error:
            return Response(error.encode_body(), error.status, media_type="application/json")
        except ClientDisconnect, asyncio.CancelledError:
            detail = "The service is stopping, or the client disconnected."
            return JSONResponse({"detail": detail}, 503)
        return Response(content, media_type="application/json")

    async def get_health(request: Request) -> Response:
        return JSONResponse({"model": model.summary()})

    app.add_route("/predict", post_predict, ["POST"])
    app.add_route("/health", get_health, ["GET"])
    return app
