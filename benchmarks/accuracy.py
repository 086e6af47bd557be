"""Test accuracy of every model on the papers' corpora, with ablations."""

import base64
import multiprocessing
import os
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import compress, product
from pathlib import Path
from typing import NamedTuple

import harness
import numpy as np
from filelock import FileLock

from textweave.analysis.comparison import Split, fit_and_score, parse_model
from textweave.runtime.device import use_device
from textweave.runtime.threads import limit_threads

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
E5 = "intfloat/e5-small-v2"
BERT_BASE = "google-bert/bert-base-uncased"
MINILM_EPOCHS = 3
BERT_BASE_EPOCHS = {"r8": 4, "r52": 6, "mr": 3, "ohsumed": 8}
ENCODER_BATCH_SIZE = 32

PAPER_CORPORA = ["r8", "r52", "mr", "ohsumed"]
SHORT_TEXT_CORPORA = ["trec", "snippets", "mr"]
ENGLISH_CORPORA = [*PAPER_CORPORA, "trec", "snippets"]
ALL_CORPORA = [*ENGLISH_CORPORA, "thucnews"]

CORPUS_GRAPH_MODELS = ["textgcn", "inductgcn", "pt-inductgcn", "hgat", "hgcnla"]
TRANSDUCTIVE_MODELS = ["textgcn", "hgat", "hgcnla"]
WORDNET_MODELS = ["wordnet-gcn", "wordnet-bilstm-gcn"]
TEXT_GRAPH_MODELS = ["text-level-gnn", *WORDNET_MODELS]
TIMED_MODELS = ["wordnet-bilstm-gcn", "bilstm", "textgcn"]
LINEAR_BASELINES = ["tfidf-svm", "tfidf-lr"]
NEURAL_BASELINES = ["fasttext", "textcnn", "bilstm", "transformer", "leam", "graph-cnn"]

# Second-stage models start from the fine-tuned `bert`, and train jointly with its encoder. Each
# group has a `bert` that is continued with the same steps and encoder learning rate.
GRAPH_STAGE_OPTIONS = f":epochs=2:batch_size={ENCODER_BATCH_SIZE}"
BERTGCN = f"bertgcn{GRAPH_STAGE_OPTIONS}"
BGF = f"bgf{GRAPH_STAGE_OPTIONS}"
GRAPH_CONTROL = f"bert{GRAPH_STAGE_OPTIONS}:encoder_rate=1e-5"  # The rate of BERTGCN and BGF

LONG_TEXT_OPTIONS = f":epochs=3:batch_size={ENCODER_BATCH_SIZE}"
LONG_TEXT_CONTROL = f"bert{LONG_TEXT_OPTIONS}"
LONG_TEXT_MODELS = [f"{LONG_TEXT_CONTROL}:max_length=512", f"text-level-bertgcn{LONG_TEXT_OPTIONS}"]

WORDNET_BERT_CONTROL = f"bert{GRAPH_STAGE_OPTIONS}"
WORDNET_BERT_GCN = f"wordnet-bert-gcn{GRAPH_STAGE_OPTIONS}"
WORDNET_BERT_MODELS = [WORDNET_BERT_GCN, f"{WORDNET_BERT_GCN}:synonyms=0"]
BGF_ABLATION_CORPORA = ["r8", "mr"]


def list_ablations(model, options):
    return [f"{model}:{option}=0" for option in options]


HGCNLA_PAPER_PARTS = [
    "label_nodes",
    "contrastive",
    "node_attention",
    "type_attention",
    "neighbours",
]
HGCNLA_ADDITIONS = ["residual", "degree_regularization", "refit"]
HGCNLA_VARIANTS = list_ablations("hgcnla", HGCNLA_PAPER_PARTS + HGCNLA_ADDITIONS)
RESIDUAL_PATH = "weave:graph=0:neighbours=0"  # `hgcnla` without its network
HGCNLA_ABLATION_MODELS = ["hgcnla", *HGCNLA_VARIANTS, RESIDUAL_PATH]
HGCNLA_ABLATION_CORPORA = ["ohsumed"]
FEW_LABELS_PER_CLASS = 20
BGF_VARIANTS = [
    *list_ablations(BGF, ["fusion", "multilayer", "interactive"]),
    f"{BGF}:graph_share=0.7",
]
WEAVE_VARIANTS = [
    *list_ablations("weave", ["words", "pairs", "pieces", "graph", "label_edges", "lead"]),
    "weave:weighting=tfiwf",
    "weave:synonyms=1",
]


