"""A model trained on several text columns takes them in Python and over HTTP."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fastapi.testclient import TestClient

from textweave import TextClassifier, TextweaveError, evaluate, write_table
from textweave.server.app import create_app

COLUMNS = {"id": [1, 2], "Body": ["log a record", "the xml element"], "subject": ["level", None]}
JOINED_TEXTS = ["level\nlog a record", "the xml element"]


@pytest.fixture(scope="module")
def two_column_classifier(corpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("columns") / "train.csv"
    subjects, bodies = zip(*(text.split(" ", 1) for text in corpus.texts), strict=True)
    write_table(path, {"subject": subjects, "body": bodies, "label": corpus.labels})
    return TextClassifier().fit_files(path, text=["subject", "body"])


@pytest.mark.parametrize(
    "create_rows", [pd.DataFrame, pl.DataFrame, pa.table, lambda x: pa.table(x).to_pylist()]
)
def test_named_columns_are_joined_in_training_order(two_column_classifier, create_rows):
    classifier, rows = two_column_classifier, create_rows(COLUMNS)
    np.testing.assert_array_equal(*map(classifier.predict_proba, (rows, JOINED_TEXTS)))
    assert classifier.score(rows, ["logging", "xml"]) == 1
    assert evaluate(classifier, rows, ["logging", "xml"])["accuracy"] == 1
    with pytest.raises(TextweaveError, match="no column 'subject'"):
        classifier.predict(create_rows({"body": ["a"]}))


def test_server_accepts_objects(two_column_classifier):
    app = create_app(two_column_classifier, token=None, no_token=True, max_bytes=1000, max_texts=10)

    def post_json(path, **body):
        with ThreadPoolExecutor(1) as pool:  # Playwright's event loop may own this thread.
            return pool.submit(TestClient(app).post, path, json=body).result()

    rows = pa.table(COLUMNS).to_pylist()
    expected = post_json("/predict", texts=JOINED_TEXTS).json()
    assert post_json("/predict", texts=rows).json() == expected
    assert post_json("/explain", text=rows[0]).json()["text"] == JOINED_TEXTS[0]
    assert post_json("/predict", texts=[{}]).status_code == 422
