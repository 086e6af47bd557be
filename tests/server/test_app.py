import json
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import Mock

import httpx
import numpy as np
import pytest
from fastapi.testclient import TestClient
from support import TEXTWEAVE_COMMAND

from textweave import TextClassifier
from textweave.server.app import create_app

pytestmark = pytest.mark.xdist_group("server")


@contextmanager
def start_server(model, *flags):
    command = [*TEXTWEAVE_COMMAND, "serve", model, "--port", "0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line.split()[-1] for line in process.stderr if line.startswith("Serving"))
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield process, client
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def client(demo_directory):
    flags = ["--max-bytes", "500000", "--max-texts", "200"]
    with start_server(demo_directory / "model", *flags) as (_, client):
        yield client


def send_request_headers(client, headers):
    connection = socket.create_connection((client.base_url.host, client.base_url.port), 30)
    connection.sendall(f"POST /predict HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n".encode())
    return connection


def test_concurrent_predictions_match_the_library(client, classifier, corpus):
    def predict_batch(start):
        texts = corpus.test_texts[start : start + 3]
        return client.post("/predict", json={"texts": texts}).json()["predictions"]

    with ThreadPoolExecutor(16) as pool:
        rows = [row for batch in pool.map(predict_batch, range(0, 120, 3)) for row in batch]
    assert [row["label"] for row in rows] == classifier.predict(corpus.test_texts).tolist()
    expected = classifier.predict_proba(corpus.test_texts).max(axis=1)
    np.testing.assert_allclose([row["confidence"] for row in rows], expected)
    assert client.post("/predict", json={"texts": []}).json() == {"predictions": []}
    response = client.post("/predict", json={"texts": [None], "min_confidence": 0.5})
    assert response.json() == {"predictions": [{"label": None, "confidence": 0.25}]}


def test_health_model_explain_and_documentation_routes(client, classifier):
    assert client.base_url.host == "127.0.0.1"
    assert client.get("/health").json() == {"status": "ok"}
    assert client.get("/model").json()["classes"] == classifier.classes_.tolist()
    explanation = client.post("/explain", json={"text": "log a record"}).json()
    assert explanation["words"] == classifier.explain("log a record").to_dict()["words"]
    assert '"texts"' in json.dumps(client.get("/openapi.json").json()["paths"]["/predict"])
    assert client.get("/docs").status_code == 200


@pytest.mark.parametrize(
    ("path", "body", "status_code", "detail"),
    [
        ("/predict", b"{", 400, "Invalid JSON"),
        ("/predict", b"\xff", 400, "Invalid JSON"),
        ("/predict", b'{"texts": ' + b"[" * 5000, 400, "recursion"),
        ("/predict", b"{}", 422, "texts: Field required"),
        ("/predict", b'{"texts": "one"}', 422, "valid array"),
        ("/predict", b'{"texts": ["a", 2]}', 422, "texts.1"),
        ("/predict", json.dumps({"texts": [""] * 201}).encode(), 413, "at most 200"),
        ("/explain", b'{"text": "a", "label": "sport"}', 422, "Unknown class"),
    ],
    ids=range(8),
)
def test_invalid_request_returns_status_and_detail(client, path, body, status_code, detail):
    response = client.post(path, content=body)
    assert response.status_code == status_code
    assert detail in response.json()["detail"]


def test_lone_surrogate_is_replaced(client):
    body = rb'{"texts": ["log a record \ud83d", "\uDE00 xml element"]}'
    predictions = client.post("/predict", content=body).json()["predictions"]
    assert [row["label"] for row in predictions] == ["logging", "xml"]
    body = rb'{"text": "\ud83d\ude00 \\ud83d \ud83d\ud83d\ude00"}'
    assert client.post("/explain", content=body).json()["text"] == "😀 \\ud83d \ufffd😀"


def test_oversized_body_is_rejected_before_it_ends(client):
    with send_request_headers(client, "Content-Length: 500001") as connection:
        assert b" 413 " in connection.recv(100)
    with send_request_headers(client, "Transfer-Encoding: chunked") as connection:
        connection.sendall(b"%x\r\n%s\r\n" % (500_001, b" " * 500_001))
        assert b" 413 " in connection.recv(100)


def test_non_loopback_host_header_is_rejected(client):
    assert client.get("/model", headers={"Host": "example.test"}).status_code == 403


def test_non_loopback_address_requires_a_token(run_cli, demo_directory, monkeypatch):
    monkeypatch.delenv("TEXTWEAVE_TOKEN", raising=False)
    monkeypatch.setattr(socket, "create_server", Mock(side_effect=AssertionError("Bound a socket")))
    stderr = run_cli("serve", demo_directory / "model", "--host", "0.0.0.0", status=1).err
    assert "--no-token" in stderr


def test_multilabel_prediction_has_parallel_lists(multilabel_corpus):
    model = TextClassifier().fit(multilabel_corpus.texts, multilabel_corpus.labels)
    app = create_app(model, token=None, no_token=True, max_bytes=1000, max_texts=10)
    body = {"texts": multilabel_corpus.texts[90:91]}
    with ThreadPoolExecutor(1) as pool:  # Playwright's event loop may own this thread.
        response = pool.submit(TestClient(app).post, "/predict", json=body).result()
    row = response.json()["predictions"][0]
    assert sorted(row["label"]) == ["email", "formats"]
    assert len(row["confidence"]) == 2


def test_token_authentication_page_and_graceful_shutdown(demo_directory, page):
    with start_server(demo_directory / "model", "--token", "secret") as (process, client):
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            assert client.post("/predict", json={"texts": []}, headers=headers).status_code == 401
            assert client.get("/model", headers=headers).status_code == 401
        page.goto(str(client.base_url))
        page.fill("#token", "secret")
        page.fill("#text", "<img src=x onerror=alert(1)> log a record with the logger")
        page.click("button")
        page.wait_for_selector("#result")
        assert page.inner_text("#prediction").startswith("logging (")
        assert page.inner_text("#highlights") == page.input_value("#text")
        assert "logger" in page.inner_text("#words")
        body = b'{"texts": ["log a record"]}'
        headers = (
            f"Authorization: Bearer secret\r\nContent-Length: {len(body)}\r\nExpect: 100-continue"
        )
        with send_request_headers(client, headers) as connection:
            assert b" 100 " in connection.recv(100)
            process.terminate()
            time.sleep(0.5)
            connection.sendall(body)
            assert b'"label":"logging"' in connection.makefile("rb").read()
        process.wait(30)
