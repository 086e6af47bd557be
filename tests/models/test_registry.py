"""A model from another package trains, saves, loads, compares and serves."""

import json
import os
import subprocess
import tomllib
from pathlib import Path

import httpx
import numpy as np
import pytest
from support import TEXTWEAVE_COMMAND

from textweave import TextClassifier, TextweaveError, evaluate, load, register_model
from textweave.models import registry

EXAMPLE_DIRECTORY = Path(__file__).parents[2] / "examples" / "naive_bayes"


@pytest.fixture
def example_model(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE_DIRECTORY)
    monkeypatch.setattr(registry, "_registered_models", {})
    from textweave_naive_bayes import NaiveBayes

    return NaiveBayes


def test_registered_model_has_every_shared_feature(
    example_model, corpus, multilabel_corpus, tmp_path, monkeypatch
):
    register_model("mine", example_model)
    classifier = TextClassifier("mine", options={"alpha": 0.5}).fit(corpus.texts, corpus.labels)
    assert classifier.score(corpus.test_texts, corpus.test_labels) > 0.8
    assert classifier.validation_scores_["rows"] == 320
    assert classifier.explain("close the logger").words[0].word == "logger"
    np.testing.assert_allclose(classifier.predict_proba([""]), 0.25)
    classifier.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.options == {"alpha": 0.5}
    np.testing.assert_array_equal(
        *(x.predict_proba(corpus.test_texts) for x in (loaded, classifier))
    )
    texts, labels, *test_rows = multilabel_corpus
    classifier.fit(texts, labels, validation=test_rows)
    assert evaluate(classifier, *test_rows)["micro_f1"] > 0.8
    monkeypatch.setattr(registry, "_registered_models", {})
    with pytest.raises(TextweaveError, match="^Unknown model 'mine'"):
        load(tmp_path / "model")


@pytest.mark.parametrize("name", ["weave", "a,b", "a:b", ""])
def test_register_model_rejects_an_invalid_name(example_model, name):
    with pytest.raises(TextweaveError, match="name must be"):
        register_model(name, example_model)


def test_register_model_rejects_another_type():
    with pytest.raises(TextweaveError, match="must be a textweave.Model"):
        register_model("mine", dict)


def test_entry_point_reaches_every_command(demo_directory, tmp_path):
    project = tomllib.loads((EXAMPLE_DIRECTORY / "pyproject.toml").read_text())["project"]
    ((name, target),) = project["entry-points"]["textweave.models"].items()
    (metadata_directory := tmp_path / "example-0.1.0.dist-info").mkdir()
    (metadata_directory / "METADATA").write_text("Name: example\nVersion: 0.1.0\n")
    (metadata_directory / "entry_points.txt").write_text(f"[textweave.models]\n{name} = {target}\n")
    search_path = [str(tmp_path), str(EXAMPLE_DIRECTORY), os.environ.get("PYTHONPATH", "")]
    options = {"env": os.environ | {"PYTHONPATH": os.pathsep.join(search_path)}, "text": True}

    def run_command(*arguments):
        return subprocess.check_output([*TEXTWEAVE_COMMAND, *arguments], **options)

    data, model = demo_directory / "train.csv", tmp_path / "model"
    assert "Naive Bayes" in run_command("models")
    assert name in run_command("train", data, "-o", model, "-m", name, "--set", "alpha=0.5")
    comparison = run_command("compare", data, "--models", f"{name},weave", "--seeds", "1", "--json")
    assert {row["model"] for row in json.loads(comparison)["results"]} == {name, "weave"}
    command = [*TEXTWEAVE_COMMAND, "serve", model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, **options) as server:
        try:
            url = next(line.split()[-1] for line in server.stderr if line.startswith("Serving"))
            request = {"texts": ["close the logger"]}
            response = httpx.post(f"{url}/predict", json=request, trust_env=False, timeout=60)
        finally:
            server.terminate()
    assert response.json()["predictions"][0]["label"] == "logging"


def test_register_model_rejects_a_name_that_is_not_a_string():
    with pytest.raises(TextweaveError, match="name must be"):
        register_model(None, object())
