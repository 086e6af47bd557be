import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from icu4py.breakers import WordBreaker

from textweave.text.tokenizer import tokenize


def tokenize_text(text, tokenizer="unicode"):
    return tokenize([text], tokenizer).to_tokens()[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don’t PANIC, it's 3.5!", ["don't", "panic", ",", "it's", "3.5", "!"]),
        ("物流很快", ["物流", "很快"]),
        ("ＡＢＣ\xa0Straße", ["abc", "strasse"]),
        ("\ufeffco\xadoperate\u200bnow\0ok", ["cooperate", "now", "ok"]),
        ("จำนวนตำรวจจำเป็น", ["จำนวน", "ตำรวจ", "จำเป็น"]),
        ("น\u0e4d\u0e49\u0e32", ["น้ำ"]),
        ("ຈຳນວນຕຳຫຼວດຈຳເປັນໝົດ", ["ຈຳນວນ", "ຕຳຫຼວດ", "ຈຳເປັນ", "ໝົດ"]),
        ("👍🏽👍 ❤\ufe0f ❤", ["👍", "👍", "❤", "❤"]),
        ("", []),
    ],
)
def test_tokenize_returns_expected_tokens(text, expected):
    assert tokenize_text(text) == expected


@pytest.mark.parametrize("text", ["质量太差", "これは日本語です", "ภาษาไทยง่าย", "यह अच्छा है"])
def test_tokenize_segments_non_latin_scripts(text):
    assert len(tokenize_text(text)) > 1


@given(st.lists(st.text("abZ09 .,'-_:\n\téñ物流快😀")))
def test_tokenize_matches_icu_on_whole_texts(texts):
    expected = [
        [token for token in WordBreaker(text.lower(), "") if token.strip()] for text in texts
    ]
    assert tokenize(texts).to_tokens() == expected


@given(st.lists(st.text(st.characters(), max_size=30), max_size=5))
def test_tokenize_is_independent_of_batch(texts):
    assert tokenize(texts).to_tokens() == [tokenize_text(text) for text in texts]


@given(st.text("éüñ한글ế a"))
def test_tokenize_ignores_normalization_form(text):
    assert tokenize_text(unicodedata.normalize("NFD", text)) == tokenize_text(text)


def test_tokenize_replaces_lone_surrogates():
    assert tokenize_text("a\ud800 b") == ["a", "?", "b"]


def test_whitespace_tokenizer_keeps_punctuation_attached():
    assert tokenize_text("a,b  é.", "whitespace") == ["a,b", "é."]
