"""Epoch time of `textgcn` and `hgcnla`, including validation, against PyTorch Geometric."""

import warnings
from functools import cache, partial
from itertools import pairwise
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

import harness

import textweave

if TYPE_CHECKING:
    from torch import Tensor
    from torch_geometric.data import Data

HIDDEN_SIZE = 200
EPOCH_COUNT = 12
PYG_EPOCH_COUNTS = {"GCNConv": 7, "GATConv": 3}


def is_reference_corpus(corpus):
    return corpus.endswith("-clean")


def measure_textweave(data_directory, corpus, model, device="cpu", epoch_count=EPOCH_COUNT):
    """Each epoch ends by copying the validation logits, which synchronizes the device."""
    options = {
        "epochs": epoch_count,
        "patience": epoch_count,
        "hidden": HIDDEN_SIZE,
        "refit": False,
    }
    if model == "hgcnla":  # GATConv has attention on every edge.
        options |= {"word_word_attention": True, "residual": False}
    if is_reference_corpus(corpus):
        table = harness.read_reference_corpus(data_directory, corpus)
        train_count = table.columns["split"].count("train")
        texts, labels = table.texts[:train_count], table.labels[:train_count]
        test_texts = table.texts[train_count:]
        options |= {"min_count": 1, "max_share": 1}  # The same vocabulary as in `measure_pyg`
    else:
        train, test = harness.read_corpus(data_directory, corpus)
        texts, labels, test_texts = train.texts, train.labels, test.texts
    classifier = textweave.TextClassifier(model, options=options, device=device)
    timestamps = harness.record_training_timestamps(classifier, texts, labels, unlabeled=test_texts)
    return {"epoch_s": median(end - start for start, end in pairwise(timestamps))}


class PygCorpus(NamedTuple):
    """A corpus graph and its documents' class indices, as tensors on one device."""

    graph: Data
    targets: Tensor
    class_count: int
    train_rows: slice
    validation_rows: slice


@cache
def load_pyg_corpus(data_directory, corpus, device):
    import torch

    table = harness.read_reference_corpus(data_directory, corpus)
    labeled_count = table.columns["split"].count("train")
    train_rows = slice(labeled_count * 9 // 10)
    classes = sorted(set(table.labels))
    return PygCorpus(
        graph=textweave.build_graph(table.texts, tokenizer="whitespace").to_pyg().to(device),
        targets=torch.tensor([classes.index(label) for label in table.labels], device=device),
        class_count=len(classes),
        train_rows=train_rows,
        validation_rows=slice(train_rows.stop, labeled_count),
    )


def time_pyg_epochs(data, parameters, compute_logits, epoch_count):
    """`compute_logits(training)` returns the logits of all documents."""
    import torch
    from torch.nn.functional import cross_entropy

    optimizer = torch.optim.Adam(parameters, lr=0.02, fused=data.targets.is_cuda or None)

    def compute_loss(rows, training):
        return cross_entropy(compute_logits(training)[rows], data.targets[rows])

    def run_epoch():
        optimizer.zero_grad()
        compute_loss(data.train_rows, training=True).backward()
        optimizer.step()
        with torch.no_grad():
            return compute_loss(data.validation_rows, training=False).item()  # Synchronizes

    return {"epoch_s": median(harness.time_call(run_epoch)[1] for _ in range(epoch_count))}


def measure_pyg(data_directory, corpus, layer_name, device="cpu", epoch_count=None, use_csr=True):
    """`use_csr` selects the sparse form of GCNConv; otherwise it takes an edge list."""
    import torch
    from torch.nn.functional import dropout
    from torch_geometric import nn, utils
    from torch_geometric.nn.conv.gcn_conv import gcn_norm

    warnings.simplefilter("ignore")
    data = load_pyg_corpus(data_directory, corpus, device)
    graph = data.graph
    edges = gcn_norm(graph.edge_index, graph.edge_weight, graph.num_nodes)
    if layer_name == "GCNConv":
        edges = [utils.to_torch_csr_tensor(*edges, graph.num_nodes)] if use_csr else edges
        create_layer = partial(nn.GCNConv, normalize=False)
    else:
        edges = edges[:1]
        create_layer = partial(nn.GATConv, add_self_loops=False)
    hidden_layer = create_layer(HIDDEN_SIZE, HIDDEN_SIZE).to(device)
    output_layer = create_layer(HIDDEN_SIZE, data.class_count).to(device)
    # The product of one-hot features and a weight matrix is that matrix, so it is skipped.
    hidden_layer.lin = torch.nn.Identity()
    embeddings = torch.nn.Parameter(0.01 * torch.randn(graph.num_nodes, HIDDEN_SIZE, device=device))
    document_nodes = graph.is_document.nonzero()[:, 0]

    def compute_logits(training):
        hidden = dropout(hidden_layer(embeddings, *edges).relu(), 0.5, training)
        return output_layer(hidden, *edges).index_select(0, document_nodes)

    parameters = [embeddings, *hidden_layer.parameters(), *output_layer.parameters()]
    epoch_count = epoch_count or PYG_EPOCH_COUNTS[layer_name]
    return time_pyg_epochs(data, parameters, compute_logits, epoch_count)


SYSTEMS = {
    "textgcn": measure_textweave,
    "GCNConv": measure_pyg,
    "hgcnla": measure_textweave,
    "GATConv": measure_pyg,
}


def main():
    arguments = harness.create_parser(__doc__, ["r8-clean", "mr-clean", "20ng"]).parse_args()
    store = harness.ResultStore("graph_networks", arguments)
    rows = []
    for corpus in arguments.corpora:
        for system in SYSTEMS if is_reference_corpus(corpus) else ["textgcn"]:
            measure = partial(
                harness.run_in_subprocess, SYSTEMS[system], arguments.data_directory, corpus, system
            )
            rows.append(store.get_or_measure({"corpus": corpus, "system": system}, measure))
    harness.print_rows(rows)


if __name__ == "__main__":
    main()
