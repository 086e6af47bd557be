from textweave import evaluate


def test_evaluate_accepts_a_model_directory(classifier, corpus, demo_directory):
    rows = corpus.test_texts, corpus.test_labels
    scores = evaluate(demo_directory / "model", *rows)
    assert scores["accuracy"] == classifier.score(*rows)
    assert scores == evaluate(classifier, *rows)


def test_unseen_label_counts_as_an_error_and_is_reported(classifier, corpus):
    texts = corpus.test_texts[:4]
    scores = evaluate(classifier, texts, [*classifier.predict(texts[:3]), "new"])
    assert (scores["accuracy"], scores["unseen_labels"]) == (0.75, ["new"])
