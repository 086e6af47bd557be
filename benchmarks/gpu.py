"""`textgcn` and `hgcnla` against PyTorch Geometric, and `bert` against transformers, on a GPU.

Every timed call ends by copying a result to the host, which synchronizes the device.
"""

from functools import partial
from itertools import batched

import graph_networks
import harness
import torch
import transformers
from accuracy import BERT_BASE
from encoders import BATCH_SIZE, MAX_TEXT_TOKENS, SEQUENCE_LENGTH
from graph_networks import HIDDEN_SIZE
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import dropout, normalize
from torch_geometric import nn, utils

import textweave
from textweave.models.registry import get_model
from textweave.nn.device import has_fast_bfloat16

GRAPH_EPOCH_COUNT = 20
BERT_CORPUS = "r8"
BERT_TRAIN_ROWS = slice(1280)
BERT_VALIDATION_ROWS = slice(1280, 1408)
BERT_EPOCH_COUNT = 2  # The first one is a warm-up.
PREDICTION_BATCH_SIZE = 64  # At `SEQUENCE_LENGTH`, the size of textweave's batches
# cuDNN's attention builds a plan for each new length, which would penalize dynamic padding.
ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def build_heterogeneous_edges(data):
    """Return the edge lists of `hgcnla`'s graph, by (source type, relation, target type)."""
    graph, device = data.graph, data.targets.device
    is_document, is_word = graph.is_document, ~graph.is_document
    word_word, _ = utils.subgraph(is_word, graph.edge_index, relabel_nodes=True)
    document_word, weights = utils.bipartite_subgraph(
        (is_document, is_word), graph.edge_index, graph.edge_weight, relabel_nodes=True
    )
    vectors = torch.zeros(len(data.targets), int(is_word.sum()), device=device)
    vectors[document_word[0], document_word[1]] = weights
    vectors = normalize(vectors)
    neighbor_count = get_model("hgcnla").options_type().neighbours + 1  # With the self-loop
    neighbors = (vectors @ vectors.T).topk(neighbor_count).indices.flatten()
    documents = torch.arange(len(vectors), device=device)
    document_label = torch.stack([documents, data.targets])[:, data.train_rows]
    labels = torch.arange(data.class_count, device=device)
    return {
        ("word", "to", "word"): word_word,
        ("document", "to", "word"): document_word,
        ("word", "to", "document"): document_word.flip(0),
        ("document", "to", "document"): torch.stack(
            [neighbors, documents.repeat_interleave(neighbor_count)]
        ),
        ("document", "to", "label"): document_label,
        ("label", "to", "document"): document_label.flip(0),
        ("label", "to", "label"): torch.cartesian_prod(labels, labels).T.contiguous(),
    }


def measure_heterogeneous_pyg(data_directory, corpus, device, epoch_count):
    """Two layers with a GATConv for each edge type. GATConv has no fused sparse form."""
    data = graph_networks.load_pyg_corpus(data_directory, corpus, device)
    edges = build_heterogeneous_edges(data)

    def create_layer(output_size, edge_types):
        create_convolution = partial(nn.GATConv, HIDDEN_SIZE, output_size, add_self_loops=False)
        return nn.HeteroConv({key: create_convolution() for key in edge_types}).to(device)

    hidden_layer = create_layer(HIDDEN_SIZE, edges)
    # As in `hgcnla`, the second layer does not update the words.
    output_layer = create_layer(data.class_count, [key for key in edges if key[2] != "word"])
    node_counts = {
        "word": data.graph.num_nodes - len(data.targets),
        "document": len(data.targets),
        "label": data.class_count,
    }
    embeddings = {
        node_type: torch.nn.Parameter(0.01 * torch.randn(count, HIDDEN_SIZE, device=device))
        for node_type, count in node_counts.items()
    }

    def compute_logits(training):
        hidden = {
            node_type: dropout(states.relu(), 0.5, training)
            for node_type, states in hidden_layer(embeddings, edges).items()
        }
        return output_layer(hidden, edges)["document"]

    parameters = [*embeddings.values(), *hidden_layer.parameters(), *output_layer.parameters()]
    return graph_networks.time_pyg_epochs(data, parameters, compute_logits, epoch_count)


