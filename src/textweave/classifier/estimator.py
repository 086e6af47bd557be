"""The scikit-learn estimator, a thin layer over the training path and `FittedPipeline`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self, Unpack

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED

from textweave.classifier.config import create_config
from textweave.classifier.explanation import Explanation, explain
from textweave.classifier.file_prediction import PredictionOptions, predict_files
from textweave.classifier.file_training import train_on_files
from textweave.classifier.pipeline import FittedPipeline
from textweave.classifier.training import TrainingResult, train_on_rows
from textweave.dataset.indicators import get_matrix_columns
from textweave.dataset.inputs import to_texts
from textweave.dataset.labels import LabeledRows, encode_with_unseen_labels, unpack_pair
from textweave.dataset.targets import Label, Targets
from textweave.io.batch import ReadArguments, ReadOptions
from textweave.io.table import Paths, expand_paths
from textweave.metrics.scores import is_exact_match
from textweave.models.base import TrainingConfig
from textweave.models.options import Options
from textweave.models.registry import DEFAULT_MODEL, get_model
from textweave.runtime.device import use_device
from textweave.runtime.errors import TextweaveError
from textweave.runtime.threads import limit_threads

if TYPE_CHECKING:
    from distributed import Client

type PredictedLabels = np.ndarray | list[Label | list[Label] | None]

_OPTION_PREFIX = "options__"


class TextClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Classify texts with any registered model.

    Texts (`X`) may be a list, a NumPy array, or a pandas, Polars or Arrow column. A model trained
    on several text columns also takes a data frame or a list of dictionaries. Parameters are
    validated in `fit`.

    Parameters
    ----------
    model : str, default="weave"
        One of the names that `textweave models` lists.
    encoder : str or path, optional
        A Hugging Face encoder as `NAME` or `NAME@REVISION`, its directory, or a saved `bert` model.
    options : dict, optional
        The model's options. A search sets one of them as `options__NAME`.
    class_weight : "balanced" or dict, optional
        Weighs each class in training and in the decision. A label that the dictionary omits has
        weight 1.
    device : str, default="auto"
        Where networks and encoders run: "auto", "cpu", "cuda", "cuda:N" or "mps".
    random_state : int or None, default=0
        The seed. None draws a random one.
    n_jobs : int, optional
        The maximum number of threads, BLAS included. None or -1 uses the CPUs that affinity and
        container quotas allow, and -2 one fewer.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the column order of `predict_proba`.
    validation_scores_ : dict
        `accuracy`, `macro_f1`, `micro_f1` and `rows`, on held-out rows. If no row can be held
        out, `rows` is 0 and the scores are NaN.
    baseline_scores_ : dict or None
        The same for a linear SVM, after `fit(..., baseline=True)`.
    history_ : list of dict
        A network's epochs, or the hyperparameters that a linear model tried.
    transduction_ : ndarray, list or None
        The labels of the `unlabeled` texts, predicted from inside the training graph.
    """

    baseline_scores_: dict[str, float] | None
    transduction_: PredictedLabels | None

    # These arguments do not have one entry for each row, so metadata routing must not split them.
    __metadata_request__fit: ClassVar = dict.fromkeys(("checkpoint", "baseline"), UNUSED)

    def __init__(
        self,
        model: str = DEFAULT_MODEL,
        *,
        encoder: str | PathLike[str] | None = None,
        options: dict[str, object] | None = None,
        class_weight: str | Mapping[Label, float] | None = None,
        device: str = "auto",
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.encoder = encoder
        self.options = options
        self.class_weight = class_weight
        self.device = device
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: object,
        y: object,
        *,
        sample_weight: object = None,
        groups: object = None,
        unlabeled: object = None,
        validation: tuple[object, object] | None = None,
        checkpoint: str | PathLike[str] | None = None,
        baseline: bool = False,
    ) -> Self:
        """Fit, calibrate and validate the model.

        Parameters
        ----------
        X : array-like of str
            The texts.
        y : array-like
            One label for each text, or None for an unlabeled text. For multi-label data, a list of
            labels for each text (`[]` if none applies), or an indicator matrix.
        sample_weight : array-like of float, optional
            Each row's weight in the training loss. A row of weight 0 is removed, so a class whose
            rows all have weight 0 is not in `classes_`.
        groups : array-like, optional
            One id for each row, such as a customer. A group never straddles a validation split.
        unlabeled : array-like of str, optional
            More texts for the graph. Their predicted labels are kept in `transduction_`.
        validation : (texts, labels), optional
            Rows to validate on, in place of held-out ones. They are not learned from.
        checkpoint : str or path, optional
            A directory in which a network saves its progress, and from which it resumes.
        baseline : bool, default=False
            Also score a linear SVM on the same rows, into `baseline_scores_`.

        Returns
        -------
        self

        Raises
        ------
        TextweaveError
            If a parameter is invalid, or the labels have fewer than two classes.
        """
        config = self._create_config(checkpoint)
        rows = LabeledRows.from_columns(X, y, groups, sample_weight)
        unlabeled_texts = [] if unlabeled is None else to_texts(unlabeled, "unlabeled")
        validation_rows = None
        if validation is not None:
            validation_rows = LabeledRows.from_columns(*unpack_pair(validation, "validation"))
        with limit_threads(self.n_jobs), use_device(self.device):
            result = train_on_rows(config, rows, unlabeled_texts, validation_rows)
            pipeline = replace(result.pipeline, matrix_columns=get_matrix_columns(y))
            self._set_result(replace(result, pipeline=pipeline), baseline)
            if unlabeled_texts:
                targets = pipeline.select_targets(result.predict_unlabeled(unlabeled_texts))
                self.transduction_ = self._to_labels(targets)
        return self

    def fit_files(
        self,
        paths: Paths,
        *,
        unlabeled: Paths | None = None,
        validation: str | PathLike[str] | None = None,
        cluster: Client | str | None = None,
        baseline: bool = False,
        **read_arguments: Unpack[ReadArguments],
    ) -> Self:
        """Fit on files. The model remembers their columns.

        Parameters
        ----------
        paths : path, pattern or list of them
            The labeled tables.
        unlabeled : path, pattern or list of them, optional
            Tables of more texts for the graph.
        validation : path, optional
            A table to validate on, in place of held-out rows.
        cluster : distributed.Client or str, optional
            A Dask client or a scheduler's address.
        baseline : bool, default=False
            Also score a linear SVM on the same rows, into `baseline_scores_`.
        **read_arguments
            The column and dialect arguments of `read_table`.

        Returns
        -------
        self
        """
        with (
            limit_threads(self.n_jobs),
            use_device(self.device),
            train_on_files(
                self._create_config(),
                paths,
                ReadOptions.from_arguments(**read_arguments),
                unlabeled=unlabeled,
                validation=validation,
                cluster=cluster,
            ) as result,
        ):
            self._set_result(result, baseline)
        return self

    def predict(self, X: object, *, min_confidence: float = 0.0) -> PredictedLabels:
        """Predict labels of the type that `fit` was given.

        Parameters
        ----------
        X : array-like of str
            The texts.
        min_confidence : float, default=0
            Labels with a lower probability are omitted. A row that is left with none gets None.

        Returns
        -------
        ndarray or list
            An array of labels. For multi-label data, a list of labels for each text, or an
            indicator array if `fit` was given a 2-D array, a sparse matrix or a data frame.
        """
        with self.use_pipeline() as pipeline:
            if not min_confidence:
                return self._to_labels(pipeline.predict_targets(X))
            labels = pipeline.select_labels(pipeline.predict_proba(X), min_confidence).labels
        if pipeline.matrix_columns is not None:
            label_lists = [row or [] for row in labels]
            return self._to_labels(encode_with_unseen_labels(label_lists, pipeline.classes, True))
        return labels if pipeline.multilabel else np.array(labels, object)

    def predict_proba(self, X: object) -> np.ndarray:
        """Predict calibrated probabilities. A text with no known feature gets the class prior.

        Parameters
        ----------
        X : array-like of str
            The texts.

        Returns
        -------
        ndarray of shape (texts, classes)
            Columns follow `classes_`. For multi-label data they are independent.
        """
        with self.use_pipeline() as pipeline:
            return self._align_columns(pipeline.predict_proba(X), 0.0)

    def decision_function(self, X: object) -> np.ndarray:
        """Compute the raw class scores, or the logits under class weights or multi-label data.

        Parameters
        ----------
        X : array-like of str
            The texts.

        Returns
        -------
        ndarray of shape (texts, classes) or (texts,)
            With two exclusive classes, as in scikit-learn, the margin of `classes_[1]`.
        """
        with self.use_pipeline() as pipeline:
            scores = pipeline.decision_function(X)
        if scores.shape[1] == 2 and not pipeline.multilabel:
            return (scores[:, 1] - scores[:, 0]) / 2
        return self._align_columns(scores, float(np.finfo(np.float32).min))

    def transform(self, X: object) -> np.ndarray:
        """Compute the model's vector for each text.

        Parameters
        ----------
        X : array-like of str
            The texts.

        Returns
        -------
        ndarray of shape (texts, features)
        """
        with self.use_pipeline() as pipeline:
            return pipeline.embed_texts(X)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        ndarray of str
        """
        with self.use_pipeline() as pipeline:
            feature_count = pipeline.embed_texts([]).shape[1]
        return np.array([f"textclassifier{index}" for index in range(feature_count)], object)

    def score(self, X: object, y: object, sample_weight: object = None) -> float:
        """Compute accuracy over the labeled rows; for multi-label data, the exact-match ratio.

        Parameters
        ----------
        X : array-like of str
            The texts.
        y : array-like
            The true labels, as in `fit`. A label that training never saw counts as an error.
        sample_weight : array-like of float, optional
            Each row's weight.

        Returns
        -------
        float
        """
        with self.use_pipeline() as pipeline:
            rows = LabeledRows.from_columns(pipeline.to_texts(X), y, weights=sample_weight)
            rows = rows.select([label is not None for label in rows.labels])
            if not rows.texts:
                raise TextweaveError("y has no label to score against.")
            targets = encode_with_unseen_labels(rows.labels, pipeline.classes, pipeline.multilabel)
            is_correct = is_exact_match(targets, pipeline.predict_targets(rows.texts))
        return float(np.average(is_correct, weights=rows.weights))

    def predict_files(
        self,
        paths: Paths,
        output: str | PathLike[str],
        *,
        min_confidence: float = 0.0,
        top: int = 1,
        label_columns: bool = False,
        cluster: Client | str | None = None,
        **read_arguments: Unpack[ReadArguments],
    ) -> int:
        """Write each input row with its prediction and confidence, in constant memory.

        Parameters
        ----------
        paths : path, pattern or list of them
            The input tables.
        output : path
            A file, whose extension sets the format, or a directory for one file for each input.
        min_confidence : float, default=0
            Predictions with a lower probability are left blank.
        top : int, default=1
            How many of the most probable classes to list.
        label_columns : bool, default=False
            Also write a 0/1 column for each class.
        cluster : distributed.Client or str, optional
            A Dask client or a scheduler's address.
        **read_arguments
            The column and dialect arguments of `read_table`.

        Returns
        -------
        int
            The number of rows written.
        """
        with self.use_pipeline() as pipeline:
            return predict_files(
                pipeline,
                expand_paths(paths),
                Path(output).expanduser(),
                ReadOptions.from_arguments(**read_arguments),
                PredictionOptions(
                    min_confidence=min_confidence, top=top, label_columns=label_columns
                ),
                cluster=cluster,
            )

    def confidence_for(self, precision: float) -> float:
        """Find the lowest `min_confidence` at which `precision` holds in at least 9 of 10 fits.

        Parameters
        ----------
        precision : float
            The required fraction of correct predictions among those retained, from 0 to 1.

        Returns
        -------
        float
            The threshold. If validation certifies none, a warning is logged and the result is 1,
            which retains no prediction.
        """
        with self.use_pipeline() as pipeline:
            return pipeline.resolve_min_confidence(precision)

    def explain(
        self,
        text: str | Mapping[str, object],
        *,
        label: Label | None = None,
        data: tuple[object, object] | None = None,
    ) -> Explanation:
        """Attribute a class's score to the words of one text.

        Parameters
        ----------
        text : str or dict
            The text, or its text columns.
        label : label, optional
            The class to explain; by default the most probable one.
        data : (texts, labels), optional
            Rows in which to find the most similar ones.

        Returns
        -------
        Explanation
        """
        with self.use_pipeline() as pipeline:
            return explain(pipeline, text, label, data)

    def save(self, directory: str | PathLike[str]) -> None:
        """Save the model atomically, as JSON and safetensors.

        Parameters
        ----------
        directory : str or path
            A new or empty directory, or that of a model to replace.

        Raises
        ------
        TextweaveError
            If `directory` holds something other than a model, or cannot be written.
        """
        with self.use_pipeline() as pipeline:
            pipeline.save(directory)

    def get_params(self, deep: bool = True) -> dict[str, object]:
        parameters: dict[str, object] = super().get_params(deep=False)
        options = dict(self.options) if isinstance(self.options, Mapping) else {}
        if deep:
            with suppress(TextweaveError):  # An unknown model is reported by `fit`.
                options = asdict(get_model(self.model).options_type()) | options
            parameters |= {_OPTION_PREFIX + name: value for name, value in options.items()}
        return parameters

    def set_params(self, **parameters: object) -> Self:
        names = [name for name in parameters if name.startswith(_OPTION_PREFIX)]
        options = {name.removeprefix(_OPTION_PREFIX): parameters.pop(name) for name in names}
        super().set_params(**parameters)
        if options:
            self.options = (self.options or {}) | options
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "pipeline_" in vars(self)

    @contextmanager
    def use_pipeline(self) -> Iterator[FittedPipeline]:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This TextClassifier is not fitted yet. Call fit, or use load.")
        with limit_threads(self.n_jobs), use_device(self.device):
            yield self.pipeline_

    def _create_config(
        self, checkpoint: str | PathLike[str] | None = None
    ) -> TrainingConfig[Options]:
        return create_config(
            self.model,
            encoder=self.encoder,
            options=self.options,
            class_weight=self.class_weight,
            seed=self.random_state,
            checkpoint=checkpoint,
        )

    def _set_result(self, result: TrainingResult, baseline: bool) -> None:
        result.warn_about_unpredicted_classes()
        self._set_pipeline(result.pipeline)
        self.baseline_scores_ = result.score_baseline() if baseline else None

    def _set_pipeline(self, pipeline: FittedPipeline) -> None:
        self.pipeline_ = pipeline
        self.classes_ = _to_class_array(pipeline.matrix_columns or pipeline.classes)
        self.validation_scores_ = pipeline.validation.get_scores()
        self.history_ = pipeline.history
        self.baseline_scores_ = None
        self.transduction_ = None

    def _to_labels(self, targets: Targets) -> PredictedLabels:
        if self.pipeline_.matrix_columns is not None:
            return self._align_columns(targets.to_matrix().astype(int), 0)
        return targets.to_labels() if targets.multilabel else self.classes_[targets.ids[:, 0]]

    def _align_columns(self, values: np.ndarray, fill_value: float) -> np.ndarray:
        """Orders columns as in the matrix given to `fit`, in which some may have been all zero."""
        if (columns := self.pipeline_.matrix_columns) is None:
            return values
        indices = {label: index for index, label in enumerate(self.pipeline_.classes)}
        padded = np.pad(values, ((0, 0), (0, 1)), constant_values=fill_value)
        return padded[:, [indices.get(label, -1) for label in columns]]


def load(directory: str | PathLike[str]) -> TextClassifier:
    """Load a saved model of any released format version. It runs no code and uses no network.

    Parameters
    ----------
    directory : str or path
        What `TextClassifier.save` or `textweave train` wrote.

    Returns
    -------
    TextClassifier

    Raises
    ------
    TextweaveError
        If the model is missing, damaged or from a newer release.
    """
    pipeline = FittedPipeline.load(directory)
    config = pipeline.config
    defaults, options = asdict(get_model(config.model).options_type()), asdict(config.options)
    class_weight = config.class_weight
    classifier = TextClassifier(
        config.model,
        encoder=config.encoder,
        options={name: x for name, x in options.items() if x != defaults[name]} or None,
        class_weight=(
            {label: float(weight) for label, weight in class_weight}
            if isinstance(class_weight, list)
            else class_weight
        ),
        random_state=config.seed,
    )
    classifier._set_pipeline(pipeline)
    return classifier


def _to_class_array(classes: list[Label]) -> np.ndarray:
    """Numbers of one type get that dtype, which scikit-learn's metrics need."""
    if len(set(map(type, classes))) == 1 and not isinstance(classes[0], str):
        return np.array(classes)
    return np.array(classes, object)
