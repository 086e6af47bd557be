from textweave.models import weave


def test_only_validation_folds_subsample_unlabeled_texts(create_classifier, corpus, monkeypatch):
    unlabeled_counts, fit_shards = [], weave.fit_shards

    def record_fit(dataset, *arguments):
        unlabeled_counts.append((dataset.gather().weights == 0).sum())
        return fit_shards(dataset, *arguments)

    monkeypatch.setattr(weave, "fit_shards", record_fit)
    unlabeled = [f"{text} {index}" for index, text in enumerate(corpus.test_texts * 3)]
    classifier = create_classifier("weave+encoder", tuning_epochs=1)
    classifier.fit(corpus.texts[::8], corpus.labels[::8], unlabeled=unlabeled)
    assert unlabeled_counts == [180, 180, 180, 360]
