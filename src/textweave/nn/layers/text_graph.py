"""Layers over one graph for each text, whose edges link nearby positions."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from textweave.nn.weights import StoredModule, StoredWeights


class TextLevelMessagePassing(nn.Module):
    """Max aggregation with edge weights and gates that all texts share (Huang et al. 2019).

        r'_n = (1 - η_n) max_a(e_an r_a) + η_n r_n        a = n + offset, for each of `offsets`

    r and r' are (tokens, features), with the texts concatenated. `node_ids` (tokens,) select the
    gates η, and `edge_ids` (tokens, offsets) the weights e. Where `edge_mask` is false, as between
    two texts, the message is zero.

    Parameters
    ----------
    node_count, edge_count : int
        The number of distinct gates and of distinct edge weights.
    offsets : sequence of int
        The relative positions of a token's neighbors.
    """

    def __init__(self, node_count: int, edge_count: int, offsets: Sequence[int]) -> None:
        super().__init__()
        self.offsets = list(offsets)
        self.edge_weights = nn.Embedding.from_pretrained(torch.ones(edge_count, 1), freeze=False)
        self.gate_logits = nn.Embedding.from_pretrained(torch.zeros(node_count, 1), freeze=False)

    def forward(
        self, states: Tensor, node_ids: Tensor, edge_ids: Tensor, edge_mask: Tensor
    ) -> Tensor:
        weights = self.edge_weights(edge_ids) * edge_mask[..., None]
        messages = [
            weights[:, index] * states.roll(-offset, 0) for index, offset in enumerate(self.offsets)
        ]
        aggregated = torch.stack(messages).max(0).values
        return torch.lerp(aggregated, states, self.gate_logits(node_ids).sigmoid())


class SynonymGraphConvolution(StoredModule):
    """Two graph convolutions over a text's words and their synonyms.

        H = ReLU(Â (ReLU(Â [X_w W_w + b_w ; X_s W_s + b_s]) W + b))      Â = D^-1/2 (A + I) D^-1/2

    A links words within `radius` positions at weight 1, and each synonym to its word alone.
    X_w is (batch, length, word_size), with a mask (batch, length). X_s is (synonyms,
    synonym_size): a row for each true entry of `synonym_mask` (batch, length, slots). The result
    is the words' rows of H: (batch, length, hidden_size).

    Parameters
    ----------
    word_size, synonym_size, hidden_size : int
        Features of a word, of a synonym, and of both convolutions' output.
    radius : int
        Words on each side that a word is linked to.
    synonym_weight : float
        The weight of an edge between a word and its synonym.
    """

    def __init__(
        self,
        word_size: int,
        synonym_size: int,
        hidden_size: int,
        *,
        radius: int = 3,
        synonym_weight: float = 0.5,
    ) -> None:
        super().__init__()
        self.radius = radius
        self.synonym_weight = synonym_weight
        self.word_projection = nn.Linear(word_size, hidden_size)
        self.synonym_projection = nn.Linear(synonym_size, hidden_size)
        self.second = nn.Linear(hidden_size, hidden_size)

    def get_stored_weights(self) -> StoredWeights:
        return {
            "from_words": self.word_projection,
            "from_synonyms": self.synonym_projection,
            "second": self.second,
        }

    def forward(
        self, words: Tensor, mask: Tensor, synonyms: Tensor, synonym_mask: Tensor
    ) -> Tensor:
        positions = torch.arange(mask.shape[1], device=mask.device)
        band = ((positions[:, None] - positions).abs() <= self.radius).float()
        word_degrees = mask.float() @ band + self.synonym_weight * synonym_mask.sum(2)
        word_scales = (mask * word_degrees.clamp(min=1).rsqrt())[..., None]
        synonym_degree = 1 + self.synonym_weight
        parents = synonym_mask.flatten(0, 1).nonzero()[:, 0]  # The word of each synonym
        edges = self.synonym_weight * word_scales.flatten(0, 1)[parents] / synonym_degree**0.5

        def update_words(words: Tensor, synonyms: Tensor) -> Tensor:
            from_words = (word_scales * (band @ (word_scales * words))).flatten(0, 1)
            return from_words.index_add(0, parents, edges * synonyms).view_as(words).relu()

        words, synonyms = self.word_projection(words), self.synonym_projection(synonyms)
        hidden_synonyms = (synonyms / synonym_degree + edges * words.flatten(0, 1)[parents]).relu()
        hidden_words = update_words(words, synonyms)
        return update_words(self.second(hidden_words), self.second(hidden_synonyms))
