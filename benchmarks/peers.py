"""Baseline classifiers from other libraries, each with `fit` and `predict`."""

import os
import tempfile

import numpy as np

from textweave.text.tokenizer import tokenize

_LABEL_PREFIX = "__label__"


def pretokenize_texts(texts):
    """Tokenize `texts` with textweave's tokenizer, and join the tokens with spaces."""
    return [" ".join(tokens) for tokens in tokenize(texts).to_tokens()]


class FastTextClassifier:
    """fastText with 25 epochs, learning rate 1.0 and word bigrams.

    The constructor writes the tokenized training file, so that the time of `fit` excludes it.
    `predict` takes pretokenized texts.
    """

    def __init__(self, texts, labels):
        self.classes = sorted(set(labels))
        class_indices = {label: index for index, label in enumerate(self.classes)}
        lines = [
            f"{_LABEL_PREFIX}{class_indices[label]} {text}\n"
            for text, label in zip(pretokenize_texts(texts), labels, strict=True)
        ]
        np.random.default_rng(0).shuffle(lines)
        self.training_file = tempfile.NamedTemporaryFile("w", encoding="utf-8")  # noqa: SIM115
        self.training_file.writelines(lines)
        self.training_file.flush()

    def fit(self, _texts, _labels):
        import fasttext

        self.model = fasttext.train_supervised(
            self.training_file.name,
            epoch=25,
            lr=1.0,
            wordNgrams=2,
            thread=os.process_cpu_count(),
            verbose=0,
        )

    def predict(self, texts):
        predictions, _ = self.model.predict(texts)
        return [self.classes[int(labels[0].removeprefix(_LABEL_PREFIX))] for labels in predictions]


def create_tfidf_pipeline(max_ngram=2, pretokenized=False, classifier=None):
    """Create a scikit-learn pipeline of sublinear TF-IDF and `classifier`, by default LinearSVC."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    vectorizer = TfidfVectorizer(ngram_range=(1, max_ngram), sublinear_tf=True)
    if pretokenized:
        vectorizer.set_params(token_pattern=r"\S+")
    return make_pipeline(vectorizer, classifier or LinearSVC())
