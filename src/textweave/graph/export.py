"""Exports the corpus graph. Node indices are those of the words, then the documents."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import IO, TYPE_CHECKING
from xml.sax.saxutils import escape

import numpy as np
from scipy import sparse

from textweave.graph.subgraph import SubgraphSelector, select_even_rows
from textweave.graph.viewer import render_viewer_page
from textweave.runtime.errors import create_unknown_value_error, require_extra
from textweave.runtime.files import open_atomic_writer

if TYPE_CHECKING:
    from torch_geometric.data import Data

    from textweave.graph.corpus_graph import CorpusGraph

_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_GRAPHML_HEADER = """<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="k" for="node" attr.name="kind" attr.type="string"/>
<key id="n" for="node" attr.name="name" attr.type="string"/>
<key id="w" for="edge" attr.name="weight" attr.type="double"/>
<graph edgedefault="undirected">
"""
_NODE_TEMPLATE = '<node id="{}"><data key="k">{}</data><data key="n">{}</data></node>\n'
_EDGE_TEMPLATE = b'<edge source="%d" target="%d"><data key="w">%.7g</data></edge>\n'
_EDGE_BATCH_SIZE = 200_000  # Edges per write


def _list_edges(graph: CorpusGraph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each undirected edge once: sources, targets (always words) and weights."""
    edges = sparse.vstack([sparse.tril(graph.word_word).tocsr(), graph.doc_word]).tocoo()
    return edges.row, edges.col, edges.data


def convert_to_pyg(graph: CorpusGraph) -> Data:
    require_extra("pyg", "to_pyg", "torch_geometric")
    import torch
    from torch_geometric.data import Data

    sources, targets, weights = _list_edges(graph)
    word_count, document_count = len(graph.words), graph.doc_word.shape[0]
    return Data(
        edge_index=torch.from_numpy(np.block([[sources, targets], [targets, sources]])).long(),
        edge_weight=torch.from_numpy(np.tile(weights, 2)),
        is_document=torch.arange(word_count + document_count) >= word_count,
        num_nodes=word_count + document_count,
    )


def get_graph_writer(path: Path) -> Callable[[CorpusGraph, IO[bytes]], None]:
    writers = {".graphml": _write_graphml, ".parquet": _write_parquet, ".html": _write_html}
    if path.suffix.lower() not in writers:
        raise create_unknown_value_error("graph format", path.suffix, writers)
    return writers[path.suffix.lower()]


def save_graph(graph: CorpusGraph, path: Path) -> None:
    write_graph = get_graph_writer(path)
    with open_atomic_writer(path) as file:
        write_graph(graph, file)


def _list_nodes(graph: CorpusGraph) -> tuple[list[str], list[str]]:
    """The kind and the name of each node. A document's name is its row number, from 1."""
    document_count = graph.doc_word.shape[0]
    kinds = ["word"] * len(graph.words) + ["document"] * document_count
    return kinds, [*graph.words, *map(str, range(1, document_count + 1))]


def _write_graphml(graph: CorpusGraph, file: IO[bytes]) -> None:
    file.write(_GRAPHML_HEADER.encode())
    for node, (kind, name) in enumerate(zip(*_list_nodes(graph), strict=True)):
        escaped_name = escape(_INVALID_XML_CHARACTER.sub("\ufffd", name))
        file.write(_NODE_TEMPLATE.format(node, kind, escaped_name).encode())
    edges = _list_edges(graph)
    for start in range(0, len(edges[0]), _EDGE_BATCH_SIZE):
        columns = (column[start : start + _EDGE_BATCH_SIZE].tolist() for column in edges)
        file.write(b"".join(map(_EDGE_TEMPLATE.__mod__, zip(*columns, strict=True))))
    file.write(b"</graph>\n</graphml>\n")


def _write_html(graph: CorpusGraph, file: IO[bytes]) -> None:
    selector = SubgraphSelector(graph)
    documents = selector.create_documents(select_even_rows(graph.doc_word.shape[0]))
    file.write(render_viewer_page(selector.select_subgraph(documents)).encode())


def _write_parquet(graph: CorpusGraph, file: IO[bytes]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    kinds, names = map(pa.array, _list_nodes(graph))
    sources, targets, weights = _list_edges(graph)
    columns = {
        "source_kind": kinds.take(sources),
        "source": names.take(sources),
        "target": names.take(targets),
    }
    parquet.write_table(pa.table(columns | {"weight": weights}), file)
