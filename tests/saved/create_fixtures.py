"""Saves a tiny model of every kind, with its expected output, for a released format version.

Run it once for each release that changes the format, with that release installed:

    python tests/saved/create_fixtures.py tests/saved/VERSION
"""

import json
import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import torch
import transformers

from textweave import TextClassifier, load, write_table

TEXTS_BY_LABEL = {
    "billing": [
        "my card was charged twice for the order",
        "please refund the payment on my card",
        "the invoice shows a wrong charge",
        "refund the fee on the invoice please",
        "zorblat quenwick paid with card 4929173650284417",
        "จำนวนเงิน on the invoice is wrong 👎🏽",
        "退款 the payment failed",
    ],
    "login": [
        "my password does not work on the login page",
        "please reset the password of my account",
        "the account is locked after login",
        "login fails and the reset link is dead",
        "the password code went to vexmor@example.org",
        "จำ password of the account ❤️",
        "密码 the login failed",
    ],
    "shipping": [
        "my parcel is late and the courier is lost",
        "please track the delivery of my order",
        "the courier left the parcel outside",
        "delivery of the parcel took two weeks",
        "the delivery went to the wrong street",
        "ตำรวจ stopped the courier 👍🏽",
        "快递 the delivery failed",
    ],
}
TEXTS = [text for texts in TEXTS_BY_LABEL.values() for text in texts]
LABELS = [label for label, texts in TEXTS_BY_LABEL.items() for _ in texts]
LABEL_LISTS = [
    [label, "polite"] if "please" in text else [label]
    for text, label in zip(TEXTS, LABELS, strict=True)
]
QUERIES = [
    "please refund my card",
    "The PASSWORD reset link, again!",
    "a package was tracked by couriers",
    "reimburse zorblat 4929173650284417",
    "จำนวนตำรวจจำเป็น",
    "👍🏽 👍 ❤️ ❤ 👎🏽",
    "快递退款",
    "the late parcel and the wrong invoice " * 12,
    "",
]

WORDS = {"vector_size": 4, "epochs": 4, "learning_rate": 0.03}
GRAPH = {"hidden": 4, "epochs": 30, "learning_rate": 0.05}
ENCODER = {"epochs": 4, "encoder_rate": 0.02, "learning_rate": 0.02}
WEAVE = {"state_size": 4}
FROZEN = WEAVE | {"landmarks": 6, "tuning_epochs": 0, "int8": False}
OPTIONS_BY_MODEL = {
    "weave": WEAVE,
    "textgcn": GRAPH,
    "inductgcn": GRAPH,
    "pt-inductgcn": GRAPH,
    "hgat": GRAPH,
    "hgcnla": GRAPH,
    "bert": ENCODER,
    "bertgcn": ENCODER | {"hidden": 4, "encoder_epochs": 2},
    "bgf": ENCODER | {"hidden": 4, "encoder_epochs": 2},
    "text-level-gnn": WORDS,
    "text-level-bertgcn": ENCODER,
    "wordnet-gcn": WORDS | {"hidden": 4},
    "wordnet-bilstm-gcn": WORDS | {"hidden": 4, "lstm_size": 3},
    "wordnet-bert-gcn": ENCODER | {"hidden": 4},
    "tfidf-svm": {"ngrams": 2},
    "tfidf-lr": {},
    "fasttext": WORDS,
    "textcnn": WORDS | {"filters": 3},
    "bilstm": WORDS | {"hidden": 3},
    "transformer": WORDS | {"hidden": 4, "layers": 1, "max_length": 16},
    "leam": WORDS | {"reach": 1},
    "graph-cnn": WORDS | {"filters": 2, "neighbours": 3},
}


