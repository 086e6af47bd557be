"""`weave` on a million texts and a thousand classes, against fastText and without size limits."""

from functools import partial

import harness
import numpy as np
from peers import FastTextClassifier, pretokenize_texts
from synthetic import generate_documents

import textweave

SYNTHETIC_CORPORA = {
    "100k": {"row_count": 100_000, "class_count": 20},
    "1m": {"row_count": 1_000_000, "class_count": 20},
    "1000-classes": {"row_count": 100_000, "class_count": 1000},
}
SYNTHETIC_TEST_ROW_COUNT = 20_000
UNLIMITED_SYSTEM = "weave, no caps"
UNLIMITED_OPTIONS = {
    "max_words": 10**8,
    "max_pairs": 10**8,
    "max_pieces": 10**8,
    "graph_tokens": 10**8,
    "graph_words": 50_000,
    "max_weights": 10**11,
}
SYSTEMS = ["weave", "fasttext", UNLIMITED_SYSTEM]
NEIGHBOR_COUNT = 15
RECALL_QUERY_COUNT = 500


def load_splits(data_directory, corpus):
    """Return (texts, labels) for the training split and for the test split."""
    if sizes := SYNTHETIC_CORPORA.get(corpus):
        test_sizes = sizes | {"row_count": SYNTHETIC_TEST_ROW_COUNT}
        return generate_documents(**sizes), generate_documents(**test_sizes, seed=1)
    return [(table.texts, table.labels) for table in harness.read_corpus(data_directory, corpus)]


def measure_system(data_directory, corpus, system):
    (texts, labels), (test_texts, test_labels) = load_splits(data_directory, corpus)
    if system == "fasttext":
        test_texts = pretokenize_texts(test_texts)
        model = FastTextClassifier(texts, labels)
    else:
        options = UNLIMITED_OPTIONS if system == UNLIMITED_SYSTEM else None
        model = harness.warm_up_classifier(textweave.TextClassifier(options=options))
    _, fit_seconds = harness.time_call(lambda: model.fit(texts, labels))
    predictions, predict_seconds = harness.time_call(
        lambda: model.predict(test_texts), repeat_count=2
    )
    return {
        "accuracy": harness.compute_accuracy(predictions, test_labels),
        "fit_s": fit_seconds,
        "texts_per_s": round(len(test_texts) / predict_seconds),
    }


def measure_neighbor_search(data_directory, row_count):
    from textweave.graph.doc_word import compute_corpus_tfidf
    from textweave.graph.neighbors import compute_lsa_embeddings, find_approximate_neighbors
    from textweave.text.tokenizer import tokenize

    train, _ = harness.read_corpus(data_directory, "glosses")
    corpus = tokenize(train.texts[:row_count])
    embeddings = compute_lsa_embeddings(compute_corpus_tfidf(corpus), len(corpus.words), 0)
    edges, seconds = harness.time_call(
        lambda: find_approximate_neighbors(embeddings, NEIGHBOR_COUNT)
    )
    is_retrieved = edges.to_scipy(len(embeddings))[:RECALL_QUERY_COUNT].toarray() > 0
    similarities = embeddings[:RECALL_QUERY_COUNT] @ embeddings.T
    # The most similar row is the query itself.
    thresholds = np.sort(similarities, axis=1)[:, -(NEIGHBOR_COUNT + 1), None]
    hit_count = (is_retrieved & (similarities >= thresholds)).sum()
    return {"seconds": seconds, "recall": float(hit_count / (RECALL_QUERY_COUNT * NEIGHBOR_COUNT))}


def main():
    parser = harness.create_parser(__doc__, [*SYNTHETIC_CORPORA, "glosses", "shopping10"])
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    arguments = parser.parse_args()
    data_directory = arguments.data_directory
    store = harness.ResultStore("scale", arguments)
    rows = [
        store.get_or_measure(
            {"corpus": corpus, "system": system},
            partial(harness.run_in_subprocess, measure_system, data_directory, corpus, system),
        )
        for corpus in arguments.corpora
        for system in arguments.systems
        if (corpus, system) != ("1000-classes", UNLIMITED_SYSTEM)
    ]
    harness.print_rows(rows)
    if "glosses" in arguments.corpora:
        store = harness.ResultStore("neighbours", arguments)
        rows = [
            store.get_or_measure(
                {"rows": row_count}, partial(measure_neighbor_search, data_directory, row_count)
            )
            for row_count in (10_000, 100_000)
        ]
        harness.print_rows(rows)


if __name__ == "__main__":
    main()
