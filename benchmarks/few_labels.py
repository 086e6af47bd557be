"""Semi-supervised accuracy with ten labels per class, against a linear SVM and SetFit."""

import tempfile
from functools import partial
from itertools import product
from statistics import mean

import harness
import numpy as np
from accuracy import ENGLISH_CORPORA, MINILM
from peers import create_tfidf_pipeline

import textweave

LABELS_PER_CLASS = 10
SAMPLE_COUNT = 5  # random samples of labeled rows, for systems without an encoder
ENCODER_CORPORA = ["trec", "snippets"]


def fit_svm(texts, labels, _unlabeled_texts):
    return create_tfidf_pipeline(max_ngram=1).fit(texts, labels)


def fit_setfit(texts, labels, _unlabeled_texts):
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(MINILM, device="cpu")
    with tempfile.TemporaryDirectory() as output_directory:
        training_arguments = TrainingArguments(
            output_directory,
            num_epochs=1,
            save_strategy="no",
            report_to="none",
            show_progress_bar=False,
        )
        dataset = Dataset.from_dict({"text": texts, "label": labels})
        Trainer(model, training_arguments, train_dataset=dataset).train()
    return model


def fit_weave(texts, labels, unlabeled_texts, **parameters):
    classifier = textweave.TextClassifier(device="cpu", **parameters)
    return classifier.fit(texts, labels, unlabeled=unlabeled_texts)


def fit_supervised_weave(texts, labels, _unlabeled_texts):
    return fit_weave(texts, labels, unlabeled_texts=None)


SYSTEMS_WITHOUT_ENCODER = {
    "sklearn": fit_svm,
    "weave, labelled rows only": fit_supervised_weave,
    "weave": fit_weave,
}
SYSTEMS_WITH_ENCODER = {
    "weave, frozen MiniLM": partial(fit_weave, encoder=MINILM, options={"tuning_epochs": 0}),
    "weave, tuned MiniLM": partial(fit_weave, encoder=MINILM),
    "setfit": fit_setfit,
}
SYSTEMS = SYSTEMS_WITHOUT_ENCODER | SYSTEMS_WITH_ENCODER


def measure_system(data_directory, corpus, system, seed):
    train, test = harness.read_corpus(data_directory, corpus)
    indices = harness.sample_labeled_indices(train.labels, LABELS_PER_CLASS, seed)
    texts = [train.texts[index] for index in indices]
    labels = [train.labels[index] for index in indices]
    unlabeled_texts = np.delete(np.array(train.texts, object), indices).tolist()
    model, seconds = harness.time_call(lambda: SYSTEMS[system](texts, labels, unlabeled_texts))
    accuracy = harness.compute_accuracy(model.predict(test.texts), test.labels)
    return {"accuracy": accuracy, "fit_s": seconds}


def main():
    parser = harness.create_parser(__doc__, ENGLISH_CORPORA)
    parser.add_argument("--systems", nargs="+", choices=list(SYSTEMS), default=list(SYSTEMS))
    parser.add_argument(
        "--encoder-draws", type=int, default=2, help="samples for each system with an encoder"
    )
    arguments = parser.parse_args()
    store = harness.ResultStore("few_labels", arguments)
    summaries = []
    for system, corpus in product(arguments.systems, arguments.corpora):
        has_encoder = system in SYSTEMS_WITH_ENCODER
        if has_encoder and corpus not in ENCODER_CORPORA:
            continue
        key = {"system": system, "corpus": corpus}
        rows = [
            store.get_or_measure(
                key | {"draw": seed},
                partial(measure_system, arguments.data_directory, corpus, system, seed),
            )
            for seed in range(arguments.encoder_draws if has_encoder else SAMPLE_COUNT)
        ]
        fields = ("accuracy", "fit_s")
        means = {field: round(mean(row[field] for row in rows), 3) for field in fields}
        summaries.append(key | means)
    harness.print_rows(summaries)


if __name__ == "__main__":
    main()
