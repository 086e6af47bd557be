from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import run_python


@pytest.mark.parametrize("name", ["weave", "textcnn", "weave+encoder"])
def test_concurrent_predictions_match_serial_predictions(create_classifier, corpus, name):
    model = create_classifier(name, **({"epochs": 1} if name == "textcnn" else {})).fit(
        corpus.texts, corpus.labels
    )
    with ThreadPoolExecutor(8) as pool:
        probabilities = list(pool.map(model.predict_proba, [corpus.test_texts] * 16))
    np.testing.assert_allclose(
        probabilities, [model.predict_proba(corpus.test_texts)] * 16, atol=1e-6
    )


def test_forked_process_can_fit_and_predict(demo_directory):
    code = """
import multiprocessing, sys, textweave
table = textweave.read_table(sys.argv[1])
def fit_and_predict(_):
    model = textweave.TextClassifier().fit(table.texts, table.labels)
    return model.predict(table.texts * 20).tolist()
expected = fit_and_predict(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(fit_and_predict, [1, 2]) == [expected] * 2)
"""
    assert run_python(code, demo_directory / "train.csv", timeout=120).strip() == "True"
