"""Generates the tables of docs/benchmarks.md."""

from functools import partial
from statistics import mean

import accuracy
import harness
import main_job
from table_cells import (
    MISSING,
    Column,
    create_percent_column,
    format_cell,
    format_listing,
    format_table,
    select_results,
)

CORPUS_KEY = {"corpus": "Corpus"}
ACCURACY = create_percent_column("Accuracy (%)", "accuracy")
CALIBRATION_ERROR = Column("Calibration error", "calibration_error", decimals=3)
FIT_TIME = Column("Fit (s)", "fit_s", decimals=1)
THROUGHPUT = Column("Texts/s", "texts_per_s")
LATENCY = Column("Latency (ms)", "one_text_ms", decimals=3)
DURATION = Column("Time (s)", "seconds", decimals=1)
PEAK_MEMORY = Column("Peak memory (MB)", "peak_mb")

SYSTEM_LABELS = {
    "weave": "`weave`",
    "weave, no caps": "`weave` without limits",
    "fasttext": "fastText",
    "sklearn": "Bigram SVM",
    "sklearn-1gram": "Unigram SVM",
    "sklearn-2gram": "Bigram SVM",
}
BASELINES = ["fasttext", "sklearn-2gram"]
# The cells under "Model", "Encoder" and "Unlabeled texts" for each system of few_labels.py
FEW_LABEL_SYSTEMS = {
    "sklearn": ["Unigram SVM", "None", "No"],
    "weave, labelled rows only": ["`weave`", "None", "No"],
    "weave": ["`weave`", "None", "Yes"],
    "weave, frozen MiniLM": ["`weave`", "Frozen MiniLM", "Yes"],
    "weave, tuned MiniLM": ["`weave`", "Fine-tuned MiniLM", "Yes"],
    "setfit": ["SetFit", "Fine-tuned MiniLM", "No"],
}


def format_main_accuracy():
    rows = [
        [
            corpus,
            *(
                format_cell("main_job", ACCURACY, corpus=corpus, system=system)
                for system in main_job.SYSTEMS
            ),
            format_cell("main_job", CALIBRATION_ERROR, corpus=corpus, system="weave"),
        ]
        for corpus in main_job.SINGLE_LABEL_CORPORA
    ]
    results = select_results("main_job")
    means = [mean(main_job.list_accuracies(results, system)) for system in main_job.SYSTEMS]
    rows.append(["**Mean**", *(f"**{100 * value:.1f}**" for value in means), ""])
    system_labels = [SYSTEM_LABELS[system] for system in main_job.SYSTEMS]
    return format_table(["Corpus", *system_labels, "`weave` calibration error"], rows)


def format_multilabel_scores():
    columns = [create_percent_column("Micro F1 (%)", "micro_f1"), CALIBRATION_ERROR]
    rows = [
        [corpus, *(format_cell("main_job", column, corpus=corpus) for column in columns)]
        for corpus in harness.MULTILABEL_CORPORA
    ]
    return format_table(["Corpus", *(column.title for column in columns)], rows)


def format_system_comparison(column):
    systems = ["weave", *BASELINES]
    rows = [
        [corpus, *(format_cell("main_job", column, corpus=corpus, system=name) for name in systems)]
        for corpus in main_job.SINGLE_LABEL_CORPORA
    ]
    return format_table(["Corpus", *(SYSTEM_LABELS[system] for system in systems)], rows)


def format_speedups():
    rows = []
    for baseline in BASELINES:
        speedups = main_job.compute_speedups(select_results("main_job"), baseline)
        rows.append([SYSTEM_LABELS[baseline], *(f"{speedup:.1f}" for speedup in speedups)])
    return format_table(["Baseline", "Fit speedup", "Prediction speedup"], rows)


