import pytest

from textweave import TextClassifier, TextweaveError

EDGE_CASE_TEXTS = ["", "handlerish unparsable log log log", "<b>Ｌｏｇ</b> 物流很快, the the the"]


@pytest.mark.parametrize("case", ["plain", "binary", "multi-label", "encoder", "synonyms", "bare"])
def test_shares_sum_to_the_score(case, corpus, multilabel_corpus, tiny_encoder, thesaurus):
    labels = {
        "binary": [x == "xml" for x in corpus.labels],
        "multi-label": multilabel_corpus.labels,
    }
    options = {"synonyms": {"thesaurus": thesaurus}, "bare": {"pairs": 0, "graph": 0, "pieces": 0}}
    model = TextClassifier(
        encoder=tiny_encoder if case == "encoder" else None, options=options.get(case)
    )
    model.fit(corpus.texts, labels.get(case, corpus.labels))
    for text in [*corpus.test_texts[:5], *EDGE_CASE_TEXTS, "a missive"]:
        for label, score in zip(
            model.classes_.tolist(),
            model.pipeline_.predictor.decision_function([text]).scores[0],
            strict=True,
        ):
            actual = model.explain(text, label=label)
            total = sum(word.share for word in actual.words) + sum(actual.rest.values())
            assert (actual.method, actual.label) == ("exact", label)
            assert total == pytest.approx(score, abs=1e-4)


def test_explanation_lists_neighbors_and_similar_rows(classifier, corpus):
    text = corpus.texts[170]
    actual = classifier.explain(text, data=(corpus.texts, corpus.labels))
    assert (actual.similar[0].row, actual.similar[0].label) == (171, "logging")
    assert "loop" in classifier.explain("event").words[0].neighbours


def test_notebook_html_is_escaped(classifier):
    text = "<img src=x onerror=alert(1)> Logger & co"
    actual = classifier.explain(text, data=([text], ["<script>"]))
    assert "".join(span for span, _ in actual.highlights()) == text
    assert dict(actual.highlights())["Logger"] == 1
    assert "<img" not in actual._repr_html_()
    assert "<script" not in actual._repr_html_()


def test_explain_raises_on_invalid_arguments(classifier):
    with pytest.raises(TextweaveError, match="one text"):
        classifier.explain(["a list"])
    with pytest.raises(TextweaveError, match="Choose from: asyncio"):
        classifier.explain("text", label="sport")


def test_index_counts_from_zero_and_row_from_one(classifier, corpus):
    rows = classifier.explain(corpus.texts[7], data=(corpus.texts, corpus.labels)).similar
    assert (rows[0].index, rows[0].row) == (7, 8)
