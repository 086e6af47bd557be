"""Accuracy, fit time, throughput and peak memory of `weave`, against scikit-learn and fastText."""

from functools import partial
from statistics import geometric_mean, mean

import harness
from peers import FastTextClassifier, create_tfidf_pipeline, pretokenize_texts

import textweave

ENGLISH_CORPORA = ["r8", "r52", "mr", "ohsumed", "20ng", "trec", "snippets"]
CHINESE_CORPORA = ["thucnews", "shopping10"]
SINGLE_LABEL_CORPORA = [*ENGLISH_CORPORA, *CHINESE_CORPORA]
SVM_MAX_NGRAMS = {"sklearn-1gram": 1, "sklearn-2gram": 2}
SYSTEMS = ["weave", "fasttext", *SVM_MAX_NGRAMS]
LATENCY_CALL_COUNT = 200
LATENCY_TEXT_LENGTH = 80  # characters


def measure_latency_ms(model, text):
    _, seconds = harness.time_call(
        lambda: [model.predict([text]) for _ in range(LATENCY_CALL_COUNT)], repeat_count=3
    )
    return 1000 * seconds / LATENCY_CALL_COUNT


def measure_system(data_directory, corpus, system):
    train, test = harness.read_corpus(data_directory, corpus)
    train_texts, test_texts = train.texts, test.texts
    if system == "weave":
        model = harness.warm_up_classifier(textweave.TextClassifier())
    elif system == "fasttext":
        test_texts = pretokenize_texts(test_texts)
        model = FastTextClassifier(train_texts, train.labels)
    else:
        pretokenized = corpus in CHINESE_CORPORA
        model = create_tfidf_pipeline(SVM_MAX_NGRAMS[system], pretokenized)
        if pretokenized:
            train_texts, test_texts = pretokenize_texts(train_texts), pretokenize_texts(test_texts)
    _, fit_seconds = harness.time_call(lambda: model.fit(train_texts, train.labels))
    predictions, predict_seconds = harness.time_call(
        lambda: model.predict(test_texts), repeat_count=5
    )
    timings = {
        "fit_s": fit_seconds,
        "texts_per_s": round(len(test_texts) / predict_seconds),
        "one_text_ms": measure_latency_ms(model, test_texts[0][:LATENCY_TEXT_LENGTH]),
    }
    if system != "weave":
        return {"accuracy": harness.compute_accuracy(predictions, test.labels)} | timings
    scores = textweave.evaluate(model, test.texts, test.labels)
    metrics = ("accuracy", "micro_f1", "macro_f1", "calibration_error")
    return {metric: scores[metric] for metric in metrics} | timings


def measure_graph_construction(data_directory):
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = harness.read_reference_corpus(data_directory, "r8-clean").texts
    _, graph_seconds = harness.time_call(lambda: textweave.build_graph(texts), repeat_count=5)
    _, tfidf_seconds = harness.time_call(
        lambda: TfidfVectorizer(ngram_range=(1, 2)).fit_transform(texts), repeat_count=5
    )
    return {"build_graph_s": graph_seconds, "tfidf_vectorizer_s": tfidf_seconds}


def list_accuracies(rows, system):
    return [
        row["accuracy"]
        for row in rows
        if row["system"] == system and row["corpus"] not in harness.MULTILABEL_CORPORA
    ]


def compute_speedups(rows, baseline):
    """Return the geometric mean speedups of `weave` over `baseline` in fit and in prediction.

    Uses the English corpora that have results for both systems, and returns None if none has.
    """
    rows_by_key = {(row["corpus"], row["system"]): row for row in rows}
    pairs = [
        (rows_by_key[corpus, "weave"], rows_by_key[corpus, baseline])
        for corpus in ENGLISH_CORPORA
        if {(corpus, "weave"), (corpus, baseline)} <= rows_by_key.keys()
    ]
    if not pairs:
        return None
    return (
        geometric_mean(other["fit_s"] / weave["fit_s"] for weave, other in pairs),
        geometric_mean(weave["texts_per_s"] / other["texts_per_s"] for weave, other in pairs),
    )


def print_summary(rows):
    for system in SYSTEMS:
        if accuracies := list_accuracies(rows, system):
            print(f"{system}: mean accuracy {mean(accuracies):.2%} on {len(accuracies)} corpora")
    if speedups := compute_speedups(rows, "fasttext"):
        fit_speedup, predict_speedup = speedups
        print(
            f"Speedup over fastText, English: fit {fit_speedup:.1f}, predict {predict_speedup:.1f}"
        )


def main():
    parser = harness.create_parser(__doc__, [*SINGLE_LABEL_CORPORA, *harness.MULTILABEL_CORPORA])
    parser.add_argument(
        "--systems", type=harness.parse_comma_list, default=SYSTEMS, help="comma-separated names"
    )
    arguments = parser.parse_args()
    data_directory = arguments.data_directory
    store = harness.ResultStore("main_job", arguments)
    rows = [
        store.get_or_measure(
            {"corpus": corpus, "system": system},
            partial(harness.run_in_subprocess, measure_system, data_directory, corpus, system),
        )
        for corpus in arguments.corpora
        for system in arguments.systems
        if system == "weave" or corpus not in harness.MULTILABEL_CORPORA
    ]
    harness.print_rows(rows)
    print_summary(rows)
    if (data_directory / "reference").exists():
        row = harness.ResultStore("graph", arguments).get_or_measure(
            {"corpus": "r8-clean"}, partial(measure_graph_construction, data_directory)
        )
        harness.print_rows([row])


if __name__ == "__main__":
    main()
