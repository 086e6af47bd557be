import numpy as np
import pytest

from textweave.linalg.norms import normalize_l2
from textweave.nn.encoders.encoder import Encoder
from textweave.nn.encoders.frozen import EncoderRunner
from textweave.nn.encoders.loading import load_pretrained

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.mark.parametrize(("int8", "min_cosine"), [(False, 0.99999), (True, 0.99)])
def test_frozen_vectors_match_sentence_transformers_in_any_batch(corpus, int8, min_cosine):
    from sentence_transformers import SentenceTransformer

    texts, runner = corpus.test_texts[::6], EncoderRunner(*load_pretrained(MINILM), int8)
    vectors = runner.vectors(texts, 256)
    assert (normalize_l2(vectors) * SentenceTransformer(MINILM).encode(texts)).sum(
        axis=1
    ).min() > min_cosine
    np.testing.assert_allclose(
        [runner.vectors([text], 256)[0] for text in texts], vectors, atol=1e-5
    )


def test_long_text_vector_is_mean_of_windows(tiny_encoder):
    spec, weights = load_pretrained(str(tiny_encoder))
    halves = ["the logger " * 25, "a message " * 25]
    vectors = EncoderRunner(spec, weights, False).vectors(["".join(halves), *halves], 500)
    np.testing.assert_allclose(vectors[0], vectors[1:].mean(axis=0), atol=1e-5)
    encoder = Encoder(spec).eval()
    assert encoder(encoder.read(["".join(halves), "the"], 500)).pieces.shape == (101, 32)
