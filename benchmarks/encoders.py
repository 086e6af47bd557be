"""Frozen encoding against sentence-transformers, and `bertgcn` against its published procedure."""

import warnings
from functools import partial

import harness
import numpy as np

import textweave

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SEQUENCE_LENGTH = 128  # tokens, including [CLS] and [SEP]
MAX_TEXT_TOKENS = SEQUENCE_LENGTH - 2
ENCODED_TEXT_COUNT = 500
BATCH_SIZE = 16
TRAINING_ROW_COUNT = 1000  # A small graph favors the reference, which propagates it at each step.
TRAINING_FRACTION = 0.9  # The remaining rows are for validation.
REFERENCE_STEP_COUNT = 5
REFERENCE_HIDDEN_SIZE = 200
REFERENCE_GRAPH_WEIGHT = 0.7  # The interpolation weight of the GCN's probabilities
REFRESH_BATCH_SIZE = 64


def sample_evenly(values):
    return values[:: len(values) // TRAINING_ROW_COUNT][:TRAINING_ROW_COUNT]


def measure_encoding(data_directory, corpus):
    from sentence_transformers import SentenceTransformer

    from textweave.nn.encoders.frozen import EncoderRunner
    from textweave.nn.encoders.loading import load_pretrained

    _, test = harness.read_corpus(data_directory, corpus)
    texts = test.texts[:ENCODED_TEXT_COUNT]
    reference = SentenceTransformer(ENCODER, device="cpu")
    reference.max_seq_length = SEQUENCE_LENGTH
    expected, seconds = harness.time_call(lambda: reference.encode(texts), repeat_count=2)
    measurements = {"peer_texts_per_s": len(texts) / seconds}
    for precision in ("float", "int8"):
        encoder = EncoderRunner(*load_pretrained(ENCODER), precision == "int8")
        encode = partial(encoder.vectors, texts, MAX_TEXT_TOKENS)
        embeddings, seconds = harness.time_call(encode, repeat_count=2)
        similarities = (embeddings * expected).sum(axis=1) / np.linalg.norm(embeddings, axis=1)
        measurements[f"{precision}_texts_per_s"] = len(texts) / seconds
        measurements[f"{precision}_cosine"] = float(similarities.mean())
    return measurements


def measure_bertgcn(data_directory, corpus):
    """Time one epoch from its first step, including the memory bank refresh and validation."""
    train, _ = harness.read_corpus(data_directory, corpus)
    options = {
        "epochs": 1,
        "min_count": 1,
        "encoder_epochs": 0,
        "batch_size": BATCH_SIZE,
        "max_length": MAX_TEXT_TOKENS,
    }
    classifier = textweave.TextClassifier("bertgcn", encoder=ENCODER, options=options, device="cpu")
    timestamps = harness.record_training_timestamps(
        classifier, sample_evenly(train.texts), sample_evenly(train.labels)
    )
    return {"epoch_s": timestamps[-1] - timestamps[0]}


def measure_reference_bertgcn(data_directory, corpus):
    """Estimate the epoch time of the published procedure from a few steps.

    All steps cost the same: each pads to `SEQUENCE_LENGTH` and propagates the whole graph.
    """
    import torch
    import transformers
    from torch_geometric import nn, utils
    from torch_geometric.nn.conv.gcn_conv import gcn_norm

    warnings.simplefilter("ignore")
    train, _ = harness.read_corpus(data_directory, corpus)
    texts, labels = sample_evenly(train.texts), sample_evenly(train.labels)
    preprocessed = harness.read_reference_corpus(data_directory, f"{corpus}-clean")
    graph_texts = sample_evenly(preprocessed.texts[: len(train)])
    graph = textweave.build_graph(graph_texts, tokenizer="whitespace").to_pyg()
    adjacency = utils.to_torch_csr_tensor(
        *gcn_norm(graph.edge_index, graph.edge_weight, graph.num_nodes), graph.num_nodes
    )
    word_count = graph.num_nodes - TRAINING_ROW_COUNT
    classes = sorted(set(labels))
    targets = torch.tensor([classes.index(label) for label in labels])
    encoder = transformers.AutoModel.from_pretrained(ENCODER).train()
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
    tokens = tokenizer(
        texts,
        padding="max_length",
        truncation=True,
        max_length=SEQUENCE_LENGTH,
        return_tensors="pt",
    )
    embedding_size = encoder.config.hidden_size
    hidden_layer = nn.GCNConv(embedding_size, REFERENCE_HIDDEN_SIZE, normalize=False)
    output_layer = nn.GCNConv(REFERENCE_HIDDEN_SIZE, len(classes), normalize=False)
    linear_head = torch.nn.Linear(embedding_size, len(classes))
    memory_bank = torch.zeros(graph.num_nodes, embedding_size)
    modules = torch.nn.ModuleList([encoder, hidden_layer, output_layer, linear_head])
    optimizer = torch.optim.Adam(modules.parameters(), lr=1e-5)

    def encode_rows(indices):
        inputs = {name: values[indices] for name, values in tokens.items()}
        return encoder(**inputs).last_hidden_state[:, 0]

    def train_step():
        indices = torch.randperm(TRAINING_ROW_COUNT)[:BATCH_SIZE]
        node_indices = word_count + indices
        embeddings = encode_rows(indices)
        features = memory_bank.index_copy(0, node_indices, embeddings)
        logits = output_layer(hidden_layer(features, adjacency).relu(), adjacency)[node_indices]
        probabilities = torch.lerp(
            linear_head(embeddings).softmax(1), logits.softmax(1), REFERENCE_GRAPH_WEIGHT
        )
        optimizer.zero_grad()
        torch.nn.functional.nll_loss(probabilities.log(), targets[indices]).backward()
        optimizer.step()

    _, step_seconds = harness.time_call(train_step, REFERENCE_STEP_COUNT)
    encoder.eval()
    with torch.no_grad():
        _, refresh_seconds = harness.time_call(
            lambda: encode_rows(torch.arange(REFRESH_BATCH_SIZE)), repeat_count=3
        )
    step_count = TRAINING_FRACTION * TRAINING_ROW_COUNT / BATCH_SIZE
    refresh_batch_count = TRAINING_ROW_COUNT / REFRESH_BATCH_SIZE
    return {"epoch_s": step_seconds * step_count + refresh_seconds * refresh_batch_count}


WORKLOADS = {
    "encode": measure_encoding,
    "bertgcn": measure_bertgcn,
    "recipe": measure_reference_bertgcn,
}


def main():
    arguments = harness.create_parser(__doc__, ["mr", "r8"]).parse_args()
    store = harness.ResultStore("encoders", arguments)
    for workload, measure in WORKLOADS.items():
        rows = [
            store.get_or_measure(
                {"corpus": corpus, "work": workload},
                partial(harness.run_in_subprocess, measure, arguments.data_directory, corpus),
            )
            for corpus in arguments.corpora
        ]
        harness.print_rows(rows)


if __name__ == "__main__":
    main()
