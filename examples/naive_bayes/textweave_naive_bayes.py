"""A model from another package: naive Bayes over hashed words, each class against the rest.

pip install examples/naive_bayes
textweave train demo/train.csv -o model --model naive-bayes --set alpha=0.5
"""

from dataclasses import dataclass

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from textweave import ClassScores, FitResult, Model, option

VECTORIZER = HashingVectorizer(n_features=2**16, alternate_sign=False, binary=True, norm=None)


@dataclass(frozen=True)
class NaiveBayesOptions:
    alpha: float = option(0.1, "Additive smoothing", low=1e-6)


@dataclass(frozen=True)
class NaiveBayesPredictor:
    log_ratios: np.ndarray  # Features by classes

    @property
    def class_count(self):
        return self.log_ratios.shape[1]

    def decision_function(self, texts):
        features = VECTORIZER.transform(texts)
        is_known = features @ self.log_ratios.any(axis=1) > 0
        return ClassScores(features @ self.log_ratios, is_known)

    def embed_texts(self, texts):
        return self.decision_function(texts).scores

    def to_state(self):
        return {"log_ratios": self.log_ratios}


class NaiveBayes(Model):
    summary = "Naive Bayes over hashed words"
    options_type = NaiveBayesOptions
    refits_cheaply = True

    def fit(self, dataset, config):
        def fit_predictor(rows):
            features, is_member = VECTORIZER.transform(rows.texts).T, rows.targets.to_matrix()
            inside = features @ (is_member * rows.weights[:, None]) + config.options.alpha
            outside = features @ (~is_member * rows.weights[:, None]) + config.options.alpha
            is_seen = features @ rows.weights > 0
            totals = inside[is_seen].sum(axis=0) / outside[is_seen].sum(axis=0)
            log_ratios = np.log(inside / outside / totals) * is_seen[:, None]
            return NaiveBayesPredictor(log_ratios.astype(np.float32))

        return FitResult.from_cross_validation(dataset, fit_predictor)

    def load_predictor(self, state, options):
        return NaiveBayesPredictor(state["log_ratios"])
