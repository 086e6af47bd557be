import pickle
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

from textweave import (
    TextClassifier,
    TextweaveError,
    evaluate,
    save_report,
    watch_progress,
)
from textweave.classifier.training import build_dataset
from textweave.dataset.labels import LabeledRows, encode_labels
from textweave.models.neural.model import TrainingData
from textweave.models.registry import get_model
from textweave.nn.training import trainer
from textweave.nn.training.module import TrainingModule


def test_unlabeled_texts_get_transductive_predictions(create_classifier, corpus):
    model = create_classifier("textgcn").fit(
        corpus.texts, corpus.labels, unlabeled=corpus.test_texts
    )
    assert np.mean(model.transduction_ == np.array(corpus.test_labels)) > 0.7


def test_early_stopping_restores_best_weights(create_classifier, corpus):
    validation = corpus.test_texts, corpus.test_labels
    stopped = create_classifier("textgcn", epochs=200, patience=3).fit(
        corpus.texts, corpus.labels, validation=validation
    )
    best = min(stopped.history_, key=lambda record: record["validation_loss"])["epoch"]
    assert best + 3 <= len(stopped.history_) < 200
    truncated = create_classifier("textgcn", epochs=best).fit(
        corpus.texts, corpus.labels, validation=validation
    )
    np.testing.assert_array_equal(
        *(
            model.pipeline_.predictor.decision_function(validation[0]).scores
            for model in (stopped, truncated)
        )
    )


@pytest.mark.parametrize("name", ["textgcn", "textcnn"])
def test_refit_learns_from_held_out_rows_and_keeps_their_scores(create_classifier, corpus, name):
    refitted, validated = (
        create_classifier(name, refit=refit).fit(corpus.texts, corpus.labels)
        for refit in (True, False)
    )
    assert refitted.validation_scores_ == validated.validation_scores_
    assert refitted.history_ == validated.history_
    best_epoch = min(validated.history_, key=lambda record: record["validation_loss"])["epoch"]
    config = (
        create_classifier(name, epochs=best_epoch).fit(corpus.texts, corpus.labels).pipeline_.config
    )
    dataset = build_dataset(config, [LabeledRows(corpus.texts, corpus.labels)])
    data = TrainingData.from_dataset(dataset)
    assert len(data.train) == len(corpus.texts)
    expected = get_model(name).fit_once(data, config).predictor.weights
    np.testing.assert_equal(refitted.pipeline_.predictor.weights, expected)


def test_training_continues_while_uncalibrated_loss_decreases(create_classifier, corpus):
    class ConstantTraining(TrainingModule):
        def compute_loss(self, batch):
            return self.network.second.weight.sum()

    targets = encode_labels([0, 1] * 20, [0, 1])
    # The first epoch ranks perfectly with low confidence; later ones have one error and gain
    # confidence until epoch 12.
    correct, one_error = (
        targets.to_matrix().astype(np.float32),
        targets.to_matrix().astype(np.float32),
    )
    one_error[0] = 1 - one_error[0]
    scores = iter([0.01 * correct, *(0.1 * min(epoch, 12) * one_error for epoch in range(2, 50))])
    network = (
        create_classifier("textgcn", epochs=1)
        .fit(corpus.texts, corpus.labels)
        .pipeline_.predictor.network
    )
    run = trainer.Trainer(
        ConstantTraining(network),
        trainer.Schedule(40, 3, 0.01, 0, 0),
        (lambda: next(scores), targets),
    )
    assert len(list(run.run())) == 12 + 3


@pytest.mark.parametrize(
    ("name", "stop"), [("textcnn", 13), ("hgcnla", 2), ("hgcnla", 4), ("bertgcn", 25)]
)
def test_interrupted_fit_resumes_to_same_model(
    create_classifier, corpus, tmp_path, monkeypatch, name, stop
):
    monkeypatch.setattr(trainer, "CHECKPOINT_INTERVAL_SECONDS", 0)
    options = {"epochs": 3} | ({"encoder_epochs": 1} if name == "bertgcn" else {})

    def fit(steps, limit=None):
        def record_step(step):
            steps.extend([step] * (step.stage == "Training"))
            if len(steps) == limit:
                raise KeyboardInterrupt

        with watch_progress(record_step), suppress(KeyboardInterrupt):
            directory = tmp_path / "checkpoint" if steps is not all_steps else None
            return create_classifier(name, **options).fit(
                corpus.texts, corpus.labels, checkpoint=directory
            )

    all_steps, resumed_steps = [], []
    expected = fit(all_steps)
    fit([], stop)
    resumed = fit(resumed_steps)
    assert len(resumed_steps) == len(all_steps) - stop
    assert resumed.history_ == expected.history_
    np.testing.assert_array_equal(
        *(model.predict_proba(corpus.test_texts) for model in (resumed, expected))
    )
    assert not (tmp_path / "checkpoint").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"options": {"learning_rate": 1e30}}, "Lower the option learning_rate"),
        ({"options": {"hidden": 10**9}}, "Lower the option max_words, window or hidden"),
        ({"device": "cuda:99"}, "no cuda:99 device"),
    ],
)
def test_fit_raises_on_invalid_configuration(corpus, arguments, message):
    with pytest.raises(TextweaveError, match=message):
        TextClassifier("textgcn", **arguments).fit(corpus.texts, corpus.labels)


def test_scoring_and_reporting_use_classifier_device(create_classifier, corpus, tmp_path):
    model = (
        create_classifier("textgcn", epochs=1)
        .fit(corpus.texts, corpus.labels)
        .set_params(device="cuda:99")
    )
    for function in (
        model.score,
        partial(evaluate, model),
        partial(save_report, model, path=tmp_path),
    ):
        with pytest.raises(TextweaveError, match="no cuda:99 device"):
            function(corpus.texts, corpus.labels)


@pytest.mark.parametrize("name", ["hgcnla", "textcnn"])
def test_predictor_round_trips_through_pickle(create_classifier, corpus, name):
    predictor = (
        create_classifier(name, epochs=1).fit(corpus.texts, corpus.labels).pipeline_.predictor
    )
    expected = predictor.decision_function(corpus.test_texts).scores
    restored = pickle.loads(pickle.dumps(predictor))
    assert "network" not in vars(restored)
    np.testing.assert_array_equal(restored.decision_function(corpus.test_texts).scores, expected)
