"""The corpus graph of words and documents, before normalization."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from textweave.dataset.inputs import to_texts
from textweave.graph import export
from textweave.graph.doc_word import compute_term_weights
from textweave.graph.word_word import compute_ppmi, count_windows
from textweave.runtime.errors import TextweaveError
from textweave.text.counts import count_terms
from textweave.text.tokenizer import tokenize

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix
    from torch_geometric.data import Data

_MAX_WINDOW = 2**30 - 1  # Tokens; the kernels add it to 32-bit positions


@dataclass(frozen=True, repr=False)
class CorpusGraph:
    """A weighted, undirected graph of words and documents, as `build_graph` returns it.

    Attributes
    ----------
    word_word : scipy.sparse.csr_matrix of shape (words, words)
        Positive pointwise mutual information. It is symmetric, with a zero diagonal.
    doc_word : scipy.sparse.csr_matrix of shape (documents, words)
        TF-IDF or TF-IWF weights.
    words : list of str
        The word of each column.
    """

    word_word: csr_matrix
    doc_word: csr_matrix
    words: list[str]

    def to_pyg(self) -> Data:
        """Convert the graph for PyTorch Geometric.

        Returns
        -------
        torch_geometric.data.Data
            Has `edge_index`, `edge_weight` and `is_document`. Word nodes precede document nodes.
            Each edge appears in both directions, and there are no self-loops.

        Raises
        ------
        TextweaveError
            If the `pyg` extra is not installed.
        """
        return export.convert_to_pyg(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the graph to a file, atomically.

        Parameters
        ----------
        path : str or path-like
            Ends in `.graphml` for GraphML, in `.parquet` for a table of edges, or in `.html` for
            a picture of a subgraph. `save_graph_page` adds texts, labels and a model to that.

        Raises
        ------
        TextweaveError
            If `path` has another suffix.
        """
        export.save_graph(self, Path(path).expanduser())

    def __repr__(self) -> str:
        return (
            f"<CorpusGraph of {len(self.words):,} words, {self.doc_word.shape[0]:,} documents, "
            f"{self.word_word.nnz // 2:,} word-word and {self.doc_word.nnz:,} document-word edges>"
        )


def build_graph(
    texts: Iterable[str], window: int = 20, tokenizer: str = "unicode", weighting: str = "tfidf"
) -> CorpusGraph:
    """Build the TextGCN graph of a corpus: word-word and document-word edges.

    Parameters
    ----------
    texts : iterable of str
        One text for each document, such as a list or a data frame column.
    window : int, default=20
        The size of the sliding co-occurrence window, in tokens. At least 2.
    tokenizer : {"unicode", "whitespace"}, default="unicode"
        Use "whitespace" for texts that are already tokenized.
    weighting : {"tfidf", "tfiwf"}, default="tfidf"
        Term counts are multiplied by the inverse document frequency or the inverse word frequency.

    Returns
    -------
    CorpusGraph
        The edge weights, without normalization or self-loops.

    Raises
    ------
    TextweaveError
        If `texts` is not a column of texts, or another parameter has an invalid value.
    """
    if not isinstance(window, int) or not 2 <= window <= _MAX_WINDOW:
        raise TextweaveError(
            f"window must be an integer from 2 to {_MAX_WINDOW:,}; got {window!r}."
        )
    corpus = tokenize(to_texts(texts), tokenizer)
    word_count = len(corpus.words)
    counts = count_terms(corpus.ids, corpus.offsets, word_count)
    term_weights = compute_term_weights(counts, word_count, weighting)
    doc_word = counts.scale_columns(term_weights).to_scipy(word_count)
    doc_word.eliminate_zeros()
    ppmi = compute_ppmi(count_windows(corpus.ids, corpus.offsets, word_count, window))
    return CorpusGraph(
        word_word=ppmi.to_scipy(word_count), doc_word=doc_word, words=corpus.words.strings
    )
