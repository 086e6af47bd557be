import pytest
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from support import run_python

from textweave import TextClassifier, TextweaveError, compare
from textweave.analysis import comparison
from textweave.models import registry


def compare_on_test_rows(corpus, models, seeds=1, **arguments):
    test = corpus.test_texts, corpus.test_labels
    return compare(corpus.texts, corpus.labels, models, test=test, seeds=seeds, **arguments)


def score_separate_fit(estimator, corpus):
    return estimator.fit(corpus.texts, corpus.labels).score(corpus.test_texts, corpus.test_labels)


def list_accuracies(result):
    return [run["accuracy"] for run in result.runs]


@pytest.mark.parametrize("model", ["weave:graph=off", TextClassifier(options={"graph": False})])
def test_scores_match_separate_fits(corpus, model):
    result = compare_on_test_rows(corpus, [model], seeds=2)
    assert list_accuracies(result) == [
        score_separate_fit(TextClassifier(options={"graph": False}, random_state=seed), corpus)
        for seed in (0, 1)
    ]
    assert result.protocol.startswith("inductive")


def test_pipeline_is_cloned_and_seeded(corpus):
    def create_pipeline(seed):
        tree = DecisionTreeClassifier(splitter="random", max_features=5, random_state=seed)
        return make_pipeline(TfidfVectorizer(), tree)

    pipeline = create_pipeline(99)
    result = compare_on_test_rows(corpus, {"tree": pipeline}, seeds=3)
    expected = [score_separate_fit(create_pipeline(seed), corpus) for seed in range(3)]
    assert len(set(expected)) > 1
    assert list_accuracies(result) == expected
    assert result.results[0]["model"] == "tree"
    assert pipeline[-1].random_state == 99
    assert not hasattr(pipeline[-1], "tree_")


def test_multilabel_estimator_receives_an_indicator_matrix(multilabel_corpus):
    corpus = multilabel_corpus
    pipeline = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LinearSVC(random_state=0)))
    actual = compare_on_test_rows(corpus, [pipeline]).results[0]["mean"]
    binarizer = MultiLabelBinarizer()
    pipeline.fit(corpus.texts, binarizer.fit_transform(corpus.labels))
    predicted = pipeline.predict(corpus.test_texts)
    expected = f1_score(binarizer.transform(corpus.test_labels), predicted, average="micro")
    assert actual == pytest.approx(expected)
    with pytest.raises(TextweaveError, match="OneVsRestClassifier"):
        compare_on_test_rows(corpus, [make_pipeline(TfidfVectorizer(), LinearSVC())])


def test_default_names_are_unique(corpus):
    models = [make_pipeline(TfidfVectorizer(), LinearSVC(C=cost)) for cost in (1, 0.01)]
    names = [run["model"] for run in compare_on_test_rows(corpus, models).runs]
    assert names == ["TfidfVectorizer+LinearSVC", "TfidfVectorizer+LinearSVC (2)"]


def test_saved_model_is_scored_without_refitting(corpus, classifier, demo_directory):
    labels = corpus.labels[80:] + corpus.labels[:80]  # A refit would learn these wrong labels.
    models = {"saved": demo_directory / "model"}
    result = compare_on_test_rows(corpus._replace(labels=labels), models, seeds=2)
    assert list_accuracies(result) == [classifier.score(corpus.test_texts, corpus.test_labels)] * 2
    assert result.results[0]["fit_seconds"] is None
    assert "not refitted" in result.caption()
    with pytest.raises(TextweaveError, match="requires `test`"):
        compare(corpus.texts, corpus.labels, models)
    with pytest.raises(TextweaveError, match="cannot take unlabeled texts"):
        compare_on_test_rows(corpus, models, transductive=True)


