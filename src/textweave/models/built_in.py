"""The models that textweave ships, in the order in which `textweave models` lists them."""

from textweave.models import baselines, bert, hgat, text_level, textgcn, tfidf, weave, wordnet
from textweave.models.registry import AnyModel

BUILT_IN_MODELS: dict[str, AnyModel] = {
    **weave.MODELS,
    **textgcn.MODELS,
    **hgat.MODELS,
    **bert.MODELS,
    **text_level.MODELS,
    **wordnet.MODELS,
    **tfidf.MODELS,
    **baselines.MODELS,
}
