from sklearn.feature_extraction.text import TfidfVectorizer

from textweave.graph.doc_word import compute_corpus_tfidf
from textweave.text.tokenizer import tokenize


def test_sublinear_tfidf_matches_scikit_learn(corpus):
    tokens = tokenize(corpus.texts)
    actual = compute_corpus_tfidf(tokens).to_scipy(len(tokens.words))
    vectorizer = TfidfVectorizer(analyzer=list, vocabulary=tokens.words.strings, sublinear_tf=True)
    assert abs(actual - vectorizer.fit_transform(tokens.to_tokens())).max() < 1e-6