def measure_bert(train, test_texts, encoder, device):
    """Time the last epoch with its validation, then prediction with tokenization."""
    options = {"epochs": BERT_EPOCH_COUNT, "batch_size": BATCH_SIZE, "max_length": MAX_TEXT_TOKENS}
    classifier = textweave.TextClassifier("bert", encoder=encoder, options=options, device=device)
    timestamps = harness.record_training_timestamps(
        classifier,
        train.texts[BERT_TRAIN_ROWS],
        train.labels[BERT_TRAIN_ROWS],
        validation=(train.texts[BERT_VALIDATION_ROWS], train.labels[BERT_VALIDATION_ROWS]),
    )
    steps_per_epoch = len(timestamps) // BERT_EPOCH_COUNT
    _, seconds = harness.time_call(lambda: classifier.predict_proba(test_texts), repeat_count=2)
    return {
        "epoch_s": timestamps[-1] - timestamps[-1 - steps_per_epoch],
        "texts_per_s": len(test_texts) / seconds,
    }


@sdpa_kernel(ATTENTION_BACKENDS)
def measure_transformers(train, test_texts, encoder, device):
    """The same work with the same precision: bfloat16 autocast in training, otherwise float32."""
    classes = sorted(set(train.labels))
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    tokenize = partial(tokenizer, truncation=True, max_length=SEQUENCE_LENGTH)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        encoder, num_labels=len(classes), dtype=torch.float32
    ).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-5, fused=True)
    examples = [
        dict(tokenize(text), labels=classes.index(label))
        for text, label in zip(
            train.texts[BERT_TRAIN_ROWS], train.labels[BERT_TRAIN_ROWS], strict=True
        )
    ]
    collate = transformers.DataCollatorWithPadding(tokenizer)
    loader = torch.utils.data.DataLoader(examples, BATCH_SIZE, shuffle=True, collate_fn=collate)

    @torch.no_grad()
    def predict_probabilities(texts):
        model.eval()
        logits = [
            model(**tokenize(list(batch), padding=True, return_tensors="pt").to(device)).logits
            for batch in batched(sorted(texts, key=len), PREDICTION_BATCH_SIZE, strict=False)
        ]
        return torch.cat(logits).softmax(1).cpu()

    def run_epoch():
        model.train()
        use_bfloat16 = has_fast_bfloat16(model.device)
        for batch in loader:
            with torch.autocast(model.device.type, torch.bfloat16, enabled=use_bfloat16):
                loss = model(**batch.to(device)).loss
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        return predict_probabilities(train.texts[BERT_VALIDATION_ROWS])

    durations = [harness.time_call(run_epoch)[1] for _ in range(BERT_EPOCH_COUNT)]
    _, seconds = harness.time_call(lambda: predict_probabilities(test_texts), repeat_count=2)
    return {"epoch_s": durations[-1], "texts_per_s": len(test_texts) / seconds}


GRAPH_SYSTEMS = {
    "textgcn": partial(graph_networks.measure_textweave, model="textgcn"),
    "GCNConv, CSR": partial(graph_networks.measure_pyg, layer_name="GCNConv"),
    "GCNConv, edge list": partial(graph_networks.measure_pyg, layer_name="GCNConv", use_csr=False),
    "hgcnla": partial(graph_networks.measure_textweave, model="hgcnla"),
    "HeteroConv of GATConv": measure_heterogeneous_pyg,
}
BERT_SYSTEMS = {"bert": measure_bert, "transformers": measure_transformers}


def main():
    parser = harness.create_parser(__doc__, ["r8-clean", "mr-clean"])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--encoder", default=BERT_BASE)
    parser.add_argument("--work", nargs="+", choices=["graph", "bert"], default=["graph", "bert"])
    arguments = parser.parse_args()
    data_directory, device = arguments.data_directory, arguments.device
    store, rows = harness.ResultStore("gpu", arguments), []
    hardware = torch.cuda.get_device_name(device) if device.startswith("cuda") else device

    def add_row(work, corpus, system, measure):
        key = {"work": work, "corpus": corpus, "system": system}
        rows.append(store.get_or_measure(key, lambda: measure() | {"device": hardware}))

    if "graph" in arguments.work:
        settings = {"device": device, "epoch_count": GRAPH_EPOCH_COUNT}
        for corpus in arguments.corpora:
            for system, measure in GRAPH_SYSTEMS.items():
                add_row(
                    "graph", corpus, system, partial(measure, data_directory, corpus, **settings)
                )
    if "bert" in arguments.work:
        train, test = harness.read_corpus(data_directory, BERT_CORPUS)
        inputs = train, test.texts, arguments.encoder, device
        for system, measure in BERT_SYSTEMS.items():
            add_row("bert", BERT_CORPUS, system, partial(measure, *inputs))
    harness.print_rows(rows)


if __name__ == "__main__":
    main()