def create_encoders():
    """Two random BERTs in the working directory: a plain one, and one with a prompt."""
    words = sorted(set(re.findall("[a-z]+", " ".join(TEXTS))))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, "query", ":", "##s", "##ed"]
    config = transformers.BertConfig(
        vocab_size=len(tokens),
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=32,
        initializer_range=0.3,
    )
    torch.manual_seed(0)
    for directory in ("encoder", "prompt-encoder"):
        vocabulary = {token: index for index, token in enumerate(tokens)}
        transformers.BertTokenizer(vocab=vocabulary).save_pretrained(directory)
        transformers.BertModel(config).save_pretrained(directory)
    Path("prompt-encoder/1_Pooling").mkdir()
    Path("prompt-encoder/1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    Path("prompt-encoder/config_sentence_transformers.json").write_text(
        '{"prompts": {"classification": "query: "}}'
    )


def list_cases():
    """Yields (fixture name, classifier, labels)."""

    def create_classifier(model, encoder=None, class_weight=None, **options):
        options = OPTIONS_BY_MODEL[model] | options
        if model.startswith("wordnet"):
            options["thesaurus"] = "thesaurus.txt"
        if "encoder_rate" in options:
            encoder = encoder or "encoder"
        return TextClassifier(model, encoder=encoder, options=options, class_weight=class_weight)

    for model in OPTIONS_BY_MODEL:
        yield model, create_classifier(model), LABELS
    yield "weave-encoder", create_classifier("weave", "encoder", **FROZEN), LABELS
    yield "weave-prompt", create_classifier("weave", "prompt-encoder", **FROZEN), LABELS
    yield "weave-int8", create_classifier("weave", "encoder", **FROZEN | {"int8": True}), LABELS
    yield "weave-synonyms", create_classifier("weave", thesaurus="thesaurus.txt"), LABELS
    yield "weave-multilabel", create_classifier("weave"), LABEL_LISTS
    binary = create_classifier("weave", class_weight="balanced", weighting="tfiwf", graph=False)
    yield "weave-binary", binary, [int(label == "login") for label in LABELS]
    yield "bgf-multilabel", create_classifier("bgf", "prompt-encoder"), LABEL_LISTS
    yield "hgcnla-ablated", create_classifier("hgcnla", neighbours=0, label_nodes=False), LABELS
    yield "leam-vectors", create_classifier("leam", vectors="vectors.txt"), LABELS


def save_fixtures(output_directory):
    create_encoders()
    Path("thesaurus.txt").write_text("parcel, package\nrefund, reimburse\ncourier, delivery\n")
    Path("vectors.txt").write_text("card 1 0 0\npassword 0 1 0\nparcel 0 0 1\n")
    for name, classifier, labels in list_cases():
        classifier.fit(TEXTS, labels).save(output_directory / name)
    write_table("data.csv", {"subject": TEXTS, "body": TEXTS, "tags": LABEL_LISTS}, label_sep=";")
    flags = [
        "--text",
        "subject",
        "--text",
        "body",
        "--label",
        "tags",
        "--label-sep",
        ";",
        "--set",
        "state_size=4",
    ]
    command = [sys.executable, "-m", "textweave", "train", "data.csv", *flags]
    subprocess.run([*command, "-o", output_directory / "weave-columns"], check=True)


def record_outputs(model_directory):
    classifier = load(model_directory)
    explanation = classifier.explain(QUERIES[0])
    return {
        "classes": classifier.classes_.tolist(),
        "probabilities": classifier.predict_proba(QUERIES).round(7).tolist(),
        "word_shares": {word.word: round(word.share, 6) for word in explanation.words},
        "validation_scores": classifier.validation_scores_,
        "options": classifier.options,
    }


if __name__ == "__main__":
    output_directory = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        save_fixtures(output_directory)
    outputs = {path.name: record_outputs(path) for path in sorted(output_directory.iterdir())}
    lines = [f"{json.dumps(name)}: {json.dumps(output)}" for name, output in outputs.items()]
    body = ",\n".join(lines)
    (output_directory / "expected.json").write_text(
        f'{{"texts": {json.dumps(QUERIES)},\n"models": {{\n{body}\n}}}}\n'
    )
