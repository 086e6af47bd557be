"""Generates the tables of docs/papers.md."""

import re
from functools import partial

import accuracy
import numpy as np
from accuracy import BERT_BASE, MINILM, PAPER_CORPORA, SHORT_TEXT_CORPORA
from table_cells import MISSING, Column, format_cell, format_table, select_results

from textweave.metrics.intervals import compute_mean_interval, compute_paired_p_value

SIGNIFICANCE_LEVEL = 0.05
# The page describes the options of each training stage, so row labels omit them.
STAGE_OPTIONS_PATTERN = re.compile(r":(epochs|batch_size|encoder_rate)=[^:]+")
FIRST_STAGE = "bert"  # Stands for the first-stage model, whose options depend on the corpus

BERT_GRAPH_MODELS = [accuracy.BERTGCN, accuracy.BGF]
MULTI_SEED_MODELS = ["weave", "hgcnla"]
INDUCTIVE_MODELS = ["weave", *accuracy.CORPUS_GRAPH_MODELS, "graph-cnn", "tfidf-svm"]
TRANSDUCTIVE_MODELS = ["weave", "textgcn"]
SHORT_TEXT_MODELS = ["wordnet-gcn:synonyms=0", "textgcn"]


def load_row_scores(corpus, model, encoder=None, transductive=False, labels_per_class=0):
    """Return the correctness of each test row, by seed."""
    if model == FIRST_STAGE:
        model = accuracy.create_first_stage_run(corpus, encoder).model
    if model.startswith("bert:"):  # It has no graph, so its inductive run serves both settings.
        transductive = False
    results = select_results(
        "accuracy",
        corpus=corpus,
        model=model,
        encoder=encoder,
        transductive=transductive,
        labels_per_class=labels_per_class,
    )
    return {result["seed"]: accuracy.decode_row_scores(result) for result in results}


def list_row_ids(score_arrays):
    return [range(len(scores)) for scores in score_arrays]


def format_model(model):
    if model == FIRST_STAGE:
        return "`bert`, first stage"
    return f"`{STAGE_OPTIONS_PATTERN.sub('', model)}`"


def format_accuracy(scores_by_seed):
    return f"{100 * np.mean(list(scores_by_seed.values())):.2f}" if scores_by_seed else MISSING


def format_interval(scores_by_seed):
    """Format the half-width of the 95% confidence interval. It requires at least two seeds."""
    if len(scores_by_seed) < 2:
        return MISSING
    scores = list(scores_by_seed.values())
    lower, upper = compute_mean_interval(scores, list_row_ids(scores))
    return f"{100 * (upper - lower) / 2:.1f}"


def format_difference(scores_by_seed, baseline_scores_by_seed):
    """Format the accuracy difference on the common seeds, in bold if it is significant."""
    seeds = sorted(scores_by_seed.keys() & baseline_scores_by_seed.keys())
    if not seeds:
        return MISSING
    scores = [scores_by_seed[seed] for seed in seeds]
    baseline_scores = [baseline_scores_by_seed[seed] for seed in seeds]
    difference = f"{100 * (np.mean(scores) - np.mean(baseline_scores)):+.2f}"
    p_value = compute_paired_p_value(scores, baseline_scores, list_row_ids(scores))
    return f"**{difference}**" if p_value < SIGNIFICANCE_LEVEL else difference


def format_scores(corpora, models, format_statistic=format_accuracy, **setting):
    rows = [
        [
            format_model(model),
            *(format_statistic(load_row_scores(corpus, model, **setting)) for corpus in corpora),
        ]
        for model in models
    ]
    return format_table(["Model", *corpora], rows)


def format_differences(corpora, baseline, models, **setting):
    """Format the accuracy of `baseline`, then the difference from it for each of `models`."""
    baseline_scores = {corpus: load_row_scores(corpus, baseline, **setting) for corpus in corpora}
    rows = [[format_model(baseline), *map(format_accuracy, baseline_scores.values())]]
    for model in models:
        cells = [
            format_difference(load_row_scores(corpus, model, **setting), baseline_scores[corpus])
            for corpus in corpora
        ]
        rows.append([format_model(model), *cells])
    return format_table(["Model", *corpora], rows)


def format_fit_times(corpora, models):
    format_time = partial(
        format_cell, "accuracy", Column("Fit (s)", "fit_seconds"), transductive=False, seed=0
    )
    rows = [
        [format_model(model), *(format_time(corpus=corpus, model=model) for corpus in corpora)]
        for model in models
    ]
    return format_table(["Model", *corpora], rows)


TABLES = {
    "inductive": partial(format_scores, PAPER_CORPORA, INDUCTIVE_MODELS),
    "inductive_intervals": partial(
        format_scores, PAPER_CORPORA, MULTI_SEED_MODELS, format_interval
    ),
    "transductive": partial(format_scores, PAPER_CORPORA, TRANSDUCTIVE_MODELS, transductive=True),
    "text_level": partial(format_scores, ["ohsumed"], ["text-level-gnn"]),
    "long_texts": partial(
        format_differences,
        ["ohsumed"],
        accuracy.LONG_TEXT_CONTROL,
        accuracy.LONG_TEXT_MODELS,
        encoder=BERT_BASE,
    ),
    "bert_base": partial(
        format_scores,
        PAPER_CORPORA,
        [FIRST_STAGE, accuracy.GRAPH_CONTROL, *BERT_GRAPH_MODELS],
        encoder=BERT_BASE,
    ),
    "bert_base_transductive": partial(
        format_differences,
        PAPER_CORPORA,
        accuracy.GRAPH_CONTROL,
        BERT_GRAPH_MODELS,
        encoder=BERT_BASE,
        transductive=True,
    ),
    "wordnet": partial(format_differences, ["trec"], "wordnet-gcn", SHORT_TEXT_MODELS),
    "wordnet_bert": partial(
        format_differences,
        SHORT_TEXT_CORPORA,
        accuracy.WORDNET_BERT_CONTROL,
        accuracy.WORDNET_BERT_MODELS,
        encoder=MINILM,
    ),
    "wordnet_fit_time": partial(format_fit_times, SHORT_TEXT_CORPORA, accuracy.TIMED_MODELS),
    "bgf": partial(
        format_differences,
        accuracy.BGF_ABLATION_CORPORA,
        accuracy.BGF,
        [*accuracy.BGF_VARIANTS, accuracy.BERTGCN],
        encoder=BERT_BASE,
        transductive=True,
    ),
    "hgcnla": partial(
        format_differences,
        accuracy.HGCNLA_ABLATION_CORPORA,
        "hgcnla",
        accuracy.HGCNLA_ABLATION_MODELS[1:],
    ),
    "hgcnla_few": partial(
        format_differences,
        accuracy.HGCNLA_ABLATION_CORPORA,
        "hgcnla",
        accuracy.HGCNLA_ABLATION_MODELS[1:],
        labels_per_class=accuracy.FEW_LABELS_PER_CLASS,
    ),
    "tfiwf": partial(format_differences, PAPER_CORPORA, "inductgcn", ["pt-inductgcn"]),
    "weave": partial(
        format_differences, accuracy.ENGLISH_CORPORA, "weave", accuracy.WEAVE_VARIANTS
    ),
}
