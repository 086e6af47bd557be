"""Label error detection against cleanlab, and active learning against random sampling."""

from functools import partial
from itertools import product

import harness
import numpy as np
from few_labels import sample_labeled_indices
from peers import create_tfidf_pipeline

import textweave

NOISE_RATE = 0.05  # fraction of labels that are replaced
ROUND_COUNT = 3
ROWS_PER_ROUND = 50
ACTIVE_LEARNING_CORPORA = ["r8", "trec", "snippets", "mr"]


def add_label_noise(labels, seed):
    """Return class indices with uniform label noise, and the indices of the changed rows."""
    generator = np.random.default_rng(seed)
    classes, targets = np.unique(labels, return_inverse=True)
    noisy_indices = generator.choice(len(targets), round(NOISE_RATE * len(targets)), replace=False)
    offsets = generator.integers(1, len(classes), len(noisy_indices))
    targets[noisy_indices] = (targets[noisy_indices] + offsets) % len(classes)
    return targets, noisy_indices


def rank_with_cleanlab(texts, labels):
    """Return one ranking of the rows for each of cleanlab's two scoring methods."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    pipeline = create_tfidf_pipeline(classifier=LogisticRegression(alpha=1 / 30, max_iter=300))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    probabilities = cross_val_predict(pipeline, texts, labels, cv=folds, method="predict_proba")
    return [
        np.argsort(get_label_quality_scores(labels, probabilities, method=method))
        for method in ("self_confidence", "normalized_margin")
    ]


def measure_error_detection(data_directory, corpus, seed):
    """Measure R-precision. cleanlab's score is that of its better ranking."""
    train, _ = harness.read_corpus(data_directory, corpus)
    labels, noisy_indices = add_label_noise(train.labels, seed)
    audit, audit_seconds = harness.time_call(lambda: textweave.audit(train.texts, labels))
    rankings, cleanlab_seconds = harness.time_call(lambda: rank_with_cleanlab(train.texts, labels))

    def compute_r_precision(ranking):
        return float(np.isin(noisy_indices, ranking[: len(noisy_indices)]).mean())

    return {
        "audit": compute_r_precision([row["index"] for row in audit.suspects]),
        "cleanlab": max(map(compute_r_precision, rankings)),
        "audit_s": audit_seconds,
        "cleanlab_s": cleanlab_seconds,
    }


def select_rows(table, indices):
    return [table.texts[index] for index in indices], [table.labels[index] for index in indices]


def measure_active_learning(data_directory, corpus, seed):
    """Measure accuracy after `ROUND_COUNT` rounds of labeling, starting from ten labels per class.

    A fifth of the training split is held out as a test set with the distribution of the pool.
    """
    train, test = harness.read_corpus(data_directory, corpus)
    permutation = np.random.default_rng(seed).permutation(len(train))
    holdout_indices, pool_indices = np.split(permutation, [len(train) // 5])
    holdout_texts, holdout_labels = select_rows(train, holdout_indices)
    texts, labels = select_rows(train, pool_indices)
    initial_indices = set(sample_labeled_indices(labels, seed).tolist())

    def mask_labels(labeled_indices):
        return [label if index in labeled_indices else None for index, label in enumerate(labels)]

    def score_strategy(strategy, labeled_indices):
        classifier = textweave.TextClassifier().fit(texts, mask_labels(labeled_indices))
        return {
            strategy: classifier.score(test.texts, test.labels),
            f"{strategy}_kept_back": classifier.score(holdout_texts, holdout_labels),
        }

    suggested_indices = set(initial_indices)
    for _ in range(ROUND_COUNT):
        audit = textweave.audit(texts, mask_labels(suggested_indices), to_label=ROWS_PER_ROUND)
        suggested_indices |= {row["index"] for row in audit.to_label}
    unlabeled_indices = sorted(set(range(len(texts))) - initial_indices)
    shuffled_indices = np.random.default_rng(seed).permutation(unlabeled_indices)
    random_indices = {*initial_indices, *shuffled_indices[: ROUND_COUNT * ROWS_PER_ROUND]}
    return score_strategy("suggested", suggested_indices) | score_strategy("random", random_indices)


def run_workload(arguments, workload, measure, corpora, seed_count):
    store = harness.ResultStore("label_audit", arguments)
    rows = [
        store.get_or_measure(
            {"work": workload, "corpus": corpus, "seed": seed},
            partial(measure, arguments.data_directory, corpus, seed),
        )
        for corpus, seed in product(corpora, range(seed_count))
        if corpus in arguments.corpora
    ]
    if rows:
        harness.print_rows(rows)


def main():
    arguments = harness.create_parser(__doc__, ACTIVE_LEARNING_CORPORA).parse_args()
    run_workload(arguments, "finding", measure_error_detection, ["r8", "trec"], seed_count=3)
    run_workload(
        arguments, "labelling", measure_active_learning, ACTIVE_LEARNING_CORPORA, seed_count=5
    )


if __name__ == "__main__":
    main()
