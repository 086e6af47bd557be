import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.preprocessing import MultiLabelBinarizer

from textweave import TextClassifier, TextweaveError, audit, compare, evaluate
from textweave.dataset.labels import encode_with_unseen_labels, normalize_labels, validate_rows

MATRIX = np.array([[1, 0, 0], [0, 1, 1], [0, 0, 0]])
COLUMNS = dict(zip("zam", MATRIX.T.tolist(), strict=True))


@pytest.mark.parametrize("dtype", [int, float, bool])
@pytest.mark.parametrize(
    "convert",
    [np.array, np.ndarray.tolist, list, sparse.csr_array, sparse.coo_matrix, pd.DataFrame],
)
def test_unnamed_matrix_decodes_to_column_indices(convert, dtype):
    assert validate_rows(list("abc"), convert(MATRIX.astype(dtype)))[1] == [[0], [1, 2], []]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_data_frame_decodes_to_column_names(convert):
    assert validate_rows(list("abc"), convert(COLUMNS))[1] == [["z"], ["a", "m"], []]


@pytest.mark.parametrize(
    "labels", [[[0], [1], [0, 1]], [[0, 2], [1, 2]], [[0, 1], [0, 1]], [[0], [1], None, []]]
)
def test_lists_of_class_ids_are_unchanged(labels):
    assert normalize_labels(labels) == labels


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([[1, 0, 0], [0, 1]], "unequal lengths"),
        ([[0.9, 0.1], [0.2, 0.8]], "column 0 contains 0.9"),
        (sparse.csr_array([[0, 2], [1, 0]]), "column 1 contains 2"),
        (pd.DataFrame({"a": [0, 1], "b": ["red", "blue"]}), "column 'b' contains 'red'"),
    ],
)
def test_invalid_matrix_is_rejected(labels, message):
    with pytest.raises(TextweaveError, match=message):
        validate_rows(["a", "b"], labels)


def test_column_indices_are_not_matched_with_class_names():
    with pytest.raises(TextweaveError, match="cannot be matched"):
        encode_with_unseen_labels([[0], [1]], ["a", "b"], multilabel=True)


def test_matrix_is_equivalent_to_label_lists_in_every_entry_point(multilabel_corpus):
    texts, labels = multilabel_corpus.texts[::4], multilabel_corpus.labels[::4]
    binarizer = MultiLabelBinarizer()
    frame = pd.DataFrame(binarizer.fit_transform(labels), columns=binarizer.classes_)

    def compute_results(labels):
        model = TextClassifier("tfidf-svm")
        model.fit(texts[::2], labels[::2], validation=(texts[1::2], labels[1::2]))
        return (
            model.validation_scores_,
            model.score(texts, labels),
            evaluate(model, texts, labels)["macro_f1"],
            [row["row"] for row in audit(texts, labels, model="tfidf-svm").suspects],
            compare(texts, labels, ["tfidf-svm"], seeds=1).table()[1][:2],
        )

    assert compute_results(frame) == compute_results(labels)