def format_frozen_accuracy():
    rows = []
    for encoder, model, precision in (
        (None, "weave", ""),
        (accuracy.MINILM, "weave", "int8"),
        (accuracy.MINILM, "weave:int8=0", "float32"),
        (accuracy.E5, "weave", "int8"),
        (accuracy.MULTILINGUAL_MINILM, "weave", "int8"),
    ):
        key = {"model": model, "encoder": encoder, "transductive": False, "seed": 0}
        cells = [
            format_cell("accuracy", ACCURACY, corpus=corpus, **key)
            for corpus in accuracy.ALL_CORPORA
        ]
        rows.append([encoder.split("/")[-1] if encoder else "None", precision, *cells])
    return format_table(["Encoder", "Precision", *accuracy.ALL_CORPORA], rows, key_count=2)


def format_few_label_accuracy():
    rows = []
    for system, key_cells in FEW_LABEL_SYSTEMS.items():
        if not select_results("few_labels", system=system):
            continue
        cells = [
            format_cell("few_labels", ACCURACY, system=system, corpus=corpus)
            for corpus in accuracy.ENGLISH_CORPORA
        ]
        overall = (
            MISSING if MISSING in cells else format_cell("few_labels", ACCURACY, system=system)
        )
        rows.append([*key_cells, *cells, overall])
    header = ["Model", "Encoder", "Unlabeled texts", *accuracy.ENGLISH_CORPORA, "Mean"]
    return format_table(header, rows, key_count=3)


def format_few_label_fit_times():
    corpora = ["trec", "snippets"]
    rows = [
        [
            FEW_LABEL_SYSTEMS[system][0],
            *(format_cell("few_labels", FIT_TIME, system=system, corpus=name) for name in corpora),
        ]
        for system in ("weave, tuned MiniLM", "setfit")
    ]
    return format_table(["Model", *corpora], rows)


def format_bertgcn_epoch_times():
    column = Column("Epoch (s)", "epoch_s", decimals=1)
    corpora = [row["corpus"] for row in select_results("encoders", work="bertgcn")]
    rows = [
        [
            corpus,
            format_cell("encoders", column, corpus=corpus, work="bertgcn"),
            format_cell("encoders", column, corpus=corpus, work="recipe"),
        ]
        for corpus in corpora
    ]
    return format_table(["Corpus", "`bertgcn` (s)", "Reference (s)"], rows)


def format_cluster_extrapolation():
    """Extrapolate linearly from the smallest and the largest run."""
    smallest, *_, largest = sorted(select_results("cluster"), key=lambda row: row["rows"])
    rows = []
    for title, field in (
        ("Input", "text_mb"),
        ("Fit traffic", "fit_moved_mb"),
        ("Total worker memory", "workers_peak_mb"),
    ):
        gb_per_row = (
            (largest[field] - smallest[field]) / (largest["rows"] - smallest["rows"]) / 1000
        )
        rows.append([title, f"{gb_per_row * 10**6:.2f}", f"{gb_per_row * 10**8:,.0f}"])
    return format_table(["Quantity", "Per million texts (GB)", "100 million texts (GB)"], rows)


def format_command_times():
    results = select_results("sweep_commands")
    rows = [
        [f"`{command}`", *(f"{result[command]:.1f}" for result in results)]
        for command in results[0]
        if command != "size"
    ]
    return format_table(["Command", *(f"{row['size'].title()} (s)" for row in results)], rows)


