"""Text classification with graph neural networks.

Each name is imported when first used, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from textweave.analysis.audit import Audit as Audit
    from textweave.analysis.audit import audit as audit
    from textweave.analysis.comparison import compare as compare
    from textweave.analysis.evaluation import evaluate as evaluate
    from textweave.analysis.ranking import Comparison as Comparison
    from textweave.classifier.estimator import TextClassifier as TextClassifier
    from textweave.classifier.estimator import load as load
    from textweave.classifier.explanation import Explanation as Explanation
    from textweave.classifier.explanation import SimilarRow as SimilarRow
    from textweave.classifier.explanation import WordShare as WordShare
    from textweave.dataset.dataset import Dataset as Dataset
    from textweave.dataset.sharding import ShardedDataset as ShardedDataset
    from textweave.graph.corpus_graph import CorpusGraph as CorpusGraph
    from textweave.graph.corpus_graph import build_graph as build_graph
    from textweave.io.output import write_table as write_table
    from textweave.io.table import Table as Table
    from textweave.io.table import read_table as read_table
    from textweave.metrics.calibration import ClassScores as ClassScores
    from textweave.models.base import FitResult as FitResult
    from textweave.models.base import Model as Model
    from textweave.models.base import Predictor as Predictor
    from textweave.models.base import TrainingConfig as TrainingConfig
    from textweave.models.options import option as option
    from textweave.models.registry import register_model as register_model
    from textweave.report.comparison import save_comparison as save_comparison
    from textweave.report.graph_page import save_graph_page as save_graph_page
    from textweave.report.model_report import save_report as save_report
    from textweave.runtime.errors import TextweaveError as TextweaveError
    from textweave.runtime.progress import Progress as Progress
    from textweave.runtime.progress import watch_progress as watch_progress
    from textweave.server.run import serve as serve

__version__ = "0.1.0"

_MODULES_BY_NAME = {
    "TextClassifier": "classifier.estimator",
    "load": "classifier.estimator",
    "Explanation": "classifier.explanation",
    "WordShare": "classifier.explanation",
    "SimilarRow": "classifier.explanation",
    "audit": "analysis.audit",
    "Audit": "analysis.audit",
    "compare": "analysis.comparison",
    "Comparison": "analysis.ranking",
    "evaluate": "analysis.evaluation",
    "read_table": "io.table",
    "Table": "io.table",
    "write_table": "io.output",
    "build_graph": "graph.corpus_graph",
    "CorpusGraph": "graph.corpus_graph",
    "save_graph_page": "report.graph_page",
    "save_report": "report.model_report",
    "save_comparison": "report.comparison",
    "serve": "server.run",
    "watch_progress": "runtime.progress",
    "Progress": "runtime.progress",
    "TextweaveError": "runtime.errors",
    "register_model": "models.registry",
    "Model": "models.base",
    "Predictor": "models.base",
    "FitResult": "models.base",
    "TrainingConfig": "models.base",
    "option": "models.options",
    "ClassScores": "metrics.calibration",
    "Dataset": "dataset.dataset",
    "ShardedDataset": "dataset.sharding",
}
__all__ = list(_MODULES_BY_NAME)


def __getattr__(name: str) -> object:
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module 'textweave' has no attribute {name!r}")
    return getattr(import_module(f"textweave.{_MODULES_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES_BY_NAME})
