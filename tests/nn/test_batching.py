import pytest


@pytest.mark.parametrize("name", ["textcnn", "bert"])
def test_long_text_does_not_pad_other_texts(create_classifier, corpus, monkeypatch, name):
    model = create_classifier(name, epochs=1, max_length=50_000).fit(corpus.texts, corpus.labels)
    network, sizes = model.pipeline_.predictor.network, []
    network.register_forward_pre_hook(
        lambda _, inputs: sizes.append(len(inputs[0]) * max(map(len, inputs[0])))
    )
    model.predict([*corpus.test_texts[:100], "logger " * 50_000])
    assert max(sizes) == 50_000
