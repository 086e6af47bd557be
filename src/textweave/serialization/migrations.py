"""Upgrades the tree of a model in an earlier format version to the current one.

A migration works on plain values and arrays, so it does not depend on any record's definition.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from textweave.runtime.schema import State
from textweave.serialization.directory import VERSION, read_directory, translate_load_errors

# Version 1 counted copies of a text as distinct rows, so this is higher than in training.
_VERSION_1_MIN_PUBLIC_ROWS = 10
# The options that version 2 added with other defaults, at the values that describe version 1
_VERSION_1_GCN_OPTIONS = {"degree_regularization": 0.0, "weight_exponent": 1.0, "edge_dropout": 0.0}
_VERSION_1_HGAT_OPTIONS = {"degree_regularization": 0.0, "word_word_attention": True}
_VERSION_1_OPTIONS: dict[str, State] = {
    "textgcn": _VERSION_1_GCN_OPTIONS,
    "inductgcn": _VERSION_1_GCN_OPTIONS,
    "pt-inductgcn": _VERSION_1_GCN_OPTIONS,
    "hgat": _VERSION_1_HGAT_OPTIONS,
    "hgcnla": _VERSION_1_HGAT_OPTIONS | {"residual": False},
    "wordnet-gcn": {"senses": False},
    "wordnet-bilstm-gcn": {"senses": False},
}
_VERSION_1_WEIGHT_NAMES = {
    "entry": "input_projection",
    "fuse": "fusion",
    "into_documents": "document_attention",
    "into_labels": "label_attention",
    "into_words": "word_attention",
    "keep": "gates",
    "onward": "forward",
    "phrases": "convolution",
}


def read_model_tree(directory: Path) -> State:
    """The saved model in `directory`, in the current format. Its files are not modified."""
    version, tree = read_directory(directory)
    with translate_load_errors(directory):
        for source_version in range(version, VERSION):
            _MIGRATIONS[source_version](tree)
    return tree


def _migrate_version_1(model: State) -> None:
    _rename_keys(model, {"recipe": "config", "scorer": "predictor"})
    _rename_keys(model["columns"], {"label_sep": "label_separator"})
    _rename_keys(model["calibration"], {"shape": "transform"})
    _rename_keys(model["calibration"]["transform"], {"bend": "scale", "centre": "center"})
    if "lexicon" in model["predictor"]:
        _migrate_version_1_weave(model["predictor"], model["config"])
    elif "blueprint" in model["predictor"]:
        _migrate_version_1_network(model["predictor"], model["config"])
    else:
        model["predictor"]["tokenizer_version"] = 1


def _migrate_version_1_weave(predictor: State, config: State) -> None:
    _rename_keys(predictor, {"lexicon": "vectorizer", "tables": "coefficients"})
    _rename_keys(predictor["coefficients"], {"parts": "subwords"})
    vectorizer = predictor["vectorizer"]
    _rename_keys(
        vectorizer,
        {
            "pieces": "ngrams",
            "states": "word_embeddings",
            "centre": "mean_embedding",
            "encoder": "encoder_features",
        },
    )
    _rename_keys(vectorizer["spellings"], {"spelling": "utf8"})
    _rename_keys(vectorizer["encoder_features"], {"centre": "mean", "mixing": "whitening"})
    vectorizer["tokenizer_version"] = 1
    idf = vectorizer["words"]["idf"]  # 1 + log((1 + N) / (1 + df)), then the same for df = 1
    _hide_rare_words(vectorizer["spellings"], 2 * np.exp(idf[-1] - idf[:-1]) - 1, config)


def _migrate_version_1_network(predictor: State, config: State) -> None:
    _rename_keys(predictor, {"blueprint": "network"})
    config["options"] |= {"refit": False} | _VERSION_1_OPTIONS.get(config["model"], {})
    network = predictor["network"]
    _rename_keys(
        network, {"classes": "class_count", "word_links": "word_neighbors", "rows": "matrix"}
    )
    _rename_keys(network["word_weights"], {"edge": "edge_weights", "scale": "degree_scales"})
    if network["vocabulary"]:
        _rename_keys(network["vocabulary"]["words"], {"spelling": "utf8"})
        network["vocabulary"]["tokenizer_version"] = 1
        words = network["vocabulary"]["words"]
        row_counts = np.zeros(len(words["keys"]))  # Unknown for a network without a corpus graph
        if network["word_weights"]:
            idf = network["word_weights"]["edge_weights"]  # log(N / df)
            row_counts = np.exp(idf.max(initial=0) - idf)  # A lower bound
        if config["model"] == "wordnet-bert-gcn" and network["synonyms"]:
            # Its encoder reads the synonyms' spellings, so they stay and are never shown.
            row_counts[np.isin(np.arange(len(row_counts)), network["synonyms"]["ids"])] = np.inf
            network["shows_neighbors"] = False
        _hide_rare_words(words, row_counts, config)
    options = network.pop("options")
    network["embedding_size"] = options.get("vector_size", 0)
    network["training_set_hash"] = options.get("rows_key", 0)
    predictor["weights"] = {
        key if key.startswith("encoder.") else _rename_weight(key): array
        for key, array in predictor["weights"].items()
    }


def _hide_rare_words(words: State, row_counts: np.ndarray, config: State) -> None:
    """Empties the spellings of rare words. TF-IWF weights do not tell which those are: then all."""
    has_row_counts = config["options"].get("weighting", "tfidf") == "tfidf"
    is_public = (row_counts > _VERSION_1_MIN_PUBLIC_ROWS - 0.5) & has_row_counts
    utf8 = words["utf8"]
    utf8 = utf8[np.repeat(is_public, np.diff(words["offsets"])) | (utf8 == ord("\n"))]
    words.update(utf8=utf8, offsets=np.append(0, np.flatnonzero(utf8 == ord("\n")) + 1))


def _rename_weight(key: str) -> str:
    return ".".join(_VERSION_1_WEIGHT_NAMES.get(name, name) for name in key.split("."))


def _rename_keys(tree: State | None, new_keys: dict[str, str]) -> None:
    if tree is not None:
        tree.update({new_key: tree.pop(old_key) for old_key, new_key in new_keys.items()})


_MIGRATIONS: dict[int, Callable[[State], None]] = {1: _migrate_version_1}
