from hypothesis import given
from hypothesis import strategies as st

from textweave.text.ngrams import hash_character_ngrams, hash_word_pairs
from textweave.text.tokenizer import tokenize


@given(
    st.lists(
        st.text("abcé", min_size=1, max_size=9) | st.text("物流快", min_size=1, max_size=3),
        min_size=1,
    )
)
def test_character_ngram_keys_map_one_to_one_to_substrings(texts):
    words, expected = tokenize(texts, "whitespace").words, []
    for word in words.strings:
        marked, sizes = (word, (1, 2)) if word[0] in "物流快" else (f"<{word}>", (4, 5))
        expected += [
            marked[i : i + n] for i in range(len(marked)) for n in sizes if i + n <= len(marked)
        ]
    keys = hash_character_ngrams(words)[0].tolist()
    assert len(set(zip(keys, expected, strict=True))) == len(set(keys)) == len(set(expected))


def test_word_pair_keys_are_ordered_and_stay_within_text():
    keys = hash_word_pairs(tokenize(["a b a b", "b a"]))[0].tolist()
    assert [keys.index(key) for key in keys] == [0, 1, 2, 1, 4, 2]
