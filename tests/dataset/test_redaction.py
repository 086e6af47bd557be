"""A saved model does not reveal the identifiers in its training texts."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from textweave import TextClassifier
from textweave.dataset.redaction import find_identifiers, redact_text
from textweave.text.ngrams import hash_character_ngrams, hash_word_pairs
from textweave.text.tokenizer import tokenize

IDENTIFIERS = "4929 1736 5028 4417 or +44 (20) 7946-0958 or zq.vexmor@quenwick.example"


PRIVATE_TEXT = f"Zorblat Yixnark paid with {IDENTIFIERS}"


def save_arrays(classifier, directory):
    classifier.save(directory)
    return load_file(next(directory.glob("*.safetensors")))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("card 4929 1736 5028 4417.", "card ."),
        ("call +1 (555) 010-9999 now", "call + now"),
        ("iban DE89370400440532013000, key a1b2c3d4e5", "iban , key"),
        ("电话13800138000请回电", "电话 请回电"),
        ("to josé.ruiz@mail.example, cc @bob", "to @mail.example , cc @"),
        (
            "see https://u:p@mail.example/a?id=1234567 www.x.example",
            "see https://mail.example www.",
        ),
        ("Www.x.example/private or WWW.MAIL.EXAMPLE/private", "Www. or WWW.mail.example"),
        ("see https://mail.example/клиенты/иван?имя=josé now", "see https://mail.example now"),
        ("见https://mail.example:80/用户/张三\uff0c谢谢", "见https://mail.example \uff0c谢谢"),
        ("https://mail.example?q=नमस्ते https://mail.example#é", "https://mail.example " * 2),
        ("«https://例え.jp/秘密» www.mail.example很好", "«https:// » www.mail.example 很好"),
        ("host 192.168.10.12 is down", "host is down"),
        ("in 1987, 25 rose 3.5% to mp3 at 800-555-0100", None),
    ],
)
def test_redact_text(text, expected):
    redacted = redact_text(text, find_identifiers(text), {"mail.example", "800-555-0100"})
    assert redacted.split() == (expected or text).split()


@pytest.mark.parametrize("name", ["weave", "tfidf-svm", "textgcn", "fasttext", "hgcnla"])
@pytest.mark.parametrize("copy_count", [1, 4])
def test_saved_model_has_no_rare_word_and_no_identifier_hash(
    create_classifier, corpus, tmp_path, name, copy_count
):
    copies = [f"{PRIVATE_TEXT} ref{index}" for index in range(copy_count)]
    classifier = create_classifier(name).fit(
        corpus.texts + copies, corpus.labels + ["email"] * copy_count
    )
    arrays = save_arrays(classifier, tmp_path / "model")
    stored_bytes = b"".join(array.tobytes() for array in arrays.values())
    assert not any(word in stored_bytes for word in (b"zorblat", b"yixnark", b"4929", b"vexmor"))
    stored_keys = np.concatenate([x for x in arrays.values() if x.dtype == np.uint64])
    secrets = tokenize(["4929 1736 5028 4417 7946 0958 zq.vexmor"])
    secret_keys = [
        secrets.words.keys,
        hash_word_pairs(secrets)[0],
        hash_character_ngrams(secrets.words)[0],
    ]
    assert not np.isin(np.concatenate(secret_keys), stored_keys).any()
    neighbors = {x for word in classifier.explain("paid with").words for x in word.neighbours}
    assert not neighbors & {"zorblat", "yixnark"}


@pytest.mark.parametrize("name", ["weave", "tfidf-svm"])
@pytest.mark.parametrize("original_index", [0, 2])
def test_quoted_text_counts_once(corpus, tmp_path, name, original_index):
    original = "my card is 4111 1111 1111 1234 and my name is Zorbalina Quixwell"
    thread = [f"{' '.join(corpus.test_texts[i : i + 2])} > {original}" for i in (0, 50, 100)]
    thread.insert(original_index, original)
    classifier = TextClassifier(name).fit(corpus.texts + thread, corpus.labels + ["email"] * 4)
    arrays = save_arrays(classifier, tmp_path / "model")
    stored_bytes = b"".join(array.tobytes() for array in arrays.values())
    assert not any(word in stored_bytes for word in (b"zorbalina", b"quixwell", b"4111", b"1234"))
    stored_keys = np.concatenate([x for x in arrays.values() if x.dtype == np.uint64])
    assert not np.isin(tokenize(["4111 1111 1234"]).words.keys, stored_keys).any()


def test_identifier_in_three_distinct_texts_is_learned(corpus):
    texts = [f"{text} support@vendor.example" for text in corpus.texts[240:246]]
    classifier = TextClassifier().fit(corpus.texts[:240] + texts, corpus.labels[:246])
    assert classifier.predict(["support@vendor.example"]).tolist() == ["xml"]


@pytest.mark.parametrize("name", ["weave", "tfidf-svm", "textgcn"])
def test_stored_order_is_independent_of_text_order(create_classifier, corpus, tmp_path, name):
    options = {"ngrams": 2} if name == "tfidf-svm" else {}
    forward, backward = (
        save_arrays(
            create_classifier(name, **options).fit(
                corpus.texts[::step],
                corpus.labels[::step],
                validation=(corpus.test_texts, corpus.test_labels),
            ),
            tmp_path / str(step),
        )
        for step in (1, -1)
    )
    key_arrays = [key for key in forward if key.endswith("/keys")]
    assert key_arrays
    for key in key_arrays:
        np.testing.assert_array_equal(forward[key], backward[key])
