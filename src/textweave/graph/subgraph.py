"""Selects the bounded part of a corpus graph that the HTML viewer draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NotRequired, TypedDict

import numpy as np

from textweave.dataset.targets import Targets
from textweave.linalg.csr import CsrMatrix
from textweave.linalg.norms import normalize_l2, normalize_sparse_l2

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

    from textweave.graph.corpus_graph import CorpusGraph

MAX_WORDS = 4000
MAX_CLASSES = 300
MAX_DOCUMENTS = 200
MAX_WORD_EDGES = 12  # From one node to words
MAX_OTHER_EDGES = 5  # From one node to classes, or to documents
_MAX_CANDIDATE_WORDS = 20_000  # Bounds the dense class-word matrices
_MAX_NAME_CHARACTERS = 120
_MIN_PAIR_COUNT = 1.1  # Keeps the log positive, so a pair that occurs once ranks last
_MAX_HUB_DOCUMENT_FRACTION = 0.05  # Ranks stop words last
_HUB_COUNT = 12  # Words in the overview of an unlabeled graph

type IndexedEdges = list[tuple[int, float]]  # Node index and weight


class Edge(TypedDict):
    """A document's edge. The viewer links a word or a class by `name`, a document by `index`."""

    name: str
    weight: float  # Sets the line's width
    caption: str
    index: NotRequired[int]


class EdgeGroup(TypedDict):
    kind: Literal["word", "class", "document"]
    heading: str
    note: str  # What the captions measure
    edges: list[Edge]
    dashed: NotRequired[bool]  # For scores, which are not edges of the graph


class DocumentNode(TypedDict):
    name: str
    text: str
    label: str  # Empty if unlabeled
    groups: list[EdgeGroup]


class WordNode(TypedDict):
    name: str
    count: int
    words: IndexedEdges
    classes: IndexedEdges


class ClassNode(TypedDict):
    name: str
    count: int
    words: IndexedEdges
    classes: IndexedEdges


class Subgraph(TypedDict):
    """The viewer's JSON data."""

    words: list[WordNode]
    classes: list[ClassNode]
    documents: list[DocumentNode]
    hubs: list[int]
    summary: str
    class_note: str
    class_row_unit: str


@dataclass(frozen=True, kw_only=True)
class ClassWords:
    """The largest classes, against the candidate words of a `SubgraphSelector`."""

    class_ids: np.ndarray  # By descending size
    names: list[str]
    sizes: np.ndarray
    strengths: np.ndarray  # (classes, candidates); positive for a class's keywords
    fractions: np.ndarray  # (classes, candidates); of the word's rows that are in the class
    similarities: np.ndarray  # (classes, classes); cosine of the centered centroids
    note: str = "Mean TF-IDF in the class, minus the mean in the other labeled rows."
    row_unit: str = "labeled rows"


