import json
import shutil

import numpy as np
import pytest

from textweave import (
    TextClassifier,
    TextweaveError,
    load,
)
from textweave.nn.encoders.frozen import EncoderRunner


def test_fit_caches_embeddings_and_predict_does_not(
    create_classifier, corpus, tmp_path, monkeypatch
):
    monkeypatch.setenv("TEXTWEAVE_CACHE", str(tmp_path))
    encoded, encode = [], EncoderRunner.vectors
    monkeypatch.setattr(
        EncoderRunner,
        "vectors",
        lambda *arguments: encoded.extend(arguments[1]) or encode(*arguments),
    )
    model = create_classifier("weave+encoder").fit(corpus.texts, corpus.labels)
    model.predict(["the logger"])
    create_classifier("weave+encoder").fit(
        [*corpus.texts, "the logger"], [*corpus.labels, "logging"]
    )
    assert sorted(encoded) == sorted([*corpus.texts, "the logger", "the logger"])
    assert b"logger" not in (tmp_path / "vectors.sqlite").read_bytes()


def test_saved_bert_replaces_first_stage_and_is_not_needed_to_load(
    create_classifier, corpus, tmp_path
):
    create_classifier("bert", epochs=3).fit(corpus.texts, corpus.labels).save(tmp_path / "bert")
    model = create_classifier("bgf", epochs=3, fine_tune=False).set_params(
        encoder=tmp_path / "bert"
    )
    model.fit(corpus.texts, corpus.labels).save(tmp_path / "bgf")
    first, name = load(tmp_path / "bert"), "encoder.model.embeddings.word_embeddings.weight"
    shutil.rmtree(tmp_path / "bert")
    np.testing.assert_array_equal(
        *(model.pipeline_.predictor.weights[name] for model in (first, load(tmp_path / "bgf")))
    )


def test_invalid_encoder_raises_without_running_remote_code(corpus, tiny_encoder, tmp_path):
    directory = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    config = json.loads((directory / "config.json").read_text())
    custom = {
        "model_type": "custom",
        "auto_map": {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"},
    }
    (directory / "config.json").write_text(json.dumps(config | custom))
    (directory / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for encoder, message in [
        (directory, "never run"),
        ("./missing", "no encoder directory"),
        ("not a name", "neither a directory"),
    ]:
        with pytest.raises(TextweaveError, match=message):
            TextClassifier(encoder=encoder).fit(corpus.texts, corpus.labels)
    assert not (tmp_path / "ran").exists()
