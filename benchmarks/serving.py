"""HTTP throughput on loopback, against a minimal FastAPI application around scikit-learn."""

import asyncio
import json
import multiprocessing
import socket
import time
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from itertools import cycle

import aiohttp
import harness
import httpx
from peers import create_tfidf_pipeline

import textweave

CONNECTION_COUNT = 64
LOAD_TESTS = [{"batch": 1, "seconds": 4}, {"batch": 100, "seconds": 4}]
SOAK_TEST = {"batch": 1, "seconds": 60}  # Only for `weave`, on the first corpus


def serve_sklearn(model, port):
    import uvicorn
    from fastapi import FastAPI
    from pydantic import BaseModel

    class PredictionRequest(BaseModel):
        texts: list[str]

    app = FastAPI()

    @app.post("/predict")
    def predict(request: PredictionRequest):
        scores = model.decision_function(request.texts).reshape(len(request.texts), -1)
        labels = model.classes_[scores.argmax(1)].tolist()
        pairs = zip(labels, scores.max(1).tolist(), strict=True)
        return {"predictions": [{"label": label, "confidence": score} for label, score in pairs]}

    uvicorn.run(app, port=port, log_level="warning")


def serve_textweave(model, port):
    textweave.serve(model, port=port)


@contextmanager
def start_server(serve, model):
    """Run `serve` in a subprocess on a free loopback port, and yield its URL when it responds."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    process = multiprocessing.get_context("spawn").Process(target=serve, args=(model, port))
    process.start()
    url = f"http://127.0.0.1:{port}"
    try:
        while process.is_alive():
            with suppress(httpx.TransportError):
                httpx.get(f"{url}/health", trust_env=False, timeout=60)
                break
            time.sleep(0.1)
        yield url
    finally:
        process.terminate()
        process.join()


async def generate_load(url, texts, batch_size, duration_seconds):
    starts = range(0, len(texts) - batch_size + 1, batch_size)
    batches = [texts[start : start + batch_size] for start in starts]
    bodies = cycle([json.dumps({"texts": batch}).encode() for batch in batches])
    statuses = []
    start_time = time.perf_counter()

    async def send_requests(session):
        while time.perf_counter() < start_time + duration_seconds:
            async with session.post(f"{url}/predict", data=next(bodies)) as response:
                await response.read()
                statuses.append(response.status)

    async with aiohttp.ClientSession(headers={"Content-Type": "application/json"}) as session:
        await asyncio.gather(*(send_requests(session) for _ in range(CONNECTION_COUNT)))
    success_count = statuses.count(HTTPStatus.OK)
    throughput = batch_size * success_count / (time.perf_counter() - start_time)
    return {"texts_per_s": round(throughput), "errors": len(statuses) - success_count}


def measure_throughput(url, texts, load_test):
    return asyncio.run(generate_load(url, texts, load_test["batch"], load_test["seconds"]))


def main():
    arguments = harness.create_parser(__doc__, ["r8", "trec"]).parse_args()
    store = harness.ResultStore("serving", arguments)
    rows = []
    for corpus in arguments.corpora:
        train, test = harness.read_corpus(arguments.data_directory, corpus)
        for system, model, serve in (
            ("weave", textweave.TextClassifier(), serve_textweave),
            ("sklearn", create_tfidf_pipeline(), serve_sklearn),
        ):
            load_tests = list(LOAD_TESTS)
            if system == "weave" and corpus == arguments.corpora[0]:
                load_tests.append(SOAK_TEST)
            with start_server(serve, model.fit(train.texts, train.labels)) as url:
                for load_test in load_tests:
                    key = {"corpus": corpus, "system": system} | load_test
                    measure = partial(measure_throughput, url, test.texts, load_test)
                    rows.append(store.get_or_measure(key, measure))
    harness.print_rows(rows)


if __name__ == "__main__":
    main()
