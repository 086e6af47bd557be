"""Encoder loading, with sentence-transformers as the oracle on tiny random models."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from textweave import TextweaveError, load
from textweave.models.options import parse_assignments
from textweave.models.weave.encoder_features import FrozenEncoder
from textweave.nn.encoders import download
from textweave.nn.encoders.encoder import Encoder
from textweave.nn.encoders.frozen import EncoderRunner
from textweave.nn.encoders.loading import load_pretrained
from textweave.nn.encoders.spec import POOLING_FLAGS
from textweave.nn.weights import load_weights

TEXTS = ["the logger sends a message", "Return The Value", "(a) 42 files", "set the level"]


@pytest.fixture(scope="module")
def base_models(corpus, tiny_encoder, tmp_path_factory):
    """Directories of models with WordPiece, byte-level BPE and SentencePiece tokenizers."""

    def train_vocabulary(model, pre_tokenizer, trainer):
        tokenizer = Tokenizer(model)
        tokenizer.pre_tokenizer = pre_tokenizer
        tokenizer.train_from_iterator([*corpus.texts, *TEXTS, "query: "], trainer)
        return json.loads(tokenizer.to_str())["model"]

    bpe = train_vocabulary(
        models.BPE(),
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        trainers.BpeTrainer(
            vocab_size=600, special_tokens=["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        ),
    )
    unigram = train_vocabulary(
        models.Unigram(),
        pre_tokenizers.Metaspace(),
        trainers.UnigramTrainer(vocab_size=500, special_tokens=["<pad>", "</s>", "<unk>"]),
    )
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    parts = {
        "roberta": (
            transformers.RobertaTokenizer(bpe["vocab"], list(map(tuple, bpe["merges"]))),
            transformers.RobertaForMaskedLM(
                transformers.RobertaConfig(
                    vocab_size=600, intermediate_size=64, max_position_embeddings=66, **sizes
                )
            ),
        ),
        "t5": (
            transformers.T5Tokenizer(list(map(tuple, unigram["vocab"])), extra_ids=0),
            transformers.T5ForConditionalGeneration(
                transformers.T5Config(
                    vocab_size=500, d_model=32, d_ff=64, d_kv=16, num_layers=2, num_heads=2
                )
            ),
        ),
    }
    directories = {"bert": tiny_encoder}
    for name, (tokenizer, model) in parts.items():
        directories[name] = tmp_path_factory.mktemp(name)
        tokenizer.save_pretrained(directories[name])
        model.save_pretrained(directories[name])
    return directories


def save_pipeline(base, directory, *layers, prompt="", **options):
    model = SentenceTransformer(
        modules=[modules.Transformer(str(base)), *layers],
        prompts={"task": prompt},
        default_prompt_name="task" if prompt else None,
        **options,
    )
    model.save(str(directory), create_model_card=False)
    return directory


@pytest.fixture(scope="module")
def dense_template(base_models, tmp_path_factory):
    torch.manual_seed(0)
    return save_pipeline(
        base_models["roberta"],
        tmp_path_factory.mktemp("dense"),
        modules.Pooling(32, ("mean", "cls")),
        modules.Dense(64, 24),
        modules.Dense(24, 24, False, torch.nn.GELU(), use_residual=True),
        modules.Dense(24, 20, activation_function=None, use_residual=True),
        modules.Normalize(),
        prompt="query: ",
        truncate_dim=16,
    )


@pytest.fixture
def dense_model(dense_template, tmp_path):
    return shutil.copytree(dense_template, tmp_path / "encoder")


def edit_json(path, edit):
    path.write_text(json.dumps(edit(json.loads(path.read_text()))))


def assert_matches_oracle(directory):
    expected = SentenceTransformer(str(directory), device="cpu").encode(TEXTS)
    spec, weights = load_pretrained(str(directory))
    frozen_vectors = EncoderRunner(spec, weights, int8=False).vectors(TEXTS, 100)
    np.testing.assert_allclose(frozen_vectors, expected, atol=2e-5)
    encoder = Encoder(spec).eval()
    load_weights(encoder, weights)
    tokenized_texts = encoder.read(TEXTS, 100, with_words=True)
    encoded = encoder(tokenized_texts, all_layers=True)
    np.testing.assert_allclose(encoded.pooled[:, -1].detach(), expected, atol=2e-5)
    assert encoded.pieces.shape == (sum(map(len, tokenized_texts)), 32)
    return tokenized_texts


@pytest.mark.parametrize("family", ["bert", "roberta", "t5"])
@pytest.mark.parametrize("prompt", ["", "query: ", "query:"])
@pytest.mark.parametrize("include_prompt", [True, False])
def test_all_pooling_modes_with_prompt(base_models, tmp_path, family, prompt, include_prompt):
    pooling = modules.Pooling(32, list(POOLING_FLAGS)[::-1], include_prompt)
    directory = save_pipeline(base_models[family], tmp_path, pooling, prompt=prompt)
    tokenized_texts = assert_matches_oracle(directory)
    if prompt != "query:":
        assert [word.strip() for word in tokenized_texts[0].spellings] == TEXTS[0].split()


@pytest.mark.parametrize("family", ["bert", "roberta", "t5"])
def test_plain_model_matches_oracle_and_ignores_readme(base_models, tmp_path, family):
    directory = shutil.copytree(base_models[family], tmp_path / "encoder")
    (directory / "README.md").write_text('Use "message: " prefix for classification.')
    assert_matches_oracle(directory)


def test_output_layers_match_oracle(dense_model):
    assert_matches_oracle(dense_model)
    vectors = EncoderRunner(*load_pretrained(str(dense_model)), int8=True).vectors(
        ["", "the " * 99], 200
    )
    assert vectors.any(axis=1).tolist() == [False, True]


def test_legacy_layout_in_subdirectory_from_hub(dense_model, tmp_path, monkeypatch):
    subdirectory = dense_model / "0_Transformer"
    subdirectory.mkdir()
    for pattern in ("config.json", "model.safetensors", "tokenizer*"):
        for path in dense_model.glob(pattern):
            path.rename(subdirectory / path.name)
    (dense_model / "sentence_bert_config.json").unlink()
    (subdirectory / "sentence_roberta_config.json").write_text(
        '{"max_seq_length": 40, "do_lower_case": true}'
    )
    flags = {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True}
    edit_json(
        dense_model / "1_Pooling/config.json", lambda _: flags | {"word_embedding_dimension": 32}
    )
    weights_path = dense_model / "2_Dense/model.safetensors"
    torch.save(load_file(weights_path), weights_path.with_name("pytorch_model.bin"))
    weights_path.unlink()
    entries = json.loads((dense_model / "modules.json").read_text())
    for entry in entries:
        entry["type"] = "sentence_transformers.models." + entry["type"].rpartition(".")[2]
        entry["path"] = entry["path"] or subdirectory.name
    (dense_model / "modules.json").write_text(json.dumps(entries))
    assert_matches_oracle(dense_model)

    def copy_snapshot(repository, revision, allow_patterns, ignore_patterns):
        assert (repository, revision) == ("owner/encoder", "v1.0")
        for pattern in allow_patterns:
            for path in dense_model.glob(f"**/{pattern}" if pattern[0] == "*" else pattern):
                target = tmp_path / "snapshot" / path.relative_to(dense_model)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, target)
        return tmp_path / "snapshot"

    monkeypatch.setattr(download, "snapshot_download", copy_snapshot)
    assert load_pretrained("owner/encoder@v1.0")[0].window == 40
    assert_matches_oracle(tmp_path / "snapshot")


@pytest.mark.parametrize(
    "name", ["weave+encoder", "bert", "bgf", "bertgcn", "text-level-bertgcn", "wordnet-bert-gcn"]
)
def test_models_train_and_reload_with_output_layers(
    create_classifier, corpus, dense_model, tmp_path, name
):
    model = create_classifier(name, prefix="topic: ", **({} if "weave" in name else {"epochs": 1}))
    model.set_params(encoder=dense_model).fit(corpus.texts[::8], corpus.labels[::8])
    model.save(tmp_path / "model")
    reloaded = load(tmp_path / "model")
    np.testing.assert_allclose(reloaded.predict_proba(TEXTS), model.predict_proba(TEXTS), atol=1e-6)
    predictor = reloaded.pipeline_.predictor
    spec = (
        predictor.vectorizer.encoder_features.encoder.spec
        if "weave" in name
        else predictor.spec.encoder
    )
    assert (spec.prefix, spec.output_layers[-1].width) == ("topic: ", 16)


def test_t5_trains_and_reloads(create_classifier, corpus, base_models, tmp_path):
    model = create_classifier("bert", epochs=1).set_params(encoder=base_models["t5"])
    model.fit(corpus.texts[::8], corpus.labels[::8]).save(tmp_path / "model")
    probabilities = load(tmp_path / "model").predict_proba(TEXTS)
    np.testing.assert_allclose(probabilities, model.predict_proba(TEXTS), atol=1e-6)


@pytest.mark.parametrize(
    ("file_name", "edit", "message"),
    [
        ("config.json", lambda x: x | {"num_hidden_layers": 3}, "16 of .* tensors are missing"),
        ("config.json", lambda x: x | {"intermediate_size": 8}, "6 of .* wrong shape"),
        ("config.json", lambda x: {"model_type": "bart"}, "model_type=bart"),
        ("modules.json", lambda x: [*x, {"type": "own.Dense", "path": ""}], "own.Dense"),
        ("modules.json", lambda x: [x[0], {"type": "sentence_transformers.models.CNN"}], "CNN"),
        ("modules.json", lambda x: x[:1], "no Pooling"),
        ("modules.json", lambda x: [x[0] | {"path": "../other"}], "outside"),
        ("1_Pooling/config.json", lambda x: x | {"pooling_mode": "median"}, "median"),
        ("1_Pooling/config.json", lambda x: x | {"pooling_mode": "max"}, "linear.weight"),
        ("2_Dense/config.json", lambda x: x | {"activation_function": "own.Tanh"}, "own.Tanh"),
        ("3_Dense/config.json", lambda x: x | {"bias": True}, "linear.bias"),
    ],
)
def test_open_pretrained_raises_on_unsupported_configuration(dense_model, file_name, edit, message):
    edit_json(dense_model / file_name, edit)
    with pytest.raises(TextweaveError, match=message):
        load_pretrained(str(dense_model))


def test_open_pretrained_raises_on_renamed_weights(dense_model):
    path = dense_model / "model.safetensors"
    save_file({f"other.{key}": value.clone() for key, value in load_file(path).items()}, path)
    with pytest.raises(TextweaveError, match="weights do not match"):
        load_pretrained(str(dense_model))


def test_open_pretrained_raises_on_missing_tokenizer(dense_model):
    (dense_model / "tokenizer.json").unlink()
    with pytest.raises(TextweaveError, match="no tokenizer files"):
        load_pretrained(str(dense_model))


def test_encoder_raises_on_prefix_longer_than_window(tiny_encoder):
    with pytest.raises(TextweaveError, match="prefix has 70 tokens"):
        Encoder(load_pretrained(str(tiny_encoder), "the " * 70)[0])


@pytest.mark.parametrize(
    ("directory_name", "source_name", "expected"),
    [
        ("copy", "intfloat/multilingual-e5-base", "query: "),
        ("e5-large-v2", "tmp/", "query: "),
        ("copy", "intfloat/multilingual-e5-large-instruct", ""),
    ],
)
def test_default_prefix_of_local_copy(
    tiny_encoder, tmp_path, directory_name, source_name, expected
):
    directory = shutil.copytree(tiny_encoder, tmp_path / directory_name)
    edit_json(directory / "config.json", lambda config: config | {"_name_or_path": source_name})
    assert load_pretrained(str(directory))[0].prefix == expected
    assert load_pretrained(str(directory), "")[0].prefix == ""


def test_command_line_prefix_keeps_trailing_space():
    assert parse_assignments(["prefix=query: "]) == {"prefix": "query: "}


def test_version_1_spec_tokenizes_prefix_separately(base_models):
    spec = replace(
        load_pretrained(str(base_models["roberta"]), "query: ")[0], joint_tokenization=False
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(base_models["roberta"])
    encoder = Encoder(spec)
    expected = tokenizer("query:").input_ids[:-1] + tokenizer(TEXTS[0]).input_ids[1:]
    assert encoder.split_windows(encoder.read(TEXTS, 100)[0])[0].tolist() == expected


def test_cache_key_covers_every_setting(dense_model):
    spec, weights = load_pretrained(str(dense_model))
    first_layer, *other_layers = spec.output_layers
    changes = [
        {},
        {"prefix": "topic: "},
        {"pooling": "cls+mean"},
        {"include_prompt": False},
        {"joint_tokenization": False},
        {"output_layers": [replace(first_layer, activation="ReLU"), *other_layers]},
    ]
    keys = {FrozenEncoder(replace(spec, **change), weights, 64, False)._key for change in changes}
    assert len(keys) == len(changes)


def test_training_gradients_equal_those_of_transformers(tiny_encoder, monkeypatch):
    monkeypatch.setattr("textweave.nn.encoders.encoder.has_fast_bfloat16", lambda _: False)
    spec, weights = load_pretrained(str(tiny_encoder))
    encoder = Encoder(spec).train()
    load_weights(encoder, weights)
    encoder.model.eval()  # Disables dropout.
    reference = transformers.AutoModel.from_pretrained(tiny_encoder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_encoder)
    scales = torch.tensor([1, 0.01, 0.01, 0.001])
    (encoder(encoder.read(TEXTS, 100)).pooled[:, 0, 0] @ scales).backward()
    for text, scale in zip(TEXTS, scales, strict=True):
        (scale * reference(**tokenizer(text, return_tensors="pt"))[0][0, :, 0].mean()).backward()
    for name, parameter in encoder.model.named_parameters():
        expected = reference.get_parameter(name).grad
        torch.testing.assert_close(parameter.grad, expected, atol=1e-6, rtol=1e-4)
