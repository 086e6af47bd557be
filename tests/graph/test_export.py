import networkx as nx
import numpy as np
import pytest
from pyarrow import parquet
from scipy import sparse

from textweave import (
    build_graph,
)


def test_exported_graph_round_trips(run_cli, tmp_path):
    texts = ["a <b> & c", "a d", "e d"]
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    for name in ("graph.graphml", "graph.parquet"):
        run_cli("graph", tmp_path / "texts.txt", "-o", tmp_path / name)
    graph, exported = build_graph(texts), nx.read_graphml(tmp_path / "graph.graphml")
    assert [data["name"] for _, data in exported.nodes(data=True)] == [*graph.words, "1", "2", "3"]
    expected = sparse.block_array([[graph.word_word, graph.doc_word.T], [graph.doc_word, None]])
    np.testing.assert_allclose(nx.to_numpy_array(exported), expected.toarray(), rtol=1e-6)
    edges = parquet.read_table(tmp_path / "graph.parquet").to_pylist()
    assert len(edges) == exported.number_of_edges()
    assert {
        "source_kind": "document",
        "source": "3",
        "target": "e",
        "weight": pytest.approx(np.log(3)),
    } in edges
