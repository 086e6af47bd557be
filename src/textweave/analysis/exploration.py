"""Data for the report's figures: a row sample, a t-SNE projection, and each class's keywords."""

import numpy as np

from textweave.classifier.pipeline import FittedPipeline
from textweave.dataset.targets import Targets
from textweave.graph.subgraph import ClassWords
from textweave.linalg.norms import normalize_l2
from textweave.runtime.progress import report_progress

_MIN_SAMPLED_ROWS_PER_CLASS = 8
_MIN_TSNE_ROWS = 5
_CANDIDATES_PER_CLASS = 40  # Words that the model scores


def sample_rows(targets: Targets, count: int) -> np.ndarray:
    """Sorted random indices, which include a few rows of every class if `count` allows."""
    order = np.random.default_rng(0).permutation(len(targets))
    class_ids = targets.get_rarest_classes()[order]
    by_class = np.argsort(class_ids, kind="stable")
    class_starts = np.searchsorted(class_ids[by_class], class_ids[by_class])
    ranks = np.empty(len(order), int)
    ranks[by_class] = np.arange(len(order)) - class_starts
    priorities = np.minimum(ranks, _MIN_SAMPLED_ROWS_PER_CLASS)
    return np.sort(order[np.argsort(priorities, kind="stable")[:count]])


def project_texts(pipeline: FittedPipeline, texts: list[str]) -> np.ndarray:
    """Two coordinates for each text, by t-SNE on the model's embeddings."""
    from sklearn.manifold import TSNE

    report_progress("Projecting texts")
    embeddings = pipeline.predictor.embed_texts(texts)
    embeddings = normalize_l2(embeddings - embeddings.mean(axis=0))
    # Jitter separates identical texts, and t-SNE's initialization needs at least rank 2.
    jitter = np.random.default_rng(0).normal(0, 1e-3, (len(texts), embeddings.shape[1] + 2))
    embeddings = np.pad(embeddings, ((0, 0), (0, 2))) + jitter
    if len(texts) < _MIN_TSNE_ROWS:
        return np.asarray(embeddings[:, :2])
    tsne = TSNE(perplexity=min(30, len(texts) / 4), max_iter=400, angle=0.7, random_state=0)
    return np.asarray(tsne.fit_transform(embeddings.astype(np.float32)))


def rank_class_words(pipeline: FittedPipeline, classes: ClassWords, words: list[str]) -> np.ndarray:
    """Strengths that are positive for words that are frequent in a class and score highly alone."""
    strengths = np.zeros_like(classes.strengths)
    if not strengths.size:
        return strengths
    candidates = np.argsort(-classes.strengths, axis=1, kind="stable")[:, :_CANDIDATES_PER_CLASS]
    unique_ids, inverse = np.unique(candidates, return_inverse=True)
    scores = pipeline.predictor.decision_function([words[i] for i in unique_ids]).scores
    scores = scores - np.median(scores, axis=0)
    if not pipeline.multilabel:
        scores -= scores.mean(axis=1, keepdims=True)
    class_scores = scores[inverse.reshape(candidates.shape), classes.class_ids[:, None]]
    differences = np.take_along_axis(classes.strengths, candidates, axis=1)
    np.put_along_axis(strengths, candidates, differences.clip(0) ** 0.5 * class_scores.clip(0), 1)
    return strengths
