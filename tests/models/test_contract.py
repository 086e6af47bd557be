"""The rules that every model obeys."""

import json
import random
import re
from collections import Counter
from functools import cache
from itertools import chain

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from support import run_python

from textweave import evaluate, load
from textweave.models.registry import list_model_names
from textweave.text.tokenizer import segment_text, tokenize

MODEL_NAMES = [*list_model_names(), "weave+encoder"]
MODEL_PARTITIONS = [
    MODEL_NAMES[0::2],
    MODEL_NAMES[1::2],
]  # Each is fitted once, by one test process.
XDIST_GROUPS = [pytest.mark.xdist_group(f"half {half}") for half in (0, 1)]
parametrize_models = pytest.mark.parametrize(
    "name", [pytest.param(name, marks=XDIST_GROUPS[i % 2]) for i, name in enumerate(MODEL_NAMES)]
)


@pytest.fixture(scope="module")
def get_fitted_classifier(create_classifier, corpus):
    return cache(lambda name: create_classifier(name).fit(corpus.texts, corpus.labels))


@parametrize_models
def test_learns_the_corpus(name, get_fitted_classifier, corpus):
    model = get_fitted_classifier(name)
    assert model.score(corpus.test_texts, corpus.test_labels) > 0.55
    assert 0.5 < model.validation_scores_["accuracy"] < 1
    assert model.history_
    probabilities = model.predict_proba(corpus.test_texts)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (
        model.predict(corpus.test_texts).tolist()
        == model.classes_[probabilities.argmax(axis=1)].tolist()
    )


@parametrize_models
def test_learns_multilabel_data(name, create_classifier, multilabel_corpus, tmp_path):
    create_classifier(name).fit(multilabel_corpus.texts, multilabel_corpus.labels).save(
        tmp_path / "model"
    )
    model = load(tmp_path / "model")
    assert (
        evaluate(model, multilabel_corpus.test_texts, multilabel_corpus.test_labels)["micro_f1"]
        > 0.6
    )
    assert ["email", "formats"] in model.predict(multilabel_corpus.test_texts)


@parametrize_models
def test_scores_are_independent_of_batch_and_order(name, get_fitted_classifier, corpus):
    model, texts = (
        get_fitted_classifier(name),
        [*corpus.test_texts[::12], "", "handler " * 300, "log"],
    )
    expected = model.predict_proba(texts)
    np.testing.assert_allclose(model.predict_proba(texts[::-1])[::-1], expected, atol=1e-4)
    np.testing.assert_allclose(
        [model.predict_proba([text])[0] for text in texts], expected, atol=1e-4
    )


@parametrize_models
def test_unknown_text_gets_the_prior(name, get_fitted_classifier):
    np.testing.assert_allclose(
        get_fitted_classifier(name).predict_proba(["", None, " ", "ꙮꙮꙮ"]), 0.25
    )
    assert get_fitted_classifier(name).predict_proba([]).shape == (0, 4)


@parametrize_models
def test_transform_returns_distinct_vectors(name, get_fitted_classifier, corpus):
    vectors = get_fitted_classifier(name).transform([*corpus.test_texts[:5], ""])
    assert np.isfinite(vectors).all()
    assert len(np.unique(vectors, axis=0)) == 6


@parametrize_models
def test_deleting_the_top_words_costs_more_than_deleting_random_ones(
    name, get_fitted_classifier, corpus
):
    model, generator, costs = get_fitted_classifier(name), random.Random(0), []
    for text in corpus.test_texts[::15]:
        actual = model.explain(text)
        words = [word.word for word in actual.words]
        texts = [
            "".join(span for span, word in segment_text(text) if word not in deleted_words)
            for deleted_words in (words[:2], generator.sample(words, 2))
        ]
        costs.append(
            actual.confidence - model.predict_proba(texts)[:, model.classes_ == actual.label]
        )
    by_top_words, by_random_words = np.mean(costs, axis=0)[:, 0]
    assert by_top_words > max(by_random_words, 0)


@parametrize_models
def test_fit_is_deterministic_and_preserves_global_state(
    name, create_classifier, get_fitted_classifier, corpus
):
    def get_global_state():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = get_global_state()
    refitted = create_classifier(name).fit(corpus.texts, corpus.labels)
    assert before == get_global_state()
    np.testing.assert_allclose(
        *(m.predict_proba(corpus.test_texts) for m in (refitted, get_fitted_classifier(name))),
        atol=1e-6,
    )


@parametrize_models
def test_saved_model_does_not_spell_rare_words(name, get_fitted_classifier, corpus, tmp_path):
    get_fitted_classifier(name).save(tmp_path / "model")
    texts = [set(tokens) for tokens in tokenize(corpus.texts).to_tokens()]
    rare_words = {word for word, count in Counter(chain(*texts)).items() if count < 3}
    arrays = load_file(next((tmp_path / "model").glob("*.safetensors")))
    # The encoder's own tokenizer is public, and independent of the training rows.
    stored = b"\n".join(x.tobytes() for key, x in arrays.items() if not key.endswith("/tokenizer"))
    assert not rare_words & set(re.findall("[a-z]{6,}", stored.decode("latin-1")))
    explanations = map(get_fitted_classifier(name).explain, corpus.test_texts[::30])
    assert not rare_words & {x for y in explanations for word in y.words for x in word.neighbours}


@parametrize_models
def test_fits_four_rows(name, create_classifier):
    texts = [
        "read the mail header",
        "parse the mail body",
        "run the event loop",
        "stop the event loop",
    ]
    model = create_classifier(name).fit(
        texts, ["mail", "mail", "loop", "loop"], unlabeled=["mail header"]
    )
    assert set(model.predict(texts)) == {"mail", "loop"}
    assert len(model.transduction_) == 1


@pytest.mark.parametrize(
    "names", [pytest.param(MODEL_PARTITIONS[i], marks=XDIST_GROUPS[i]) for i in (0, 1)]
)
def test_saved_models_are_complete_and_equal_in_a_new_process(
    names, get_fitted_classifier, corpus, tmp_path
):
    for name in names:
        get_fitted_classifier(name).save(tmp_path / name)
        assert {file.suffix for file in (tmp_path / name).iterdir()} == {".json", ".safetensors"}
    code = """
import json, os, sys
os.environ.update(HF_HUB_OFFLINE="1", HF_HOME=sys.argv[1] + "/none")
from textweave import load
names, texts = json.load(sys.stdin)
print(json.dumps([load(f"{sys.argv[1]}/{n}").predict_proba(texts).tolist() for n in names]))
"""
    actual = json.loads(run_python(code, tmp_path, input=json.dumps([names, corpus.test_texts])))
    for name, probabilities in zip(names, actual, strict=True):
        np.testing.assert_allclose(
            probabilities,
            get_fitted_classifier(name).predict_proba(corpus.test_texts),
            atol=1e-6,
            err_msg=name,
        )