TABLES = {
    "main_accuracy": format_main_accuracy,
    "main_multilabel": format_multilabel_scores,
    "main_speedup": format_speedups,
    "main_fit_time": partial(format_system_comparison, FIT_TIME),
    "main_throughput": partial(format_system_comparison, THROUGHPUT),
    "main_latency": partial(format_system_comparison, LATENCY),
    "main_memory": partial(format_system_comparison, PEAK_MEMORY),
    "graph": partial(
        format_listing,
        "graph",
        CORPUS_KEY,
        [
            Column("`build_graph` (s)", "build_graph_s", decimals=2),
            Column("`TfidfVectorizer` (s)", "tfidf_vectorizer_s", decimals=2),
        ],
    ),
    "frozen": format_frozen_accuracy,
    "encoding": partial(
        format_listing,
        "encoders",
        CORPUS_KEY,
        [
            Column("sentence-transformers", "peer_texts_per_s"),
            Column("textweave float32", "float_texts_per_s"),
            Column("textweave int8", "int8_texts_per_s"),
            Column("int8 cosine similarity", "int8_cosine", decimals=3),
        ],
        work="encode",
    ),
    "few_labels": format_few_label_accuracy,
    "few_labels_fit_time": format_few_label_fit_times,
    "neighbors": partial(
        format_listing,
        "neighbours",
        {"rows": "Rows"},
        [DURATION, create_percent_column("Recall (%)", "recall")],
    ),
    "label_errors": partial(
        format_listing,
        "label_audit",
        CORPUS_KEY,
        [
            create_percent_column("`audit` (%)", "audit"),
            create_percent_column("cleanlab (%)", "cleanlab"),
            Column("`audit` (s)", "audit_s", decimals=1),
            Column("cleanlab (s)", "cleanlab_s", decimals=1),
        ],
        work="finding",
    ),
    "active_learning": partial(
        format_listing,
        "label_audit",
        CORPUS_KEY,
        [
            create_percent_column("`audit` on holdout", "suggested_kept_back"),
            create_percent_column("Random on holdout", "random_kept_back"),
            create_percent_column("`audit` on test", "suggested"),
            create_percent_column("Random on test", "random"),
        ],
        work="labelling",
    ),
    "epochs": partial(
        format_listing,
        "graph_networks",
        CORPUS_KEY | {"system": "System"},
        [Column("Epoch (s)", "epoch_s", decimals=3), PEAK_MEMORY],
    ),
    "gpu_epochs": partial(
        format_listing,
        "gpu",
        CORPUS_KEY | {"system": "System"},
        [Column("Epoch (ms)", "epoch_s", decimals=1, scale=1000)],
        work="graph",
    ),
    "gpu_bert": partial(
        format_listing,
        "gpu",
        {"system": "System"},
        [Column("Epoch (s)", "epoch_s", decimals=2), Column("Prediction (texts/s)", "texts_per_s")],
        work="bert",
    ),
    "bertgcn": format_bertgcn_epoch_times,
    "file_reading": partial(
        format_listing, "files", {"case": "Corpus"}, [Column("MB/s", "mb_per_s")], work="read"
    ),
    "file_prediction": partial(
        format_listing, "files", {"case": "Input size"}, [DURATION, PEAK_MEMORY], work="predict"
    ),
    "file_rejection": partial(
        format_listing, "files", {"case": "File"}, [DURATION, PEAK_MEMORY], work="refuse"
    ),
    "serving": partial(
        format_listing,
        "serving",
        CORPUS_KEY | {"system": "System", "batch": "Batch size", "seconds": "Duration (s)"},
        [THROUGHPUT, Column("Errors", "errors")],
        labels=SYSTEM_LABELS,
    ),
    "scale": partial(
        format_listing,
        "scale",
        CORPUS_KEY | {"system": "System"},
        [ACCURACY._replace(decimals=2), FIT_TIME, THROUGHPUT, PEAK_MEMORY],
        labels=SYSTEM_LABELS,
    ),
    "cluster": partial(
        format_listing,
        "cluster",
        {"rows": "Rows"},
        [
            Column("Input (MB)", "text_mb"),
            Column("Fit (s)", "fit_s"),
            Column("Fit traffic (MB)", "fit_moved_mb"),
            Column("Prediction (s)", "predict_s"),
            Column("Prediction traffic (MB)", "predict_moved_mb"),
            Column("Worker memory (MB)", "workers_peak_mb"),
            Column("Client memory (MB)", "peak_mb"),
        ],
    ),
    "cluster_extrapolation": format_cluster_extrapolation,
    "commands": format_command_times,
    "models": partial(
        format_listing,
        "sweep_models",
        {"model": "Model", "size": "Size"},
        [
            Column("Fit (s)", "fit_s", decimals=2),
            Column("Python (s)", "python_s", decimals=3),
            Column("HTTP (s)", "http_s", decimals=2),
            Column("CLI (s)", "command_s", decimals=2),
            Column("Explain (s)", "explain_s", decimals=3),
        ],
    ),
}
