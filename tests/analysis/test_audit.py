import numpy as np
import pytest

from textweave import TextweaveError, audit


@pytest.mark.parametrize("model", ["weave", "tfidf-lr"])
def test_flipped_labels_rank_first_with_the_true_label(corpus, model):
    labels, flipped_indices = list(corpus.labels), range(5, 320, 20)
    for index in flipped_indices:
        labels[index] = corpus.labels[(index + 80) % 320]
    suspects = audit(["no label", *corpus.texts], [None, *labels], model=model).suspects
    detected = [row for row in suspects[:16] if row["row"] - 2 in flipped_indices]
    assert len(detected) >= 8
    assert np.mean([row["suggested"] == corpus.labels[row["row"] - 2] for row in detected]) > 0.8
    assert all(row["text"] == corpus.texts[row["row"] - 2] for row in suspects)
    scores = [row["score"] for row in suspects]
    assert scores == sorted(scores, reverse=True)


def test_missing_label_is_detected_in_multilabel_data(multilabel_corpus):
    labels = list(multilabel_corpus.labels)
    for index in range(80, 160, 10):
        labels[index] = labels[index][:1]
    suspects = audit(multilabel_corpus.texts, labels).suspects
    assert sum(row["label"] == ["email"] and "formats" in row["suggested"] for row in suspects) >= 5


def test_conflicts_and_rows_to_label(corpus):
    duplicates = [corpus.texts[0].upper(), corpus.texts[1]]
    texts = [*corpus.texts, *duplicates, *corpus.test_texts * 2, "", corpus.texts[2]]
    labels = [*corpus.labels, "xml", "asyncio"] + [None] * 242
    result = audit(texts, labels, to_label=200)
    assert [(x["row"], x["label"]) for x in result.conflicts] == [(1, "asyncio"), (321, "xml")]
    assert sorted(row["text"] for row in result.to_label) == sorted(corpus.test_texts)
    top_rows = audit(texts, labels, to_label=10).to_label
    assert len({row["text"] for row in top_rows}) == 10
    mean_confidence = np.mean(result.columns("to_label")["confidence"])
    assert np.mean([row["confidence"] for row in top_rows]) < mean_confidence


def test_singleton_class_is_not_a_suspect_and_html_is_escaped(corpus):
    def audit_with_extra_row(label):
        text = "<i> log a record with the logger and its handler"
        return audit([text, *corpus.texts], [label, *corpus.labels])

    mislabeled = audit_with_extra_row("xml")
    suspect = next(row for row in mislabeled.suspects if row["index"] == 0)
    assert (suspect["row"], suspect["suggested"]) == (1, "logging")
    assert "&lt;i&gt;" in mislabeled._repr_html_()
    assert "<i>" not in mislabeled._repr_html_()
    suspect_indices = [row["index"] for row in audit_with_extra_row("singleton").suspects]
    assert suspect_indices
    assert 0 not in suspect_indices


def test_audit_accepts_five_rows_with_a_singleton_class():
    result = audit(["a b", "a c", "d e", "A B", "g h"], ["x", "x", "y", "y", "z"])
    assert result.columns("conflicts")["row"] == [1, 4]
    assert 5 not in result.columns()["row"]
    with pytest.raises(TextweaveError, match="Unknown part"):
        result.columns("errors")


def test_index_selects_the_text(corpus):
    suspects = audit(corpus.texts, ["xml", *corpus.labels[1:]]).suspects
    assert [corpus.texts[row["index"]] for row in suspects] == [row["text"] for row in suspects]
    assert 0 in [row["index"] for row in suspects]