class Run(NamedTuple):
    """The key of a row in accuracy.json."""

    corpus: str
    model: str
    encoder: str | None = None
    transductive: bool = False
    seed: int = 0
    labels_per_class: int = 0  # 0 means all; the other training rows are unlabeled


def list_runs(corpora, models, encoder=None, transductive=False, seed_count=1, labels_per_class=0):
    return [
        Run(corpus, model, encoder, transductive, seed, labels_per_class)
        for seed, corpus, model in product(range(seed_count), corpora, models)
    ]


def create_first_stage_run(corpus, encoder):
    epochs = BERT_BASE_EPOCHS[corpus] if encoder == BERT_BASE else MINILM_EPOCHS
    model = f"bert:epochs={epochs}:batch_size={ENCODER_BATCH_SIZE}"
    return Run(corpus=corpus, model=model, encoder=encoder)


def is_first_stage(run):
    is_bert = run.model.startswith("bert:")
    return is_bert and run == create_first_stage_run(run.corpus, run.encoder)


def list_two_stage_runs(corpora, models, encoder, transductive=False):
    """List one fine-tuning run of `encoder` for each corpus, then the runs that start from it."""
    first_stage_runs = [create_first_stage_run(corpus, encoder) for corpus in corpora]
    return first_stage_runs + list_runs(corpora, models, encoder, transductive)


RUNS_BY_TABLE = {
    "linear": [
        *list_runs(PAPER_CORPORA, ["weave"], seed_count=3),
        *list_runs(PAPER_CORPORA, ["weave"], transductive=True, seed_count=3),
        *list_runs(PAPER_CORPORA, LINEAR_BASELINES),
        *list_runs(["trec", "snippets", "thucnews"], ["weave"]),
        *list_runs(ENGLISH_CORPORA, WEAVE_VARIANTS),
    ],
    "frozen": [
        *list_runs(ENGLISH_CORPORA, ["weave"], MINILM),
        *list_runs(SHORT_TEXT_CORPORA, ["weave"], E5),
        *list_runs([*SHORT_TEXT_CORPORA, "r8"], ["weave:int8=0"], MINILM),
        *list_runs(["thucnews"], ["weave"], MULTILINGUAL_MINILM),
    ],
    "graph": [
        *list_runs(PAPER_CORPORA, CORPUS_GRAPH_MODELS, seed_count=3),
        *list_runs(PAPER_CORPORA, TRANSDUCTIVE_MODELS, transductive=True, seed_count=3),
    ],
    "hgcnla": list_runs(HGCNLA_ABLATION_CORPORA, HGCNLA_ABLATION_MODELS, seed_count=3),
    "hgcnla-few": list_runs(
        HGCNLA_ABLATION_CORPORA,
        HGCNLA_ABLATION_MODELS,
        seed_count=3,
        labels_per_class=FEW_LABELS_PER_CLASS,
    ),
    "baselines": [
        *list_runs(PAPER_CORPORA, NEURAL_BASELINES),
        *list_runs(PAPER_CORPORA, TEXT_GRAPH_MODELS, seed_count=3),
    ],
    "wordnet": [
        *list_runs(["trec", "snippets"], ["transformer", "bilstm"]),
        *list_runs(["trec", "snippets"], [*WORDNET_MODELS, "textgcn"], seed_count=3),
        *list_runs(
            SHORT_TEXT_CORPORA, [f"{model}:synonyms=0" for model in WORDNET_MODELS], seed_count=3
        ),
    ],
    "wordnet-time": list_runs(SHORT_TEXT_CORPORA, TIMED_MODELS),
    "bert-base": [
        *list_two_stage_runs(PAPER_CORPORA, [GRAPH_CONTROL, BERTGCN, BGF], BERT_BASE),
        *list_runs(PAPER_CORPORA, [BERTGCN, BGF], BERT_BASE, transductive=True),
    ],
    "bgf": list_two_stage_runs(
        BGF_ABLATION_CORPORA, [BGF, BERTGCN, *BGF_VARIANTS], BERT_BASE, transductive=True
    ),
    "long-texts": list_two_stage_runs(
        ["ohsumed"], [LONG_TEXT_CONTROL, *LONG_TEXT_MODELS], BERT_BASE
    ),
    "wordnet-bert": list_two_stage_runs(
        SHORT_TEXT_CORPORA, [WORDNET_BERT_CONTROL, *WORDNET_BERT_MODELS], MINILM
    ),
}


