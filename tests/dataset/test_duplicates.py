"""Near-duplicates are grouped, and never span a validation split."""

from string import ascii_lowercase

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from textweave import TextClassifier
from textweave.dataset import sharding
from textweave.dataset.containment import MAX_SHINGLE_TEXTS
from textweave.dataset.duplicates import find_text_duplicates, merge_groups
from textweave.text.tokenizer import tokenize

COPY_FORMATS = {
    "exact": ["{text}", "{text}", "  {text}"],
    "reference": ["{text} [ref {number}]"] * 3,
    "reply": ["{text}", "Re: {text} Thanks!", "Fwd: > {text} -- sent from my phone"],
    "retweet": ["{text}", "RT @user{number}: {text}", "{text} https://t.co/{number}x"],
}
FOOTER = "This message is confidential. If you received it in error, please notify the sender."
NAME_FORMATS = {
    "signature": "{start} {end} -- {0} {1}",
    "greeting": "Hi {0}, {start} {end} {1}",
    "insertion": "{start} {0} {1} {end}",
    "signature and footer": "{start} {end} -- {0} {1} " + FOOTER,
}


def create_words(generator, count):
    return ["".join(letters) for letters in generator.choice(list(ascii_lowercase), (count, 6))]


def create_named_copies(texts, template):
    """Three copies of each text, with names that each occur in about two unrelated rows."""
    generator = np.random.default_rng(0)
    names = create_words(generator, 3 * len(texts))
    return [
        template.format(
            *generator.choice(names, 2),
            start=" ".join(words[: len(words) // 2]),
            end=" ".join(words[len(words) // 2 :]),
        )
        for words in map(str.split, texts * 3)
    ]


def create_copies(texts, formats):
    numbers = iter(np.random.default_rng(0).permutation(10_000))
    return [
        template.format(text=text, number=next(numbers)) for template in formats for text in texts
    ]


@pytest.mark.parametrize("kind", COPY_FORMATS)
def test_copies_are_grouped_and_other_texts_are_not(corpus, kind):
    texts = create_copies(corpus.texts, COPY_FORMATS[kind])
    duplicate_ids = find_text_duplicates(tokenize(texts)).reshape(3, -1)
    assert (duplicate_ids == duplicate_ids[0]).all(axis=0).mean() > 0.97
    vectors = TfidfVectorizer().fit_transform(corpus.texts)
    assert vectors.multiply(vectors[duplicate_ids[0]]).sum(axis=1).min() > 0.5


@pytest.mark.parametrize("name", ["weave", "tfidf-svm", "fasttext", "textgcn"])
def test_near_duplicates_with_random_labels_validate_at_chance(
    create_classifier, corpus, name, caplog
):
    labels = np.random.default_rng(0).integers(0, 2, len(corpus.texts)).tolist()
    texts = create_copies(corpus.texts, COPY_FORMATS["reference"])
    with caplog.at_level("INFO", "textweave"):
        classifier = create_classifier(name).fit(texts, labels * 3)
    assert classifier.validation_scores_["accuracy"] < 0.7
    assert "near-duplicates of an earlier row: 64" in caplog.text


@pytest.mark.parametrize("kind", NAME_FORMATS)
def test_copies_with_recurring_names_are_grouped(corpus, kind):
    texts = create_named_copies(
        [" ".join(x.split()[:12]) for x in corpus.texts], NAME_FORMATS[kind]
    )
    duplicate_ids = find_text_duplicates(tokenize(texts)).reshape(3, -1)
    assert (duplicate_ids == duplicate_ids[0]).all(axis=0).mean() > 0.9
    assert len(np.unique(duplicate_ids)) > 0.9 * len(corpus.texts)


def test_signed_copies_with_random_labels_validate_at_chance_in_any_sharding(corpus, monkeypatch):
    labels = np.random.default_rng(0).integers(0, 2, len(corpus.texts)).tolist() * 3
    texts = create_named_copies(corpus.texts, NAME_FORMATS["signature"])
    expected = TextClassifier().fit(texts, labels).pipeline_.validation
    assert expected.scores["accuracy"] < 0.6
    monkeypatch.setattr(sharding, "MAX_SHARD_ROWS", 300)
    sharded = TextClassifier().fit(texts, labels).pipeline_.validation
    np.testing.assert_array_equal(sharded.group_ids, expected.group_ids)


def test_footer_does_not_group_distinct_texts(corpus):
    texts = [f"{text} {FOOTER}" for text in corpus.texts]
    duplicate_ids = find_text_duplicates(tokenize([FOOTER, *texts]))
    assert np.bincount(duplicate_ids).max() <= 3
    assert len(np.unique(duplicate_ids)) > 0.97 * len(texts)


def test_footer_in_part_of_a_small_corpus_does_not_group_its_texts(corpus):
    texts = [" ".join(text.split()[:8]) for text in corpus.texts[::5]]
    texts[:25] = [f"{text} {FOOTER}" for text in texts[:25]]
    assert np.bincount(find_text_duplicates(tokenize(texts))).max() <= 3


def test_chain_of_overlapping_texts_forms_bounded_groups():
    words = create_words(np.random.default_rng(0), 3000)
    texts = [" ".join(words[start : start + 30]) for start in range(0, 2970, 12)]
    sizes = np.bincount(find_text_duplicates(tokenize(texts)))
    assert MAX_SHINGLE_TEXTS <= sizes.max() < 2 * MAX_SHINGLE_TEXTS


def test_texts_without_shingles_are_not_grouped():
    assert find_text_duplicates(tokenize(["a", "b c", "d", "a"])).tolist() == [0, 1, 2, 0]


def test_quoted_and_quoting_rows_are_removed_from_a_validation_set(corpus):
    generator = np.random.default_rng(0)
    first, second, *replies = (" ".join(create_words(generator, n)) for n in (10, 10, 40, 40))
    classifier = TextClassifier().fit(
        [*corpus.texts, first, f"{replies[0]} > {second}"],
        corpus.labels + ["email"] * 2,
        validation=(
            [*corpus.test_texts, f"{replies[1]} > {first}", second],
            corpus.test_labels + ["email"] * 2,
        ),
    )
    assert classifier.validation_scores_["rows"] == 120


def test_shared_text_does_not_chain_all_groups():
    group_keys = np.repeat(np.arange(1, 51, dtype=np.uint64), 4)
    duplicate_ids = np.where(np.arange(200) % 4 == 0, 0, np.arange(200))
    group_ids = merge_groups(group_keys, duplicate_ids).reshape(50, 4)
    assert (group_ids == group_ids[:, :1]).all()
    assert group_ids[0, 0] == group_ids[1, 0]
    assert np.bincount(group_ids.ravel()).max() <= 20


def test_near_duplicates_of_training_rows_are_removed_from_a_validation_set(corpus):
    texts = [f"Re: {text}" for text in corpus.texts[:50]] + corpus.test_texts
    validation = texts, corpus.labels[:50] + corpus.test_labels
    classifier = TextClassifier().fit(corpus.texts, corpus.labels, validation=validation)
    assert classifier.validation_scores_["rows"] == 120
