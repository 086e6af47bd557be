import pytest

from textweave import TextweaveError, audit, compare


@pytest.mark.parametrize("value", [-1, 2.5, "3", None])
def test_invalid_count_raises_and_names_the_parameter(classifier, corpus, tmp_path, value):
    with pytest.raises(TextweaveError, match="`seeds` must be an integer of at least 1"):
        compare(corpus.texts, corpus.labels, seeds=value)
    with pytest.raises(TextweaveError, match="`to_label` must be an integer of at least 0"):
        audit(corpus.texts, corpus.labels, to_label=value)
    path = tmp_path / "texts.txt"
    path.write_text("a text\n")
    with pytest.raises(TextweaveError, match="`top` must be an integer of at least 1"):
        classifier.predict_files(path, tmp_path / "predictions.csv", top=value)
