import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # Each test process gets one core.
os.environ["PYTHONWARNINGS"] = "error::FutureWarning"  # In subprocesses too
# The hub's HTTP client raises OverflowError for an inherited timeout over 2**31 milliseconds.
os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(os.getenv("HF_HUB_ETAG_TIMEOUT", "10")), 2_000_000))

import re
import shutil
import sys
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from textweave import TextClassifier, write_table
from textweave.cli.app import main
from textweave.models.registry import get_model

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


class Corpus(NamedTuple):
    texts: list
    labels: list
    test_texts: list
    test_labels: list


@pytest.fixture(scope="session")
def corpus():
    """Four balanced classes of short, model-written texts: 320 training rows and 120 test rows."""
    lines = (Path(__file__).parent / "corpus.tsv").read_text("utf-8").splitlines()[1:]
    rows = [line.split("\t") for line in lines]
    train = [row for index, row in enumerate(rows) if index % 110 < 80]
    test = [row for index, row in enumerate(rows) if index % 110 >= 80]
    return Corpus(*map(list, (*zip(*train, strict=True), *zip(*test, strict=True))))


@pytest.fixture(scope="session")
def multilabel_corpus(corpus):
    """The same rows, where two of the classes share a second label."""

    def add_shared_label(labels):
        return [[label, "formats"] if label in ("email", "xml") else [label] for label in labels]

    return corpus._replace(
        labels=add_shared_label(corpus.labels), test_labels=add_shared_label(corpus.test_labels)
    )


@pytest.fixture(scope="session")
def classifier(corpus):
    return TextClassifier().fit(corpus.texts, corpus.labels)


@pytest.fixture(scope="session")
def demo_directory(corpus, classifier, tmp_path_factory):
    """A directory with train.csv, test.csv and a saved model. Tests only read it."""
    directory = tmp_path_factory.mktemp("files")
    write_table(directory / "train.csv", {"text": corpus.texts, "label": corpus.labels})
    write_table(directory / "test.csv", {"text": corpus.test_texts, "label": corpus.test_labels})
    classifier.save(directory / "model")
    return directory


@pytest.fixture(scope="session", autouse=True)
def embedding_cache(tmp_path_factory):
    os.environ["TEXTWEAVE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def tiny_encoder(corpus, tmp_path_factory):
    """A random BERT whose tokens are the corpus's words and letters."""
    import torch
    import transformers

    directory = tmp_path_factory.mktemp("encoder")
    words = sorted(set(re.findall(r"[a-z]+|[!-~]", " ".join(corpus.texts).lower())))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, "##s", "##ing", "##ed"]
    transformers.BertTokenizer(
        vocab={token: index for index, token in enumerate(tokens)}
    ).save_pretrained(directory)
    sizes = {
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    config = transformers.BertConfig(vocab_size=len(tokens), max_position_embeddings=64, **sizes)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        transformers.BertModel(config).save_pretrained(directory)
    return directory


@pytest.fixture(scope="session")
def thesaurus(tmp_path_factory):
    path = tmp_path_factory.mktemp("thesaurus") / "groups.txt"
    path.write_text("message, missive\nlogger, recorder, handler\nreturn, get\n")
    return str(path)


@pytest.fixture(scope="session")
def create_classifier(tiny_encoder, thesaurus):
    """A classifier by model name, with options small enough for a test."""

    def create(name, **overrides):
        model = get_model(name.removesuffix("+encoder"))
        uses_encoder = model.takes_encoder and name != "weave"
        test_options = {
            "hidden": 32,
            "vector_size": 32,
            "lstm_size": 16,
            "filters": 16,
            "landmarks": 32,
            "encoder_rate": 0.003,
        }
        defaults = asdict(model.options_type())
        test_options |= {
            "epochs": min(defaults.get("epochs", 1), 40 if "window" in defaults else 12)
        }
        test_options |= {"thesaurus": thesaurus} if name != "weave" else {}
        test_options |= {"learning_rate": 0.01} if "batch_size" in defaults else {}
        options = {key: value for key, value in test_options.items() if key in defaults} | overrides
        encoder = tiny_encoder if uses_encoder else None
        return TextClassifier(name.removesuffix("+encoder"), encoder=encoder, options=options)

    return create


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """Runs the command line in this process."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["textweave", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        output = capsys.readouterr()
        assert (exit_info.value.code or 0) == status, output.err
        return output

    return run


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium") or shutil.which("google-chrome")
    if not executable:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser):
    """A tab that fails the test on any script error, blocked request or dialog."""
    page, errors = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("pageerror", errors.append)
    page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    yield page
    page.close()
    assert not errors
