"""Reusable torch layers. They take sizes, tensors and adjacency matrices only."""

from textweave.nn.layers.adjacency import Adjacency, DiagonalAdjacency, SparseAdjacency
from textweave.nn.layers.attention import DualAttention, LabelAttention
from textweave.nn.layers.convolution import ChebyshevConvolution, GraphConvolution
from textweave.nn.layers.dense import BidirectionalLstm, FastDropout, LayerMixing, LinearFusion
from textweave.nn.layers.text_graph import SynonymGraphConvolution, TextLevelMessagePassing

__all__ = [
    "Adjacency",
    "BidirectionalLstm",
    "ChebyshevConvolution",
    "DiagonalAdjacency",
    "DualAttention",
    "FastDropout",
    "GraphConvolution",
    "LabelAttention",
    "LayerMixing",
    "LinearFusion",
    "SparseAdjacency",
    "SynonymGraphConvolution",
    "TextLevelMessagePassing",
]