@dataclass(frozen=True)
class SubgraphSelector:
    """A word is a candidate if it has a letter and occurs in `min_document_count` documents."""

    graph: CorpusGraph
    min_document_count: int = 1

    @cached_property
    def document_counts(self) -> np.ndarray:
        counts = np.bincount(self.graph.doc_word.indices, minlength=len(self.graph.words))
        # TF-IDF has no entry for a word that occurs in every document.
        return np.where(counts > 0, counts, self.graph.doc_word.shape[0])

    @cached_property
    def candidate_ids(self) -> np.ndarray:
        """By descending document count."""
        order = np.argsort(-self.document_counts, kind="stable")
        order = order[self.document_counts[order] >= self.min_document_count]
        word_ids = [i for i in order.tolist() if any(map(str.isalpha, self.graph.words[i]))]
        return np.array(word_ids[:_MAX_CANDIDATE_WORDS], np.intp)

    @cached_property
    def candidate_words(self) -> list[str]:
        return [self.graph.words[i] for i in self.candidate_ids]

    @cached_property
    def unit_documents(self) -> csr_matrix:
        """Unit-length rows over the candidates."""
        unit = normalize_sparse_l2(CsrMatrix.from_scipy(self.graph.doc_word))
        return unit.to_scipy(len(self.graph.words))[:, self.candidate_ids]

    def find_class_words(self, rows: np.ndarray, targets: Targets) -> ClassWords:
        """`targets` has the classes of the documents `rows`."""
        sizes = targets.count_classes()
        class_ids = np.argsort(-sizes, kind="stable")[: min(MAX_CLASSES, np.count_nonzero(sizes))]
        sizes, documents = sizes[class_ids], self.unit_documents[rows]
        membership = CsrMatrix.from_ids(targets.ids).drop_unknown().to_scipy(len(targets.classes))
        membership = membership[:, class_ids].T.tocsr()
        sums, totals = (membership @ documents).toarray(), np.asarray(documents.sum(axis=0))
        other_sizes = np.maximum(len(rows) - sizes, 1)[:, None]
        differences = sums / sizes[:, None] - (totals - sums) / other_sizes
        word_counts = np.bincount(documents.indices, minlength=documents.shape[1])
        directions = normalize_l2(differences.astype(np.float32))
        similarities = directions @ directions.T
        np.fill_diagonal(similarities, 0)
        return ClassWords(
            class_ids=class_ids,
            names=[format_name(targets.classes[i]) for i in class_ids],
            sizes=sizes,
            strengths=differences,
            fractions=(membership @ documents.sign()).toarray() / np.maximum(word_counts, 1),
            similarities=similarities,
        )

    def create_documents(self, rows: np.ndarray) -> list[DocumentNode]:
        """Nodes with the graph's word edges, and edges to the most similar of `rows`."""
        unit = self.unit_documents[rows]
        similarities = (unit @ unit.T).toarray()
        np.fill_diagonal(similarities, 0)
        names = [f"row {row + 1}" for row in rows.tolist()]
        documents: list[DocumentNode] = []
        for name, row, cosines in zip(names, rows, similarities, strict=True):
            entries = self.graph.doc_word[row]
            words = EdgeGroup(
                kind="word",
                heading="Words: edge weights",
                note="The corpus graph's document-word weights. They are not attention.",
                edges=[
                    create_edge(self.graph.words[entries.indices[index]], weight, f"{weight:.2f}")
                    for index, weight in select_top_edges(entries.data, MAX_WORD_EDGES)
                ],
            )
            similar = EdgeGroup(
                kind="document",
                heading="Similar documents",
                note="Cosine of word weights, among this page's documents.",
                edges=[
                    Edge(name=names[index], weight=cosine, caption=f"{cosine:.2f}", index=index)
                    for index, cosine in select_top_edges(cosines, MAX_OTHER_EDGES)
                ],
                dashed=True,
            )
            documents.append(DocumentNode(name=name, text="", label="", groups=[words, similar]))
        return documents

    def select_subgraph(
        self, documents: list[DocumentNode], classes: ClassWords | None = None
    ) -> Subgraph:
        """Keeps the classes' strongest words, and then the most frequent ones."""
        strengths = classes.strengths if classes else np.zeros((0, 0))
        keywords = [select_top_edges(row, MAX_WORD_EDGES) for row in strengths]
        keyword_indices = [index for edges in keywords for index, _ in edges]
        priority = dict.fromkeys([*keyword_indices, *range(len(self.candidate_ids))])
        selected = np.array(sorted(list(priority)[:MAX_WORDS]), np.intp)
        node_indices = {candidate: index for index, candidate in enumerate(selected.tolist())}
        neighbors = self._find_neighbors(self.candidate_ids[selected])
        words = [
            WordNode(
                name=format_name(self.candidate_words[index]),
                count=int(self.document_counts[self.candidate_ids[index]]),
                words=edges,
                classes=select_top_edges(classes.fractions[:, index], MAX_OTHER_EDGES)
                if classes
                else [],
            )
            for index, edges in zip(selected.tolist(), neighbors, strict=True)
        ]
        class_nodes = [
            ClassNode(
                name=classes.names[index],
                count=int(classes.sizes[index]),
                words=[(node_indices[candidate], weight) for candidate, weight in edges],
                classes=select_top_edges(classes.similarities[index], MAX_OTHER_EDGES),
            )
            for index, edges in enumerate(keywords)
            if classes
        ]
        document_count, word_count = self.graph.doc_word.shape
        return Subgraph(
            words=words,
            classes=class_nodes,
            documents=documents,
            hubs=[] if class_nodes else self._find_hubs(selected, neighbors),
            summary=f"This page holds {len(words):,} of the graph's {word_count:,} words, and "
            f"{len(documents):,} of its {document_count:,} documents.",
            class_note=classes.note if classes else "",
            class_row_unit=classes.row_unit if classes else "",
        )

    def _find_neighbors(self, word_ids: np.ndarray) -> list[IndexedEdges]:
        """PMI overrates rare pairs, so the log of the pair's estimated count scales its rank."""
        edges = self.graph.word_word[word_ids][:, word_ids].sorted_indices()
        counts = self.document_counts[word_ids].astype(float)
        neighbors = []
        for index, count in enumerate(counts):
            entries = slice(*edges.indptr[index : index + 2])
            columns, ppmi = edges.indices[entries], edges.data[entries]
            pair_counts = np.exp(ppmi) * count * counts[columns] / self.graph.doc_word.shape[0]
            pair_counts = np.minimum(pair_counts, np.minimum(count, counts[columns]))
            pair_counts = np.maximum(pair_counts, _MIN_PAIR_COUNT)
            top = select_top_edges(ppmi * np.log(pair_counts), MAX_WORD_EDGES)
            neighbors.append([(int(columns[i]), round(float(ppmi[i]), 2)) for i, _ in top])
        return neighbors

    def _find_hubs(self, selected: np.ndarray, neighbors: Sequence[IndexedEdges]) -> list[int]:
        """Words that dominate many documents, none of which is a neighbor of an earlier one."""
        masses = np.asarray(self.unit_documents.power(2).sum(axis=0)).ravel()[selected]
        counts = self.document_counts[self.candidate_ids[selected]]
        is_frequent = counts > _MAX_HUB_DOCUMENT_FRACTION * self.graph.doc_word.shape[0]
        hubs: list[int] = []
        covered: set[int] = set()
        for index in np.lexsort((-masses, is_frequent)).tolist():
            if index not in covered and neighbors[index] and len(hubs) < _HUB_COUNT:
                hubs.append(index)
                covered.update(neighbor for neighbor, _ in neighbors[index])
        return hubs


def select_even_rows(row_count: int) -> np.ndarray:
    """At most `MAX_DOCUMENTS` evenly spaced indices."""
    return np.linspace(0, row_count - 1, min(row_count, MAX_DOCUMENTS)).round().astype(np.intp)


def select_top_edges(weights: np.ndarray, count: int) -> IndexedEdges:
    """The largest positive weights in descending order, to three significant digits."""
    positive = np.flatnonzero(weights > 0)
    top = positive[np.argsort(-weights[positive], kind="stable")[:count]]
    return [(index, float(f"{weights[index]:.3g}")) for index in top.tolist()]


def create_edge(name: object, weight: float, caption: str) -> Edge:
    return Edge(name=format_name(name), weight=float(f"{weight:.3g}"), caption=caption)


def format_name(value: object, max_length: int = _MAX_NAME_CHARACTERS) -> str:
    """One line of at most `max_length` characters."""
    text = " ".join(str(value).split())
    return text if len(text) <= max_length else f"{text[: max_length - 1]}\u2026"
