"""The tokenizer, corpora of word ids, n-grams and vocabularies."""
