"""`weave`: a simplified graph convolution over the training text, precomputed for a linear model.

With x a text's unit TF-IDF over words, p the same over adjacent pairs, P each word's unit
TF-IDF over character n-grams, and S the leading eigenvectors of the PPMI word graph:

    score = x Ww + p Wp + (x P) Wc + unit(unit(x S) - mean) Ws + b

The loss is a squared hinge, one class against the rest. All of this model is ours.
"""

from textweave.dataset.sharding import ShardedDataset
from textweave.models.base import FitResult, Model, TrainingConfig
from textweave.models.neural.encoders import PretrainedEncoder, open_encoder
from textweave.models.weave.encoder_features import FrozenEncoder
from textweave.models.weave.options import WeaveOptions, regularize_options
from textweave.models.weave.predictor import WeavePredictor
from textweave.models.weave.training import fit_shards
from textweave.models.weave.tuning import fit_with_tuned_encoder, should_tune_encoder
from textweave.runtime.errors import require_extra
from textweave.runtime.schema import State
from textweave.serialization.records import from_tree


class WeaveModel(Model[WeaveOptions]):
    summary = "The default: words, pairs, character n-grams and the word graph, in a linear model"
    options_type = WeaveOptions
    refits_cheaply = True
    takes_encoder = True
    supports_cluster = True

    def fit(self, dataset: ShardedDataset, config: TrainingConfig[WeaveOptions]) -> FitResult:
        options = config.options
        if not config.encoder:
            return fit_shards(dataset, options, config.seed, None)

        def fit_classifier(rows: ShardedDataset, encoder: PretrainedEncoder) -> FitResult:
            frozen = FrozenEncoder(
                spec=encoder.spec,
                weights=encoder.weights,
                max_length=options.max_length,
                int8=options.int8,
            )
            return fit_shards(rows, options, config.seed, frozen)

        if options.tuning_epochs and should_tune_encoder(dataset):
            return fit_with_tuned_encoder(dataset, config, fit_classifier)
        return fit_classifier(dataset, open_encoder(config.encoder, options.prefix))

    def load_predictor(self, state: State, options: WeaveOptions) -> WeavePredictor:
        return from_tree(WeavePredictor, state)

    def import_libraries(self, config: TrainingConfig[WeaveOptions]) -> None:
        if config.encoder:
            require_extra("neural", "An encoder", "torch", "transformers")
            import textweave.nn.encoders.loading  # noqa: F401

    def regularize_options(self, options: WeaveOptions) -> WeaveOptions:
        return regularize_options(options)


MODELS = {"weave": WeaveModel()}