def encode_row_scores(is_correct):
    """Compress the correctness of each test row, which intervals and paired tests need."""
    return base64.b64encode(zlib.compress(np.packbits(is_correct).tobytes(), 9)).decode()


def decode_row_scores(result):
    packed_bits = np.frombuffer(zlib.decompress(base64.b64decode(result["right"])), np.uint8)
    return np.unpackbits(packed_bits, count=result["rows"]).astype(float)


def measure_run(arguments, run, encoder, output_directory=None):
    train, test = harness.read_corpus(arguments.data_directory, run.corpus)
    is_labeled = np.full(len(train), not run.labels_per_class)
    is_labeled[harness.sample_labeled_indices(train.labels, run.labels_per_class, run.seed)] = True
    split = Split(
        texts=list(compress(train.texts, is_labeled)),
        labels=list(compress(train.labels, is_labeled)),
        unlabeled=list(compress(train.texts, ~is_labeled)),
        test_texts=test.texts,
        test_labels=test.labels,
        test_ids=list(range(len(test))),
    )
    config = replace(parse_model(run.model), encoder=encoder, seed=run.seed)
    is_resumable = output_directory and arguments.device == "cpu"  # It takes seconds on a GPU.
    checkpoint = Path(f"{output_directory}.partial") if is_resumable else None
    thread_count = max(1, os.process_cpu_count() // arguments.workers)
    with use_device(arguments.device), limit_threads(thread_count):
        result, pipeline = fit_and_score(config, split, run.transductive, checkpoint)
    if output_directory:
        pipeline.save(output_directory)
    return {field: result[field] for field in ("accuracy", "macro_f1", "rows", "fit_seconds")} | {
        "validation": pipeline.validation.scores["accuracy"],
        "device": arguments.device,
        "workers": arguments.workers,
        "right": encode_row_scores(np.array(result["row_scores"]) > 0.5),
    }


def execute_run(arguments, run):
    store = harness.ResultStore("accuracy", arguments)
    if not arguments.again and store.find_row(run._asdict()):
        return
    encoder = run.encoder
    if encoder and not run.model.startswith("weave"):
        encoder = str(ensure_fine_tuned_encoder(arguments, run.corpus, encoder))
    if not is_first_stage(run):
        store.save_row(run._asdict(), measure_run(arguments, run, encoder))


def ensure_fine_tuned_encoder(arguments, corpus, encoder):
    """Return the directory of the first-stage model; train and score it if it does not exist."""
    run = create_first_stage_run(corpus, encoder)
    model_directory = arguments.stages / f"{corpus}-{Path(encoder).name}"
    with FileLock(f"{model_directory}.lock"):
        if not model_directory.exists():
            measurements = measure_run(arguments, run, encoder, model_directory)
            harness.ResultStore("accuracy", arguments).save_row(run._asdict(), measurements)
    return model_directory


def is_selected(arguments, run):
    matches_model = not arguments.models or run.model.split(":")[0] in arguments.models
    return matches_model and run.corpus in arguments.corpora and run.seed in arguments.seeds


def main():
    parser = harness.create_parser(__doc__, ALL_CORPORA)
    tables = list(RUNS_BY_TABLE)
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--workers", type=int, default=1, help="number of parallel runs")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--models", nargs="+", help="run only these models and their ablations")
    parser.add_argument(
        "--stages", type=Path, default=Path("build/stages"), help="directory of fine-tuned encoders"
    )
    arguments = parser.parse_args()
    runs = dict.fromkeys(
        run
        for table in arguments.tables
        for run in RUNS_BY_TABLE[table]
        if is_selected(arguments, run)
    )
    runs = sorted(runs, key=is_first_stage, reverse=True)  # Other runs wait for these.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with ProcessPoolExecutor(arguments.workers, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(partial(execute_run, arguments), runs))


if __name__ == "__main__":
    main()