@pytest.mark.parametrize(
    ("models", "transductive", "message"),
    [
        ("weave", False, "non-empty list"),
        ([], False, "non-empty list"),
        (DummyClassifier(), False, "non-empty list"),
        (["weve"], False, "Unknown model"),
        ([3], False, "estimator instance"),
        ([LinearSVC], False, "estimator instance"),
        ([LinearSVC()], False, "must accept raw texts"),
        ([DummyClassifier()], True, "cannot take unlabeled texts"),
    ],
)
def test_compare_raises_on_invalid_models(corpus, models, transductive, message):
    with pytest.raises(TextweaveError, match=message):
        compare_on_test_rows(corpus, models, transductive=transductive)


def test_cached_run_is_not_reused_for_another_object(corpus, tmp_path, monkeypatch):
    def get_accuracy(model):
        result = compare_on_test_rows(corpus, {"model": model}, runs_file=tmp_path / "runs.json")
        return result.runs[0]["accuracy"]

    assert get_accuracy(make_pipeline(TfidfVectorizer(), LinearSVC())) > 0.6
    assert get_accuracy(DummyClassifier()) == 0.25
    biased = TextClassifier(class_weight={"xml": 1e4})
    assert (
        get_accuracy(TextClassifier()) > get_accuracy(biased) == score_separate_fit(biased, corpus)
    )

    class CountingModel(type(registry.get_model("weave"))):
        fit_count = 0

        def __init__(self):
            vars(self).update(vars(registry.get_model("weave")))

        def fit(self, dataset, config):
            CountingModel.fit_count += 1
            return super().fit(dataset, config)

    monkeypatch.setattr(registry, "_registered_models", {})
    for _ in range(2):
        registry.register_model("counting", CountingModel)
        get_accuracy("counting")
    assert CountingModel.fit_count == 2


def test_protocol_counts_duplicates_of_training_texts(corpus):
    def get_protocol(texts, labels):
        rows = corpus._replace(test_texts=texts, test_labels=labels)
        return compare_on_test_rows(rows, ["weave"]).protocol

    assert "no test text" in get_protocol(corpus.test_texts[:5], corpus.test_labels[:5])
    texts = [*corpus.texts[:4], f"Re: {corpus.texts[4]}", *corpus.test_texts[:5]]
    assert get_protocol(texts, ["asyncio"] * 10) == (
        "inductive: 4 of the 10 test texts are copies of training texts, "
        "and 1 more are near-duplicates"
    )


def test_fit_time_excludes_library_imports():
    code = """
import sys
from textweave.analysis import comparison
fit_and_score = comparison.fit_and_score
def run_and_report(config, *arguments):
    print(f"sklearn.{'svm' if 'svm' in config.model else 'linear_model'}" in sys.modules)
    return fit_and_score(config, *arguments)
comparison.fit_and_score = run_and_report
texts = [f"{a} {b}" for a in "abcdef" for b in "uvwxyz"]
comparison.compare(texts, [0, 1] * 18, ["tfidf-svm", "tfidf-lr"], seeds=1)
"""
    assert run_python(code).split() == ["True", "True"]


def test_estimator_is_fitted_on_a_sample_before_the_timed_runs(corpus):
    row_counts = []

    class RecordingClassifier(DummyClassifier):
        def fit(self, X, y):
            row_counts.append(len(X))
            return super().fit(X, y)

    compare_on_test_rows(corpus, [RecordingClassifier()], seeds=2)
    assert row_counts == [20, 320, 320]


def test_interrupted_comparison_resumes_from_finished_runs(corpus, monkeypatch):
    started_runs, fit_and_score = [], comparison.fit_and_score

    def interrupt_third_run(config, *arguments):
        started_runs.append((config.model, config.seed))
        if len(started_runs) == 3:
            raise KeyboardInterrupt
        return fit_and_score(config, *arguments)

    monkeypatch.setattr(comparison, "fit_and_score", interrupt_third_run)
    with pytest.raises(KeyboardInterrupt):
        compare(corpus.texts, corpus.labels, seeds=2)
    assert len(compare(corpus.texts, corpus.labels, seeds=2).runs) == 4
    assert started_runs[3:] == [("weave", 1), ("tfidf-svm", 1)]
